/* One request over libcurl. Each call has a multi handle of its own, so no thread waits for
 * another. */
#include "formats/stores/http/call.h"

#include "engine/base/clock.h"
#include "engine/base/waiting.h"
#include "formats/stores/http/kerberos.h"

#include <curl/curl.h>
#include <stdlib.h>

enum { POLL_MILLIS = 20, MOST_REPLY_MIB = 256, MOST_IDLE = 32, SOCKET_BYTES = 512 << 10 };

struct http_call {
    struct http_call *next; /* while idle */
    CURLM *multi;
    CURL *easy;

    struct http_client *client;
    struct http_reply *reply;
    struct curl_slist *headers;
    struct text unsent;
    bool has_more; /* to send, after `unsent` */
    size_t body_bytes;
    const char *kept_header;
    bool measures, is_measured;
    bool may_log_in; /* with Kerberos, which it has not done */
    bool was_sent, is_done, is_too_long;
    uint64_t moved_bytes;
    CURLcode result;
    char problem[CURL_ERROR_SIZE];
};

static size_t take_header(char *data, size_t one, size_t size, void *context)
{
    ((struct http_call *)context)->moved_bytes += size;
    return size;
}

/* A body that states its size is cut off, and any other is counted. */
static size_t measure_body(struct http_call *call, size_t size)
{
    curl_off_t stated = -1;
    curl_easy_getinfo(call->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &stated);
    call->is_measured = stated >= 0;
    call->reply->measured_bytes += call->is_measured ? (uint64_t)stated : size;
    return call->is_measured ? 0 : size;
}

static size_t take_body(char *data, size_t one, size_t size, void *context)
{
    struct http_call *call = context;
    struct buffer *body = &call->reply->body;
    call->moved_bytes += size;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &call->reply->status);
    if (call->measures && call->reply->status == 200)
        return measure_body(call, size);
    call->is_too_long = body->size + size > MOST_REPLY_MIB * MIB;
    if (!call->is_too_long)
        buffer_append(body, data, size);
    return call->is_too_long || body->failed ? 0 : size;
}

static size_t give_body(char *to, size_t one, size_t room, void *context)
{
    struct http_call *call = context;
    size_t size = MIN(room, call->unsent.size);
    if (!size)
        return call->has_more ? CURL_READFUNC_PAUSE : 0;
    memcpy(to, text_take(&call->unsent, size), size);
    call->moved_bytes += size;
    return size;
}

/* When a kept connection dies unanswered, libcurl sends the request again without a word. */
static int refuse_repeat(void *context, char *remote, char *local, int remote_port, int local_port)
{
    struct http_call *call = context;
    if (call->was_sent)
        return CURL_PREREQFUNC_ABORT;
    call->was_sent = true;
    return CURL_PREREQFUNC_OK;
}

static bool add_header(struct http_call *call, const char *header)
{
    struct curl_slist *longer = curl_slist_append(call->headers, header);
    call->headers = longer ? longer : call->headers;
    return longer;
}

#define SET(option, value) (curl_easy_setopt(call->easy, CURLOPT_##option, value) == CURLE_OK)

static bool set_connection(struct http_call *call, const char *url)
{
    const struct http_client *client = call->client;
    const struct source_settings *settings = client->settings;
    bool is_secure = !strncmp(client->origin, "https:", 6);
    if (settings->password && http_is_own(client, url) &&
        !(SET(USERNAME, client->user) && SET(PASSWORD, settings->password)))
        return false;
    if (settings->ca_file && !(SET(CAINFO, settings->ca_file) && SET(CAPATH, NULL)))
        return false;
    return SET(URL, url) && SET(PROTOCOLS_STR, is_secure ? "https" : "http,https") &&
           SET(PROXY, "") && SET(NOSIGNAL, 1L) && SET(PATH_AS_IS, 1L) && SET(TCP_KEEPALIVE, 1L) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(BUFFERSIZE, (long)SOCKET_BYTES) &&
           SET(UPLOAD_BUFFERSIZE, (long)SOCKET_BYTES) && SET(USERAGENT, "siftfs") &&
           SET(ERRORBUFFER, call->problem) && SET(PREREQFUNCTION, refuse_repeat) &&
           SET(PREREQDATA, call);
}

static bool set_request(struct http_call *call, const struct http_request *request)
{
    bool has_body = *request->method == 'P'; /* PUT or POST */
    for (const char *const *header = request->headers; header && *header; header++)
        if (!add_header(call, *header))
            return false;
    if (has_body &&
        !(add_header(call, "Expect:") && SET(UPLOAD, 1L) && SET(READFUNCTION, give_body) &&
          SET(READDATA, call) &&
          SET(INFILESIZE_LARGE, request->streamed ? -1 : (curl_off_t)request->body.size)))
        return false;
    return (strcmp(request->method, "HEAD") != 0 || SET(NOBODY, 1L)) &&
           SET(CUSTOMREQUEST, request->method) && SET(HTTPHEADER, call->headers) &&
           SET(HEADERFUNCTION, take_header) && SET(HEADERDATA, call) &&
           SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, call);
}

