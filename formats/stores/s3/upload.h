/* A new object, which shows only when it is finished. A large one goes in parts. */
#pragma once

#include "engine/io/output.h"
#include "formats/stores/s3/bucket.h"

/* Set the first five; the rest starts zeroed. */
struct upload {
    struct output output; /* its `write` is upload_write */
    struct bucket *bucket;
    const char *path;
    const char *token_header; /* or NULL */
    const char
        *note_path; /* of an object that names the upload meanwhile, for whoever follows a crash */
    struct buffer held;
    struct buffer id;    /* encoded; empty unless parts have been sent */
    struct buffer parts; /* as the XML that completes them */
    uint32_t part_count;
};

/* Discards the parts that an earlier attempt left, so that they are neither finished nor billed. */
int upload_clear_earlier(struct upload *upload, struct error *err);
int upload_write(struct output *output, struct text bytes, struct error *err);
/* `condition` is a header, or NULL. Fails with EBUSY if it does not hold. */
int upload_finish(struct upload *upload, const char *condition, struct error *err);
/* Discards the parts, unless they have become the object. */
void upload_free(struct upload *upload);
