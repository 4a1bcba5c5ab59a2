/* A list of distinct column names, found exactly or else ignoring case. A zeroed list is ready. */
#pragma once

#include "engine/base/key_table.h"

enum { NAME_ABSENT = -1, NAME_AMBIGUOUS = -2 };

struct names {
    struct key_table exact, folded;
    struct buffer by_folded; /* int: a folded name's place, or NAME_AMBIGUOUS */
    struct buffer strings;   /* const char *, in order */
    struct buffer suffixes;  /* unsigned: the last suffix given to a repeat of each name */
    struct arena arena;
};

#define SCOPED_NAMES __attribute__((cleanup(names_free))) struct names

static inline uint32_t names_count(const struct names *names)
{
    return names->exact.count;
}

static inline const char *names_at(const struct names *names, uint32_t place)
{
    return BUFFER_ITEMS(&names->strings, const char *)[place];
}

/* Appends the name, with the next free suffix from _2 if it is taken. Returns its place. */
int names_add(struct names *names, struct text name, struct error *err);
/* These return a place or a NAME_ code. Running out of memory sets names->arena.failed. */
int names_find_exact(struct names *names, struct text name);
int names_find(struct names *names, struct text name);
/* Whether names_find() finds any. A name_test for name_with_suffix(). */
bool names_has(void *names, struct text name);
/* The name that `name` most likely misspells, or NULL. */
const char *names_suggest(const struct names *names, struct text name);
void names_free(struct names *names);