void http_calls_free(struct http_call *idle)
{
    for (struct http_call *next; idle; idle = next) {
        next = idle->next;
        curl_easy_cleanup(idle->easy);
        curl_multi_cleanup(idle->multi);
        free(idle);
    }
}

static struct http_call *take_call(struct http_client *client)
{
    pthread_mutex_lock(&client->lock);
    struct http_call *call = client->idle;
    client->idle = call ? call->next : NULL;
    pthread_mutex_unlock(&client->lock);
    if (call || !(call = malloc(sizeof *call)))
        return call;
    *call = (struct http_call){.multi = curl_multi_init(), .easy = curl_easy_init()};
    if (call->multi && call->easy)
        return call;
    http_calls_free(call);
    return NULL;
}

int http_start(struct http_client *client, const struct http_request *request,
               struct http_reply *reply, struct http_call **out, struct error *err)
{
    SCOPED_BUFFER login = {0};
    bool may_log_in = client->offers_kerberos && http_is_own(client, request->url);
    if (may_log_in && client->uses_kerberos && kerberos_authorize(client, &login, err) < 0)
        return error_status(err);
    struct http_call *call = take_call(client);
    if (!call)
        return error_no_memory(err);
    *call = (struct http_call){.multi = call->multi,
                               .may_log_in = may_log_in && !login.size,
                               .easy = call->easy,
                               .client = client,
                               .reply = reply,
                               .unsent = request->body,
                               .has_more = request->streamed,
                               .body_bytes = request->body.size,
                               .kept_header = request->kept_header,
                               .measures = request->measures};
    reply->status = 0;
    reply->wants_kerberos = false;
    reply->measured_bytes = reply->body.size = reply->location.size = 0;
    if (!buffer_reserve(&reply->body, 1) || !set_connection(call, request->url) ||
        (login.size && !add_header(call, login.data)) || !set_request(call, request) ||
        curl_multi_add_handle(call->multi, call->easy) != CURLM_OK) {
        http_end(call);
        return error_no_memory(err);
    }
    *out = call;
    return 0;
}

void http_end(struct http_call *call)
{
    if (!call)
        return;
    struct http_client *client = call->client;
    curl_multi_remove_handle(call->multi, call->easy);
    curl_easy_reset(call->easy);
    curl_slist_free_all(call->headers);
    size_t idle_count = 0;
    pthread_mutex_lock(&client->lock);
    for (const struct http_call *each = client->idle; each; each = each->next)
        idle_count++;
    call->next = idle_count < MOST_IDLE ? client->idle : NULL;
    if (idle_count < MOST_IDLE)
        client->idle = call;
    pthread_mutex_unlock(&client->lock);
    if (idle_count >= MOST_IDLE)
        http_calls_free(call);
}

static int fail(const struct http_call *call, int code, const char *what, const char *detail,
                struct error *err)
{
    const char *url = NULL;
    curl_easy_getinfo(call->easy, CURLINFO_EFFECTIVE_URL, &url);
    const char *host = url && strstr(url, "://") ? strstr(url, "://") + 3 : "the server";
    return error_set(err, code, "%s: %s %.*s: %s", call->client->settings->name, what,
                     (int)strcspn(host, "/?"), host, detail);
}

static int explain(const struct http_call *call, struct error *err)
{
    const char *detail = *call->problem ? call->problem : curl_easy_strerror(call->result);
    if (call->is_too_long)
        return fail(call, EMSGSIZE, "gave up on", "a reply passes the limit of 256 MiB", err);
    if (call->reply->body.failed || call->result == CURLE_OUT_OF_MEMORY)
        return error_no_memory(err);
    long cause = 0;
    curl_easy_getinfo(call->easy, CURLINFO_OS_ERRNO, &cause);
    switch (call->result) {
    case CURLE_COULDNT_CONNECT:
        /* libcurl's own words give the time that it took, and not the cause. */
        return fail(call, ECONNREFUSED, "could not connect to",
                    cause ? strerror((int)cause) : detail, err);
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_SEND_FAIL_REWIND:
        return fail(call, ECONNRESET, "lost the connection to", "it closed with no reply", err);
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return fail(call, ECONNRESET, "lost the connection to", detail, err);
    case CURLE_PEER_FAILED_VERIFICATION:
        fail(call, EACCES, "could not verify", detail, err);
        size_t size = strlen(err->message);
        snprintf(err->message + size, sizeof err->message - size,
                 "; ca_file names the certificates to trust");
        return error_status(err);
    case CURLE_UNSUPPORTED_PROTOCOL:
        return fail(call, EIO, "will not talk to", "its protocol is not the url's", err);
    default:
        return fail(call, EIO, "could not use", detail, err);
    }
}

