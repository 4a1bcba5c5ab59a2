/*
 * yajl only validates here. Given callbacks for strings it decodes them, and version 2.1 aborts on
 * some that hold half of a surrogate pair.
 */
#include "formats/files/json/validate.h"

#include "engine/base/arena.h"
#include "engine/base/limits.h"
#include "formats/files/json/record.h"

#include <setjmp.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

enum { SIZE_HEADER_BYTES = 16 };

struct validator {
    struct arena arena;
    jmp_buf out_of_memory; /* yajl checks no allocation, so one that fails must not return */
    int depth;
};

static void *resize(void *context, void *old, size_t size)
{
    struct validator *validator = context;
    char *memory = arena_alloc(&validator->arena, SIZE_HEADER_BYTES + size);
    if (!memory)
        longjmp(validator->out_of_memory, 1);
    store_u64(memory, size);
    if (old)
        memcpy(memory + SIZE_HEADER_BYTES, old,
               MIN(size, load_u64((char *)old - SIZE_HEADER_BYTES)));
    return memory + SIZE_HEADER_BYTES;
}

static void *allocate(void *context, size_t size)
{
    return resize(context, NULL, size);
}

static void leave_to_arena(void *context, void *memory)
{
}

/* Returning 0 ends the parse. */
static int descend(void *context)
{
    return ++((struct validator *)context)->depth <= LIMIT_NESTING;
}

static int ascend(void *context)
{
    return --((struct validator *)context)->depth > 0;
}

static bool holds_at(struct text text, size_t at, const char *word)
{
    return text.size - at >= strlen(word) && !memcmp(text.data + at, word, strlen(word));
}

/* What people and programs write for JSON, where yajl's words would not name it. */
static const char *usual_cause(struct text text, size_t at)
{
    size_t from = at - (at > 0);
    for (size_t near = from; near <= at && near < text.size; near++) {
        if (holds_at(text, near, "/*") || holds_at(text, near, "//"))
            return "JSON has no comments";
    }
    if (text.data[from] != '}' && text.data[from] != ']')
        return NULL;
    while (from > 0 && is_space(text.data[from - 1]))
        from--;
    return from > 0 && text.data[from - 1] == ',' ? TRAILING_COMMA : NULL;
}

static void find_reason(yajl_handle parser, struct text text, struct validation *out)
{
    const char *reason = (const char *)yajl_get_error(parser, 0, NULL, 0);
    const char *detail = strstr(reason, ": ");
    const char *cause =
        strstr(reason, "inside") && strstr(reason, "string") ? NULL : usual_cause(text, out->at);
    reason = cause ? cause : detail ? detail + 2 : reason;
    size_t size = strlen(reason);
    while (size && (reason[size - 1] == '\n' || reason[size - 1] == '.'))
        size--;
    snprintf(out->reason, sizeof out->reason, "%.*s", (int)size, reason);
}

/* Moves on to the next NaN or infinity outside a string, or else by some kilobytes. */
static const char *find_nonfinite(const char *at, const char *end)
{
    for (const char *stop = MIN(end, at + 2 * KIB); at < stop;) {
        if ((*at == 'N' || *at == 'I' || *at == '-') && json_nonfinite_size(at))
            break;
        at = *at == '"' ? json_string_end(at, end) : at + 1;
    }
    return at;
}

/* The library is given a number in the place of each of those. Sets how far it read. */
static yajl_status parse(yajl_handle parser, struct text text, size_t *read)
{
    yajl_status status = yajl_status_ok;
    const char *at = text.data, *end = at + text.size;
    while (status == yajl_status_ok && at < end) {
        size_t word = json_nonfinite_size(at);
        struct text piece = word ? text_of(" 0 ") : text_between(at, find_nonfinite(at, end));
        status = yajl_parse(parser, (const unsigned char *)piece.data, piece.size);
        at += word                       ? word
              : status == yajl_status_ok ? piece.size
                                         : MIN(yajl_get_bytes_consumed(parser), piece.size);
    }
    *read = (size_t)(at - text.data);
    return status;
}

static bool try_parse(struct validator *validator, struct text text, struct validation *out)
{
    static const yajl_callbacks callbacks = {.yajl_start_map = descend,
                                             .yajl_end_map = ascend,
                                             .yajl_start_array = descend,
                                             .yajl_end_array = ascend};
    if (setjmp(validator->out_of_memory))
        return false;
    yajl_alloc_funcs memory = {allocate, resize, leave_to_arena, validator};
    yajl_handle parser = yajl_alloc(&callbacks, &memory, validator);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_status status = parse(parser, text, &out->at);
    out->verdict = status == yajl_status_ok      ? JSON_CUT_SHORT
                   : status == yajl_status_error ? JSON_INVALID
                   : validator->depth            ? JSON_TOO_DEEP
                                                 : JSON_SOUND;
    if (out->verdict == JSON_INVALID)
        find_reason(parser, text, out);
    return true;
}

int json_validate(struct text text, struct validation *out, struct error *err)
{
    struct validator validator = {0};
    bool had_memory = try_parse(&validator, text, out);
    arena_free(&validator.arena);
    return had_memory ? 0 : error_no_memory(err);
}
