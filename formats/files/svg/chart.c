/* Lays out the page: a legend and a plot for each panel, then notes on all that is not shown. */
#include "formats/files/svg/chart.h"

#include "formats/files/svg/ink.h"

#include <math.h>
#include <stdlib.h>

enum { LINE_HEIGHT = 18, NAME_WIDTH = 260, MOST_SIZE_RATIO = 10 };

/* From the palette of Okabe and Ito, whose colors stay apart for the color-blind, and a grey. */
const char *const SERIES_COLORS[MOST_SERIES] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                "#d55e00", "#56b4e9", "#000000", "#999999"};

void stroke_put(int number, struct buffer *out)
{
    static const char *const dashes[] = {"none", "7 3", "2 2"};
    buffer_printf(out, "stroke=\"%s\"", SERIES_COLORS[number % MOST_SERIES]);
    if (number >= MOST_SERIES)
        buffer_printf(out, " stroke-dasharray=\"%s\"", dashes[number / MOST_SERIES]);
}

static int compare_points(const void *a, const void *b)
{
    const struct point *first = a, *second = b;
    if (first->key != second->key)
        return COMPARE(first->key, second->key);
    return first->x != second->x ? COMPARE(first->x, second->x) : memcmp(a, b, sizeof *first);
}

static bool is_alike(struct extent a, struct extent b)
{
    double first = fmax(fabs(a.low), fabs(a.high)), second = fmax(fabs(b.low), fabs(b.high));
    return fmin(first, second) == 0 || fmax(first, second) / MOST_SIZE_RATIO <= fmin(first, second);
}

/* On one axis, a count of millions would flatten a percentage. Returns the number of panels. */
static int share_out(const struct chart *chart, struct panel *panels)
{
    int count = 0;
    for (int series = 0; series < chart->series_count; series++) {
        struct extent range = chart->series[series].range;
        struct panel *panel = panels;
        while (panel < panels + count && (chart->key_name || !is_alike(panel->range, range)))
            panel++;
        if (panel == panels + count)
            panels[count++] = (struct panel){.chart = chart};
        panel->members[panel->count++] = series;
        extent_join(&panel->range, range);
    }
    return count;
}

static void draw_bold(struct text text, double baseline, struct buffer *out)
{
    buffer_printf(out, "<g font-weight=\"bold\">");
    ink_text(out, MARGIN, baseline, "start", INK_TEXT, text);
    buffer_printf(out, "</g>\n");
}

static void draw_swatch(const struct chart *chart, int number, double x, double top,
                        struct buffer *out)
{
    if (!chart->key_name) {
        buffer_printf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"12\" height=\"12\" fill=\"%s\"/>\n",
                      x, top, SERIES_COLORS[number]);
        return;
    }
    buffer_printf(out, "<path d=\"M%.1f %.1fh17\" stroke-width=\"3\" ", x, top + 6);
    stroke_put(number, out);
    buffer_printf(out, "/>\n");
}

/* Above the keys, as in: "rate by host". */
static void draw_title(const struct panel *panel, double top, struct buffer *out)
{
    SCOPED_BUFFER title = {0};
    ink_fit(text_of(panel->chart->series[panel->members[0]].name), NAME_WIDTH, &title);
    buffer_printf(&title, " by ");
    ink_fit(text_of(panel->chart->key_name), NAME_WIDTH, &title);
    out->failed |= title.failed;
    draw_bold(buffer_text(&title), top + 10, out);
}

static double draw_legend(const struct panel *panel, double top, struct buffer *out)
{
    const struct chart *chart = panel->chart;
    double x = MARGIN, indent = chart->key_name ? 23 : 18;
    if (chart->key_name) {
        draw_title(panel, top, out);
        top += LINE_HEIGHT;
    }
    for (int i = 0; i < (chart->key_name ? (int)chart->keys.count : panel->count); i++) {
        SCOPED_BUFFER name = {0};
        ink_fit(chart->key_name ? key_table_key(&chart->keys, (uint32_t)i)
                                : text_of(chart->series[panel->members[i]].name),
                NAME_WIDTH, &name);
        out->failed |= name.failed;
        double width = indent + ink_width(buffer_text(&name));
        if (x + width > CHART_WIDTH - MARGIN) {
            x = MARGIN;
            top += LINE_HEIGHT;
        }
        draw_swatch(chart, chart->key_name ? i : panel->members[i], x, top, out);
        ink_text(out, x + indent, top + 10, "start", INK_TEXT, buffer_text(&name));
        x += width + 20;
    }
    return top + LINE_HEIGHT;
}

