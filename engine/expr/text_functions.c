/* The functions on text, and regular expressions. Any value is taken as it prints. */
#include "engine/base/lane.h"
#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/expr/call.h"

/* Up to this size, setting up a general method would cost more than the work. */
enum { SHORT_TEXT_BYTES = 256 };

/* New text is spelled as the text that it was made from. */
static struct value derived(struct value from, struct text text)
{
    return value_of_bytes(VALUE_TEXT, text, (from.dialect & ~DIALECT_MEASURES) | DIALECT_WORDS);
}

static struct value fail_as_too_long(const struct call *call)
{
    return eval_fail(call->eval, "%s passes the limit of 64 MiB",
                     excerpt_of(call->expr->source).text);
}

/* Both sides must be followed by slack. */
ALWAYS_INLINE char *put_text(char *to, struct text text)
{
    if (text.size > 2 * sizeof(short_lane))
        return mempcpy(to, text.data, text.size);
    if (text.size)
        memmove(to, text.data, 2 * sizeof(short_lane));
    return to + text.size;
}

/*
 * As memmem(), which costs more to set up. It tries only the places where the first and the last
 * byte match, and leaves the rest to memmem() if many of those fail.
 */
ALWAYS_INLINE const char *find_part(struct text text, struct text part)
{
    if (part.size > text.size || !part.size)
        return part.size ? NULL : text.data;
    const size_t last = part.size - 1, places = text.size - last;
    const signed char first_byte = (signed char)*part.data,
                      last_byte = (signed char)part.data[last];
    for (size_t at = 0, tried = 0; at < places; at += SLACK_BYTES) {
        uint64_t bits = 0;
        for (size_t i = 0; i < SLACK_BYTES; i += sizeof(short_lane))
            bits |= short_lane_bits((short_lane_load(text.data + at + i) == first_byte) &
                                    (short_lane_load(text.data + at + i + last) == last_byte))
                    << i;
        for (bits &= UINT64_MAX >> (SLACK_BYTES - MIN(places - at, SLACK_BYTES)); bits;
             bits &= bits - 1, tried += part.size)
            if (!memcmp(text.data + at + __builtin_ctzll(bits), part.data, last))
                return text.data + at + __builtin_ctzll(bits);
        if (UNLIKELY(tried > at + SHORT_TEXT_BYTES))
            return memmem(text.data + at, text.size - at, part.data, part.size);
    }
    return NULL;
}

static struct value length(const struct call *call, const struct value *args)
{
    return value_integer((int64_t)utf8_length(value_bytes(args[0])));
}

struct vector *kernel_len(const struct call *call)
{
    const struct vector *texts = call->vectors[0];
    struct vector *result =
        vector_is_text(texts) ? call_result(call, VALUE_DECIMAL, texts, texts) : NULL;
    for (uint32_t row = 0; result && row < call->rows; row++)
        result->units[row] = (int64_t)utf8_length(vector_text(texts, row));
    return result;
}

static struct value change_case(const struct call *call, const struct value *args)
{
    enum letter_case to = call->expr->op == OP_LOWER ? CASE_LOWER : CASE_UPPER;
    struct text changed = utf8_change_case(value_bytes(args[0]), to, call->eval->arena);
    return call->eval->arena->failed ? value_missing() : derived(args[0], changed);
}

static struct value trim(const struct call *call, const struct value *args)
{
    return derived(args[0], utf8_trim(value_bytes(args[0])));
}

/* A negative position counts from the end. */
static struct value substring(const struct call *call, const struct value *args)
{
    struct text text = value_bytes(args[0]);
    struct value from = call_integer(call, args, 1);
    struct value count =
        call->expr->args.count > 2 ? call_integer(call, args, 2) : value_integer(INT64_MAX);
    if (!value_is_usable(from) || !value_is_usable(count))
        return value_is_usable(from) ? count : from;
    if (count.units < 0)
        return eval_misread(call->eval, call_arg(call, 2), count, READ_OTHER, "a count from 0 up");
    int128 begin = from.units < 0 ? (int128)utf8_length(text) + from.units : from.units - 1;
    int128 end = MAX(begin + count.units, 0);
    begin = MAX(begin, 0);
    struct text rest = utf8_skip(text, (uint64_t)begin);
    return derived(args[0], text_between(rest.data, utf8_skip(rest, (uint64_t)(end - begin)).data));
}

