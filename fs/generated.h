/*
 * Files whose size is not known until they are made. A name first leads to a placeholder node.
 * Asking for its size makes the file and tells the truth. Opening it makes the file and answers
 * ESTALE; the kernel looks the name up again and gets a finished node, whose size and bytes never
 * change. cat and head instead read the placeholder directly, as the bytes come. Each of these
 * replies exactly once.
 */
#pragma once

#include "fs/mount.h"

/* A placeholder's or a finished node's attributes, with no waiting. */
struct stat generated_status(const struct mount *mount, const struct node *node,
                             const struct examined *found);
void generated_getattr(fuse_req_t request, struct node *node, const struct fuse_file_info *file);
void generated_open(fuse_req_t request, struct node *node, struct fuse_file_info *file);
void generated_read(fuse_req_t request, struct node *node, size_t size, uint64_t offset,
                    const struct fuse_file_info *file);
void generated_release(struct mount *mount, struct node *node, const struct fuse_file_info *file);
/* Once the session has ended: the kernel releases no handle after that. */
void generated_close_streams(struct mount *mount);

/* Replies to a read with bytes of a real file. */
void reply_from_file(fuse_req_t request, int fd, size_t size, uint64_t offset);
