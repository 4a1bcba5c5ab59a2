/* One listed file, and how a run comes by the stored bytes of just one version of it. */
#pragma once

#include "engine/io/block_hashes.h"
#include "engine/io/folder_cursor.h"

/* The error for an input that is no longer what the run listed. The run then plans again. */
enum { INPUT_CHANGED = ESTALE };
enum { FINGERPRINT_BYTES = 4096 };

/* What a run has done so that changes to a file cannot disturb it. */
struct file_version {
    struct stream *kept; /* the open file, or a copy of it; NULL if it is opened by its path */
    const char *path;    /* that `kept` was opened for; an archive's members share one */
    bool is_hashed, is_copy;
    atomic_bool has_changed;
    struct block_hashes block_hashes;
};

/* What all the files of a run share. */
struct run_files {
    struct folder_cursors cursors;
    atomic_bool has_lost_file; /* one that is opened by its path has changed */
};

struct input_file {
    const char *path;
    struct store *store;
    struct identity identity;
    uint64_t start_offset; /* of a record, if the rows before it are not wanted */
    enum access access;
    bool is_append_only; /* if it grew, it is taken not to have changed between its old ends */
    const struct format *format;
    const struct codec *compression; /* or NULL */
    const struct codec *transcoder;  /* or NULL */
    const char *encoding;
    char declared_encoding[32]; /* set by the probe, if the file names its own and the query none */
    uint64_t fingerprint;       /* of the first and last blocks; 0 until the file is probed */
    struct file_version *version; /* or NULL */
    struct run_files *run_files;  /* or NULL */
};

static inline bool input_file_is_decoded(const struct input_file *file)
{
    return file->compression || file->transcoder || file->access == ACCESS_ONWARDS;
}

static inline bool input_file_is_kept(const struct input_file *file)
{
    return file->version && file->version->kept;
}

static inline bool input_file_is_hashed(const struct input_file *file)
{
    return file->version && file->version->is_hashed;
}

/* Notes the change, and returns INPUT_CHANGED. */
int input_file_changed(const struct input_file *file, struct error *err);
int input_file_open(const struct input_file *file, struct stream **out, struct error *err);
/* Stored bytes, up to the listed size. Short only there. */
ssize_t input_file_read(const struct input_file *file, struct stream *stream, void *to, size_t size,
                        uint64_t offset, struct error *err);
int input_file_fingerprint(const struct input_file *file, struct stream *stream, uint64_t *out,
                           struct error *err);
/*
 * Call after reading. Returns 0 if what was read is of the run's version, 1 if it is and the file
 * has since grown, or INPUT_CHANGED.
 */
int input_file_verify(const struct input_file *file, struct stream *stream, struct error *err);
/* Call after another process has read the file, by its path and with no checks. */
int input_file_verify_path(const struct input_file *file, struct error *err);
