/* What the requests that read share with those that change. */
#pragma once

#include "fs/mount.h"

static inline struct node *node_for(fuse_req_t request, fuse_ino_t id)
{
    return node_of(&mount_of(request)->nodes, id);
}

/* Fills the entry, whose node gains a reference. `path` is from the mount's root. */
int look_up(fuse_req_t request, const char *path, struct fuse_entry_param *entry);
void reply_entry(fuse_req_t request, const char *path);
void reply_plain_status(fuse_req_t request, struct node *node);

/* Makes a real file's descriptor the handle's. ESTALE if it is not the node's file. */
int handle_open(struct nodes *nodes, struct node *node, int fd, struct fuse_file_info *file);
void handle_close(struct nodes *nodes, struct node *node, const struct fuse_file_info *file);
