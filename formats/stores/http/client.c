/* The address of a service, and what takes more than one attempt. */
#include "formats/stores/http/call.h"

#include "engine/base/clock.h"
#include "engine/base/utf8.h"

#include <curl/curl.h>

enum { MOST_REDIRECTS = 5, FIRST_PAUSE_MILLIS = 100, NAP_MILLIS = 20, MOST_REASON_BYTES = 400 };

/* NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart part, unsigned flags, struct arena *arena)
{
    char *own = NULL;
    arena->failed |= curl_url_get(url, part, &own, flags) == CURLUE_OUT_OF_MEMORY;
    char *copy = own ? arena_copy(arena, text_of(own)) : NULL;
    curl_free(own);
    return copy;
}

static const char *origin_of(CURLU *url, const char *default_port, struct arena *arena)
{
    const char *scheme = url_part(url, CURLUPART_SCHEME, 0, arena);
    const char *host = url_part(url, CURLUPART_HOST, 0, arena);
    const char *port = url_part(url, CURLUPART_PORT, default_port ? 0 : CURLU_DEFAULT_PORT, arena);
    port = port ? port : default_port;
    return scheme && host && port ? arena_printf(arena, "%s://%s:%s", scheme, host, port) : NULL;
}

bool http_is_own(const struct http_client *client, const char *url)
{
    SCOPED_ARENA arena = {0};
    CURLU *parsed = curl_url();
    const char *origin = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK
                             ? origin_of(parsed, NULL, &arena)
                             : NULL;
    curl_url_cleanup(parsed);
    return origin && !strcasecmp(origin, client->origin);
}

static int read_url(struct http_client *client, CURLU *parsed, bool is_secure,
                    unsigned default_port, struct error *err)
{
    struct arena *arena = &client->arena;
    const char *given = client->settings->url, *rest = strchr(given, ':');
    const char *url = arena_printf(arena, "%s%s", is_secure ? "https" : "http", rest);
    const char *port = arena_printf(arena, "%u", default_port);
    if (!parsed || arena->failed)
        return error_no_memory(err);
    char *path = NULL;
    if (!strncmp(rest, "://", 3) && rest[3] != '/' && !strpbrk(rest, "?#") &&
        curl_url_set(parsed, CURLUPART_URL, url, CURLU_ALLOW_SPACE) == CURLUE_OK) {
        client->origin = origin_of(parsed, port, arena);
        client->user = url_part(parsed, CURLUPART_USER, CURLU_URLDECODE, arena);
        client->path = path = url_part(parsed, CURLUPART_PATH, CURLU_URLDECODE, arena);
    }
    if (arena->failed)
        return error_no_memory(err);
    if (!path || !client->origin)
        return error_set(err, EINVAL, "write the url as %.*s://[USER@]HOST[:PORT][/PATH]",
                         (int)(rest - given), given);
    for (size_t size = strlen(path); size && path[size - 1] == '/';)
        path[--size] = '\0';
    if (client->settings->password && !client->user)
        return error_set(err, EINVAL, "a password needs a user in the url, as in USER@HOST");
    return 0;
}

int http_client_init(struct http_client *client, const struct source_settings *settings,
                     bool is_secure, unsigned default_port, struct error *err)
{
    *client = (struct http_client){.offers_kerberos = !settings->password,
                                   .uses_kerberos = settings->keytab != NULL,
                                   .login_lock = PTHREAD_MUTEX_INITIALIZER,
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, EIO, "could not start libcurl");
    client->settings = settings;
    CURLU *parsed = curl_url();
    int status = read_url(client, parsed, is_secure, default_port, err);
    curl_url_cleanup(parsed);
    return status;
}

void http_client_free(struct http_client *client)
{
    http_calls_free(client->idle);
    arena_free(&client->arena);
    if (client->settings)
        curl_global_cleanup();
}

/* Makes the call, unless it is one that has begun. */
static int call_once(struct http_client *client, const struct http_request *request,
                     struct http_call *call, struct http_reply *reply, struct error *err)
{
    int status = call ? 0 : http_start(client, request, reply, &call, err);
    if (status == 0)
        status = http_finish(call, err);
    http_end(call);
    return status;
}

static int attempt(struct http_client *client, struct http_request request, struct http_call *begun,
                   struct http_reply *reply, struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (int redirects = 0;; redirects++) {
        if (call_once(client, &request, redirects ? NULL : begun, reply, err) < 0)
            return error_status(err);
        /* A request that was refused for that has had no effect. */
        if (reply->wants_kerberos) {
            client->uses_kerberos = true;
            continue;
        }
        if (!request.follows || reply->status / 100 != 3 || !reply->location.size ||
            redirects >= MOST_REDIRECTS)
            return 0;
        if (!(request.url = arena_copy(&arena, text_of(reply->location.data))))
            return error_no_memory(err);
    }
}

