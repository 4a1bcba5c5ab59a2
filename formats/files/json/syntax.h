/* Where a file keeps its records, and what the parts of the reader share. */
#pragma once

#include "engine/io/format.h"
#include "formats/files/window.h"

/* In a schema's syntax it is followed by the keys that lead to the array, each ending in a NUL. */
struct json_syntax {
    uint32_t depth;  /* how many objects lie around the array */
    uint32_t indent; /* of the first record, where there is no array */
    bool in_array;
    bool is_inferred; /* the array was picked without read:record=, so it must be the only one */
    bool has_array_rows;
    bool may_be_empty_page; /* it is a lone object, and has an empty array or a null where records
                               could be */
};

static inline const struct json_syntax *json_syntax_of(const struct file_schema *file_schema)
{
    return (const void *)file_schema->syntax.data;
}

static inline struct text json_syntax_path(const struct file_schema *file_schema)
{
    return text_between(file_schema->syntax.data + sizeof(struct json_syntax),
                        file_schema->syntax.data + file_schema->syntax.size);
}

static inline char json_record_opener(const struct json_syntax *syntax)
{
    return syntax->has_array_rows ? '[' : '{';
}

/* The size of the NaN or the infinity, as Python writes them, that starts here; or 0. */
static inline size_t json_nonfinite_size(const char *at)
{
    size_t sign = *at == '-';
    return !strncmp(at, "NaN", 3) ? 3 : !strncmp(at + sign, "Infinity", 8) ? 8 + sign : 0;
}

static inline bool json_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

/* The bytes at hand, with a NUL after them that stops every loop of the fast scanner. */
static inline struct text json_window_text(struct window *window)
{
    if (window->bytes.data)
        window->bytes.data[window->bytes.size] = '\0';
    return window_text(window);
}

int json_probe(struct input *input, const struct read_options *options, bool may_unwrap,
               struct file_schema *file_schema, uint64_t *offset, struct error *err);
int json_scan(struct scan *scan);
/* Moves to where the split's first record most likely starts. Returns 0 if it finds no place. */
int json_guess_start(struct scan *scan, struct window *window);