static void step(struct http_call *call)
{
    int count;
    if (curl_multi_perform(call->multi, &count) != CURLM_OK) {
        call->is_done = true;
        call->result = CURLE_OUT_OF_MEMORY;
    }
    for (const CURLMsg *message; (message = curl_multi_info_read(call->multi, &count));) {
        call->is_done = true;
        call->result = call->is_measured ? CURLE_OK : message->data.result;
    }
}

static bool wants_more_body(const struct http_call *call)
{
    return call->has_more && !call->unsent.size;
}

static bool has_left(const struct http_call *call)
{
    long head_bytes = 0;
    curl_off_t body_bytes = 0;
    curl_easy_getinfo(call->easy, CURLINFO_REQUEST_SIZE, &head_bytes);
    curl_easy_getinfo(call->easy, CURLINFO_SIZE_UPLOAD_T, &body_bytes);
    return head_bytes && (size_t)body_bytes >= call->body_bytes;
}

/* Runs until the call is done, or has got far enough. */
static int drive(struct http_call *call, bool (*is_far_enough)(const struct http_call *),
                 struct error *err)
{
    int64_t began = clock_nanos(CLOCK_MONOTONIC), heard = began;
    int64_t timeout = call->client->settings->timeout_seconds * NANOS_PER_SECOND;
    bool is_waiting = false;
    int status = 0;
    curl_easy_pause(call->easy, CURLPAUSE_CONT);
    while (status == 0 && !call->is_done) {
        uint64_t moved_bytes = call->moved_bytes;
        step(call);
        if (call->is_done || is_far_enough(call))
            break;
        int64_t now = clock_nanos(CLOCK_MONOTONIC);
        heard = call->moved_bytes == moved_bytes ? heard : now;
        if (!is_waiting && (is_waiting = now - began > 5 * NANOS_PER_MILLI))
            waiting_begin();
        if (cancel_is_requested())
            status = error_cancelled(err);
        else if (now - heard > timeout)
            status = fail(call, ETIMEDOUT, "gave up on", "it was silent past the timeout", err);
        else
            curl_multi_poll(call->multi, NULL, 0, POLL_MILLIS, NULL);
    }
    if (is_waiting)
        waiting_end();
    return status;
}

int http_send(struct http_call *call, struct text bytes, struct error *err)
{
    call->unsent = bytes;
    return drive(call, wants_more_body, err) < 0 ? error_status(err) : call->is_done;
}

int http_flush(struct http_call *call, struct error *err)
{
    return drive(call, has_left, err);
}

/* "" if the reply has no more of that name. */
static const char *header_value(const struct http_call *call, const char *name, size_t place)
{
    struct curl_header *header;
    return name && curl_easy_header(call->easy, name, place, CURLH_HEADER, -1, &header) == 0
               ? header->value
               : "";
}

static void read_headers(const struct http_call *call, struct http_reply *reply)
{
    const char *whole = strchr(header_value(call, "Content-Range", 0), '/'), *way;
    reply->whole_size =
        strtoull(whole ? whole + 1 : header_value(call, "Content-Length", 0), NULL, 10);
    snprintf(reply->etag, sizeof reply->etag, "%s", header_value(call, "ETag", 0));
    snprintf(reply->kept_value, sizeof reply->kept_value, "%s",
             header_value(call, call->kept_header, 0));
    for (size_t place = 0; reply->status == 401 && call->may_log_in &&
                           *(way = header_value(call, "WWW-Authenticate", place));
         place++)
        reply->wants_kerberos |= strcasestr(way, "Negotiate") != NULL;
}

int http_finish(struct http_call *call, struct error *err)
{
    struct http_reply *reply = call->reply;
    call->has_more = false;
    if (drive(call, wants_more_body, err) < 0)
        return error_status(err);
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    /* A server that refuses an upload may close before it has all been sent. */
    if (call->result != CURLE_OK && reply->status < 400)
        return explain(call, err);
    const char *url = NULL;
    curl_easy_getinfo(call->easy, CURLINFO_REDIRECT_URL, &url);
    url = url ? url : header_value(call, "Location", 0);
    read_headers(call, reply);
    if (*url)
        buffer_append(&reply->location, url, strlen(url) + 1);
    return buffer_check(&reply->location, err);
}
