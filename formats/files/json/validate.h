/* yajl's word on the record that some text starts with, which ends in a NUL. The encoding is left
 * to the caller. */
#pragma once

#include "engine/base/error.h"

#define TRAILING_COMMA "JSON has no comma before a closing bracket, so remove it"

struct validation {
    enum { JSON_SOUND, JSON_CUT_SHORT, JSON_INVALID, JSON_TOO_DEEP } verdict;
    size_t at;        /* the object's end, or how far it could be read */
    char reason[128]; /* if it is invalid */
};

int json_validate(struct text text, struct validation *out, struct error *err);
