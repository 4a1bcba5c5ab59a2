/* Signature version 4. libcurl's own signs the URL as it is given, by rules that vary by version.
 */
#pragma once

#include "engine/base/arena.h"

struct signer {
    const char *host; /* as the header has it */
    const char *region;
    const char *key, *secret;  /* NULL for requests that are not signed */
    const char *session_token; /* or NULL */
};

/*
 * `path` and `query` are as in struct s3_call. `headers` has its own, ends with NULL and has room
 * for five more, which are added. False if memory runs out.
 */
bool signer_add_headers(const struct signer *signer, const char *method, const char *path,
                        const char *query, struct text body, const char **headers,
                        struct arena *arena);
