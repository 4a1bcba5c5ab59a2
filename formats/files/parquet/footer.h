/*
 * What a file's footer says. The probe keeps the schema, and where each row group is described. A
 * task reads just the descriptions of its own groups, as a large footer has megabytes of them.
 */
#pragma once

#include "engine/io/format.h"
#include "formats/files/parquet/schema.h"

struct group_entry {
    uint64_t first_row;
    uint64_t offset; /* of its description */
};

/* The start of a file's syntax. Then come the groups and one more for their end, nodes and strings.
 */
struct footer {
    uint64_t hash; /* so that what was made from another version of the file is not reused */
    uint64_t file_size, data_end;
    uint32_t group_count, node_count;
    uint64_t has_old_calendar; /* Spark wrote its early dates in the Julian one */
};

static inline const struct footer *footer_of(const struct file_schema *file_schema)
{
    return BUFFER_ITEMS(&file_schema->syntax, const struct footer);
}

static inline const struct group_entry *footer_groups(const struct footer *footer)
{
    return (const void *)(footer + 1);
}

static inline struct schema footer_schema(const struct footer *footer)
{
    const struct node *nodes = (const void *)(footer_groups(footer) + footer->group_count + 1);
    return (struct schema){nodes, (const char *)(nodes + footer->node_count)};
}

/* These two fit struct format. The settings are a count of SchemaElements, a size, and those. */
int footer_probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err);
int footer_sink_settings(struct input *input, struct buffer *out, struct error *err);

/* One leaf's values in one row group. */
struct column_chunk {
    uint64_t offset, size, plain_bytes;
    uint64_t value_count; /* with the nulls */
    enum page_codec codec;
    struct text least, greatest; /* NULL if they are not given */
};

/* Reads a group's description into a chunk for each leaf. Returns what is wrong with it, or NULL.
 */
const char *footer_read_group(const struct footer *footer, struct text description, uint64_t rows,
                              struct column_chunk *out);
