/* Runs a scan with the partial results of the last one like it, and keeps its own for the next. */
#include "engine/base/files.h"
#include "engine/cache/recall.h"
#include "engine/cache/reuse.h"
#include "engine/cache/signature.h"

#include <inttypes.h>
#include <stdlib.h>

/* Once so many bytes are spent, only partials that are small beside their input are kept. */
enum { FREE_BYTES = 2 << 20, CHEAP_RATIO = 16 };

struct keeper {
    struct scanner *scanner;
    struct row_source plain; /* the scanner's own functions */
    struct oper *last;
    struct disk_cache *disk_cache;
    struct manifest old;
    struct expendable old_packs[MOST_PACKS]; /* with -1 for one that is not to be had */
    uint32_t new_places[MOST_PACKS]; /* of each old pack; 0 if its partials move to the new one */

    struct buffer manifest;
    struct cache_writer pack;
    struct expendable offered_pack;
    struct partial open; /* takes the tasks of a compressed file one by one */
    bool is_open, is_spoiled, is_full;
};

static int run(struct row_source *source, struct task *task)
{
    const struct keeper *keeper = ((struct scanner *)source)->owner;
    const struct partial *kept = task->kept;
    int recalled = kept ? partial_recall(kept, keeper->old_packs[kept->pack].fd, keeper->scanner,
                                         keeper->last, task)
                        : 0;
    if (recalled)
        return MIN(recalled, 0);
    task->kept = NULL;
    return keeper->plain.run(source, task);
}

static bool pack_part(struct keeper *keeper, struct text bytes, uint64_t flag)
{
    struct error ignored = {0};
    uint64_t header = bytes.size << PART_KIND_BITS | flag;
    keeper->is_full |=
        keeper->offered_pack.is_emptied ||
        keeper->pack.size + bytes.size > disk_cache_limit(keeper->disk_cache) / 2 ||
        cache_writer_append(&keeper->pack, (struct text){(char *)&header, sizeof header},
                            &ignored) < 0 ||
        cache_writer_append(&keeper->pack, bytes, &ignored) < 0;
    return !keeper->is_full;
}

static bool pack_outcome(struct keeper *keeper, struct task *task)
{
    SCOPED_BUFFER room = {0};
    struct text bytes;
    for (const struct spill_block *block = task->blocks.first; block; block = block->next)
        if (spill_block_view(block, &room, &bytes, &(struct error){0}) < 0 ||
            !pack_part(keeper, bytes, PART_IS_BLOCK))
            return false;
    const struct buffer *census = &task->evaluator.census;
    return (!task->bytes.size || pack_part(keeper, buffer_text(&task->bytes), PART_IS_NOTES)) &&
           (!census->size || pack_part(keeper, buffer_text(census), PART_IS_CENSUS));
}

static bool is_worth_keeping(const struct keeper *keeper, const struct task *task)
{
    const struct table_file *files = keeper->scanner->table->files + task->first_part;
    uint64_t output = task_output_bytes(task);
    uint64_t input = task->part_count ? 0 : task->split.stopped_at - task->split.begin;
    for (uint32_t i = 0; i < task->part_count; i++) {
        if (!scanner_reads(keeper->scanner, &files[i]))
            continue;
        if (files[i].input->access == ACCESS_LIVE)
            return false;
        input += scanner_weigh(keeper->scanner, &files[i]);
    }
    return !task->provisional && !task->not_reusable && !keeper->is_full &&
           files->input->access != ACCESS_LIVE &&
           (task->kept || keeper->pack.size + output <= FREE_BYTES ||
            output <= input / CHEAP_RATIO);
}

