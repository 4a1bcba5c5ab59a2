/* The functions on text, and regular expressions. Any value is taken as it prints. */
#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/expr/call.h"

/* New text is spelled as the text that it was made from. */
static struct value derived(struct value from, struct text text)
{
    return value_of_bytes(VALUE_TEXT, text, (from.dialect & ~DIALECT_MEASURES) | DIALECT_WORDS);
}

/* Text that a function builds waits in a buffer, and then moves to the arena. */
static struct value keep_built(const struct call *call, struct value like, struct buffer *built)
{
    call->eval->arena->failed |= built->failed;
    if (built->size > LIMIT_RECORD_BYTES)
        return eval_fail(call->eval, "%s passes the limit of 64 MiB",
                         excerpt_of(call->expr->source).text);
    return value_copy(derived(like, buffer_text(built)), call->eval->arena);
}

static struct value length(const struct call *call, const struct value *args)
{
    return value_integer((int64_t)utf8_length(value_bytes(args[0])));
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

static struct value replace(const struct call *call, const struct value *args)
{
    struct text old = value_bytes(args[1]);
    const char *at = args[0].data, *end = at + args[0].size, *found;
    SCOPED_BUFFER built = {0};
    while (old.size && built.size <= LIMIT_RECORD_BYTES &&
           (found = memmem(at, (size_t)(end - at), old.data, old.size))) {
        buffer_append_text(&built, text_between(at, found));
        buffer_append_text(&built, value_bytes(args[2]));
        at = found + old.size;
    }
    if (at == args[0].data)
        return args[0];
    buffer_append_text(&built, text_between(at, end));
    return keep_built(call, args[0], &built);
}

/* Missing arguments add nothing. */
static void concatenate(const struct call *call)
{
    SCOPED_BUFFER built = {0};
    for (uint32_t row = 0; row < call->rows; row++) {
        struct value *out = &call->args[0][row];
        built.size = 0;
        for (uint32_t i = 0; i < call->expr->args.count && built.size <= LIMIT_RECORD_BYTES; i++) {
            struct value part = call->args[i][row];
            if (part.type == VALUE_FAILED && out->type != VALUE_FAILED)
                *out = part;
            if (value_is_text(part))
                buffer_append_text(&built, value_bytes(part));
        }
        if (out->type != VALUE_FAILED)
            *out = keep_built(call,
                              value_is_text(*out) ? *out : (struct value){.dialect = DIALECT_POINT},
                              &built);
    }
}

static struct value search(const struct call *call, const struct value *args)
{
    struct text text = value_bytes(args[0]), part = value_bytes(args[1]);
    if (part.size > text.size)
        return value_bool(false);
    if (call->expr->op == OP_CONTAINS)
        return value_bool(memmem(text.data, text.size, part.data, part.size) != NULL);
    size_t at = call->expr->op == OP_ENDS ? text.size - part.size : 0;
    return value_bool(!memcmp(text.data + at, part.data, part.size));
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

static struct value split(const struct call *call, const struct value *args)
{
    struct text text = value_bytes(args[0]);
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
    struct value array = keep_built(call, args[0], &built);
    array.type = array.type == VALUE_TEXT ? VALUE_NESTED : array.type;
    return array;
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
    concatenate(call);
}
