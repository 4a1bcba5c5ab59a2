/*
 * One open file of a followed source, and how far its rows have been given. A round reads it
 * through a view that ends at a line's end, and stays as it is while the file grows.
 */
#pragma once

#include "engine/base/hash_stream.h"
#include "engine/follow/marks.h"
#include "engine/io/format.h"

struct followed_file {
    struct store view_store;
    struct stream view;
    struct input_file listed; /* its path is the file's own, and the latest that it had */
    struct stream *stream;    /* NULL once it has been removed, and is read */
    struct identity identity; /* at the last sample */
    bool is_removed;
    bool is_unpacked; /* its stream gives what the file decodes to */
    bool is_copy;     /* or may be, so that a last line with no end goes on in another file */
    bool is_broken;   /* it no longer has what was read of it */

    /* The view is the prefix, and then the file from `skip` to the end of `sampled`. */
    struct buffer prefix; /* what truncation took: the header, and any unfinished record */
    uint64_t skip;
    struct marks taken, sampled;        /* by the rounds so far, and for the next */
    uint64_t header_bytes, given_bytes; /* of the view */
    struct hash_stream *hash;           /* of all that was taken; NULL if that is not known */

    /* The rest is the tracker's. */
    enum { FILE_UNDECIDED, FILE_AWAITS_COPY, FILE_FOLLOWED } state;
    struct followed_file *heir; /* of a copy: the truncated file, which awaits its end */
    uint64_t rank;
    uint64_t copied_bytes; /* of an undecided one: its size when it was last seen to be a copy */
    int watch;
    bool is_named, has_departed;
    int64_t since; /* when it last changed, on the monotonic clock */
};

/* It has no stream yet. NULL if memory runs out. */
struct followed_file *followed_file_new(const struct input_file *listed);
void followed_file_free(struct followed_file *self);
int followed_file_rename(struct followed_file *self, const char *path, struct error *err);
/* Forgets all that was read of it. */
void followed_file_reset(struct followed_file *self);

/* Otherwise it is read once, when it is whole. */
static inline bool followed_file_may_grow(const struct followed_file *self)
{
    return self->listed.format->may_grow && !input_file_is_decoded(&self->listed);
}

/* Finds how far the next round is to read, or else that the file is broken. */
int followed_file_sample(struct followed_file *self, struct error *err);
/* Whether another file starts with all the bytes that were taken of this one. */
int followed_file_is_continued_by(const struct followed_file *self, struct stream *other,
                                  struct error *err);
/* Sets `out` for a round. False if there is nothing new to read. */
bool followed_file_view(struct followed_file *self, struct input_file *out);
/* The same for all that an undecided file had at the last sample. */
void followed_file_view_all(struct followed_file *self, struct input_file *out);
/* Says where a round has found the rows to start, and any unfinished record to. */
void followed_file_note_rows(struct followed_file *self, uint64_t first, uint64_t unfinished);
/* Counts what was sampled as read. */
int followed_file_take(struct followed_file *self, struct error *err);
/* Counts the lines that it has so far as given, and itself as a copy. */
int followed_file_pass_over(struct followed_file *self, struct error *err);
/* Counts the file as read up to its very end. */
int followed_file_skip_to_end(struct followed_file *self, struct error *err);
/* The same, after giving the heir the header and what has no end yet. */
int followed_file_pass_on(struct followed_file *self, struct followed_file *heir,
                          struct error *err);
