#include "formats/files/avro/infer.h"

#include "engine/base/limits.h"
#include "engine/values/names.h"
#include "engine/values/nested.h"
#include "formats/files/avro/types.h"

struct inference {
    struct buffer *out;
    struct arena *arena;
    unsigned records; /* so far, to give each its own name */
};

/* A union being written. */
struct branches {
    size_t start;
    unsigned count;
};

static struct branches begin_union(struct buffer *out)
{
    buffer_append_byte(out, '[');
    return (struct branches){out->size - 1, 0};
}

static void begin_branch(struct buffer *out, struct branches *branches)
{
    if (branches->count++)
        buffer_append_byte(out, ',');
}

static void add_branch(struct buffer *out, struct branches *branches, const char *name)
{
    begin_branch(out, branches);
    buffer_printf(out, "\"%s\"", name);
}

/* A union of one is written as that one. */
static void end_union(struct buffer *out, struct branches branches)
{
    if (branches.count != 1 || out->failed)
        buffer_append_byte(out, ']');
    else
        memmove(out->data + branches.start, out->data + branches.start + 1,
                --out->size - branches.start);
}

static void add_logical(struct buffer *out, struct branches *branches, const char *type,
                        const char *logical)
{
    begin_branch(out, branches);
    buffer_printf(out, "{\"type\":\"%s\",\"logicalType\":\"%s\"}", type, logical);
}

static void add_decimal(struct buffer *out, struct branches *branches,
                        const struct summary *summary)
{
    begin_branch(out, branches);
    buffer_printf(out,
                  "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%u,\"scale\":%u}",
                  summary->whole_digits + summary->scale, summary->scale);
}

static void append_flat(struct buffer *out, const struct summary *summary)
{
    enum column_type type = summary_type(summary);
    struct branches branches = begin_union(out);
    if (summary->missing || type == COLUMN_EMPTY)
        add_branch(out, &branches, "null");
    if (type == COLUMN_DECIMAL)
        add_decimal(out, &branches, summary);
    else if (type == COLUMN_DATE)
        add_logical(out, &branches, "int", "date");
    else if (type == COLUMN_TIME && !(summary->has_nanos && summary->has_far_time))
        add_logical(out, &branches, "long",
                    summary->has_nanos ? "timestamp-nanos" : "timestamp-micros");
    else
        add_branch(out, &branches,
                   type == COLUMN_BOOL      ? "boolean"
                   : type == COLUMN_INTEGER ? "long"
                   : type == COLUMN_DOUBLE  ? "double"
                   : type == COLUMN_BYTES   ? "bytes"
                                            : "string");
    end_union(out, branches);
}

bool avro_infers_alike(const struct summary *a, const struct summary *b)
{
    if (needs_structure(a) || needs_structure(b) || !a->missing != !b->missing)
        return false;
    SCOPED_BUFFER one = {0};
    SCOPED_BUFFER other = {0};
    append_flat(&one, a);
    append_flat(&other, b);
    return !one.failed && !other.failed && text_equal(buffer_text(&one), buffer_text(&other));
}

/* Returns whether some number is left that only a string can hold. */
static bool add_numbers(struct buffer *out, struct branches *branches,
                        const struct structure *structure)
{
    const struct summary *seen = &structure->scalars;
    bool has_fraction = summary_has(seen, COLUMN_DECIMAL) || summary_has(seen, COLUMN_DOUBLE);
    bool is_long = !summary_fits_doubles(seen);
    if (seen->long_fractions && summary_has(seen, COLUMN_DECIMAL) &&
        !summary_has(seen, COLUMN_DOUBLE) && !summary_has(seen, COLUMN_BYTES) &&
        seen->whole_digits + seen->scale <= LIMIT_DIGITS) {
        add_decimal(out, branches, seen);
        return false;
    }
    if (summary_has(seen, COLUMN_INTEGER) &&
        (!has_fraction || is_long || !is_one_kind(structure_kinds(structure))))
        add_branch(out, branches, "long");
    if (has_fraction)
        add_branch(out, branches, "double");
    return seen->long_fractions;
}

static void append_structure(struct inference *inference, struct structure *structure,
                             const char *name);

