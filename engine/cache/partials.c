/* Runs a scan with the partial results of the last one like it, and keeps its own for the next. */
#include "engine/base/files.h"
#include "engine/cache/recall.h"
#include "engine/cache/reuse.h"
#include "engine/cache/signature.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * A first run keeps only partials that are cheap beside their input, once this many bytes are
 * spent. A run that finds a roster is being asked again, and keeps all that are not larger.
 */
enum { FREE_BYTES = 2 << 20, CHEAP_RATIO = 16 };

struct keeper {
    struct scanner *scanner;
    struct feed plain; /* the scanner's own functions */
    struct oper *last;
    struct shelf *shelf;
    struct roster old;
    int pack_fds[MOST_PACKS];
    uint32_t new_places[MOST_PACKS]; /* of each old pack; 0 if its partials move to the new one */

    struct buffer roster;
    struct draft pack;
    struct partial open; /* takes the tasks of a compressed file one by one */
    bool is_open, is_spoiled, is_full;
};

static int run(struct feed *feed, struct task *task)
{
    const struct keeper *keeper = ((struct scanner *)feed)->owner;
    const struct partial *kept = task->kept;
    int recalled = kept ? partial_recall(kept, keeper->pack_fds[kept->pack], keeper->scanner,
                                         keeper->last, task)
                        : 0;
    if (recalled)
        return MIN(recalled, 0);
    task->kept = NULL;
    return keeper->plain.run(feed, task);
}

static bool pack_part(struct keeper *keeper, struct text bytes, uint64_t flag)
{
    struct error ignored = {0};
    uint64_t head = bytes.size << 1 | flag;
    keeper->is_full |=
        keeper->pack.size + bytes.size > shelf_limit(keeper->shelf) / 2 ||
        draft_append(&keeper->pack, (struct text){(char *)&head, sizeof head}, &ignored) < 0 ||
        draft_append(&keeper->pack, bytes, &ignored) < 0;
    return !keeper->is_full;
}

static bool pack_outcome(struct keeper *keeper, struct task *task)
{
    SCOPED_BUFFER room = {0};
    struct text bytes;
    for (const struct piece *piece = task->pieces.first; piece; piece = piece->next)
        if (piece_view(task_context(task), piece, &room, &bytes, &(struct error){0}) < 0 ||
            !pack_part(keeper, bytes, PART_IS_PIECE))
            return false;
    return !task->bytes.size || pack_part(keeper, buffer_text(&task->bytes), 0);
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
    return !task->provisional && !task->wrote_early && !task->tallies.first && !keeper->is_full &&
           files->input->access != ACCESS_LIVE &&
           (task->kept || keeper->pack.size + output <= FREE_BYTES ||
            output <= input / (keeper->old.bytes.size ? 1 : CHEAP_RATIO));
}

/* The extents come from the partial that was recalled, or else from the task's evidence. */
static void append_covers(struct keeper *keeper, const struct task *task, struct partial *partial)
{
    const struct table_file *files = keeper->scanner->table->files + task->first_part;
    const struct cover *old = task->kept ? partial_first_cover(task->kept) : NULL;
    const struct evidence *evidence = BUFFER_ITEMS(&task->evidence, struct evidence);
    for (uint32_t place = 0; place < MAX(task->part_count, 1); place++) {
        if (!scanner_reads(keeper->scanner, &files[place]))
            continue;
        struct cover cover = cover_of(keeper->scanner, &files[place]);
        const struct extent *extents = old ? cover_extents(old) : (const void *)(evidence + 1);
        cover.place = place;
        cover.extent_count = old ? old->extent_count : (uint32_t)evidence->extent_count;
        buffer_append(&keeper->roster, &cover, sizeof cover);
        buffer_append(&keeper->roster, extents, cover.extent_count * sizeof *extents);
        partial->cover_count++;
        if (old)
            old = cover_next(old);
        else
            evidence = (const void *)(extents + cover.extent_count);
    }
}

static void enter(struct keeper *keeper, const struct task *task, struct partial partial)
{
    size_t at = keeper->roster.size;
    buffer_append(&keeper->roster, &partial, sizeof partial);
    append_covers(keeper, task, &partial);
    partial.size = keeper->roster.size - at;
    if (!keeper->roster.failed)
        memcpy(keeper->roster.data + at, &partial, sizeof partial);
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
        keeper->is_spoiled = keeper->is_spoiled || task->evidence.failed ||
                             !is_worth_keeping(keeper, task) || !pack_outcome(keeper, task);
        open->pack_bytes = keeper->pack.size - open->pack_offset;
    }
    if (!keeper->is_open && !keeper->is_spoiled)
        enter(keeper, task, *open);
}

