/* The requests that reads and writes share. Paths are below the source's prefix. */
#pragma once

#include "formats/stores/http/http.h"
#include "formats/stores/s3/signature.h"

struct bucket {
    struct source source;
    struct store store;
    struct source_settings connection; /* the source's, with the endpoint as its url */
    struct http_client client;
    struct signer signer;
    const char *root;   /* of the bucket in a request's path, encoded; "" if the host names it */
    const char *prefix; /* of the keys: empty, or ending in a slash */
    pthread_mutex_t merge_lock; /* held by a write from reading the old rows to replacing them */
    struct arena arena;
};

struct s3_call {
    const char *method;
    const char *path;       /* NULL for the bucket itself */
    const char *query;      /* encoded, in the order of its names, each with its =; or NULL */
    const char *headers[2]; /* in lower case, as "name:value"; or NULL */
    struct text body;
    bool once;
};

/* A call that is signed, and so good for some minutes. It must not move. */
struct s3_request {
    struct http_request http;
    const char *headers[8];
    struct arena arena;
};

#define SCOPED_S3_REQUEST __attribute__((cleanup(s3_request_free))) struct s3_request

int s3_request_make(const struct bucket *bucket, struct s3_call call, struct s3_request *out,
                    struct error *err);
void s3_request_free(struct s3_request *request);

/* Gets a reply of any status. */
int s3_fetch(struct bucket *bucket, struct s3_call call, struct http_reply *reply,
             struct error *err);
/* The same, but it fails unless that is a success. */
int s3_call(struct bucket *bucket, struct s3_call call, struct http_reply *reply,
            struct error *err);
/* Fails with what an unsuccessful reply says. */
int s3_refusal(const struct bucket *bucket, const char *path, const struct http_reply *reply,
               struct error *err);

/* An ETag tells one version of an object from every other, so there are no times to wait for. */
struct identity s3_identity(const struct bucket *bucket, const char *path, const char *etag,
                            uint64_t size);

struct object {
    struct identity identity;
    char etag[HTTP_VALUE_BYTES];
    char token[HTTP_VALUE_BYTES]; /* of the write that made it, if that was ours */
};

#define TOKEN_HEADER "x-amz-meta-siftfs-token"

/* Returns whether there is such an object. If not, it is zeroed. */
int s3_find(struct bucket *bucket, const char *path, struct object *out, struct error *err);
/* With no visitor, it returns whether the folder has anything. */
int s3_list(struct bucket *bucket, const char *path, store_visitor *visit, void *context,
            struct error *err);
/* Refuses to write to a path that no key can spell. */
int s3_check_path(const char *path, struct error *err);

int s3_stream_open(struct bucket *bucket, const char *path, struct stream **out, struct error *err);
int s3_deliver(struct source *source, const struct catalog *catalog,
               const struct write_order *order, struct delivery **out, struct error *err);
int s3_create_file(struct source *source, const char *path, struct new_file **out,
                   struct error *err);
int s3_remove_file(struct source *source, const char *path, struct error *err);
