#include "engine/query/partition.h"

#include "engine/base/percent.h"
#include "engine/values/order.h"

#include <limits.h>

#define PARTITION_OF_MISSING "__HIVE_DEFAULT_PARTITION__"

static struct value decode_value(struct text written, struct arena *arena)
{
    char *value = arena_copy(arena, written), *to = value;
    if (!value || !written.size || text_is(written, PARTITION_OF_MISSING))
        return value_missing();
    for (const char *at = value; *at; at++) {
        int byte = percent_decode_byte(text_between(at, value + written.size));
        *to++ = (char)(byte < 0 ? *at : byte);
        at += byte < 0 ? 0 : 2;
    }
    return value_of_any_bytes(text_between(value, to), DIALECT_POINT | DIALECT_WORDS, arena);
}

bool partition_take(const char **path, struct arena *arena, struct path_column *out)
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

/* A folder has no dialect, so 1,5 and 01/02/2026 are written as their file meant them. */
static struct value without_dialect(struct value value, struct arena *arena)
{
    struct value meant, read;
    if (!value_is_text(value) ||
        measure_read(value_bytes(value), value.dialect, arena, &meant) != READ_OK)
        return value;
    return measure_read(value_bytes(value), DIALECT_POINT, arena, &read) == READ_OK &&
                   order_compare(meant, read) == 0
               ? value
               : meant;
}

int partition_append(struct buffer *out, const char *key, struct value value, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct value_room room;
    size_t begin = out->size;
    buffer_printf(out, "%s=%s", key, value.type == VALUE_MISSING ? PARTITION_OF_MISSING : "");
    if (value.type == VALUE_MISSING)
        return 0;
    struct text text = value_text(without_dialect(value, &arena), &room);
    if (!text.size || memchr(text.data, '\0', text.size))
        return error_set(err, EINVAL,
                         "partition: a value of \"%s\" is empty text or holds a NUL, which no "
                         "folder's name keeps; set: another in its place",
                         key);
    /* Readers take these words for a missing value. */
    bool is_reserved = text_is(text, PARTITION_OF_MISSING) ||
                       (text.size == 4 && !strncasecmp(text.data, "null", 4));
    for (size_t at = 0; at < text.size; at++) {
        char byte = text.data[at];
        if ((uint8_t)byte < ' ' || is_one_of(byte, PARTITION_ESCAPED) || (is_reserved && !at))
            percent_append_byte(out, byte);
        else
            buffer_append_byte(out, byte);
    }
    if (out->size - begin > NAME_MAX)
        return error_set(err, EINVAL, "partition: the value \"%s\" is too long to name a folder",
                         excerpt_of(text).text);
    return arena.failed ? error_no_memory(err) : 0;
}

struct value path_value(const char *path, struct arena *arena)
{
    return value_of_any_bytes(text_of(path), DIALECT_POINT | DIALECT_WORDS, arena);
}
