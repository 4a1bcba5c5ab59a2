/*
 * A request that has to wait does so on a thread of its own, so that libfuse's threads stay free
 * and a caller that is killed is let go at once.
 */
#pragma once

#include "fs/mount.h"

struct parked {
    struct cancel_token cancel_token;
    fuse_req_t request;
    struct mount *mount;
    pid_t caller;
    struct node *node; /* the kernel keeps it until the request is answered */
    struct fuse_file_info file;
    size_t size;
    uint64_t offset;
    struct path text;                      /* the name to look up, or the word written */
    void (*answer)(struct parked *parked); /* replies exactly once */
};

/* Copies `parked`, whose request, node, answer and arguments are set. Replies itself on failure. */
void park(const struct parked *parked);
/* Who waits, given the cancel token of a parked request. */
struct asker parked_asker(struct cancel_token *cancel_token);
/* Ends every wait, and returns when all have been answered. */
void parked_dismiss_all(struct mount *mount);
/* Replies with a failure's code, unless the kernel would take that for something else. */
void reply_failure(fuse_req_t request, int code);
