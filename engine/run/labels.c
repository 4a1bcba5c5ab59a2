#include "engine/run/labels.h"

#include "engine/exec/operators/execution.h"
#include "engine/exec/operators/writer.h"

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    for (uint32_t row = 0; row < cells->rows; row++)
        value_append(part, cells_column(cells, 0)[row]);
    return buffer_check(part, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    buffer_append_text(sink->state, part);
    return buffer_check(sink->state, err);
}

static int find_here(struct context *context, struct request *request, struct buffer *out,
                     struct error *err)
{
    static const struct sink_type type = {.encode = encode, .append = append};
    struct sink sink = {.type = &type, .width = 1, .state = out};
    struct writer writer;
    writer_init(&writer, context, &sink, &request->relation.plan.columns);
    return relation_run(context, &request->relation, &writer.base, err);
}

int request_plan(struct context *context, struct request *request, struct error *err)
{
    struct relation *relation = &request->relation;
    struct progress *progress = context->progress;
    relation->labels.size = 0;
    int status = relation_plan(context, relation, err);
    while (status == 0 && relation->plan.seeks_labels) {
        SCOPED_BUFFER found = {0};
        uint64_t bytes_done = progress->bytes_done;
        if (plan_prepare(&relation->plan, goal_of(context, true), err) < 0 ||
            (request->find_labels ?: find_here)(context, request, &found, err) < 0)
            return error_status(err);
        progress->bytes_total += progress->bytes_done - bytes_done;
        /* They name nodes of a plan that is gone, and the next one reads the same columns. */
        context->uncached_scans.size = 0;
        buffer_append_sized(&relation->labels, buffer_text(&found));
        status = buffer_check(&relation->labels, err) ?: relation_replan(context, relation, err);
    }
    return status;
}