/* Enough room for the result, and exactly its size if that may be large. */
static size_t room_to_replace(struct text text, struct text old, struct text new)
{
    if (text.size <= SHORT_TEXT_BYTES && new.size <= 2 * old.size)
        return 2 * text.size;
    size_t room = text.size;
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = find_part(text_between(at, end), old)); at += old.size)
        room += new.size - old.size;
    return room;
}

static struct value replace(const struct call *call, const struct value *args)
{
    struct text text = value_bytes(args[0]), old = value_bytes(args[1]), new = value_bytes(args[2]);
    const char *at = text.data, *found = old.size ? find_part(text, old) : NULL;
    if (!found)
        return args[0];
    size_t room = room_to_replace(text, old, new);
    if (room > LIMIT_RECORD_BYTES)
        return fail_as_too_long(call);
    const char *end = at + text.size;
    char *begin = arena_alloc(call->eval->arena, room), *to = begin;
    if (!begin)
        return value_missing();
    for (; found; found = find_part(text_between(at, end), old)) {
        to = put_text(put_text(to, text_between(at, found)), new);
        at = found + old.size;
    }
    return derived(args[0], text_between(begin, put_text(to, text_between(at, end))));
}

/* Missing arguments add nothing. */
static struct value concatenate(const struct call *call, uint32_t row)
{
    size_t size = 0;
    for (uint32_t i = 0; i < call->expr->args.count; i++) {
        const struct value *part = &call->args[i][row];
        if (part->type == VALUE_FAILED)
            return *part;
        if ((size += value_is_text(*part) ? part->size : 0) > LIMIT_RECORD_BYTES)
            return fail_as_too_long(call);
    }
    char *begin = arena_alloc(call->eval->arena, size), *to = begin;
    if (!begin)
        return value_missing();
    for (uint32_t i = 0; i < call->expr->args.count; i++)
        if (value_is_text(call->args[i][row]))
            to = put_text(to, value_bytes(call->args[i][row]));
    struct value first = call->args[0][row];
    return derived(value_is_text(first) ? first : (struct value){.dialect = DIALECT_POINT},
                   text_between(begin, to));
}

ALWAYS_INLINE bool has_part(enum op op, struct text text, struct text part)
{
    if (op == OP_CONTAINS)
        return find_part(text, part);
    return part.size <= text.size &&
           !memcmp(text.data + (op == OP_ENDS ? text.size - part.size : 0), part.data, part.size);
}

static struct value search(const struct call *call, const struct value *args)
{
    return value_bool(has_part(call->expr->op, value_bytes(args[0]), value_bytes(args[1])));
}

struct vector *kernel_search(const struct call *call)
{
    const struct vector *texts = call->vectors[0], *parts = call->vectors[1];
    if (!vector_is_text(texts) || !vector_is_text(parts) || !parts->is_constant || parts->flags)
        return NULL;
    struct vector *result = call_result(call, VALUE_BOOL, texts, texts);
    const enum op op = call->expr->op;
    const struct text part = vector_text(parts, 0);
    for (uint32_t row = 0, count = call->rows; result && row < count; row++)
        result->truths[row] = has_part(op, vector_text(texts, row), part);
    return result;
}

/* A runaway pattern fails the task at once: each further row could take as long. */
static bool find(const struct call *call, struct text subject, size_t from)
{
    struct evaluator *evaluator = call->eval->frame->evaluator;
    return !evaluator->err->code &&
           matcher_find(&evaluator->matcher, call->expr->regex, subject, from, evaluator->err) > 0;
}

static struct text group(const struct call *call, struct text subject, uint32_t number)
{
    return matcher_group(&call->eval->frame->evaluator->matcher, subject, number);
}

static struct value match(const struct call *call, const struct value *args)
{
    return value_bool(find(call, value_bytes(args[0]), 0));
}

static struct value extract(const struct call *call, const struct value *args)
{
    struct text subject = value_bytes(args[0]), found = {0};
    if (find(call, subject, 0))
        found = group(call, subject, MIN(regex_group_count(call->expr->regex), 1));
    return found.data ? derived(args[0], found) : value_missing();
}

/* The next separator at or after `from`, or empty text at the end. */
static struct text next_separator(const struct call *call, struct text text, size_t from)
{
    if (!call->expr->regex) {
        while (from < text.size && !is_space(text.data[from]))
            from++;
        return (struct text){text.data + from, from < text.size};
    }
    /* An empty match just at the start would make no progress. */
    for (size_t at = from; at < text.size && find(call, text, at);) {
        struct text found = group(call, text, 0);
        if (found.data + found.size > text.data + from)
            return found;
        at = text.size - utf8_skip((struct text){text.data + at, text.size - at}, 1).size;
    }
    return (struct text){text.data + text.size, 0};
}

