/* The first half of a shuffle: cuts one task's output into a few large parts for each partition. */
#include "engine/jobs/spark/worker.h"
#include "engine/jobs/streaming/line_encoder.h"

#include <unistd.h>

static int send_part(uint32_t target, struct text bytes, struct error *err)
{
    return bytes.size ? message_send(STDIN_FILENO, MESSAGE_DATA, target, bytes, err) : 0;
}

static struct boundary_key bound_at(struct text bounds, uint32_t place)
{
    struct boundary_key boundary;
    memcpy(&boundary, bounds.data + place * sizeof boundary, sizeof boundary);
    return boundary;
}

int task_cut_records(struct text bounds, struct error *err)
{
    SCOPED_MESSAGE data = {0};
    uint32_t target = 0, last = (uint32_t)(bounds.size / sizeof(struct boundary_key));
    int status;
    while ((status = worker_receive(&data, err)) > 0) {
        const char *begin = data.body.data, *end = begin + data.body.size;
        for (const char *at = begin; target < last; target++, begin = at) {
            struct boundary_key upper = bound_at(bounds, target);
            while (at < end && text_compare(record_key(at), boundary_key_text(&upper)) < 0)
                at += record_size(at);
            if (at == end)
                break;
            if (send_part(target, text_between(begin, at), err) < 0)
                return error_status(err);
        }
        if (send_part(target, text_between(begin, end), err) < 0)
            return error_status(err);
    }
    return status;
}

struct line_cutter {
    const struct cut *cut, *last;
    uint64_t offset;
    struct buffer spans; /* for the current cut's target */
};

static int flush_spans(struct line_cutter *self, struct error *err)
{
    if (buffer_check(&self->spans, err) < 0 ||
        send_part(self->cut->target, buffer_text(&self->spans), err) < 0)
        return error_status(err);
    self->spans.size = 0;
    return 0;
}

static int cut_lines(struct line_cutter *self, struct text lines, struct error *err)
{
    while (lines.size) {
        for (; self->cut < self->last && self->cut[1].offset <= self->offset; self->cut++)
            if (flush_spans(self, err) < 0)
                return error_status(err);
        struct text own = lines_starting_within(
            lines, self->cut < self->last ? self->cut[1].offset - self->offset : UINT64_MAX);
        buffer_append(&self->spans, (uint32_t[]){0, (uint32_t)own.size}, LINE_SPAN_HEADER_BYTES);
        buffer_append_text(&self->spans, own);
        self->offset += own.size;
        lines = text_between(own.data + own.size, lines.data + lines.size);
    }
    return 0;
}

int task_cut_lines(struct text cuts, struct error *err)
{
    SCOPED_MESSAGE data = {0};
    const struct cut *first = (const void *)cuts.data;
    struct line_cutter self = {.cut = first, .last = first + MAX(cuts.size / sizeof *first, 1) - 1};
    while (!err->code && worker_receive(&data, err) > 0) {
        uint32_t label;
        for (struct text spans = buffer_text(&data.body); spans.size && !err->code;)
            cut_lines(&self, line_span_take(&spans, &label), err);
        flush_spans(&self, err);
    }
    buffer_free(&self.spans);
    return err->code ? error_status(err) : 0;
}
