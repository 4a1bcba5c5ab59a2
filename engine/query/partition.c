#include "engine/query/partition.h"

#include "engine/base/percent.h"

/* Hive writes a value's awkward characters as %XX, and has a name for no value. */
static struct value decode_value(struct text written, struct arena *arena)
{
    char *value = arena_copy(arena, written), *to = value;
    if (!value || !written.size || text_is(written, "__HIVE_DEFAULT_PARTITION__"))
        return value_missing();
    for (const char *at = value; *at; at++) {
        int byte = percent_decode_byte(text_between(at, value + written.size));
        *to++ = (char)(byte < 0 ? *at : byte);
        at += byte < 0 ? 0 : 2;
    }
    return value_of_any_bytes(text_between(value, to), DIALECT_POINT | DIALECT_WORDS, arena);
}

bool partition_take(const char **path, struct arena *arena, struct partition *out)
{
    for (const char *equals, *slash;
         (equals = strchr(*path, '=')) && (slash = strchr(equals, '/'));) {
        const char *before = memrchr(*path, '/', (size_t)(equals - *path));
        const char *name = before ? before + 1 : *path;
        *path = slash + 1;
        if (equals > name) {
            out->key = value_bytes(value_of_any_bytes(text_between(name, equals), 0, arena));
            out->value = decode_value(text_between(equals + 1, slash), arena);
            return !arena->failed;
        }
    }
    return false;
}

struct value path_value(const char *path, struct arena *arena)
{
    return value_of_any_bytes(text_of(path), DIALECT_POINT | DIALECT_WORDS, arena);
}
