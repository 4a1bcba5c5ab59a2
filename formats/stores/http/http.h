/*
 * Requests to one web service. Any thread may use a client; a call belongs to one thread.
 *
 * Every wait can be cancelled, gives up its place in the pool, and ends when the server has been
 * silent for the source's timeout. The password, or a Kerberos login, goes only to the source's own
 * host and port, and a message shows no more of an address than its host and port.
 */
#pragma once

#include "engine/base/waiting.h"
#include "engine/io/source.h"

#include <pthread.h>
#include <stdatomic.h>

enum { HTTP_ATTEMPTS = 4, HTTP_VALUE_BYTES = 256 };

struct http_client {
    const struct source_settings *settings;
    const char *origin; /* scheme, host and port */
    const char *path;   /* the URL's, decoded, with no slash at its end */
    const char *user;   /* or NULL */
    struct arena arena;
    bool offers_kerberos;      /* in place of a password */
    atomic_bool uses_kerberos; /* it has a keytab, or the server has asked for that */
    pthread_mutex_t login_lock, lock;
    struct http_call *idle; /* under the lock; each keeps its connections open */
};

struct http_request {
    const char *method;
    const char *url;
    const char *const *headers; /* ends with NULL; or NULL */
    struct text body;
    bool once;               /* a repeat would do harm, so none is made */
    bool follows;            /* redirects */
    bool streamed;           /* the body comes from http_send() */
    bool measures;           /* of a success, only the size of the body is wanted */
    bool retries_on_500;     /* the status 500 is worth another attempt too */
    const char *kept_header; /* of the reply; or NULL */
};

/* Starts zeroed, and may be used again. */
struct http_reply {
    long status;
    struct buffer body;
    uint64_t measured_bytes;
    struct buffer location; /* with a NUL; a full URL after a redirect; or empty */
    uint64_t whole_size;    /* of what a range is from, or HEAD tells of */
    char etag[HTTP_VALUE_BYTES], kept_value[HTTP_VALUE_BYTES]; /* or empty */
    bool wants_kerberos; /* the server has asked for it, and did not get it */
};

#define SCOPED_HTTP_REPLY __attribute__((cleanup(http_reply_free))) struct http_reply

/* Takes host, port, user and path from the source's URL. Call http_client_free() even on failure.
 */
int http_client_init(struct http_client *client, const struct source_settings *settings,
                     bool is_secure, unsigned default_port, struct error *err);
void http_client_free(struct http_client *client);

/* Gets a whole reply, of any status. Tries again after a lost connection or a busy server. */
int http_fetch(struct http_client *client, const struct http_request *request,
               struct http_reply *reply, struct error *err);

/* http_fetch() in two halves, so that one thread can keep several requests at the server. */
int http_fetch_begin(struct http_client *client, const struct http_request *request,
                     struct http_reply *reply, struct http_call **out, struct error *err);
/* Ends the call, whatever happens. */
int http_fetch_end(struct http_client *client, const struct http_request *request,
                   struct http_call *call, struct http_reply *reply, struct error *err);

/* One attempt, in steps. The request's body and the reply outlast the call. */
int http_start(struct http_client *client, const struct http_request *request,
               struct http_reply *reply, struct http_call **out, struct error *err);
/* Returns 1 if the server has answered without waiting for the rest. */
int http_send(struct http_call *call, struct text bytes, struct error *err);
int http_finish(struct http_call *call, struct error *err);
void http_end(struct http_call *call); /* accepts NULL; cuts off a call that is not finished */

/* Whether a failure is of a kind that another attempt may not meet. */
bool http_is_transient(const struct error *failure);
bool http_is_busy(long status);
/* Sleeps before the next attempt, for longer after each failure. */
int http_pause(unsigned failures, struct error *err);
/* Takes a lock that its holder keeps while it waits for a server. */
int http_lock(pthread_mutex_t *lock, struct error *err);

/* Time to tidy up on the server: a few seconds, whether or not the work was cancelled. */
struct http_grace {
    struct cancel_token base, *earlier;
    int64_t end_nanos;
};

#define SCOPED_GRACE __attribute__((cleanup(http_grace_end))) struct http_grace

void http_grace_begin(struct http_grace *grace);
void http_grace_end(struct http_grace *grace);

/* Fails with the reply's status and `reason`, which is the server's own text. */
int http_refusal(const struct http_client *client, const struct http_reply *reply, int code,
                 const char *subject, struct text reason, struct error *err);
void http_reply_free(struct http_reply *reply);
