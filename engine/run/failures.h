/* The latest failures, for `errors` and for each `error`. Any thread may call these. */
#pragma once

#include "engine/cache/key.h"

enum { FAILURES_KEPT = 200 };

struct failure {
    char *path, *message;
    time_t when;
    struct cache_key query, leaf; /* zero if the query could not be listed */
    const struct credentials *credentials;
    bool mended;
};

/* Starts zeroed. */
struct failures {
    pthread_mutex_t lock;
    struct failure ring[FAILURES_KEPT];
    uint64_t count;
};

void failures_add(struct failures *failures, const char *path, const char *message,
                  struct cache_key query, struct cache_key leaf);
/* The leaf has since been made. */
void failures_mend(struct failures *failures, struct cache_key leaf);
/* Appends the latest unmended message for a query over these very inputs. False if none. */
bool failures_find(struct failures *failures, struct cache_key query, struct buffer *out);
/* All for the owner, and for a guest their own. */
void failures_print(struct failures *failures, struct buffer *out);
/* The last of this user's own, if there is one. */
void failures_print_latest(struct failures *failures, struct buffer *out);
void failures_free(struct failures *failures);
