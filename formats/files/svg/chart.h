/* What is kept of the rows, which is bounded however many there are, and how it is drawn. */
#pragma once

#include "formats/files/svg/axis.h"

enum {
    MOST_SERIES = 8,
    MOST_BARS = 100,    /* rows; the chart says that it leaves out the rest */
    MOST_POINTS = 2000, /* rows; more are gathered in slices of the axis */
    SLICES = 400,
    CHART_WIDTH = 960,
    MARGIN = 24,
};

struct series {
    const char *name;
    uint32_t column;
    struct range range; /* of the values that are drawn */
    uint64_t gaps;      /* values that are missing or not finite */
};

/* A number that cannot be drawn is NaN. */
struct point {
    double x, y[MOST_SERIES];
};

struct slice {
    uint64_t rows;
    struct range x;
    struct tally {
        uint64_t count;
        long double sum;
        struct range range;
    } y[MOST_SERIES];
};

struct chart {
    enum { ALONG_CATEGORIES, ALONG_NUMBERS, ALONG_TIMES, ALONG_ROWS } along;
    const char *x_name;
    struct series series[MOST_SERIES];
    int series_count;
    struct buffer notes; /* lines below the chart, each ending in a NUL */

    uint64_t rows, placeless; /* the second counts those with no x */
    struct range x;
    struct buffer points; /* struct point */
    struct buffer labels; /* for bars: one for each point, each ending in a NUL */
    struct slice *slices; /* or NULL, if the points are all kept */
};

/* Series of a like size share a panel and its axis. */
struct panel {
    const struct chart *chart;
    int members[MOST_SERIES], count;
    struct range range;
    double top;
};

extern const char *const SERIES_COLORS[MOST_SERIES];

/* Sorts the points, and adds to the notes. */
void chart_draw(struct chart *chart, struct buffer *out);
/* Each returns the panel's bottom. */
double bars_draw(const struct panel *panel, struct buffer *out);
double lines_draw(const struct panel *panel, struct buffer *out);
/* Whether two of the sorted points have the same x, so that no line can pass through them. */
bool points_repeat(const struct chart *chart);
