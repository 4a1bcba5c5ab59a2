/*
 * The inodes that the kernel knows. A node is its path: what that means is found afresh at each
 * request. A node id is the node's address, and lasts until the kernel forgets it.
 */
#pragma once

#include "engine/cache/result.h"

#include <sys/stat.h>

enum node_kind {
    NODE_PLAIN,       /* a folder, a link or a real file */
    NODE_CONTROL,     /* a job's ctl, which is empty and takes writes */
    NODE_PLACEHOLDER, /* a generated file, before its size is known */
    NODE_FINISHED,    /* one whole result of such a file */
    NODE_FOLLOWED,    /* a generated file that has no end */
};

struct node {
    enum node_kind kind;
    mode_t type;
    uint64_t version; /* tells apart the files that have had this path */
    const char *path; /* from the mount's root, which is "" */
    /* Of a generated node. Nobody shares one, as the kernel keeps its size and its bytes. */
    const struct credentials *credentials;
    uint64_t size; /* of a finished node */
    struct timespec made;

    /* Under the table's lock. */
    uint64_t references; /* the kernel's lookups, and our own */
    unsigned users;      /* open handles and pins, which keep these two: */
    struct result *result;
    int fd;
};

static inline bool node_is_generated(const struct node *node)
{
    return node->kind >= NODE_PLACEHOLDER;
}

/* Whether it may be open while its size is not known. */
static inline bool node_is_stream(const struct node *node)
{
    return node->kind == NODE_PLACEHOLDER || node->kind == NODE_FOLLOWED;
}

/* Starts zeroed. */
struct nodes {
    pthread_mutex_t lock;
    void *by_name;
    struct node root;
    uint64_t count, versions;
    uint64_t added; /* since the last pruning */
};

void nodes_init(struct nodes *nodes);
struct node *node_of(struct nodes *nodes, uint64_t id);
uint64_t node_id(const struct nodes *nodes, const struct node *node);
/* Finds or makes the node with the kind, type, version, credentials and path of `like`; refers to
 * it. */
struct node *nodes_take(struct nodes *nodes, const struct node *like);
/* Makes the finished node for these credentials, with one user. Takes over a reader's hold on the
 * result.
 */
struct node *nodes_finish(struct nodes *nodes, const char *path, struct result *result,
                          uint64_t size);
void node_refer(struct nodes *nodes, struct node *node);
void node_forget(struct nodes *nodes, struct node *node, uint64_t count);

/*
 * Adds a user, who also holds a reference. If the node has none yet it takes over `fd`, which is
 * otherwise closed; with no `fd` either, this fails.
 */
bool node_use(struct nodes *nodes, struct node *node, int fd);
void node_release(struct nodes *nodes, struct node *node);
/* Once many have been added, asks the kernel to forget those that nobody is using. */
void nodes_prune(struct nodes *nodes, int device);
void nodes_free(struct nodes *nodes);

/* The st_ino of a path, which all of its nodes share. */
uint64_t inode_number(const char *path);
