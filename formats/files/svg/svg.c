/*
 * Gathers the rows in two passes: the first finds their number and range, and the second keeps
 * points or fills slices. Workers only turn values into doubles, and all adding is done in the
 * rows' order, so the picture does not depend on where tasks fall.
 */
#include "formats/files/svg/svg.h"

#include "engine/values/number.h"
#include "formats/files/svg/chart.h"
#include "formats/files/svg/ink.h"

#include <math.h>
#include <stdlib.h>

enum { LABEL_WIDTH = 280, NOTE_WIDTH = 640 };

struct gathering {
    struct chart chart;
    bool is_second_pass;
    uint64_t rows_passed; /* in this pass */
};

static bool is_numeric(enum column_type type)
{
    return type >= COLUMN_INTEGER && type <= COLUMN_DOUBLE;
}

static void note_columns(struct chart *chart, const char *why, const struct buffer *names)
{
    chart->notes.failed |= names->failed;
    if (!names->size)
        return;
    buffer_printf(&chart->notes, "Not drawn, %s: ", why);
    ink_fit(buffer_text(names), NOTE_WIDTH, &chart->notes);
    buffer_append_byte(&chart->notes, '\0');
}

static void choose_series(const struct sink *sink, struct chart *chart)
{
    SCOPED_BUFFER empty = {0};
    SCOPED_BUFFER wordy = {0};
    SCOPED_BUFFER surplus = {0};
    for (uint32_t column = chart->key_name ? 2 : chart->along != ALONG_ROWS; column < sink->width;
         column++) {
        enum column_type type = summary_type(&sink->summaries[column]);
        struct buffer *list = type == COLUMN_EMPTY                 ? &empty
                              : !is_numeric(type)                  ? &wordy
                              : chart->series_count == MOST_SERIES ? &surplus
                                                                   : NULL;
        if (list)
            buffer_printf(list, "%s%s", list->size ? ", " : "", sink->names[column]);
        else
            chart->series[chart->series_count++] =
                (struct series){.name = sink->names[column], .column = column};
    }
    note_columns(chart, "having no values", &empty);
    note_columns(chart, "not being all numbers", &wordy);
    note_columns(chart, "being past the eighth", &surplus);
}

static bool has_places(const struct chart *chart)
{
    return chart->along == ALONG_NUMBERS || chart->along == ALONG_TIMES;
}

static int begin_survey(struct sink *sink, struct error *err)
{
    struct gathering *gathering = sink->state = calloc(1, sizeof *gathering);
    if (!gathering)
        return error_no_memory(err);
    struct chart *chart = &gathering->chart;
    enum column_type first = sink->width ? summary_type(&sink->summaries[0]) : COLUMN_EMPTY;
    chart->along = sink->width <= 1                               ? ALONG_ROWS
                   : is_numeric(first)                            ? ALONG_NUMBERS
                   : first == COLUMN_DATE || first == COLUMN_TIME ? ALONG_TIMES
                                                                  : ALONG_CATEGORIES;
    chart->x_name = chart->along == ALONG_ROWS ? "row" : sink->names[0];
    chart->zone = first == COLUMN_TIME ? sink->zone : NULL;
    if (has_places(chart) && summary_type(&sink->summaries[1]) == COLUMN_TEXT)
        chart->key_name = sink->names[1];
    choose_series(sink, chart);
    return 0;
}

static double measure(struct value value, struct arena *arena)
{
    value = value_narrow(value, arena);
    double number = value_is_number(value) ? number_to_double(value)
                    : value_is_time(value) ? (double)value.seconds + value.nanos / 1e9
                                           : NAN;
    return isfinite(number) ? number : NAN;
}

static size_t point_bytes(const struct chart *chart)
{
    return sizeof(double) * (size_t)(1 + chart->series_count);
}

static bool has_labels(const struct gathering *gathering)
{
    return gathering->is_second_pass && gathering->chart.along == ALONG_CATEGORIES;
}

/* A row is the numbers of a point, and then any label or key as an encoded value. */
static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct gathering *gathering = sink->state;
    const struct chart *chart = &gathering->chart;
    uint32_t rows = has_labels(gathering) ? MIN(cells->rows, MOST_BARS) : cells->rows;
    SCOPED_ARENA arena = {0};
    for (uint32_t row = 0; row < rows; row++) {
        struct point point = {.x = has_places(chart) ? measure(cells_column(cells, 0)[row], &arena)
                                                     : 0};
        for (int i = 0; i < chart->series_count; i++)
            point.y[i] = measure(cells_column(cells, chart->series[i].column)[row], &arena);
        buffer_append(part, (char *)&point + offsetof(struct point, x), point_bytes(chart));
        if (has_labels(gathering) || chart->key_name)
            value_append(
                part, zone_print(sink->zone, cells_column(cells, !!chart->key_name)[row], &arena));
    }
    return arena.failed ? error_no_memory(err) : buffer_check(part, err);
}

static struct text label_of(struct value value, struct value_room *room)
{
    /* With the slack that a key table reads. */
    static const char stand_ins[2][16 + SLACK_BYTES] = {"(empty)", "(missing)"};
    struct text text = value_text(value, room);
    return text.size ? text : text_of(stand_ins[value.type == VALUE_MISSING]);
}

