#include "engine/io/input.h"

#include "engine/base/clock.h"
#include "engine/base/spare_blocks.h"
#include "engine/base/waiting.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 256 << 10, RECENT_SECONDS = 3 };

struct input {
    struct reader stored; /* the bottom of the stack of decoders */
    const struct input_file *file;
    struct stream *stream;
    struct range_hasher *range_hasher;
    bool shared;

    /* These belong to the thread that has set `decoding`, which works without the lock. */
    struct reader *decoder;
    uint64_t stored_offset;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_decoded;
    bool decoding;
    struct buffer chunks; /* char *, each of CHUNK_BYTES */
    uint64_t window_offset, decoded_end, stored_end;
    bool finished;
    struct error failure; /* met at `decoded_end` */
};

static ssize_t read_watched(struct input *input, void *to, size_t size, uint64_t offset,
                            struct error *err)
{
    ssize_t got = input_file_read(input->file, input->stream, to, size, offset, err);
    range_hasher_see(input->range_hasher, offset, (struct text){to, (size_t)MAX(got, 0)});
    return got;
}

void input_hash_reads(struct input *input, struct range_hasher *range_hasher)
{
    input->range_hasher = range_hasher;
}

void input_expect(struct input *input, uint64_t begin, uint64_t end)
{
    bool is_decoded = input_file_is_decoded(input->file);
    uint64_t size = input->file->identity.size;
    if (input->stream->expect)
        input->stream->expect(input->stream, is_decoded ? 0 : MIN(begin, size),
                              is_decoded ? size : MIN(end, size));
}

static ssize_t read_onwards(struct reader *reader, char *to, size_t size, struct error *err)
{
    struct input *input = (struct input *)reader;
    ssize_t got = read_watched(input, to, size, input->stored_offset, err);
    input->stored_offset += (uint64_t)MAX(got, 0);
    return got;
}

static void keep_open(struct reader *reader)
{
}

int input_open(const struct input_file *file, bool shared, struct input **out, struct error *err)
{
    struct stream *stream;
    if (input_file_open(file, &stream, err) < 0)
        return error_status(err);
    struct input *input = spare_block_take(sizeof *input);
    if (!input) {
        stream->close(stream);
        return error_no_memory(err);
    }
    *input = (struct input){.stored = {.read = read_onwards, .close = keep_open},
                            .file = file,
                            .stream = stream,
                            .shared = shared,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_decoded = PTHREAD_COND_INITIALIZER};
    *out = input;
    return 0;
}

const struct input_file *input_file(const struct input *input)
{
    return input->file;
}

struct stream *input_stream(const struct input *input)
{
    return input->stream;
}

static void drop_chunks(struct input *input, uint64_t before_offset)
{
    char **chunks = BUFFER_ITEMS(&input->chunks, char *);
    size_t count = BUFFER_COUNT(&input->chunks, char *), dropped = 0;
    for (; dropped < count && input->window_offset + CHUNK_BYTES <= before_offset; dropped++) {
        free(chunks[dropped]);
        input->window_offset += CHUNK_BYTES;
    }
    input->chunks.size -= dropped * sizeof *chunks;
    if (dropped)
        memmove(chunks, chunks + dropped, input->chunks.size);
}

static void stop_decoding(struct input *input)
{
    if (input->decoder)
        input->decoder->close(input->decoder);
    input->decoder = NULL;
    drop_chunks(input, UINT64_MAX);
    input->stored_offset = input->window_offset = input->decoded_end = 0;
    input->finished = false;
    input->failure.code = 0;
}

void input_declare_encoding(struct input *input, const struct codec *transcoder, const char *name)
{
    struct input_file *file = (struct input_file *)input->file;
    stop_decoding(input);
    file->transcoder = transcoder;
    snprintf(file->declared_encoding, sizeof file->declared_encoding, "%s", name);
}

static int start_decoding(struct input *input, struct error *err)
{
    const struct input_file *file = input->file;
    const struct codec *layers[] = {file->compression, file->transcoder};
    const char *encoding = file->encoding ? file->encoding : file->declared_encoding;
    input->decoder = &input->stored;
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (layers[i] && layers[i]->decode(input->decoder, encoding, &input->decoder, err) < 0)
            return error_status(err);
    return 0;
}

/* Short only at the end or at a failure. */
static size_t fill_chunk(struct input *input, char *chunk, struct error *err)
{
    ssize_t got = input->decoder ? 0 : start_decoding(input, err);
    size_t size = 0;
    while (got >= 0 && size < CHUNK_BYTES &&
           (got = input->decoder->read(input->decoder, chunk + size, CHUNK_BYTES - size, err)) > 0)
        size += (size_t)got;
    return size;
}

