/*
 * out.parquet. The workers take rows apart into their leaves' entries. Those are cut into row
 * groups in order, so that the bytes depend on the rows alone, and each group is a job again.
 */
#include "engine/base/budget.h"
#include "engine/base/version.h"
#include "formats/codecs/compressor.h"
#include "formats/files/parquet/chunk_write.h"
#include "formats/files/parquet/infer.h"
#include "formats/files/parquet/parquet.h"
#include "formats/files/parquet/shred.h"

#include <stdlib.h>

/* A row group ends with the row that brings it to either of these. */
enum { GROUP_MOST_ROWS = 1 << 17, GROUP_BYTES = 16 << 20 };

struct leaf_plan {
    const struct node *node;
    struct text path;
};

struct state {
    struct survey survey;
    struct output describer; /* takes the groups, in order */
    struct sink *sink;
    struct buffer settings, paths;
    struct schema_parts parts;
    struct schema schema;
    struct leaf_plan *leaves;
    struct compressor compressor;
    uint64_t group_bytes; /* of the one being filled */
    uint64_t offset, rows, group_count;
    struct buffer descriptions;
};

/* The state of a compressor's block. */
struct group {
    struct chunk_writer writer;
    uint32_t leaf_count;
    struct group_leaf {
        struct entry_buffers buffers;
        struct written_chunk chunk;
    } leaves[];
};

static uint32_t leaf_count(const struct state *state)
{
    return state->schema.nodes->leaf_count;
}

static void free_group(void *state)
{
    struct group *group = state;
    for (uint32_t leaf = 0; leaf < group->leaf_count; leaf++) {
        entry_buffers_free(&group->leaves[leaf].buffers);
        buffer_free(&group->leaves[leaf].chunk.statistics);
    }
    chunk_writer_free(&group->writer);
    free(group);
}

static void write_group(struct compressor_block *block)
{
    const struct state *state = CONTAINER_OF(block->compressor, struct state, compressor);
    struct group *group = block->state;
    for (uint32_t leaf = 0; leaf < group->leaf_count; leaf++) {
        struct group_leaf *own = &group->leaves[leaf];
        chunk_write(&group->writer, state->leaves[leaf].node, entries_of(&own->buffers),
                    &own->chunk, &block->packed);
        entry_buffers_clear(&own->buffers);
    }
}

static int describe_group(struct output *output, struct text bytes, struct error *err)
{
    struct state *state = CONTAINER_OF(output, struct state, describer);
    const struct compressor_block *block = compressor_last_written(&state->compressor);
    const struct group *group = block->state;
    struct thrift_writer writer = {&state->descriptions, 0};
    uint64_t start = state->offset, plain_bytes = 0;
    thrift_put_list(&writer, GROUP_CHUNKS, THRIFT_STRUCT, group->leaf_count);
    for (uint32_t leaf = 0; leaf < group->leaf_count; leaf++) {
        const struct written_chunk *chunk = &group->leaves[leaf].chunk;
        chunk_describe(chunk, state->leaves[leaf].node, state->leaves[leaf].path, state->offset,
                       writer.out);
        state->offset += chunk->stored_bytes;
        plain_bytes += chunk->plain_bytes;
    }
    thrift_put_i64(&writer, GROUP_PLAIN_BYTES, (int64_t)plain_bytes);
    thrift_put_i64(&writer, GROUP_ROWS, block->records);
    thrift_put_i64(&writer, GROUP_OFFSET, (int64_t)start);
    thrift_put_i64(&writer, GROUP_STORED_BYTES, (int64_t)bytes.size);
    thrift_end(&writer);
    state->rows += block->records;
    state->group_count++;
    return state->sink->output->write(state->sink->output, bytes, err);
}

/* A given schema is that of the file which the rows were read from, so its fields are in their
 * order. */
static int plan_leaves(struct state *state, struct error *err)
{
    const char *from = state->settings.data;
    uint32_t count = (uint32_t)varint_take(&from);
    state->parts.paths = &state->paths;
    if (schema_parse(&(struct thrift){text_take_sized(&from), false}, count, &state->parts, err) <
        0)
        return error_status(err);
    state->schema =
        (struct schema){BUFFER_ITEMS(&state->parts.nodes, struct node), state->parts.strings.data};
    const struct node *root = state->schema.nodes;
    if (!(state->leaves = ARENA_NEW(&state->survey.arena, struct leaf_plan, root->leaf_count)) ||
        state->paths.failed)
        return error_no_memory(err);
    from = state->paths.data;
    for (const struct node *node = root; node < root + root->span; node++)
        if (node->kind == NODE_LEAF)
            state->leaves[node->first_leaf] = (struct leaf_plan){node, text_take_sized(&from)};
    return root->child_count == state->sink->width
               ? 0
               : error_set(err, EINVAL, "the rows have other columns than the file");
}

static int begin(struct sink *sink, struct error *err)
{
    struct state *state = survey_extend_state(sink, sizeof *state, err);
    if (!state)
        return error_status(err);
    state->sink = sink;
    state->describer.write = describe_group;
    /* A group takes about twice its bytes. */
    size_t fitting =
        MIN(budget_bytes() / 8 / GROUP_BYTES, sink->pool ? pool_threads(sink->pool) + 1 : 1);
    state->compressor =
        (struct compressor){sink->pool, &state->describer, write_group, free_group,
                            .block_count = (uint32_t)MAX(MIN(fitting, COMPRESSOR_BLOCKS), 1)};
    const char *end = sink->settings;
    if (end) {
        varint_take(&end);
        text_take_sized(&end);
        buffer_append_text(&state->settings, text_between(sink->settings, end));
    } else {
        parquet_infer_schema(sink, &state->survey, &state->settings);
    }
    if (buffer_check(&state->settings, err) < 0 || plan_leaves(state, err) < 0)
        return error_status(err);
    state->offset = strlen(PARQUET_MAGIC);
    return sink->output->write(sink->output, text_of(PARQUET_MAGIC), err);
}

