/*
 * One open input as a format sees it: decoded bytes, at any offset, cut at the length that the run
 * fixed at its start. Decoded bytes are made on demand and kept in a window, so reading far
 * backwards is slow, though right. Any thread may read.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/io/codec.h"
#include "engine/io/input_file.h"
#include "engine/io/range_hasher.h"

struct input;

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
void input_hash_reads(struct input *input, struct range_hasher *range_hasher);
/* As in struct stream. For decoded bytes, it takes the whole file to be wanted. */
void input_expect(struct input *input, uint64_t begin, uint64_t end);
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
/* Call after reading. As input_file_verify(). */
int input_verify(struct input *input, struct error *err);
/* Returns the status of a reading, unless the file changed, which explains any other error. */
int input_conclude(struct input *input, int status, struct error *err);
/* Whether a writer may be in the middle of the last line. */
bool input_grew(struct input *input);
bool input_is_recent(const struct input *input);

void input_close(struct input **input); /* accepts a NULL input */
#define SCOPED_INPUT __attribute__((cleanup(input_close))) struct input