/* KEY_ABSENT for one that is past the most. */
static uint32_t number_key(struct chart *chart, struct value value)
{
    struct value_room room;
    struct text key = label_of(value, &room);
    if (chart->keys.count == MOST_KEYS)
        return key_table_find(&chart->keys, key);
    uint32_t number = key_table_add(&chart->keys, key);
    chart->points.failed |= number == KEY_ABSENT;
    return number;
}

static struct point take_point(struct gathering *gathering, const char **from)
{
    struct point point = {0};
    memcpy((char *)&point + offsetof(struct point, x), *from, point_bytes(&gathering->chart));
    *from += point_bytes(&gathering->chart);
    gathering->rows_passed++;
    if (gathering->chart.along == ALONG_ROWS)
        point.x = (double)gathering->rows_passed;
    if (gathering->chart.key_name)
        point.key = number_key(&gathering->chart, value_decode(from));
    return point;
}

static int append_to_survey(struct sink *sink, struct text part, struct error *err)
{
    struct gathering *gathering = sink->state;
    struct chart *chart = &gathering->chart;
    for (const char *from = part.data; from < part.data + part.size; chart->rows++) {
        struct point point = take_point(gathering, &from);
        if (isnan(point.x))
            chart->placeless++;
        else if (point.key == KEY_ABSENT)
            chart->keyless++;
        else
            extent_add(&chart->x, point.x);
    }
    return 0;
}

static int begin(struct sink *sink, struct error *err)
{
    struct gathering *gathering = sink->state;
    struct chart *chart = &gathering->chart;
    gathering->is_second_pass = true;
    gathering->rows_passed = 0;
    if (!chart->rows)
        chart->notes.size = 0;
    else if (!chart->series_count)
        return error_set(err, EINVAL,
                         "a chart needs a column of numbers after the first; by: counts rows, and "
                         "num() reads a column that also holds text");
    uint64_t keys = chart_key_count(chart), drawn = chart->rows - chart->placeless - chart->keyless;
    if (chart->along != ALONG_CATEGORIES && drawn > MOST_POINTS * keys &&
        !(chart->slices = calloc(SLICES * keys, sizeof *chart->slices)))
        return error_no_memory(err);
    return 0;
}

static void add_to_slice(struct chart *chart, const struct point *point)
{
    long double span = (long double)chart->x.high - chart->x.low;
    int place = span > 0 ? (int)(((long double)point->x - chart->x.low) / span * SLICES) : 0;
    struct slice *slice = &chart->slices[point->key * SLICES + (uint64_t)MIN(place, SLICES - 1)];
    slice->rows++;
    extent_add(&slice->x, point->x);
    for (int i = 0; i < chart->series_count; i++) {
        if (isnan(point->y[i]))
            continue;
        slice->y[i].count++;
        slice->y[i].sum += point->y[i];
        extent_add(&slice->y[i].range, point->y[i]);
    }
}

static void add_point(struct chart *chart, const struct point *point)
{
    for (int i = 0; i < chart->series_count; i++) {
        if (isnan(point->y[i]))
            chart->series[i].gaps++;
        else
            extent_add(&chart->series[i].range, point->y[i]);
    }
    if (chart->slices)
        add_to_slice(chart, point);
    else
        buffer_append(&chart->points, point, sizeof *point);
}

static void add_label(struct chart *chart, struct value value)
{
    struct value_room room;
    ink_fit(label_of(value, &room), LABEL_WIDTH, &chart->labels);
    buffer_append_byte(&chart->labels, '\0');
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    struct gathering *gathering = sink->state;
    struct chart *chart = &gathering->chart;
    for (const char *from = part.data; from < part.data + part.size;) {
        if (has_labels(gathering) && gathering->rows_passed == MOST_BARS)
            break;
        struct point point = take_point(gathering, &from);
        if (has_labels(gathering))
            add_label(chart, value_decode(&from));
        if (!isnan(point.x) && point.key != KEY_ABSENT)
            add_point(chart, &point);
    }
    return chart->points.failed || chart->labels.failed ? error_no_memory(err) : 0;
}

static int commit(struct sink *sink, struct error *err)
{
    SCOPED_BUFFER page = {0};
    chart_draw(&((struct gathering *)sink->state)->chart, &page);
    return output_write_buffer(sink->output, &page, err);
}

static void release(struct sink *sink)
{
    struct gathering *gathering = sink->state;
    if (!gathering)
        return;
    buffer_free(&gathering->chart.notes);
    buffer_free(&gathering->chart.points);
    buffer_free(&gathering->chart.labels);
    key_table_free(&gathering->chart.keys);
    free(gathering->chart.slices);
    free(gathering);
}

static const struct sink_type *survey(const struct sink *sink)
{
    static const struct sink_type first_pass = {
        .begin = begin_survey, .encode = encode, .append = append_to_survey};
    return &first_pass;
}

const struct sink_type svg_sink = {.extension = "svg",
                                   .is_text = true,
                                   .heeds_zone = true,
                                   .needs_summaries = true,
                                   .begin = begin,
                                   .encode = encode,
                                   .append = append,
                                   .commit = commit,
                                   .release = release,
                                   .survey = survey};
