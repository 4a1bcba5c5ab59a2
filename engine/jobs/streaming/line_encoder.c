#include "engine/jobs/streaming/line_encoder.h"

#include "engine/exec/core/frame.h"
#include "engine/exec/operators/writer.h"
#include "engine/jobs/storage/rows_file.h"

size_t line_span_begin(struct buffer *out)
{
    buffer_fill(out, 0, LINE_SPAN_HEADER_BYTES);
    return out->size;
}

int line_span_end(struct task *task, size_t begin, uint32_t label)
{
    struct buffer *out = &task->bytes;
    out->failed |= out->size - begin > UINT32_MAX;
    if (!out->failed)
        store_u32(store_u32(out->data + begin - LINE_SPAN_HEADER_BYTES, label),
                  (uint32_t)(out->size - begin));
    return task_seal(task, task_block_bytes(task));
}

static void append_field(struct buffer *out, struct value value, bool is_text, char ending)
{
    struct value_room room;
    struct text text = value_text(value, &room);
    char *to = buffer_reserve(out, 2 * text.size + 1);
    if (!to)
        return;
    if (is_text && !memchr(text.data, '\n', text.size)) {
        to = mempcpy(to, text.data, text.size);
    } else {
        for (size_t at = 0; at < text.size; at++) {
            char byte = text.data[at];
            if (UNLIKELY(byte == '\t' || byte == '\n' || byte == '\\')) {
                *to++ = '\\';
                byte = (char)(byte == '\t' ? 't' : byte == '\n' ? 'n' : byte);
            }
            *to++ = byte;
        }
    }
    *to++ = ending;
    buffer_commit(out, to);
}

static int make_lines(struct oper *oper, struct frame *frame, const struct columns *given,
                      const uint16_t *rows)
{
    const struct columns printed = columns_in_zone(frame, given), *columns = &printed;
    const struct line_encoder *self = (struct line_encoder *)oper;
    struct buffer *out = &frame->task->bytes;
    if (frame->task->error.code)
        return error_status(&frame->task->error);
    for (uint32_t row = 0; row < columns->rows;) {
        uint32_t file = self->is_by_file ? frame_origin(frame, rows[row]).file : 0;
        size_t begin = line_span_begin(out);
        /* Rows are in input order, so the last tells whether the batch spans files. */
        bool is_mixed =
            self->is_by_file && frame_origin(frame, rows[columns->rows - 1]).file != file;
        do {
            for (uint32_t column = 0; column < columns->count; column++)
                append_field(out, vector_cell(columns->items[column], row), self->is_text,
                             column + 1 < columns->count ? '\t' : '\n');
        } while (++row < columns->rows &&
                 (!is_mixed || frame_origin(frame, rows[row]).file == file));
        if (line_span_end(frame->task, begin, file) < 0)
            return error_status(&frame->task->error);
    }
    return 0;
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct expr_list *columns = &((struct line_encoder *)oper)->relation->plan.columns;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){columns, columns->count, make_lines, oper});
}

static bool is_text_source(const struct relation *relation)
{
    const struct plan *plan = &relation->plan;
    bool is_text = plan->columns.count == 1 && !strcmp(plan->names[0], "line");
    for (uint32_t i = 0; is_text && i < listing_count(&relation->listing); i++) {
        const struct format *format = listing_file(&relation->listing, i)->format;
        is_text = format == &rows_format || !strcmp(format->name, "text");
    }
    return is_text;
}

void line_encoder_init(struct line_encoder *line_encoder, const struct context *context,
                       const struct relation *relation)
{
    *line_encoder = (struct line_encoder){.base.ops = &line_encoder->ops,
                                          .ops.push = push,
                                          .context = context,
                                          .relation = relation,
                                          .is_text = is_text_source(relation),
                                          .is_by_file = true};
    for (const struct step *step = relation->query->steps; step; step = step->next)
        line_encoder->is_by_file &= !step_has(step, MIXES_FILES);
}

const char *line_encoder_file_name(const struct line_encoder *line_encoder, uint32_t label)
{
    const struct listing *listing = &line_encoder->relation->listing;
    if (label)
        return context_file(line_encoder->context, label)->input->path;
    return listing_count(listing) == 1 ? listing_file(listing, 0)->path
                                       : line_encoder->relation->query->source;
}
