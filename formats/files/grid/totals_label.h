/* The words with which people mark a row of totals. */
#pragma once

#include "engine/vectors/vector.h"

enum totals_label {
    LABEL_OTHER,
    LABEL_PHRASE, /* it starts or ends with such a word, as in "East Total" */
    LABEL_TOTAL,
};

/* The text is followed by slack. */
enum totals_label totals_label_of(struct text text);
bool totals_label_is_in(const struct vector *vector, uint32_t count);
