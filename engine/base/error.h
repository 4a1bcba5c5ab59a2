/*
 * Failures. A function that can fail returns negative errno and fills a caller-owned error, once,
 * where the cause is known. Callers pass it up unchanged; only fs/ turns it into a reply.
 */
#pragma once

#include "engine/base/bytes.h"

#include <errno.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct error {
    int code; /* positive errno; 0 while nothing has failed */
    char message[1024];
};

/* The first error wins. */
PRINTF_LIKE(3) void error_record(struct error *err, int code, const char *format, ...);
/* Records errno as "could not ACTION PATH: reason". */
void error_record_errno(struct error *err, const char *action, const char *path);
/* Puts a place, such as "a.csv:12: ", before the message. */
PRINTF_LIKE(2) void error_prefix(struct error *err, const char *format, ...);

/* The result for a caller to return, given an error that is set. */
static inline int error_status(const struct error *err)
{
    int status = -err->code;
    return status < 0 ? status : -EIO;
}

/* Of a result that is a count or a failure, just the failure. */
static inline int failure_only(int64_t result)
{
    return result < 0 ? (int)result : 0;
}

#define error_set(err, ...) (error_record(err, __VA_ARGS__), error_status(err))
#define error_from_errno(err, ...) (error_record_errno(err, __VA_ARGS__), error_status(err))

static inline int error_cancelled(struct error *err)
{
    return error_set(err, ECANCELED, "cancelled");
}

static inline int error_no_memory(struct error *err)
{
    return error_set(err, ENOMEM, "out of memory");
}

static inline int error_copy(struct error *err, const struct error *cause)
{
    return error_set(err, cause->code, "%s", cause->message);
}

/* A user's text, cut short and made safe for one line of a message. */
struct excerpt {
    char text[96];
};
struct excerpt excerpt_of(struct text text);