/* Such as: 1,200 rows have no "cpu". */
static void note_lack(struct chart *chart, uint64_t rows, const char *name, const char *outcome)
{
    char count[NUMBER_LABEL_BYTES];
    if (!rows)
        return;
    number_label(count, rows, 0);
    buffer_printf(&chart->notes, "%s %s no value for \"", count,
                  rows == 1 ? "row has" : "rows have");
    ink_fit(text_of(name), NAME_WIDTH, &chart->notes);
    buffer_printf(&chart->notes, "\"%s.%c", outcome, '\0');
}

/* What changes the meaning of the whole picture goes above it. */
static void write_headline(const struct chart *chart, struct buffer *out)
{
    char rows[NUMBER_LABEL_BYTES];
    number_label(rows, chart->rows - chart->placeless - chart->keyless, 0);
    if (chart->rows == chart->placeless)
        buffer_printf(out, "No rows to draw.");
    else if (chart->along == ALONG_CATEGORIES && chart->rows > MOST_BARS)
        buffer_printf(out, "Only the first %d of %s rows are shown; sort: and head: choose which.",
                      MOST_BARS, rows);
    else if (chart->slices)
        buffer_printf(out,
                      "%s rows. Lines are means over narrow slices of the axis; bands run from "
                      "the least value to the greatest.",
                      rows);
    else if (chart->along != ALONG_CATEGORIES && points_repeat(chart))
        buffer_printf(
            out,
            "Some rows share a place on the axis, so each is a dot; by: and agg: make a line.");
}

static void draw_key_limit(const struct chart *chart, double baseline, struct buffer *out)
{
    SCOPED_BUFFER text = {0};
    char rows[NUMBER_LABEL_BYTES];
    number_label(rows, chart->keyless, 0);
    buffer_printf(&text, "Only the first %d values of \"", MOST_KEYS);
    ink_fit(text_of(chart->key_name), NAME_WIDTH, &text);
    buffer_printf(&text, "\" are shown; rows left out: %s.", rows);
    out->failed |= text.failed;
    draw_bold(buffer_text(&text), baseline, out);
}

static double draw_body(struct chart *chart, struct buffer *out)
{
    struct panel panels[MOST_SERIES];
    SCOPED_BUFFER headline = {0};
    double y = MARGIN;
    write_headline(chart, &headline);
    if (chart->keyless) {
        draw_key_limit(chart, y + 8, out);
        y += LINE_HEIGHT + 8;
    }
    if (headline.size) {
        draw_bold(buffer_text(&headline), y + 8, out);
        y += LINE_HEIGHT + 8;
    }
    for (int i = 0, count = chart->rows > chart->placeless ? share_out(chart, panels) : 0;
         i < count; i++) {
        panels[i].top = draw_legend(&panels[i], y, out);
        y = (chart->along == ALONG_CATEGORIES ? bars_draw : lines_draw)(&panels[i], out) + 16;
    }
    note_lack(chart, chart->placeless, chart->x_name, ", and so no place");
    for (int i = 0; chart->along != ALONG_CATEGORIES && i < chart->series_count; i++)
        note_lack(chart, chart->series[i].gaps, chart->series[i].name, "");
    out->failed |= headline.failed || chart->notes.failed;
    for (size_t at = 0; !out->failed && at < chart->notes.size; y += LINE_HEIGHT) {
        struct text note = text_of(chart->notes.data + at);
        ink_text(out, MARGIN, y + 8, "start", INK_FAINT, note);
        at += note.size + 1;
    }
    return y + 8;
}

void chart_draw(struct chart *chart, struct buffer *out)
{
    SCOPED_BUFFER body = {0};
    if (chart->along != ALONG_CATEGORIES && chart->points.size)
        qsort(chart->points.data, BUFFER_COUNT(&chart->points, struct point), sizeof(struct point),
              compare_points);
    int height = (int)ceil(draw_body(chart, &body));
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" "
                  "stroke-linejoin=\"round\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  CHART_WIDTH, height, CHART_WIDTH, height);
    buffer_append_text(out, buffer_text(&body));
    buffer_printf(out, "</svg>\n");
    out->failed |= body.failed;
}
