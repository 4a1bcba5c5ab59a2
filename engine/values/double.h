/* Decimals to the nearest double. For use within engine/values. */
#pragma once

#include "engine/base/bytes.h"

/* digits * 10^exponent */
double double_of_decimal(uint64_t digits, int64_t exponent);
/* Plain digits, perhaps with a minus, a point and an exponent. */
double double_of_text(struct text plain);
/* An exponent after its "e": perhaps a sign, then digits. Huge ones are capped. */
int64_t exponent_of_text(struct text text);