/* The extents come from the partial that was recalled, or else from the task's range hashes. */
static void append_input_stamps(struct keeper *keeper, const struct task *task,
                                struct partial *partial)
{
    const struct table_file *files = keeper->scanner->table->files + task->first_part;
    const struct input_stamp *old = task->kept ? partial_first_input_stamp(task->kept) : NULL;
    const struct range_hashes *range_hashes =
        BUFFER_ITEMS(&task->range_hashes, struct range_hashes);
    for (uint32_t place = 0; place < MAX(task->part_count, 1); place++) {
        if (!scanner_reads(keeper->scanner, &files[place]))
            continue;
        struct input_stamp input_stamp = input_stamp_of(keeper->scanner->context, &files[place]);
        input_stamp.signature = signature_of_file(keeper->scanner, &files[place]);
        const struct extent *extents =
            old ? input_stamp_extents(old) : (const void *)(range_hashes + 1);
        input_stamp.place = place;
        input_stamp.extent_count = old ? old->extent_count : (uint32_t)range_hashes->extent_count;
        buffer_append(&keeper->manifest, &input_stamp, sizeof input_stamp);
        buffer_append(&keeper->manifest, extents, input_stamp.extent_count * sizeof *extents);
        partial->input_stamp_count++;
        if (old)
            old = input_stamp_next(old);
        else
            range_hashes = (const void *)(extents + input_stamp.extent_count);
    }
}

static void enter(struct keeper *keeper, const struct task *task, struct partial partial)
{
    size_t at = keeper->manifest.size;
    buffer_append(&keeper->manifest, &partial, sizeof partial);
    append_input_stamps(keeper, task, &partial);
    partial.size = keeper->manifest.size - at;
    if (!keeper->manifest.failed)
        memcpy(keeper->manifest.data + at, &partial, sizeof partial);
}

static struct partial begin_partial(const struct keeper *keeper, const struct task *task)
{
    const struct table_file *file = &keeper->scanner->table->files[task->first_part];
    return (struct partial){.begin = task->split.begin,
                            .stopped_at = task->split.stopped_at,
                            .pack_offset = keeper->pack.size,
                            .first_number = file->number,
                            .is_whole = task->part_count || task->input,
                            .is_last = task->split.end == UINT64_MAX,
                            .outlasts_growth = task->split.outlasts_growth};
}

static void keep(struct keeper *keeper, struct task *task)
{
    const struct partial *kept = task->kept;
    struct partial *open = &keeper->open;
    if (!keeper->is_open) {
        *open = begin_partial(keeper, task);
        keeper->is_spoiled = !open->is_whole && open->stopped_at <= open->begin;
    }
    keeper->is_open = task->input && task->split.end != UINT64_MAX;
    open->rows += task->rows;
    open->rows_read += task->rows_read;
    if (kept && keeper->new_places[kept->pack]) {
        open->pack = keeper->new_places[kept->pack];
        open->pack_offset = kept->pack_offset;
        open->pack_bytes = kept->pack_bytes;
        open->first_number = kept->first_number;
    } else {
        keeper->is_spoiled = keeper->is_spoiled || task->range_hashes.failed ||
                             !is_worth_keeping(keeper, task) || !pack_outcome(keeper, task);
        open->pack_bytes = keeper->pack.size - open->pack_offset;
    }
    if (!keeper->is_open && !keeper->is_spoiled)
        enter(keeper, task, *open);
}

static int commit(struct row_source *source, struct task *task, struct error *err)
{
    struct keeper *keeper = ((struct scanner *)source)->owner;
    int status = keeper->plain.commit(source, task, err);
    keep(keeper, task);
    return status;
}

/* A pack that is mostly dead gives up its partials to the new one. So do all, when too many. */
static void open_packs(struct keeper *keeper, struct manifest_header *header)
{
    const struct manifest_header *old = manifest_header(&keeper->old);
    *header = (struct manifest_header){.pack_count = 1};
    arc4random_buf(&header->packs[0], sizeof header->packs[0]);
    for (uint32_t pack = 0; pack < MOST_PACKS; pack++) {
        uint64_t size = 0;
        bool exists = keeper->old.bytes.size && pack < old->pack_count;
        int fd = exists ? disk_cache_take(keeper->disk_cache, old->packs[pack], &size) : -1;
        keeper->old_packs[pack].fd = fd;
        if (fd >= 0)
            disk_cache_offer(keeper->disk_cache, &keeper->old_packs[pack], fd);
        if (size && old->pack_count < MOST_PACKS && keeper->old.live_bytes[pack] * 4 >= size) {
            keeper->new_places[pack] = (uint32_t)header->pack_count;
            header->packs[header->pack_count++] = old->packs[pack];
        }
    }
}

