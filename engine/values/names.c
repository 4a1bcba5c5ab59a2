#include "engine/values/names.h"

#include "engine/base/limits.h"
#include "engine/base/suffix.h"
#include "engine/base/utf8.h"

#include <ctype.h>

int names_find_exact(struct names *names, struct text name)
{
    struct arena mark = names->arena;
    const char *padded = arena_copy(&names->arena, name);
    uint32_t id =
        padded ? key_table_find(&names->exact, (struct text){padded, name.size}) : KEY_ABSENT;
    arena_rewind(&names->arena, &mark);
    return id == KEY_ABSENT ? NAME_ABSENT : (int)id;
}

int names_find(struct names *names, struct text name)
{
    int place = names_find_exact(names, name);
    if (place != NAME_ABSENT)
        return place;
    struct arena mark = names->arena;
    struct text folded = utf8_change_case(name, CASE_FOLDED, &names->arena);
    uint32_t id = names->arena.failed ? KEY_ABSENT : key_table_find(&names->folded, folded);
    arena_rewind(&names->arena, &mark);
    return id == KEY_ABSENT ? NAME_ABSENT : BUFFER_ITEMS(&names->by_folded, int)[id];
}

static bool has_exact(void *names, struct text name)
{
    return names_find_exact(names, name) != NAME_ABSENT;
}

bool names_has(void *names, struct text name)
{
    return names_find(names, name) != NAME_ABSENT;
}

static const char *free_name(struct names *names, struct text name)
{
    int taken = names_find_exact(names, name);
    if (taken == NAME_ABSENT)
        return arena_copy(&names->arena, name);
    unsigned *suffix = BUFFER_ITEMS(&names->suffixes, unsigned) + taken;
    return name_with_suffix(names_at(names, (uint32_t)taken), suffix, has_exact, names,
                            &names->arena);
}

int names_add(struct names *names, struct text name, struct error *err)
{
    int place = (int)names_count(names);
    if (place == LIMIT_COLUMNS)
        return error_set(err, EINVAL, TOO_MANY_COLUMNS);
    if (memchr(name.data, '\0', name.size))
        return error_set(err, EINVAL, "the column name \"%s\" holds a NUL", excerpt_of(name).text);
    const char *string = free_name(names, name);
    if (!string)
        return error_no_memory(err);
    struct text folded = utf8_change_case(text_of(string), CASE_FOLDED, &names->arena);
    uint32_t id = names->arena.failed ? KEY_ABSENT : key_table_add(&names->folded, folded);
    if (id == KEY_ABSENT)
        return error_no_memory(err);
    if (id < BUFFER_COUNT(&names->by_folded, int))
        BUFFER_ITEMS(&names->by_folded, int)[id] = NAME_AMBIGUOUS;
    else
        buffer_append(&names->by_folded, &place, sizeof place);
    buffer_append(&names->strings, &string, sizeof string);
    buffer_append(&names->suffixes, &(unsigned){1}, sizeof(unsigned));
    if (names->by_folded.failed || names->strings.failed || names->suffixes.failed ||
        key_table_add(&names->exact, text_of(string)) == KEY_ABSENT)
        return error_no_memory(err);
    return place;
}

enum { SUGGEST_MAX_BYTES = 63 };

static size_t edit_distance(struct text a, struct text b)
{
    size_t row[SUGGEST_MAX_BYTES + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size; j++) {
            bool differ = tolower((uint8_t)a.data[i]) != tolower((uint8_t)b.data[j - 1]);
            size_t best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b.size];
}

const char *names_suggest(const struct names *names, struct text name)
{
    const char *best = NULL;
    size_t best_distance = name.size < 3 ? 1 : 3 + name.size / 8;
    for (uint32_t place = 0; place < names_count(names) && name.size <= SUGGEST_MAX_BYTES;
         place++) {
        struct text other = text_of(names_at(names, place));
        size_t distance = other.size <= SUGGEST_MAX_BYTES ? edit_distance(name, other) : SIZE_MAX;
        if (distance < best_distance && distance < other.size) {
            best = other.data;
            best_distance = distance;
        }
    }
    return best;
}

void names_free(struct names *names)
{
    key_table_free(&names->exact);
    key_table_free(&names->folded);
    buffer_free(&names->by_folded);
    buffer_free(&names->strings);
    buffer_free(&names->suffixes);
    arena_free(&names->arena);
}
