/*
 * What the coordinator, the driver and a task say to one another: messages, each a kind, a label
 * and a body. driver.py knows the kinds and labels, and never looks into a body. Both ends of a
 * body are one build of this program, so it may hold plain structs.
 */
#pragma once

#include "engine/base/buffer.h"

enum message_kind {
    /* To a task: SPEC, SHARE, any DATA, END. From it: any DATA, and unless it cuts, REPORT. */
    MESSAGE_SPEC = 'O',  /* what all the tasks of a step have in common */
    MESSAGE_SHARE = 'S', /* one task's own part; to the driver, the label says which */
    MESSAGE_DATA = 'D',  /* whole records, spans of lines or blocks; from a cut, with its target */
    MESSAGE_REPORT =
        'R',           /* labelled with a stamp, or by the driver with its place in the request */
    MESSAGE_END = 'E', /* from the driver, labelled with how many tasks can run at once */
    /* To the driver: a SPEC, SHAREs, and one of these. It answers up to END or FAILURE. */
    MESSAGE_SCAN = 'a',   /* runs tasks with no DATA; label: the bytes that may come back unasked */
    MESSAGE_REDUCE = 'b', /* the same, on those partitions of the last shuffle */
    MESSAGE_SHUFFLE = 'c', /* cuts those tasks' outputs into as many partitions as the label says */
    MESSAGE_FETCH = 'd',   /* brings those tasks' outputs */
    MESSAGE_STOP = 'e',    /* ends the application */
    MESSAGE_FAILURE = 'F',
};

/* Starts zeroed. */
struct message {
    enum message_kind kind;
    uint32_t label;
    struct buffer body;
};

static inline void message_free(struct message *message)
{
    buffer_free(&message->body);
}
#define SCOPED_MESSAGE __attribute__((cleanup(message_free))) struct message

/* On a descriptor that does not block, both fail with ECANCELED once the thread is cancelled. */
int message_send(int fd, enum message_kind kind, uint32_t label, struct text body,
                 struct error *err);
int message_receive(int fd, struct message *message, struct error *err);

/* The fields of a body, beside varints. A text is followed by a NUL. */
void field_put(struct buffer *out, struct text text);
struct text field_take(const char **from);
void field_put_string(struct buffer *out, const char *string); /* which may be NULL */
const char *field_take_string(const char **from);

static inline void field_take_struct(const char **from, void *to, size_t size)
{
    memcpy(to, *from, size);
    *from += size;
}
