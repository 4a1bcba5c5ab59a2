/* jobs/: a real folder for each job, with its control files and outputs shown among its own. */
#pragma once

#include "fs/mount.h"

enum job_part {
    PART_CTL,
    PART_STATUS,
    PART_JSON,
    PART_WAIT_LINK,
    PART_LOG,
    PART_ERROR,
    PART_RUNS,
    PART_OUT,
    PART_WAIT,
    PART_OUTPUT,
    PART_FILE, /* one of the job's own, at any depth */
    PART_JOB,
    PART_TOP,
    PART_OUTSIDE, /* in another tree */
};

struct job_place {
    enum job_part part;
    char job[NAME_MAX + 1];
    const char *name; /* the last in the path */
    struct path real; /* for the job's own file or folder, or else the job's */
};

/* `path` is from the mount's root, and outlasts the place. */
struct job_place job_place_of(const struct mount *mount, const char *path);

/* The requests that change something, which only jobs/ allows. */
void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file);
void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode);
void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name);
void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device);
void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name);
void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name);
void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags);
void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int changes,
                struct fuse_file_info *file);
void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file);
void on_fsync(fuse_req_t request, fuse_ino_t id, int only_data, struct fuse_file_info *file);
void on_access(fuse_req_t request, fuse_ino_t id, int mask);
