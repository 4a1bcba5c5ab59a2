/* Bars lie flat, so that labels of any length read level. They always start at zero. */
#include "formats/files/svg/chart.h"
#include "formats/files/svg/ink.h"

#include <math.h>

enum { VALUE_ROOM = 110, ROW_GAP = 7, SHOWN_DIGITS = 4 };

static double widest_label(const struct chart *chart)
{
    double widest = 0;
    for (const char *label = chart->labels.data; label < chart->labels.data + chart->labels.size;
         label += strlen(label) + 1)
        widest = fmax(widest, ink_width(text_of(label)));
    return widest;
}

/* Every whole digit, and enough decimals to make four. */
static void label_value(char label[NUMBER_LABEL_BYTES], double value)
{
    int decimals = value == 0 ? 0 : SHOWN_DIGITS - 1 - (int)floor(log10(fabs(value)));
    number_label(label, value, decimals);
    if (strchr(label, 'e') || !strchr(label, '.'))
        return;
    char *end = label + strlen(label);
    while (end[-1] == '0')
        end--;
    end[-(end[-1] == '.')] = '\0';
}

static void draw_bar(const struct axis *axis, double value, double top, double thickness,
                     const char *color, struct buffer *out)
{
    double zero = axis_place(axis, 0), baseline = top + thickness / 2 + 4;
    if (isnan(value)) {
        ink_text(out, zero + 5, baseline, "start", INK_FAINT, text_of("no value"));
        return;
    }
    double tip = axis_place(axis, value);
    char label[NUMBER_LABEL_BYTES];
    label_value(label, value);
    buffer_printf(out,
                  "<rect class=\"bar\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
                  "fill=\"%s\"/>\n",
                  fmin(zero, tip), top, fabs(tip - zero), thickness - 1, color);
    ink_text(out, fmax(zero, tip) + 5, baseline, "start", INK_TEXT, text_of(label));
}

double bars_draw(const struct panel *panel, struct buffer *out)
{
    const struct chart *chart = panel->chart;
    size_t rows = BUFFER_COUNT(&chart->points, struct point);
    double thickness = panel->count == 1 && rows <= 30 ? 20 : 14;
    double pitch = thickness * panel->count + ROW_GAP, top = panel->top + 18;
    double bottom = top + pitch * (double)rows + ROW_GAP;
    double left = MARGIN + fmax(widest_label(chart), 60) + 10, right = CHART_WIDTH - VALUE_ROOM;
    struct extent range = panel->range;
    struct axis axis;
    extent_add(&range, 0);
    axis_across(&axis, range, right - left);
    axis.from = left;
    axis.to = right;
    for (const struct tick *tick = axis.ticks; tick < axis.ticks + axis.count; tick++) {
        double x = axis_place(&axis, tick->at);
        ink_line(out, x, top, x, bottom, tick->at == 0 ? INK_FAINT : INK_GRID);
        ink_text(out, x, bottom + 16, "middle", INK_FAINT, text_of(tick->label));
    }
    ink_line(out, left, bottom, right, bottom, INK_FAINT);
    SCOPED_BUFFER name = {0};
    ink_fit(text_of(chart->x_name), right - left, &name);
    out->failed |= name.failed;
    ink_text(out, fmax(MARGIN, left - 10 - ink_width(buffer_text(&name))), top - 4, "start",
             INK_FAINT, buffer_text(&name));
    const char *label = chart->labels.data;
    for (size_t row = 0; row < rows; row++, label += strlen(label) + 1) {
        const struct point *point = BUFFER_ITEMS(&chart->points, struct point) + row;
        double y = top + ROW_GAP + pitch * (double)row;
        ink_text(out, left - 10, y + thickness * panel->count / 2 + 4, "end", INK_TEXT,
                 text_of(label));
        for (int i = 0; i < panel->count; i++)
            draw_bar(&axis, point->y[panel->members[i]], y + thickness * i, thickness,
                     SERIES_COLORS[panel->members[i]], out);
    }
    return bottom + 22;
}
