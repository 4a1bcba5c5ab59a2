/*
 * One open input as a format sees it: decoded bytes, at any offset, cut at the length that the run
 * fixed at its start. Decoded bytes are made on demand and kept in a window, so reading far
 * backwards is slow, though right. Any thread may read.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/io/codec.h"
#include "engine/io/range_hasher.h"
#include "engine/io/store.h"

/* The error for an input that is no longer what the run listed. The run then plans again. */
enum { INPUT_CHANGED = ESTALE };
enum { FINGERPRINT_BYTES = 4096 };

struct input_file {
    const char *path;
    struct store *store;
    struct identity identity;
    enum access access;
    const struct format *format;
    const struct codec *compression; /* or NULL */
    const struct codec *transcoder;  /* or NULL */
    const char *encoding;
    char declared_encoding[32]; /* set by the probe, if the file names its own and the query none */
    uint64_t fingerprint;       /* of the first and last blocks; 0 until the file is probed */
};

struct input;

static inline bool input_file_is_decoded(const struct input_file *file)
{
    return file->compression || file->transcoder || file->access == ACCESS_ONWARDS;
}

/* A shared input keeps decoded bytes until input_release(); any other drops them as it is read. */
int input_open(const struct input_file *file, bool shared, struct input **out, struct error *err);
const struct input_file *input_file(const struct input *input);
struct stream *input_stream(const struct input *input);
/*
 * For a probe that finds the encoding named in the file. It changes the input_file, so that this
 * input and every later one gives UTF-8.
 */
void input_declare_encoding(struct input *input, const struct codec *transcoder, const char *name);
/* Shows the range hasher, or nobody, each read. One thread at a time may then read a plain file. */
void input_watch(struct input *input, struct range_hasher *range_hasher);
/* Short only at the end. */
ssize_t input_read(struct input *input, void *to, size_t size, uint64_t offset, struct error *err);
/* Adds up to `size` bytes to the buffer, and returns how many. */
ssize_t input_append(struct input *input, struct buffer *to, size_t size, uint64_t offset,
                     struct error *err);
/* Whether a read at `offset` would give bytes or an error. */
bool input_reaches(struct input *input, uint64_t offset);
/* Whether decoding has failed. That error names its own place. */
bool input_has_failed(struct input *input);
void input_release(struct input *input, uint64_t before_offset);
/* How many stored bytes have been decoded. */
uint64_t input_stored_offset(struct input *input);

int input_fingerprint(struct input *input, uint64_t *out, struct error *err);
/* Call after reading. Returns 0 if the file is as listed, 1 if it only grew, or INPUT_CHANGED. */
int input_verify(struct input *input, struct error *err);
/* Whether a writer may be in the middle of the last line. */
bool input_grew(struct input *input);
bool input_is_recent(const struct input *input);

void input_close(struct input **input); /* accepts a NULL input */
#define SCOPED_INPUT __attribute__((cleanup(input_close))) struct input