static void append_object(struct inference *inference, struct structure *object, const char *name)
{
    struct buffer *out = inference->out;
    bool has_illegal_key = false;
    for (const struct structure *field = object->fields; field; field = field->next)
        has_illegal_key |= !avro_name_is_legal(field->key);
    if (has_illegal_key || structure_is_like_map(object)) {
        structure_make_map(object, inference->arena);
        buffer_printf(out, "{\"type\":\"map\",\"values\":");
        append_structure(inference, object->values, name);
        buffer_printf(out, "}");
        return;
    }
    buffer_printf(out, "{\"type\":\"record\",\"name\":\"%s_%u\",\"fields\":[", name,
                  ++inference->records);
    for (struct structure *field; (field = structure_take_earliest_field(object));) {
        field->scalars.missing += object->objects - field->count;
        buffer_printf(out, "{\"name\":\"%s\",\"type\":", field->key.data);
        append_structure(inference, field, field->key.data);
        buffer_printf(out, "%s}%s", field->scalars.missing ? ",\"default\":null" : "",
                      object->fields ? "," : "");
    }
    buffer_printf(out, "]}");
}

/* `structure` is NULL for the inside of what is always empty. */
static void append_structure(struct inference *inference, struct structure *structure,
                             const char *name)
{
    struct buffer *out = inference->out;
    struct structure nothing = {0};
    structure = structure ? structure : &nothing;
    const struct summary *seen = &structure->scalars;
    struct branches branches = begin_union(out);
    if (seen->missing)
        add_branch(out, &branches, "null");
    if (summary_has(seen, COLUMN_BOOL))
        add_branch(out, &branches, "boolean");
    if (add_numbers(out, &branches, structure) || summary_has(seen, COLUMN_TEXT) ||
        !structure_kinds(structure))
        add_branch(out, &branches, "string");
    if (summary_has(seen, COLUMN_BYTES))
        add_branch(out, &branches, "bytes");
    if (structure->arrays) {
        begin_branch(out, &branches);
        buffer_printf(out, "{\"type\":\"array\",\"items\":");
        append_structure(inference, structure->items, name);
        buffer_printf(out, "}");
    }
    if (structure->objects) {
        begin_branch(out, &branches);
        append_object(inference, structure, name);
    }
    end_union(out, branches);
}

const char *avro_legal_name(const char *name, struct arena *arena)
{
    char *legal = arena_alloc(arena, strlen(name) + 2), *to = legal;
    if (!legal)
        return NULL;
    for (bool after_gap = false; *name; after_gap = !avro_is_name_character(*name), name++) {
        if (!avro_is_name_character(*name))
            continue;
        if (to == legal ? is_digit(*name) : after_gap)
            *to++ = '_';
        *to++ = *name;
    }
    *to = '\0';
    return legal;
}

/* Names that are legal already are never the ones to get a suffix. */
static int name_fields(const struct sink *sink, const char **out, struct arena *arena,
                       struct error *err)
{
    SCOPED_NAMES taken = {0};
    for (int wants_legal = 1; wants_legal >= 0; wants_legal--) {
        for (uint32_t column = 0; column < sink->width; column++) {
            if (avro_name_is_legal(text_of(sink->names[column])) != wants_legal)
                continue;
            const char *name = avro_legal_name(sink->names[column], arena);
            if (name && !*name)
                name = arena_printf(arena, "c%u", column + 1);
            int place = name ? names_add(&taken, text_of(name), err) : error_no_memory(err);
            if (place < 0)
                return place;
            out[column] = arena_copy(arena, text_of(names_at(&taken, (uint32_t)place)));
        }
    }
    return arena->failed ? error_no_memory(err) : 0;
}

int avro_infer_schema(const struct sink *sink, struct structure *structures, struct arena *arena,
                      struct buffer *out, struct error *err)
{
    struct inference inference = {out, arena, 0};
    const char **names = ARENA_NEW(arena, const char *, sink->width);
    if ((names ? name_fields(sink, names, arena, err) : error_no_memory(err)) < 0)
        return error_status(err);
    buffer_printf(out, "{\"type\":\"record\",\"name\":\"result\",\"fields\":[");
    for (uint32_t column = 0; column < sink->width; column++) {
        const struct summary *summary = &sink->summaries[column];
        buffer_printf(out, "%s{\"name\":\"%s\",\"type\":", column ? "," : "", names[column]);
        if (needs_structure(summary))
            append_structure(&inference, &structures[column], names[column]);
        else
            append_flat(out, summary);
        if (summary->missing)
            buffer_printf(out, ",\"default\":null");
        if (strcmp(names[column], sink->names[column]) != 0) {
            buffer_printf(out, ",\"doc\":");
            nested_append_string(out, text_of(sink->names[column]));
        }
        buffer_printf(out, "}");
    }
    buffer_printf(out, "]}");
    return arena->failed ? error_no_memory(err) : buffer_check(out, err);
}
