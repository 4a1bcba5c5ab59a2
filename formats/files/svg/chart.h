/* What is kept of the rows, which is bounded however many there are, and how it is drawn. */
#pragma once

#include "engine/base/key_table.h"
#include "engine/values/zone.h"
#include "formats/files/svg/axis.h"

enum {
    MOST_SERIES = 8,
    MOST_KEYS = 3 * MOST_SERIES, /* each has a color and a kind of dash */
    MOST_BARS = 100,             /* rows; the chart says that it leaves out the rest */
    MOST_POINTS = 2000,          /* rows for each key; more are gathered in slices of the axis */
    SLICES = 400,
    CHART_WIDTH = 960,
    MARGIN = 24,
};

struct series {
    const char *name;
    uint32_t column;
    struct extent range; /* of the values that are drawn */
    uint64_t gaps;       /* values that are missing or not finite */
};

/* A number that cannot be drawn is NaN. */
struct point {
    uint64_t key; /* its number */
    double x, y[MOST_SERIES];
};

struct slice {
    uint64_t rows;
    struct extent x;
    struct aggregate {
        uint64_t count;
        long double sum;
        struct extent range;
    } y[MOST_SERIES];
};

struct chart {
    enum { ALONG_CATEGORIES, ALONG_NUMBERS, ALONG_TIMES, ALONG_ROWS } along;
    const char *x_name;
    struct series series[MOST_SERIES];
    int series_count;
    const struct zone *zone; /* of the axis */
    /* If the second column is text, each of its values is a key, and has lines of its own. */
    const char *key_name;
    struct key_table keys;
    uint64_t keyless;    /* rows whose keys are past the most */
    struct buffer notes; /* lines below the chart, each ending in a NUL */

    uint64_t rows, placeless; /* the second counts those with no x */
    struct extent x;
    struct buffer points; /* struct point */
    struct buffer labels; /* for bars: one for each point, each ending in a NUL */
    struct slice *slices; /* for each key in turn; or NULL, if the points are all kept */
};

static inline uint32_t chart_key_count(const struct chart *chart)
{
    return MAX(chart->keys.count, 1);
}

/* Series of a like size share a panel and its axis, unless keys need the colors. */
struct panel {
    const struct chart *chart;
    int members[MOST_SERIES], count;
    struct extent range;
    double top;
};

extern const char *const SERIES_COLORS[MOST_SERIES];

/* The attributes of a line's stroke, for the series or the key of that number. */
void stroke_put(int number, struct buffer *out);

/* Sorts the points, and adds to the notes. */
void chart_draw(struct chart *chart, struct buffer *out);
/* Each returns the panel's bottom. */
double bars_draw(const struct panel *panel, struct buffer *out);
double lines_draw(const struct panel *panel, struct buffer *out);
/* Whether two of the sorted points have the same key and x, so that no line can pass through them.
 */
bool points_repeat(const struct chart *chart);
