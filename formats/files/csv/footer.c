#include "formats/files/csv/footer.h"

#include "formats/files/csv/record.h"
#include "formats/files/grid/totals.h"

static int footer_count_following(struct scan *scan, uint64_t offset, int most)
{
    const struct syntax *syntax = syntax_of(scan->file_schema);
    SCOPED_WINDOW window = {.input = scan->input, .offset = offset};
    int count = 0;
    while (count < most) {
        struct record record;
        if (record_next(&window, syntax, LIMIT_RECORD_BYTES, &record, scan->err) < 0)
            return error_status(scan->err);
        if (!record.size)
            break;
        count += !record_is_blank(&record, syntax);
        window_advance(&window, record.size);
    }
    return count;
}

int footer_emit(struct scan *scan, struct batch *batch, struct grid *ahead, uint64_t end_offset)
{
    int footer = footer_rows(scan);
    if (!footer)
        return totals_emit(scan, batch, ahead, end_offset);
    int following = footer_count_following(scan, end_offset, footer);
    if (following < 0)
        return following;
    batch->count -= MIN(batch->count, (uint32_t)(footer - following));
    return batch->count ? scan->emit(scan, batch) : 0;
}

int footer_holds(struct scan *scan, uint64_t offset)
{
    int footer = footer_rows(scan),
        following = footer_count_following(scan, offset, footer + !!footer);
    return following < 0 ? following : footer && following <= footer;
}