bool http_is_transient(const struct error *failure)
{
    return failure->code == ECONNRESET || failure->code == ECONNREFUSED;
}

bool http_is_busy(long status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

int http_fetch_begin(struct http_client *client, const struct http_request *request,
                     struct http_reply *reply, struct http_call **out, struct error *err)
{
    struct http_call *call = NULL;
    if (http_start(client, request, reply, &call, err) < 0 || http_flush(call, err) < 0) {
        http_end(call);
        return error_status(err);
    }
    *out = call;
    return 0;
}

int http_fetch_end(struct http_client *client, const struct http_request *request,
                   struct http_call *call, struct http_reply *reply, struct error *err)
{
    for (unsigned attempts = 1;; attempts++) {
        struct error failure = {0};
        int status = attempt(client, *request, attempts == 1 ? call : NULL, reply, &failure);
        if (request->once || attempts == HTTP_ATTEMPTS ||
            !(status < 0 ? http_is_transient(&failure)
                         : http_is_busy(reply->status) ||
                               (request->retries_on_500 && reply->status == 500)))
            return status < 0 ? error_copy(err, &failure) : 0;
        if (http_pause(attempts, err) < 0)
            return error_status(err);
    }
}

int http_fetch(struct http_client *client, const struct http_request *request,
               struct http_reply *reply, struct error *err)
{
    return http_fetch_end(client, request, NULL, reply, err);
}

int http_pause(unsigned failures, struct error *err)
{
    waiting_begin();
    for (unsigned naps = (FIRST_PAUSE_MILLIS / NAP_MILLIS) << 2 * (failures - 1);
         naps && !cancel_is_requested(); naps--)
        nanosleep(&(struct timespec){.tv_nsec = NAP_MILLIS * NANOS_PER_MILLI}, NULL);
    waiting_end();
    return cancel_is_requested() ? error_cancelled(err) : 0;
}

int http_lock(pthread_mutex_t *lock, struct error *err)
{
    if (pthread_mutex_trylock(lock) == 0)
        return 0;
    bool is_held = false;
    waiting_begin();
    while (!is_held && !cancel_is_requested()) {
        struct timespec until =
            timespec_of(clock_nanos(CLOCK_REALTIME) + NAP_MILLIS * NANOS_PER_MILLI);
        is_held = pthread_mutex_timedlock(lock, &until) == 0;
    }
    waiting_end();
    return is_held ? 0 : error_cancelled(err);
}

static bool grace_is_over(struct cancel_token *cancel_token)
{
    return clock_nanos(CLOCK_MONOTONIC) > ((struct http_grace *)cancel_token)->end_nanos;
}

void http_grace_begin(struct http_grace *grace)
{
    /* Whoever cancels is waiting, perhaps because the server hangs. */
    int seconds = cancel_is_requested() ? 2 : 15;
    grace->base.is_cancelled = grace_is_over;
    grace->end_nanos = clock_nanos(CLOCK_MONOTONIC) + seconds * NANOS_PER_SECOND;
    grace->earlier = cancel_token_adopt(&grace->base);
}

void http_grace_end(struct http_grace *grace)
{
    cancel_token_adopt(grace->earlier);
}

int http_refusal(const struct http_client *client, const struct http_reply *reply, int code,
                 const char *subject, struct text reason, struct error *err)
{
    const char *password = client->settings->password;
    size_t size = 0;
    while (size < MIN(reason.size, MOST_REASON_BYTES) && (uint8_t)reason.data[size] >= ' ')
        size++;
    if (reply->status == 401) {
        code = EACCES;
        reason = text_of(
            client->uses_kerberos
                ? "the Kerberos login was refused; check the clocks, and the host's name in the url"
                : "the login was refused; check the user and the password, or for Kerberos give no "
                  "password");
    } else if (!size || *reason.data == '<' ||
               (password && *password &&
                memmem(reason.data, reason.size, password, strlen(password)))) {
        reason = text_of("the server refused the request");
    } else {
        reason.size = utf8_valid_prefix((struct text){reason.data, size});
    }
    return error_set(err, code, "%s%s%s: %.*s (HTTP %ld)", client->settings->name,
                     *subject ? "/" : "", subject, (int)reason.size, reason.data, reply->status);
}

void http_reply_free(struct http_reply *reply)
{
    buffer_free(&reply->body);
    buffer_free(&reply->location);
}
