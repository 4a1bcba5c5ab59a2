/* What /proc says about the thread that made a request. Its id is 0 in another pid namespace. */
#pragma once

#include "engine/base/buffer.h"

#include <sys/types.h>

enum caller_habit {
    CALLER_WAITS,   /* anyone unknown: gets whole results and true sizes */
    CALLER_WALKS,   /* du and find: take a job's output as it was last made, and otherwise wait */
    CALLER_LISTS,   /* ls and rm: must not start a query by asking for a size */
    CALLER_STREAMS, /* cat and head: read to the end whatever the size, so rows may come early */
};

enum caller_habit caller_habit(pid_t thread);
bool caller_is(pid_t thread, const char *command);
/* Whether the signal that interrupted it is one that is meant to end it or its wait. */
bool caller_is_ending(pid_t thread);
/* Appends its other groups, as gid_t. False unless the thread can be seen and is that user's. */
bool caller_groups(pid_t thread, uid_t user, struct buffer *groups);
bool caller_is_us(pid_t thread);
