#include "engine/query/parameters.h"

#include "engine/base/percent.h"

void parameters_add(struct buffer *list, const char *name, const char *value)
{
    buffer_append(list, name, strlen(name) + 1);
    buffer_append(list, value, strlen(value) + 1);
}

static const char *take_string(struct text *list)
{
    return text_take(list, strlen(list->data) + 1);
}

bool parameters_next(struct text *list, struct parameter *out)
{
    if (!list->size)
        return false;
    out->name = take_string(list);
    out->value = take_string(list);
    return true;
}

const char *parameters_find(struct text list, struct text name)
{
    for (struct parameter each; parameters_next(&list, &each);)
        if (text_is(name, each.name))
            return each.value;
    return NULL;
}

const char *parameters_take(struct text list, const char **text)
{
    const char *close = **text == '{' ? strchr(*text, '}') : NULL;
    const char *value = close ? parameters_find(list, text_between(*text + 1, close)) : NULL;
    if (value)
        *text = close + 1;
    return value;
}

/* Dots alone count for nothing, so that no value completes a "..". */
static bool is_at_name_start(const struct buffer *path)
{
    size_t size = path->size;
    while (size && path->data[size - 1] == '.')
        size--;
    return !size || path->data[size - 1] == '/';
}

static void append_value(struct buffer *out, const char *value, enum parameter_use use)
{
    if (use == FILL_FILE_NAME) {
        /* A brace could start the {name} of `each`. */
        percent_encode_file_name(out, text_of(value), is_at_name_start(out), "{");
        return;
    }
    for (; *value; value++) {
        bool is_plain = is_letter(*value) || is_digit(*value) || *value & 0x80;
        buffer_fill(out, '\\', use == FILL_PATTERN && !is_plain);
        buffer_append_byte(out, *value);
    }
}

char *parameters_fill(struct text list, struct text text, enum parameter_use use,
                      struct arena *arena)
{
    char *copy = arena_copy(arena, text);
    if (!copy || !list.size)
        return copy;
    SCOPED_BUFFER filled = {0};
    for (const char *at = copy; *at;) {
        const char *value = parameters_take(list, &at);
        if (value)
            append_value(&filled, value, use);
        else
            buffer_append_byte(&filled, *at++);
    }
    arena->failed |= filled.failed;
    return filled.failed ? NULL : arena_copy(arena, buffer_text(&filled));
}
