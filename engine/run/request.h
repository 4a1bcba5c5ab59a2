/* One query and leaf, from its path to its bytes. The mount and the command line both run these. */
#pragma once

#include "engine/cache/result.h"

/* Starts zeroed. */
struct request {
    struct engine *engine;
    const char *path;
    struct leaf leaf;
    struct query_tree tree;
    struct relation relation;
    struct cache_key key; /* of the query and its inputs, whatever the leaf */
    /* Whether the key vouches for the bytes. Running may show that it does not. */
    bool reusable;
    unsigned first_precautions; /* that it takes without being asked to */
    bool continues;             /* as in struct sink */
    bool is_transient;          /* its inputs soon go, so the cache is to keep nothing of them */
    /* It now reads other versions than it first listed. Other threads may read this. */
    atomic_bool has_moved_on;
    struct restartable *output; /* while it runs */
    /* If set, takes the place of leaf_write(). It is called again if the run plans again. */
    int (*write)(struct context *context, struct request *request, struct output *output,
                 struct error *err);
    /* If set, is called once the leaf is made, while the context still has what the scans found. */
    int (*conclude)(struct context *context, struct request *request, struct error *err);
    /* If set, runs a prepared plan that seeks labels, and appends its encoded values. */
    int (*find_labels)(struct context *context, struct request *request, struct buffer *out,
                       struct error *err);
};

#define SCOPED_REQUEST __attribute__((cleanup(request_free))) struct request

/* Parses the path, which has no leaf, and lists the inputs. */
int request_open(struct request *request, struct engine *engine, const char *path, struct leaf leaf,
                 struct cancel_token *cancel_token, struct error *err);
/* Lets go of the list of inputs. Running makes it again. */
void request_unlist(struct request *request);
/* Makes the leaf. If an input changes meanwhile it plans again. Bytes that were seen stand. */
int request_run(struct request *request, struct progress *progress, struct restartable *output,
                struct error *err);
/* Runs a request that makes no bytes, such as one for the leaf `error`. */
int request_check(struct request *request, struct progress *progress, struct error *err);
void request_free(struct request *request);

struct run_cancel_token {
    struct cancel_token base;
    const struct progress *progress;
};
/* It is cancelled when the run is. */
struct run_cancel_token run_cancel_token_of(const struct progress *progress);

/* The key of one leaf of the request's query. */
struct cache_key request_leaf_key(const struct request *request, struct leaf leaf);