/* Lets go of the lock meanwhile, so that others parse earlier bytes. */
static void decode_chunk(struct input *input)
{
    char *chunk = buffer_reserve(&input->chunks, sizeof chunk) ? malloc(CHUNK_BYTES) : NULL;
    if (!chunk) {
        error_no_memory(&input->failure);
        input->finished = true;
        return;
    }
    struct error failure = {0};
    input->decoding = true;
    pthread_mutex_unlock(&input->lock);
    size_t size = fill_chunk(input, chunk, &failure);
    pthread_mutex_lock(&input->lock);
    input->decoding = false;
    BUFFER_ITEMS(&input->chunks, char *)[BUFFER_COUNT(&input->chunks, char *)] = chunk;
    input->chunks.size += sizeof chunk;
    input->decoded_end += size;
    input->stored_end = input->stored_offset;
    input->finished = size < CHUNK_BYTES;
    if (failure.code == EINVAL)
        error_prefix(&failure, "%s: ", input->file->path);
    input->failure = failure;
    pthread_cond_broadcast(&input->has_decoded);
}

/* With the lock held. A chunk that takes long is waiting for a server. */
static void await_decoder(struct input *input)
{
    struct timespec until = timespec_of(clock_nanos(CLOCK_MONOTONIC) + 100 * NANOS_PER_MILLI);
    if (!pthread_cond_clockwait(&input->has_decoded, &input->lock, CLOCK_MONOTONIC, &until) ||
        !input->decoding)
        return;
    waiting_begin();
    pthread_cond_wait(&input->has_decoded, &input->lock);
    waiting_end();
}

/* With the lock held. */
static void decode_through(struct input *input, uint64_t begin, uint64_t end)
{
    while (begin < input->window_offset || (!input->finished && end > input->decoded_end)) {
        if (input->decoding) {
            await_decoder(input);
            continue;
        }
        if (begin < input->window_offset)
            stop_decoding(input);
        if (!input->shared && begin > MIB)
            drop_chunks(input, MIN(begin - MIB, input->decoded_end));
        decode_chunk(input);
    }
}

ssize_t input_read(struct input *input, void *to, size_t size, uint64_t offset, struct error *err)
{
    if (!input_file_is_decoded(input->file))
        return read_watched(input, to, size, offset, err);
    pthread_mutex_lock(&input->lock);
    decode_through(input, offset, offset + size);
    uint64_t end = MAX(offset, MIN(offset + size, input->decoded_end));
    for (uint64_t at = offset; at < end;) {
        size_t within = at % CHUNK_BYTES, part = MIN(CHUNK_BYTES - within, end - at);
        const char *chunk =
            BUFFER_ITEMS(&input->chunks, char *)[(at - input->window_offset) / CHUNK_BYTES];
        memcpy((char *)to + (at - offset), chunk + within, part);
        at += part;
    }
    ssize_t got = end < offset + size && input->failure.code ? error_copy(err, &input->failure)
                                                             : (ssize_t)(end - offset);
    pthread_mutex_unlock(&input->lock);
    return got;
}

ssize_t input_append(struct input *input, struct buffer *to, size_t size, uint64_t offset,
                     struct error *err)
{
    uint64_t length = input->file->identity.size;
    if (!input_file_is_decoded(input->file))
        size = offset < length ? MIN(size, length - offset) : 0;
    char *room = buffer_reserve(to, size);
    ssize_t got = room ? input_read(input, room, size, offset, err) : error_no_memory(err);
    to->size += (size_t)MAX(got, 0);
    return got;
}

bool input_reaches(struct input *input, uint64_t offset)
{
    if (!input_file_is_decoded(input->file))
        return offset < input->file->identity.size;
    char byte;
    return input_read(input, &byte, 1, offset, &(struct error){0}) != 0;
}

bool input_has_failed(struct input *input)
{
    pthread_mutex_lock(&input->lock);
    bool has_failed = input->failure.code;
    pthread_mutex_unlock(&input->lock);
    return has_failed;
}

void input_release(struct input *input, uint64_t before_offset)
{
    pthread_mutex_lock(&input->lock);
    drop_chunks(input, MIN(before_offset, input->decoded_end));
    pthread_mutex_unlock(&input->lock);
}

uint64_t input_stored_offset(struct input *input)
{
    pthread_mutex_lock(&input->lock);
    uint64_t offset = input->stored_end;
    pthread_mutex_unlock(&input->lock);
    return offset;
}

int input_fingerprint(struct input *input, uint64_t *out, struct error *err)
{
    return input_file_fingerprint(input->file, input->stream, out, err);
}

int input_verify(struct input *input, struct error *err)
{
    return input_file_verify(input->file, input->stream, err);
}

int input_conclude(struct input *input, int status, struct error *err)
{
    struct error change = {0};
    if (input_verify(input, &change) >= 0)
        return status;
    *err = change;
    return error_status(err);
}

bool input_grew(struct input *input)
{
    if (input->stream->is_being_written && input->stream->is_being_written(input->stream))
        return true;
    return input_verify(input, &(struct error){0}) == 1;
}

bool input_is_recent(const struct input *input)
{
    int64_t now = clock_nanos(CLOCK_REALTIME), written = input->file->identity.modified_nanos;
    return written > now - RECENT_SECONDS * NANOS_PER_SECOND &&
           written < now + RECENT_SECONDS * NANOS_PER_SECOND;
}

void input_close(struct input **input)
{
    if (!*input)
        return;
    stop_decoding(*input);
    buffer_free(&(*input)->chunks);
    (*input)->stream->close((*input)->stream);
    spare_block_give(*input);
    *input = NULL;
}
