/*
 * A write of partitioned files has its token in each file's name, and records how far it has come
 * in a journal: a hidden folder above the key=value ones, whose entries are empty files named
 * TOKEN.ENTRY. They stay once the write has made a file, so a listing can tell what is committed.
 */
#pragma once

#include "engine/base/key_table.h"
#include "engine/base/path.h"
#include "engine/io/store.h"

#define JOURNAL_FOLDER "_siftfs_writes"
enum { TOKEN_BYTES = 32 };

/* As bits. */
enum journal_entry {
    JOURNAL_APPEND = 1, /* one of these two comes before the write's first file */
    JOURNAL_REPLACE = 2,
    JOURNAL_COMMITTED = 4, /* after its last */
    JOURNAL_CLEANED = 8,   /* once the files that it replaces are gone */
    JOURNAL_UNDONE = 16,   /* before its files are removed; it outweighs a commit */
};

/* Starts zeroed. */
struct journal {
    struct key_table tokens;
    struct buffer bits; /* a byte for each */
};

#define SCOPED_JOURNAL __attribute__((cleanup(journal_free))) struct journal

/* Without the key=value folders at its end: where its journal lies. */
struct path journal_home(const char *folder);
struct path journal_entry_path(const char *home, struct text token, enum journal_entry entry);
/* Adds those that are there, if any. */
int journal_read(struct store *store, const char *home, struct journal *out, struct error *err);
unsigned journal_entries_of(const struct journal *journal, struct text token);
void journal_free(struct journal *journal);

static inline bool entries_show_commit(unsigned bits)
{
    return (bits & (JOURNAL_COMMITTED | JOURNAL_UNDONE)) == JOURNAL_COMMITTED;
}

static inline bool entries_show_replacement(unsigned bits)
{
    return bits & JOURNAL_REPLACE && entries_show_commit(bits);
}

/* The names sort by the time of their writes. */
struct path part_file_name(int64_t millis, size_t number, const char *token, const char *extension);
/* Empty for any other name. */
struct text part_file_token(const char *name);
