#include "formats/files/csv/footer.h"

#include "engine/base/utf8.h"
#include "engine/values/number.h"
#include "formats/files/csv/record.h"

#include <strings.h>

int footer_count_following(struct scan *scan, uint64_t offset, int most)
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

static bool is_totals_label(struct text text)
{
    static const char *const labels[] = {
        "total",         "totals", "grand total",   "subtotal",    "sum",       "sums",
        "overall total", "summe",  "gesamt",        "gesamtsumme", "insgesamt", "totale",
        "totaal",        "somme",  "total général", "suma",        "summa",     "итого",
        "Итого",         "合計",   "合计",          "总计"};
    text = utf8_trim(text);
    text.size -= text.size && text.data[text.size - 1] == ':';
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strlen(labels[i]) == text.size && !strncasecmp(labels[i], text.data, text.size))
            return true;
    return false;
}

/* One label, at least one number, and nothing else. */
static bool looks_like_totals(struct batch *batch, uint32_t width)
{
    SCOPED_ARENA arena = {0};
    uint16_t last = (uint16_t)(batch->count - 1);
    uint32_t labels = 0, numbers = 0;
    for (uint32_t column = 0; column < width; column++) {
        struct value value, number;
        batch_load_cells(batch, column, (struct selection){&last, 1}, &value, &arena);
        if (value.type == VALUE_MISSING)
            continue;
        enum reading reading = number_read(value_bytes(value), 0, &arena, &number);
        if (reading == READ_OTHER && (labels++ || !is_totals_label(value_bytes(value))))
            return false;
        numbers += reading != READ_OTHER && reading != READ_MARKER;
    }
    return labels && numbers;
}

int footer_emit(struct scan *scan, struct batch *batch, uint64_t end_offset)
{
    int footer = scan->options->footer;
    bool is_doubtful =
        footer == SETTING_OPEN && looks_like_totals(batch, syntax_of(scan->file_schema)->width);
    if (footer <= 0 && !is_doubtful)
        return scan->emit(scan, batch);
    int wanted = MAX(footer, 1), following = footer_count_following(scan, end_offset, wanted);
    if (following < 0)
        return following;
    uint64_t last_offset = batch->ops->origin(batch, (uint16_t)(batch->count - 1)).offset;
    batch->count -= MIN(batch->count, (uint32_t)(wanted - following));
    int status = scan->emit(scan, batch);
    if (status || !is_doubtful || following)
        return status;
    return scan->refuse(scan, last_offset,
                        "the last row looks like totals; read:footer=1 leaves it out, and "
                        "read:footer=0 keeps it");
}