/* A part has, for each batch: the number of rows, each leaf's entries, and the bytes of each row.
 */
static int encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                  struct error *err)
{
    const struct state *state = sink->state;
    uint64_t row_bytes[BATCH_ROWS];
    struct shredder shredder = {&state->schema, row_bytes, .err = err};
    for (uint32_t row = 0; row < columns->rows; row++)
        row_bytes[row] = columns->count * sizeof(int64_t);
    buffer_append_varint(part, columns->rows);
    const struct vector *const *vector = columns->items;
    int status = 0;
    FOR_CHILDREN (column, state->schema.nodes)
        status =
            status < 0 ? status : shred_column(&shredder, column, *vector++, columns->rows, part);
    buffer_append(part, row_bytes, columns->rows * sizeof *row_bytes);
    shredder_free(&shredder);
    return status < 0 ? status : buffer_check(part, err);
}

static int submit(struct state *state, struct error *err)
{
    state->group_bytes = 0;
    return compressor_submit(&state->compressor, err);
}

static int add_rows(struct state *state, struct entries *entries, size_t rows, struct error *err)
{
    struct compressor_block *block = compressor_next(&state->compressor);
    if (!block->state &&
        !(block->state =
              calloc(1, sizeof(struct group) + leaf_count(state) * sizeof(struct group_leaf))))
        return error_no_memory(err);
    struct group *group = block->state;
    group->leaf_count = leaf_count(state);
    for (uint32_t leaf = 0; leaf < group->leaf_count; leaf++) {
        struct entries some = entries_take_rows(&entries[leaf], state->leaves[leaf].node, rows);
        entry_buffers_append(&group->leaves[leaf].buffers, &some);
        if (entry_buffers_have_failed(&group->leaves[leaf].buffers))
            return error_no_memory(err);
    }
    block->records += (uint32_t)rows;
    return block->records == GROUP_MOST_ROWS || state->group_bytes >= GROUP_BYTES
               ? submit(state, err)
               : 0;
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    struct state *state = sink->state;
    SCOPED_ARENA arena = {0};
    struct entries *entries = ARENA_NEW(&arena, struct entries, leaf_count(state));
    if (!entries)
        return error_no_memory(err);
    for (const char *from = part.data; from < part.data + part.size;) {
        size_t left = varint_take(&from);
        for (uint32_t leaf = 0; leaf < leaf_count(state); leaf++)
            entries[leaf] = entries_decode(&from);
        for (size_t rows; left; left -= rows) {
            size_t most = MIN(left, GROUP_MOST_ROWS - compressor_next(&state->compressor)->records);
            for (rows = 0; rows < most && state->group_bytes < GROUP_BYTES;
                 rows++, from += sizeof(uint64_t))
                state->group_bytes += load_u64(from);
            if (add_rows(state, entries, rows, err) < 0)
                return error_status(err);
        }
    }
    return 0;
}

static void write_footer(const struct state *state, struct buffer *out)
{
    struct thrift_writer footer = {out, 0};
    const char *schema = state->settings.data;
    thrift_put_i32(&footer, FILE_VERSION, 1);
    thrift_put_list(&footer, FILE_SCHEMA, THRIFT_STRUCT, varint_take(&schema));
    buffer_append_text(out, text_take_sized(&schema));
    thrift_put_i64(&footer, FILE_ROWS, (int64_t)state->rows);
    thrift_put_list(&footer, FILE_GROUPS, THRIFT_STRUCT, state->group_count);
    buffer_append_text(out, buffer_text(&state->descriptions));
    thrift_put_bytes(&footer, FILE_WRITER, text_of("siftfs version " SIFTFS_VERSION));
    /* Each leaf's bounds are in the order of its type. */
    thrift_put_list(&footer, FILE_ORDERS, THRIFT_STRUCT, leaf_count(state));
    for (uint32_t leaf = 0; leaf < leaf_count(state); leaf++) {
        struct thrift_writer orders = {out, 0}, order = thrift_put_struct(&orders, 1);
        thrift_end(&order);
        thrift_end(&orders);
    }
    thrift_end(&footer);
    buffer_append(out, &(uint32_t){(uint32_t)out->size}, sizeof(uint32_t));
    buffer_append_text(out, text_of(PARQUET_MAGIC));
    out->failed |= state->descriptions.failed;
}

static int commit(struct sink *sink, struct error *err)
{
    struct state *state = sink->state;
    SCOPED_BUFFER footer = {0};
    if ((compressor_next(&state->compressor)->records && submit(state, err) < 0) ||
        compressor_drain(&state->compressor, err) < 0)
        return error_status(err);
    write_footer(state, &footer);
    if (footer.size > LIMIT_DIRECTORY_BYTES)
        return error_set(err, EINVAL,
                         "the footer passes the limit of 256 MiB; write several files");
    return output_write_buffer(sink->output, &footer, err);
}

static void release(struct sink *sink)
{
    struct state *state = sink->state;
    if (survey_is_extended(sink)) {
        compressor_free(&state->compressor);
        schema_parts_free(&state->parts);
        buffer_free(&state->settings);
        buffer_free(&state->paths);
        buffer_free(&state->descriptions);
    }
    survey_free_state(sink);
}

const struct sink_type parquet_sink = {.extension = "parquet",
                                       .needs_summaries = true,
                                       .takes_schema = true,
                                       .begin = begin,
                                       .encode_columns = encode,
                                       .append = append,
                                       .commit = commit,
                                       .release = release,
                                       .writes_alike = parquet_infers_alike,
                                       .survey = survey_structures};
