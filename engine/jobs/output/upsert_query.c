#include "engine/jobs/output/upsert_query.h"

#include "engine/base/percent.h"
#include "engine/jobs/output/stage_output.h"
#include "engine/query/partition.h"

#define MATCHED "_siftfs_hit"

/* A key=value folder takes the name, and leaves the file's own column a suffix. */
static const char *name_in_file(const char *path, const char *name, struct arena *arena)
{
    for (struct path_column partition; partition_take(&path, arena, &partition);)
        if (partition.key.size == strlen(name) &&
            !strncasecmp(partition.key.data, name, partition.key.size))
            return arena_printf(arena, "%s_2", name);
    return name;
}

/* A missing key replaces a missing key, so each key is joined on as a flag and a value. */
static void put_side(const struct write_order *order, const char *source, bool is_old,
                     struct buffer *out)
{
    SCOPED_ARENA arena = {0};
    buffer_printf(out, "%s/%s:", source, is_old ? "cols" : "set");
    for (uint32_t i = 0; i < order->key_count; i++) {
        const char *key = order->keys[i];
        const char *name = is_old ? name_in_file(order->path, key, &arena) : key;
        buffer_printf(out, "%s_m%u_=missing(", i ? "," : "", i);
        step_append_column(out, name ? name : key);
        buffer_printf(out, "),_k%u_=coalesce(", i);
        step_append_column(out, name ? name : key);
        buffer_printf(out, ",'?')");
    }
    out->failed |= arena.failed;
}

void upsert_query_write(const struct write_order *order, enum match match, const char *old,
                        const char *new, struct buffer *out)
{
    bool keeps_old = match == MATCH_REPLACEMENTS;
    SCOPED_BUFFER side = {0};
    SCOPED_BUFFER keys = {0};
    for (uint32_t i = 0; i < order->key_count; i++)
        buffer_printf(&keys, "%s_m%u_,_k%u_", i ? "," : "", i, i);
    put_side(order, keeps_old ? new : old, !keeps_old, &side);
    buffer_printf(&side, "," MATCHED "=1");
    out->failed |= side.failed || keys.failed;
    if (out->failed)
        return;
    put_side(order, keeps_old ? old : new, keeps_old, out);
    buffer_printf(out, "/leftjoin:(");
    percent_encode(out, buffer_text(&side), "/%");
    buffer_printf(out, "),%s/drop:%s%s", keys.data, keys.data,
                  keeps_old ? "" : "/missing(" MATCHED ")/drop:" MATCHED);
}
