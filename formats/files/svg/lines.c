/* Lines against numbers or times. A line breaks where its values are missing, or its rows. */
#include "formats/files/svg/chart.h"
#include "formats/files/svg/ink.h"

#include <math.h>
#include <stdlib.h>

enum {
    PLOT_HEIGHT = 300,
    LEAST_LEFT = 100,
    RIGHT = CHART_WIDTH - 60,
    MOST_MARKED = 60,
    GAP_RATIO = 5
};

struct plot {
    struct axis x, y;
    int series, stroke;
    uint32_t key;
    struct buffer *out;
};

/* One place on a line: a point, or the mean and range of a slice. */
struct node {
    double x, y, low, high;
};

bool points_repeat(const struct chart *chart)
{
    const struct point *points = BUFFER_ITEMS(&chart->points, struct point);
    for (size_t i = 1; i < BUFFER_COUNT(&chart->points, struct point); i++)
        if (points[i].x == points[i - 1].x && points[i].key == points[i - 1].key)
            return true;
    return false;
}

static void put_place(const struct plot *plot, double x, double y)
{
    buffer_printf(plot->out, "%.1f,%.1f ", axis_place(&plot->x, x), axis_place(&plot->y, y));
}

static void draw_dots(const struct plot *plot, const struct node *nodes, size_t count,
                      double opacity)
{
    buffer_printf(plot->out, "<g fill=\"%s\" fill-opacity=\"%g\">",
                  SERIES_COLORS[plot->stroke % MOST_SERIES], opacity);
    for (size_t i = 0; i < count; i++)
        buffer_printf(plot->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\"/>",
                      axis_place(&plot->x, nodes[i].x), axis_place(&plot->y, nodes[i].y));
    buffer_printf(plot->out, "</g>\n");
}

static void draw_band(const struct plot *plot, const struct node *nodes, size_t count)
{
    const char *color = SERIES_COLORS[plot->stroke % MOST_SERIES];
    buffer_printf(plot->out, "<polygon fill=\"%s\" stroke=\"%s\" opacity=\"0.25\" points=\"", color,
                  color);
    for (size_t i = 0; i < count; i++)
        put_place(plot, nodes[i].x, nodes[i].high);
    for (size_t i = count; i-- > 0;)
        put_place(plot, nodes[i].x, nodes[i].low);
    buffer_printf(plot->out, "\"/>\n");
}

static void draw_line(const struct plot *plot, const struct node *nodes, size_t count)
{
    buffer_printf(plot->out, "<polyline fill=\"none\" ");
    stroke_put(plot->stroke, plot->out);
    buffer_printf(plot->out, " stroke-width=\"1.5\" points=\"");
    for (size_t i = 0; i < count; i++)
        put_place(plot, nodes[i].x, nodes[i].y);
    buffer_printf(plot->out, "\"/>\n");
}