/* The array of a text's words. Has no data if one needs an escape, or if memory runs out. */
static struct text split_plain_words(struct text text, struct arena *arena)
{
    /* At worst, "a b" becomes ["a","b"]. */
    char *begin = arena_alloc(arena, 2 * text.size + 3), *to = begin;
    if (!begin)
        return (struct text){0};
    const char *word = text.data;
    for (size_t at = 0; at <= text.size; at += SLACK_BYTES) {
        uint64_t stops = 0;
        for (size_t i = 0; i < SLACK_BYTES; i += sizeof(short_lane)) {
            short_lane bytes = short_lane_load(text.data + at + i);
            stops |=
                short_lane_bits((bytes == '"') | (bytes == '\\') | ((bytes >= 0) & (bytes <= ' ')))
                << i;
        }
        uint64_t end = text.size - at < SLACK_BYTES ? 1ULL << (text.size - at) : 0;
        for (stops = (stops & (end - 1)) | end; stops; stops &= stops - 1) {
            const char *stop = text.data + at + __builtin_ctzll(stops);
            if ((stops != end) & !is_space(*stop))
                return (struct text){0};
            if (stop > word) {
                to = put_text(mempcpy(to, ",\"", 2), text_between(word, stop));
                *to++ = '"';
            }
            word = stop + 1;
        }
    }
    *begin = '[';
    to += to == begin;
    *to++ = ']';
    return text_between(begin, to);
}

static struct value array_of(struct value from, struct text json)
{
    struct value array = derived(from, json);
    array.type = VALUE_NESTED;
    return array;
}

static struct value split(const struct call *call, const struct value *args)
{
    struct text text = value_bytes(args[0]), words;
    if (!call->expr->regex && text.size && text.size < LIMIT_RECORD_BYTES / 4 &&
        (words = split_plain_words(text, call->eval->arena)).data)
        return array_of(args[0], words);
    SCOPED_BUFFER built = {0};
    buffer_reserve(&built, text.size * 2);
    buffer_append_byte(&built, '[');
    for (const char *at = text.data; at < text.data + text.size;) {
        struct text separator = next_separator(call, text, (size_t)(at - text.data));
        if (separator.data > at && built.size > 1)
            buffer_append_byte(&built, ',');
        if (separator.data > at)
            nested_append_string(&built, text_between(at, separator.data));
        at = separator.data + separator.size;
    }
    buffer_append_byte(&built, ']');
    call->eval->arena->failed |= built.failed;
    if (built.size > LIMIT_RECORD_BYTES)
        return fail_as_too_long(call);
    return built.failed ? value_missing()
                        : value_copy(array_of(args[0], buffer_text(&built)), call->eval->arena);
}

static void print_arguments(const struct call *call, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t row = 0; row < call->rows; row++)
            if (UNLIKELY(!value_is_text(call->args[i][row])))
                call->args[i][row] = value_as_text(call->args[i][row], call->eval->arena);
}

static struct value plain_text(const struct call *call, const struct value *args)
{
    return value_of_bytes(VALUE_STRING, value_bytes(args[0]), DIALECT_PLAIN | DIALECT_POINT);
}

/* A rule whose first `printed` arguments are taken as they print. */
#define TEXT_RULE(name, function, printed)                                                         \
    void name(const struct call *call)                                                             \
    {                                                                                              \
        print_arguments(call, printed);                                                            \
        call_map(call, function);                                                                  \
    }

TEXT_RULE(rule_text, plain_text, 1)
TEXT_RULE(rule_match, match, 1)
TEXT_RULE(rule_len, length, 1)
TEXT_RULE(rule_case, change_case, 1)
TEXT_RULE(rule_trim, trim, 1)
TEXT_RULE(rule_substr, substring, 1)
TEXT_RULE(rule_replace, replace, 3)
TEXT_RULE(rule_search, search, 2)
TEXT_RULE(rule_split, split, 1)
TEXT_RULE(rule_extract, extract, 1)

void rule_concat(const struct call *call)
{
    print_arguments(call, call->expr->args.count);
    for (uint32_t row = 0; row < call->rows; row++)
        call->args[0][row] = concatenate(call, row);
}