static void close_packs(struct keeper *keeper, bool are_replaced)
{
    for (uint32_t pack = 0; pack < MOST_PACKS; pack++) {
        struct expendable *old = &keeper->old_packs[pack];
        if (old->fd < 0)
            continue;
        if (!disk_cache_withdraw(keeper->disk_cache, old) ||
            (are_replaced && !keeper->new_places[pack]))
            disk_cache_remove(keeper->disk_cache, manifest_header(&keeper->old)->packs[pack]);
        close(old->fd);
    }
}

static int run_keeping(struct keeper *keeper, struct pipeline *pipeline, struct cache_key key,
                       struct error *err)
{
    struct scanner *scanner = keeper->scanner;
    struct manifest_header header;
    manifest_open(&keeper->old, key, scanner);
    open_packs(keeper, &header);
    buffer_append(&keeper->manifest, &header, sizeof header);
    size_t count = BUFFER_COUNT(&keeper->old.stretches, struct stretch);
    scanner->given = BUFFER_ITEMS(&keeper->old.stretches, struct stretch);
    scanner->given_end = count ? scanner->given + count : scanner->given;
    scanner->keeps_range_hashes = true;
    scanner->owner = keeper;
    scanner->base.run = run;
    scanner->base.commit = commit;
    disk_cache_offer(keeper->disk_cache, &keeper->offered_pack, keeper->pack.fd);
    int status = pipeline_run(pipeline, err);
    bool is_kept = disk_cache_withdraw(keeper->disk_cache, &keeper->offered_pack) && status == 0 &&
                   !keeper->manifest.failed;
    cache_writer_end(keeper->disk_cache, &keeper->pack, is_kept ? &header.packs[0] : NULL);
    if (is_kept)
        disk_cache_write(keeper->disk_cache, key, buffer_text(&keeper->manifest));
    close_packs(keeper, is_kept);
    return status;
}

int partials_scan(struct pipeline *pipeline, struct scanner *scanner, struct error *err)
{
    struct keeper keeper = {.scanner = scanner,
                            .plain = scanner->base,
                            .last = pipeline_last(pipeline),
                            .disk_cache = pipeline->context->engine->disk_cache};
    struct cache_key key;
    if (!disk_cache_limit(keeper.disk_cache) || pipeline->context->is_transient ||
        !keeper.last->ops->restore ||
        !signature_of_scan(scanner, pipeline->plan, pipeline->route, keeper.last, &key) ||
        (scanner_parses_nothing(scanner) && !disk_cache_has(keeper.disk_cache, key)) ||
        cache_writer_begin(keeper.disk_cache, &keeper.pack, &(struct error){0}) < 0)
        return pipeline_run(pipeline, err);
    int status = run_keeping(&keeper, pipeline, key, err);
    close(keeper.pack.fd);
    buffer_free(&keeper.manifest);
    manifest_free(&keeper.old);
    return status;
}

void partials_foresee(struct context *context, const struct relation *relation,
                      const struct oper *consumer, struct reusable_bytes *files)
{
    struct scanner scanner;
    struct manifest manifest = {0};
    struct cache_key key;
    struct route route = route_of_first_scan(&relation->plan);
    scanner_init(&scanner, context, &relation->table, plan_node(&relation->plan, route.source));
    if (signature_of_scan(&scanner, &relation->plan, route, consumer, &key))
        manifest_open(&manifest, key, &scanner);
    for (size_t i = 0; i < BUFFER_COUNT(&manifest.stretches, struct stretch); i++) {
        const struct stretch *stretch = BUFFER_ITEMS(&manifest.stretches, struct stretch) + i;
        const struct partial *partial = stretch->kept;
        const struct input_stamp *input_stamp = partial_first_input_stamp(partial);
        for (uint32_t left = partial->input_stamp_count; left;
             left--, input_stamp = input_stamp_next(input_stamp)) {
            uint32_t place = stretch->first_part + input_stamp->place;
            files[place].bytes += partial->is_whole ? input_stamp->identity.size : stretch->weight;
            files[place].is_current =
                input_stamp_is_current(input_stamp, relation->table.files[place].input);
        }
    }
    manifest_free(&manifest);
}