static int commit(struct feed *feed, struct task *task, struct error *err)
{
    struct keeper *keeper = ((struct scanner *)feed)->owner;
    int status = keeper->plain.commit(feed, task, err);
    keep(keeper, task);
    return status;
}

/* A pack that is mostly dead gives up its partials to the new one. So do all, when too many. */
static void open_packs(struct keeper *keeper, struct roster_head *head)
{
    const struct roster_head *old = roster_head(&keeper->old);
    *head = (struct roster_head){.pack_count = 1};
    arc4random_buf(&head->packs[0], sizeof head->packs[0]);
    for (uint32_t pack = 0; pack < MOST_PACKS; pack++) {
        uint64_t size = 0;
        bool exists = keeper->old.bytes.size && pack < old->pack_count;
        keeper->pack_fds[pack] = exists ? shelf_take(keeper->shelf, old->packs[pack], &size) : -1;
        if (size && old->pack_count < MOST_PACKS && keeper->old.live_bytes[pack] * 4 >= size) {
            keeper->new_places[pack] = (uint32_t)head->pack_count;
            head->packs[head->pack_count++] = old->packs[pack];
        }
    }
}

static void close_packs(struct keeper *keeper, bool are_replaced)
{
    for (uint32_t pack = 0; pack < MOST_PACKS; pack++) {
        if (are_replaced && keeper->pack_fds[pack] >= 0 && !keeper->new_places[pack])
            shelf_remove(keeper->shelf, roster_head(&keeper->old)->packs[pack]);
        fd_drop(&keeper->pack_fds[pack]);
    }
}

static int run_keeping(struct keeper *keeper, struct phase *phase, struct cache_key key,
                       struct error *err)
{
    struct scanner *scanner = keeper->scanner;
    struct roster_head head;
    roster_open(&keeper->old, key, scanner);
    open_packs(keeper, &head);
    buffer_append(&keeper->roster, &head, sizeof head);
    size_t count = BUFFER_COUNT(&keeper->old.stretches, struct stretch);
    scanner->given = BUFFER_ITEMS(&keeper->old.stretches, struct stretch);
    scanner->given_end = count ? scanner->given + count : scanner->given;
    scanner->keeps_evidence = true;
    scanner->owner = keeper;
    scanner->base.run = run;
    scanner->base.commit = commit;
    int status = phase_run(phase, err);
    bool is_kept = status == 0 && !keeper->roster.failed;
    draft_end(keeper->shelf, &keeper->pack, is_kept ? &head.packs[0] : NULL);
    if (is_kept)
        shelf_write(keeper->shelf, key, buffer_text(&keeper->roster));
    close_packs(keeper, is_kept);
    return status;
}

int partials_scan(struct phase *phase, struct scanner *scanner, const struct relation *relation,
                  struct error *err)
{
    struct keeper keeper = {.scanner = scanner,
                            .plain = scanner->base,
                            .last = phase_last(phase),
                            .shelf = phase->context->engine->shelf};
    struct cache_key key;
    if (!shelf_limit(keeper.shelf) || !keeper.last->ops->restore ||
        !signature_of_scan(scanner, relation, keeper.last, &key) ||
        draft_begin(keeper.shelf, &keeper.pack, &(struct error){0}) < 0)
        return phase_run(phase, err);
    int status = run_keeping(&keeper, phase, key, err);
    close(keeper.pack.fd);
    buffer_free(&keeper.roster);
    roster_free(&keeper.old);
    return status;
}

void partials_foresee(struct context *context, const struct relation *relation,
                      const struct oper *consumer, struct reusable_bytes *files)
{
    struct scanner scanner;
    struct roster roster = {0};
    struct cache_key key;
    scanner_init(&scanner, context, &relation->table, &relation->plan);
    if (signature_of_scan(&scanner, relation, consumer, &key))
        roster_open(&roster, key, &scanner);
    for (size_t i = 0; i < BUFFER_COUNT(&roster.stretches, struct stretch); i++) {
        const struct stretch *stretch = BUFFER_ITEMS(&roster.stretches, struct stretch) + i;
        const struct partial *partial = stretch->kept;
        const struct cover *cover = partial_first_cover(partial);
        for (uint32_t left = partial->cover_count; left; left--, cover = cover_next(cover)) {
            uint32_t place = stretch->first_part + cover->place;
            files[place].bytes += partial->is_whole ? cover->identity.size : stretch->weight;
            files[place].is_current = cover_is_current(cover, relation->table.files[place].input);
        }
    }
    roster_free(&roster);
}
