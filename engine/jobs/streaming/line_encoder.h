/* The operator that ends a query whose rows are for commands: it makes a line of each. */
#pragma once

#include "engine/exec/scan/relation.h"

/* Lines travel from the workers in spans: a label and a size, of four bytes each, and the lines. */
enum { LINE_SPAN_HEADER_BYTES = 8 };

size_t line_span_begin(struct buffer *out);
/* Ends the span in task->bytes, which it seals once there is enough. */
int line_span_end(struct task *task, size_t begin, uint32_t label);

/* Returns the lines of the first of the spans, and moves past them. */
static inline struct text line_span_take(struct text *spans, uint32_t *label)
{
    struct text lines = {spans->data + LINE_SPAN_HEADER_BYTES, load_u32(spans->data + 4)};
    *label = load_u32(spans->data);
    *spans = text_between(lines.data + lines.size, spans->data + spans->size);
    return lines;
}

/* A span's label is its file's number, or 0 if the query mixes the files' rows. */
struct line_encoder {
    struct oper base;
    struct oper_ops ops; /* its owner may add a commit */
    const struct context *context;
    const struct relation *relation;
    bool is_text, is_by_file;
};

void line_encoder_init(struct line_encoder *line_encoder, const struct context *context,
                       const struct relation *relation);
/* What a mapper is told that its file is. */
const char *line_encoder_file_name(const struct line_encoder *line_encoder, uint32_t label);

/*
 * A map task takes the lines that start in the next so many bytes of one file's lines. It is small
 * at first to share out a small input, and never depends on the machine or its load.
 */
static inline uint64_t map_task_bytes(uint32_t number)
{
    return (uint64_t)4 * MIB << MIN(number / 16, 4);
}

/* Those of the lines that start in their first `room` bytes, which is at least 1. */
static inline struct text lines_starting_within(struct text lines, uint64_t room)
{
    return lines.size <= room
               ? lines
               : text_between(lines.data, (char *)rawmemchr(lines.data + room - 1, '\n') + 1);
}
