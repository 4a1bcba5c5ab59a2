/* Round limits and ticks for a range of numbers or times. */
#pragma once

#include "engine/values/zone.h"

/* Starts zeroed. */
struct extent {
    double low, high;
    bool is_set, has_fractions;
};

void extent_add(struct extent *range, double number);
void extent_join(struct extent *range, struct extent other);

enum { MOST_TICKS = 24, NUMBER_LABEL_BYTES = 48 };

struct tick {
    long double at;
    char label[NUMBER_LABEL_BYTES];
    char below[NUMBER_LABEL_BYTES]; /* a second line, or empty */
};

/* Long doubles, so that the distance between any two doubles is finite. */
struct axis {
    long double low, high;
    double from, to; /* where those lie on the page; for the caller to set */
    struct tick ticks[MOST_TICKS];
    int count;
};

/* Both make at most about `ticks` ticks. This one widens the range to the outer ones. */
void axis_of_numbers(struct axis *axis, struct extent range, int ticks);
void axis_of_times(struct axis *axis, struct extent seconds, const struct zone *zone, int ticks);
/* For an axis that runs across: with as many ticks as have room in `width`. */
void axis_across(struct axis *axis, struct extent range, double width);
double axis_widest_label(const struct axis *axis);

static inline double axis_place(const struct axis *axis, long double number)
{
    return axis->from +
           (double)((number - axis->low) / (axis->high - axis->low)) * (axis->to - axis->from);
}

/* With that many decimals, and from 10,000 up in groups. Far from 1, with an exponent. */
void number_label(char label[NUMBER_LABEL_BYTES], long double number, int decimals);
