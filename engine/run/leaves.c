/* What each leaf does with a query's rows. */
#include "engine/run/leaves.h"

#include "engine/exec/operators/execution.h"
#include "engine/exec/operators/rejects.h"
#include "engine/exec/operators/spool.h"
#include "engine/exec/operators/writer.h"

#include <inttypes.h>

static void sink_release(struct sink *sink)
{
    if (sink->type->release)
        sink->type->release(sink);
}
#define SCOPED_SINK __attribute__((cleanup(sink_release))) struct sink

static int sink_commit(struct sink *sink, struct error *err)
{
    return sink->type->commit ? sink->type->commit(sink, err) : 0;
}

/* Writes a source whose first slots are the sink's columns: begin, the rows, and commit. */
static int sink_write_source(struct context *context, struct row_source *source, struct sink *sink,
                             struct error *err)
{
    if (sink->type->begin(sink, err) < 0 || sink_append_source(sink, context, source, err) < 0)
        return error_status(err);
    return sink_commit(sink, err);
}

static int run_survey(struct context *context, struct spool *spool, struct sink *sink,
                      struct error *err)
{
    const struct sink_type *own = sink->type, *survey = own->survey ? own->survey(sink) : NULL;
    if (!survey)
        return 0;
    sink->type = survey;
    int status = sink_write_source(context, &spool->source, sink, err);
    sink->type = own;
    return status;
}

static int write_summarized(struct context *context, struct request *request, struct sink *sink,
                            struct error *err)
{
    SCOPED_SPOOL spool;
    if (spool_init(&spool, context, &request->relation.plan.columns, sink, err) < 0)
        return error_status(err);
    if (sink->type->writes_alike && !(context->precautions & SPOOLS_ALL_ROWS))
        spool.output = request->output;
    if (relation_run(context, &request->relation, &spool.base, err) < 0)
        return error_status(err);
    if (spool.guess)
        return spool_flush(&spool, err) < 0 ? error_status(err) : sink_commit(sink, err);
    sink->summaries = spool.summaries;
    if (run_survey(context, &spool, sink, err) < 0)
        return error_status(err);
    return sink_write_source(context, &spool.source, sink, err);
}

static int write_rows(struct context *context, struct request *request, struct sink *sink,
                      struct error *err)
{
    struct relation *relation = &request->relation;
    const struct expr_list *columns = &relation->plan.columns;
    sink->width = columns->count;
    sink->names = relation->plan.names;
    if (sink->type->needs_summaries && !(sink->type->takes_schema && sink->settings))
        return write_summarized(context, request, sink, err);
    struct writer writer;
    writer_init(&writer, context, sink, columns);
    if (sink->type->begin(sink, err) < 0 || relation_run(context, relation, &writer.base, err) < 0)
        return error_status(err);
    return sink_commit(sink, err);
}

static int write_count(struct context *context, struct relation *relation, struct output *output,
                       struct error *err)
{
    struct writer counter;
    struct expr_list none = {0};
    writer_init(&counter, context, NULL,
                relation->query->read.skip_bad ? &relation->plan.columns : &none);
    if (relation_run(context, relation, &counter.base, err) < 0)
        return error_status(err);
    SCOPED_BUFFER text = {0};
    buffer_printf(&text, "%" PRIu64 "\n", counter.rows);
    return output_write_buffer(output, &text, err);
}

static struct value string_value(const char *string, struct arena *arena)
{
    return value_copy(value_of_bytes(VALUE_STRING, text_of(string), 0), arena);
}

static struct value extreme_value(const struct extreme *extreme)
{
    if (extreme->value.type == VALUE_MISSING)
        return value_missing();
    return value_of_bytes(VALUE_STRING, buffer_text(&extreme->bytes), 0);
}

static int write_schema(struct context *context, struct relation *relation, struct sink *sink,
                        struct error *err)
{
    static const char *const names[] = {"column", "type", "missing", "min", "max"};
    const struct plan *plan = &relation->plan;
    sink->width = COUNT_OF(names);
    sink->names = names;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER text = {0};
    SCOPED_SPOOL spool;
    if (spool_init(&spool, context, &plan->columns, NULL, err) < 0 ||
        relation_run(context, relation, &spool.base, err) < 0 || sink->type->begin(sink, err) < 0)
        return error_status(err);
    for (uint32_t column = 0; column < plan->columns.count; column++) {
        const struct summary *summary = &spool.summaries[column];
        struct value row[] = {string_value(plan->names[column], &arena),
                              string_value(column_type_name(summary_type(summary)), &arena),
                              value_integer((int64_t)summary->missing),
                              extreme_value(&summary->min), extreme_value(&summary->max)};
        if (sink_encode_cells(sink, &(struct cells){row, 1, sink->width, 1}, &text, &arena, err) <
            0)
            return error_status(err);
    }
    text.failed |= arena.failed;
    return output_write_buffer(sink->output, &text, err);
}

static int write_rejects(struct context *context, struct relation *relation, struct sink *sink,
                         struct error *err)
{
    struct rejects rejects;
    rejects_init(&rejects, context);
    struct writer discarder;
    struct row_source *source = NULL;
    writer_init(&discarder, context, NULL, &relation->plan.columns);
    context->rejects = &rejects.taker;
    int status = relation_run(context, relation, &discarder.base, err);
    context->rejects = NULL;
    sink->width = REJECTS_WIDTH;
    sink->names = REJECTS_COLUMNS;
    if (status == 0)
        status = rejects_drain(&rejects, &source, err);
    if (status == 0)
        status = sink_write_source(context, source, sink, err);
    rejects_free(&rejects);
    return status;
}

static int write_plainly(struct context *context, struct request *request, struct output *output,
                         struct error *err)
{
    struct relation *relation = &request->relation;
    enum leaf_kind kind = request->leaf.kind;
    if (plan_prepare(&relation->plan, goal_of(context, kind != LEAF_COUNT), err) < 0)
        return error_status(err);
    SCOPED_SINK sink = {.type = request->leaf.sink,
                        .output = output,
                        .pool = context->engine->pool,
                        .scratch_folder = context->engine->cache_folder,
                        .settings = request->leaf.sink_settings,
                        .zone = relation->plan.zone,
                        .continues = request->continues};
    SCOPED_BUFFER text = {0};
    switch (kind) {
    case LEAF_ROWS:
        return write_rows(context, request, &sink, err);
    case LEAF_COUNT:
        return write_count(context, relation, output, err);
    case LEAF_SCHEMA:
        return write_schema(context, relation, &sink, err);
    case LEAF_REJECTS:
        return write_rejects(context, relation, &sink, err);
    case LEAF_PLAN:
        explain(context, request, &text);
        return output_write_buffer(output, &text, err);
    default:
        /* The query could be planned, which is all that `error` asks. */
        return 0;
    }
}

int leaf_write(struct context *context, struct request *request, struct output *output,
               struct error *err)
{
    const struct codec *compression = request->leaf.compression;
    struct encoder *encoder;
    if (!compression)
        return write_plainly(context, request, output, err);
    if (compression->encode(output, context->engine->pool, &encoder, err) < 0)
        return error_status(err);
    int status = write_plainly(context, request, &encoder->output, err);
    if (status == 0)
        status = encoder->finish(encoder, err);
    encoder->close(encoder);
    return status;
}
