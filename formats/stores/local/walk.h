/*
 * Follows a path name by name, in place of the kernel, so that no link leads into a siftfs mount.
 * A request to our own could wait for itself, and its results are no inputs. For a guest this also
 * keeps out of /proc, whose links would lend them the daemon's descriptors.
 */
#pragma once

#include "engine/io/folder_cursor.h"

#include <limits.h>
#include <sys/stat.h>

/* The errno of a path that leads to something which is no input. */
enum { WALK_EXCLUDED = EXDEV };

/* A file or a folder under any name, and also whatever takes its place, as when it is saved anew.
 */
struct exclusion {
    int fd; /* held, so that no input can come to have its inode's number */
    dev_t device, folder_device;
    ino_t inode, folder_inode;
    char name[NAME_MAX + 1];
    bool covers_contents; /* also when a link leads there */
};

/* A name in a folder, for the *at() calls, which must not follow it. Starts as walk_from(). */
struct walk_end {
    const struct buffer *exclusions;
    int folder;
    bool owns_folder;
    unsigned links; /* followed so far */
    struct stat status;
    char name[NAME_MAX + 1];
};

#define SCOPED_WALK_END __attribute__((cleanup(walk_end_free))) struct walk_end

static inline struct walk_end walk_from(int folder, const struct buffer *exclusions)
{
    return (struct walk_end){exclusions, .folder = folder};
}

/* These return -1 with errno set on failure. This one stops at a last name that is a link. */
int walk_to(struct walk_end *end, const char *path);
/*
 * The same from a root, for a path with no "..". A deep one goes by way of the cursor, if there is
 * one, and then `end` borrows its folder.
 */
int walk_from_cursor(struct walk_end *end, struct folder_cursor *cursor, const void *root,
                     const char *path);
/* The same for one name that is known to be a regular file's, in one call. */
int walk_to_file(struct walk_end *end, const char *name);
/* Goes on until the name is no link. */
int walk_follow(struct walk_end *end);
void walk_end_free(const struct walk_end *end); /* keeps errno */

/* Whether `path` is `folder` or lies below it. Both are as realpath() gives them. */
bool path_is_within(const char *path, const char *folder);
/* Whether a siftfs is mounted on this very name. It is not asked, so it may be dead or stuck. */
bool is_siftfs_mount(int folder, const char *name);
