/* One mount, and the trees that it is made of. */
#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

#include "engine/base/credentials.h"
#include "engine/follow/follower.h"
#include "engine/jobs/state/jobs.h"
#include "engine/run/service.h"
#include "fs/nodes.h"
#include "fs/setup.h"

struct parked;

struct mount {
    struct setup *setup;
    struct service service;
    struct followers followers;
    struct jobs *jobs;
    struct nodes nodes;
    const char *mount_point;
    int device; /* the session's /dev/fuse */
    uid_t owner;
    struct timespec started;

    struct parking *parking;
    _Atomic bool ending;
    pthread_mutex_t lock; /* guards the rest */
    struct pin *pins;
    struct buffer streams; /* struct result *: one for each open placeholder */
};

static inline struct mount *mount_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

/* What a name stands for. */
struct examined {
    struct stat status;
    enum node_kind kind; /* a placeholder is a file whose bytes are made when it is opened */
    enum sizing { SIZE_UNKNOWN, SIZE_AS_LAST_MADE, SIZE_CERTAIN } sizing; /* of a placeholder */
};

/* The names in a folder: for each, a byte with its S_IFMT bits shifted down, the name and a NUL. */
void folder_list_add(struct buffer *list, const char *name, mode_t type);

/*
 * Paths start below the tree's own folder, which is "". Results are 0 or negative errno. Only
 * `generate` may take long, for a walk of the inputs, or return -WOULD_WAIT; and `examine` and
 * `list` may wait for a server where `may_wait` says so.
 */
struct tree {
    const char *name;
    bool reads_inputs; /* whose filesystem may stall */
    int (*examine)(struct mount *mount, const char *path, struct examined *out);
    int (*list)(struct mount *mount, const char *path, struct buffer *list);
    bool (*may_wait)(struct mount *mount, const char *path, bool lists); /* optional */
    int (*generate)(struct parked *parked, const char *path, struct result **out,
                    struct error *err);
    /* For real files: a descriptor, and the size of a link's target. */
    int (*open)(struct mount *mount, const char *path, int flags);
    ssize_t (*read_link)(struct mount *mount, const char *path, char *target, size_t size);
};

extern const struct tree root_tree, data_tree, query_tree, jobs_tree;

/* The tree that a path from the mount's root lies in. Moves the path to below that tree. */
const struct tree *tree_of(const char **path);
/* Whether guests are kept out of a path from the mount's root. */
bool path_is_owners(const char *path);
struct examined examined_folder(const struct mount *mount);
struct examined examined_generated(const struct mount *mount);
/* Adds a line to `errors`, for the path that is these two joined. */
void mount_note_failure(struct mount *mount, const char *prefix, const char *path,
                        const struct error *failure);
/* The text of the mount's README. */
void readme_write(struct mount *mount, struct cancel_token *cancel_token, struct buffer *out);

extern const struct fuse_lowlevel_ops mount_ops;
