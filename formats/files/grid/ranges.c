#include "formats/files/grid/ranges.h"

void ranges_cut(struct buffer *ranges, const struct buffer *cuts)
{
    struct buffer kept = {.failed = ranges->failed || cuts->failed};
    const struct range *cut = BUFFER_ITEMS(cuts, struct range);
    const struct range *last_cut = cut + BUFFER_COUNT(cuts, struct range);
    for (size_t i = 0; i < BUFFER_COUNT(ranges, struct range); i++) {
        struct range rest = BUFFER_ITEMS(ranges, struct range)[i];
        while (cut != last_cut && cut->begin < rest.end) {
            if (cut->begin > rest.begin)
                buffer_append(&kept, &(struct range){rest.begin, cut->begin}, sizeof rest);
            rest.begin = MAX(rest.begin, cut->end);
            if (cut->end > rest.end)
                break;
            cut++;
        }
        if (rest.begin < rest.end)
            buffer_append(&kept, &rest, sizeof rest);
    }
    /* None at all would stand for the whole file. */
    buffer_fill(&kept, 0, kept.size ? 0 : sizeof(struct range));
    buffer_free(ranges);
    *ranges = kept;
}

int ranges_store(struct file_schema *file_schema, const struct buffer *ranges, struct error *err)
{
    struct layout *layout = layout_of(file_schema);
    file_schema->syntax.size -= layout->range_count * sizeof(struct range);
    layout->range_count = (uint32_t)BUFFER_COUNT(ranges, struct range);
    buffer_append_text(&file_schema->syntax, buffer_text(ranges));
    return ranges->failed ? error_no_memory(err) : buffer_check(&file_schema->syntax, err);
}

static struct range range_at(const struct file_schema *file_schema, uint32_t place)
{
    struct range range;
    size_t from_end = (layout_of(file_schema)->range_count - place) * sizeof range;
    return *(struct range *)memcpy(
        &range, file_schema->syntax.data + file_schema->syntax.size - from_end, sizeof range);
}

/* The first that ends past the offset. */
static uint32_t find_range(const struct file_schema *file_schema, uint64_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = layout_of(file_schema)->range_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (range_at(file_schema, middle).end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ranges_hold(const struct file_schema *file_schema, uint64_t offset)
{
    uint32_t count = layout_of(file_schema)->range_count, place = find_range(file_schema, offset);
    return !count || (place < count && range_at(file_schema, place).begin <= offset);
}

/* Between ranges a split starts and stops just where it is cut, so that nothing there is read. */
int ranges_scan(struct scan *scan, int (*scan_rows)(struct scan *scan))
{
    const struct file_schema *file_schema = scan->file_schema;
    uint32_t count = layout_of(file_schema)->range_count;
    if (!count)
        return scan_rows(scan);
    struct split *split = scan->split;
    const struct split whole = *split;
    const size_t block_bytes = scan->block_bytes;
    uint64_t started_at = whole.begin, stopped_at = MAX(whole.begin, whole.end);
    int status = 0;
    for (uint32_t place = find_range(file_schema, whole.begin);
         place < count && status == 0 && started_at != OFFSET_UNKNOWN; place++) {
        struct range range = range_at(file_schema, place);
        if (range.begin >= whole.end)
            break;
        *split = (struct split){.begin = MAX(range.begin, whole.begin),
                                .end = MIN(range.end, whole.end),
                                .exact = whole.exact || range.begin >= whole.begin};
        scan->block_bytes = MIN(block_bytes, MIN(range.end - range.begin, MIB) + 64);
        status = scan_rows(scan);
        started_at = split->exact ? started_at : split->started_at;
        if (range.end > whole.end || range.end == UINT64_MAX)
            stopped_at = split->stopped_at;
    }
    scan->block_bytes = block_bytes;
    if (stopped_at == UINT64_MAX)
        stopped_at = MAX(whole.begin, input_file(scan->input)->identity.size);
    *split = (struct split){whole.begin, whole.end, whole.exact, started_at, stopped_at, false};
    return status;
}
