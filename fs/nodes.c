#include "fs/nodes.h"

#include "engine/base/credentials.h"
#include "engine/base/files.h"
#include "engine/base/locks.h"

#include <linux/fuse.h>
#include <search.h>
#include <stdlib.h>

enum { ROOT_ID = 1, PRUNE_AFTER_NODES = 20000 };

static int compare_nodes(const void *a, const void *b)
{
    const struct node *x = a, *y = b;
    if (x->version != y->version)
        return COMPARE(x->version, y->version);
    if (x->credentials != y->credentials)
        return COMPARE((uintptr_t)x->credentials, (uintptr_t)y->credentials);
    if (x->kind != y->kind || x->type != y->type)
        return x->kind != y->kind ? COMPARE(x->kind, y->kind) : COMPARE(x->type, y->type);
    return strcmp(x->path, y->path);
}

void nodes_init(struct nodes *nodes)
{
    nodes->root = (struct node){.type = S_IFDIR, .path = "", .fd = -1};
}

struct node *node_of(struct nodes *nodes, uint64_t id)
{
    struct node *node = &nodes->root;
    if (id != ROOT_ID)
        memcpy(&node, &id, sizeof id);
    return node;
}

uint64_t node_id(const struct nodes *nodes, const struct node *node)
{
    return node == &nodes->root ? ROOT_ID : (uintptr_t)node;
}

static struct node *add(struct nodes *nodes, const struct node *like)
{
    size_t path_size = strlen(like->path) + 1;
    struct node *node = malloc(sizeof *node + path_size);
    if (!node)
        return NULL;
    *node = *like;
    node->path = memcpy(node + 1, like->path, path_size);
    node->fd = -1;
    if (!tsearch(node, &nodes->by_name, compare_nodes)) {
        free(node);
        return NULL;
    }
    nodes->count++;
    nodes->added++;
    return node;
}

struct node *nodes_take(struct nodes *nodes, const struct node *like)
{
    pthread_mutex_lock(&nodes->lock);
    struct node **found = tfind(like, &nodes->by_name, compare_nodes);
    struct node *node = found ? *found : add(nodes, like);
    if (node)
        node->references++;
    pthread_mutex_unlock(&nodes->lock);
    return node;
}

struct node *nodes_finish(struct nodes *nodes, const char *path, struct result *result,
                          uint64_t size)
{
    struct node like = {.kind = NODE_FINISHED,
                        .type = S_IFREG,
                        .path = path,
                        .credentials = credentials_current(),
                        .size = size,
                        .references = 1,
                        .users = 1,
                        .result = result};
    clock_gettime(CLOCK_REALTIME, &like.made);
    pthread_mutex_lock(&nodes->lock);
    like.version = ++nodes->versions;
    struct node *node = add(nodes, &like);
    pthread_mutex_unlock(&nodes->lock);
    if (!node)
        result_leave(result);
    return node;
}

void node_refer(struct nodes *nodes, struct node *node)
{
    pthread_mutex_lock(&nodes->lock);
    node->references++;
    pthread_mutex_unlock(&nodes->lock);
}

static void node_free(void *pointer)
{
    struct node *node = pointer;
    result_leave(node->result);
    locks_close(node->fd);
    free(node);
}

void node_forget(struct nodes *nodes, struct node *node, uint64_t count)
{
    pthread_mutex_lock(&nodes->lock);
    bool is_gone = node != &nodes->root && (node->references -= count) == 0;
    if (is_gone) {
        tdelete(node, &nodes->by_name, compare_nodes);
        nodes->count--;
    }
    pthread_mutex_unlock(&nodes->lock);
    if (is_gone)
        node_free(node);
}

bool node_use(struct nodes *nodes, struct node *node, int fd)
{
    pthread_mutex_lock(&nodes->lock);
    bool is_first = !node->users, usable = !is_first || fd >= 0;
    if (is_first)
        node->fd = fd;
    node->users += usable;
    node->references += usable;
    pthread_mutex_unlock(&nodes->lock);
    if (!is_first)
        locks_close(fd);
    return usable;
}

void node_release(struct nodes *nodes, struct node *node)
{
    struct result *result = NULL;
    int fd = -1;
    pthread_mutex_lock(&nodes->lock);
    if (--node->users == 0) {
        result = node->result;
        fd = node->fd;
        node->result = NULL;
        node->fd = -1;
    }
    pthread_mutex_unlock(&nodes->lock);
    result_leave(result);
    locks_close(fd);
    node_forget(nodes, node, 1);
}

/* FUSE_NOTIFY_PRUNE, which is newer than libfuse 3.14. The node ids follow it. */
enum { NOTIFY_PRUNE = 9 };
struct prune_notice {
    struct fuse_out_header header;
    uint32_t count, unused[3];
};

static void append_id(const void *place, VISIT visit, void *notice)
{
    if (visit == postorder || visit == leaf)
        buffer_append(notice, &(uint64_t){(uintptr_t) * (struct node *const *)place},
                      sizeof(uint64_t));
}

/*
 * Left alone, the kernel keeps every path until memory runs short. Before Linux 6.18 it refuses
 * this notice, and invalidating the names instead would take a shell's working folder away.
 */
void nodes_prune(struct nodes *nodes, int device)
{
    SCOPED_BUFFER notice = {0};
    pthread_mutex_lock(&nodes->lock);
    uint32_t count = (uint32_t)nodes->count;
    if (nodes->added >= MAX(PRUNE_AFTER_NODES, count / 2)) {
        nodes->added = 0;
        struct prune_notice start = {
            {.len = sizeof start + count * sizeof(uint64_t), .error = NOTIFY_PRUNE},
            .count = count};
        buffer_append(&notice, &start, sizeof start);
        twalk_r(nodes->by_name, append_id, &notice);
    }
    pthread_mutex_unlock(&nodes->lock);
    if (notice.size && !notice.failed)
        (void)!write(device, notice.data, notice.size);
}

void nodes_free(struct nodes *nodes)
{
    tdestroy(nodes->by_name, node_free);
}

uint64_t inode_number(const char *path)
{
    return *path ? XXH3_64bits(path, strlen(path)) >> 1 | 2 : ROOT_ID;
}