static void gather_nodes(const struct chart *chart, const struct plot *plot, struct buffer *nodes)
{
    int series = plot->series;
    const struct point *points = BUFFER_ITEMS(&chart->points, struct point);
    for (size_t i = 0; i < BUFFER_COUNT(&chart->points, struct point); i++)
        if (points[i].key == plot->key)
            buffer_append(nodes, &(struct node){.x = points[i].x, .y = points[i].y[series]},
                          sizeof(struct node));
    for (int i = 0; chart->slices && i < SLICES; i++) {
        const struct slice *slice = &chart->slices[plot->key * SLICES + (uint32_t)i];
        const struct aggregate *aggregate = &slice->y[series];
        struct node node = {slice->x.low / 2 + slice->x.high / 2,
                            aggregate->count ? (double)(aggregate->sum / aggregate->count) : NAN,
                            aggregate->range.low, aggregate->range.high};
        if (slice->rows)
            buffer_append(nodes, &node, sizeof node);
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* The upper quartile, since the median would break a line of events that come at random. */
static double usual_distance(const struct node *nodes, size_t count, struct buffer *out)
{
    SCOPED_BUFFER distances = {0};
    for (size_t i = 1; i < count; i++)
        buffer_append(&distances, &(double){nodes[i].x - nodes[i - 1].x}, sizeof(double));
    out->failed |= distances.failed;
    if (distances.failed || count < 2)
        return INFINITY;
    qsort(distances.data, count - 1, sizeof(double), compare_doubles);
    return BUFFER_ITEMS(&distances, double)[(count - 2) * 3 / 4];
}

/* How many of the first nodes are joined. */
static size_t count_joined(const struct node *nodes, size_t total, double longest)
{
    size_t count = 0;
    while (count < total && !isnan(nodes[count].y) &&
           (!count || nodes[count].x - nodes[count - 1].x <= longest))
        count++;
    return count;
}

static void draw_series(const struct chart *chart, const struct plot *plot)
{
    SCOPED_BUFFER gathered = {0};
    gather_nodes(chart, plot, &gathered);
    plot->out->failed |= gathered.failed;
    const struct node *nodes = BUFFER_ITEMS(&gathered, struct node);
    size_t total = BUFFER_COUNT(&gathered, struct node);
    bool is_scatter = points_repeat(chart);
    double longest = is_scatter ? INFINITY : GAP_RATIO * usual_distance(nodes, total, plot->out);
    for (size_t first = 0, count; first < total; first += MAX(count, 1)) {
        count = count_joined(nodes + first, total - first, longest);
        if (count && chart->slices)
            draw_band(plot, nodes + first, count);
        if (count > 1 && !is_scatter)
            draw_line(plot, nodes + first, count);
        if (count && (is_scatter || count == 1 || total * chart_key_count(chart) <= MOST_MARKED))
            draw_dots(plot, nodes + first, count, is_scatter ? 0.5 : 1);
    }
}

static void draw_axes(const struct plot *plot)
{
    const struct axis *x = &plot->x, *y = &plot->y;
    for (const struct tick *tick = y->ticks; tick < y->ticks + y->count; tick++) {
        double level = axis_place(y, tick->at);
        ink_line(plot->out, x->from, level, x->to, level, tick->at == 0 ? INK_FAINT : INK_GRID);
        ink_text(plot->out, x->from - 8, level + 4, "end", INK_FAINT, text_of(tick->label));
    }
    for (const struct tick *tick = x->ticks; tick < x->ticks + x->count; tick++) {
        double place = axis_place(x, tick->at);
        ink_line(plot->out, place, y->from, place, y->from + 5, INK_FAINT);
        ink_text(plot->out, place, y->from + 19, "middle", INK_FAINT, text_of(tick->label));
        if (*tick->below)
            ink_text(plot->out, place, y->from + 33, "middle", INK_FAINT, text_of(tick->below));
    }
    ink_line(plot->out, x->from, y->from, x->to, y->from, INK_FAINT);
    ink_line(plot->out, x->from, y->from, x->from, y->to, INK_FAINT);
}

double lines_draw(const struct panel *panel, struct buffer *out)
{
    const struct chart *chart = panel->chart;
    struct plot plot = {.out = out};
    axis_of_numbers(&plot.y, panel->range, 7);
    double left = fmax(LEAST_LEFT, MARGIN + axis_widest_label(&plot.y) + 8);
    if (chart->along == ALONG_TIMES)
        axis_of_times(&plot.x, chart->x, chart->zone, 8);
    else
        axis_across(&plot.x, chart->x, RIGHT - left);
    plot.x.from = left;
    plot.x.to = RIGHT;
    plot.y.to = panel->top + 10;
    plot.y.from = plot.y.to + PLOT_HEIGHT;
    draw_axes(&plot);
    for (int i = 0; i < panel->count; i++) {
        plot.series = panel->members[i];
        for (plot.key = 0; plot.key < chart_key_count(chart); plot.key++) {
            plot.stroke = chart->key_name ? (int)plot.key : plot.series;
            draw_series(chart, &plot);
        }
    }
    SCOPED_BUFFER name = {0};
    ink_fit(text_of(chart->x_name), RIGHT - left, &name);
    bool shows_hours = *plot.x.ticks[0].below;
    if (shows_hours || chart->zone)
        buffer_printf(&name, " (%s)", chart->zone ? chart->zone->name : "UTC");
    out->failed |= name.failed;
    double baseline = plot.y.from + (shows_hours ? 51 : 39);
    ink_text(out, (left + RIGHT) / 2, baseline, "middle", INK_TEXT, buffer_text(&name));
    return baseline + 4;
}
