#include "formats/stores/s3/bucket.h"

#include "engine/base/hash.h"
#include "engine/base/percent.h"
#include "engine/base/utf8.h"
#include "formats/stores/s3/reply.h"

int s3_request_make(const struct bucket *bucket, struct s3_call call, struct s3_request *out,
                    struct error *err)
{
    SCOPED_BUFFER path = {0};
    buffer_printf(&path, "%s%s", bucket->root, call.path || !*bucket->root ? "/" : "");
    if (call.path) {
        percent_encode_url(&path, text_of(bucket->prefix), "/");
        percent_encode_url(&path, text_of(call.path), "/");
    }
    if (buffer_check(&path, err) < 0)
        return error_status(err);
    const char *query = call.query ? call.query : "";
    const char **header = memset(out->headers, 0, sizeof out->headers);
    for (size_t i = 0; i < COUNT_OF(call.headers); i++)
        if (call.headers[i])
            *header++ = arena_copy(&out->arena, text_of(call.headers[i]));
    out->http = (struct http_request){call.method,
                                      arena_printf(&out->arena, "%s%s%s%s", bucket->client.origin,
                                                   path.data, *query ? "?" : "", query),
                                      out->headers,
                                      call.body,
                                      .once = call.once,
                                      .retries_on_500 = true,
                                      .kept_header = TOKEN_HEADER};
    return !out->arena.failed && signer_add_headers(&bucket->signer, call.method, path.data, query,
                                                    call.body, out->headers, &out->arena)
               ? 0
               : error_no_memory(err);
}

void s3_request_free(struct s3_request *request)
{
    arena_free(&request->arena);
}

int s3_fetch(struct bucket *bucket, struct s3_call call, struct http_reply *reply,
             struct error *err)
{
    SCOPED_S3_REQUEST request = {0};
    return s3_request_make(bucket, call, &request, err) < 0
               ? error_status(err)
               : http_fetch(&bucket->client, &request.http, reply, err);
}

int s3_call(struct bucket *bucket, struct s3_call call, struct http_reply *reply, struct error *err)
{
    if (s3_fetch(bucket, call, reply, err) < 0)
        return error_status(err);
    return reply->status / 100 == 2 ? 0
                                    : s3_refusal(bucket, call.path ? call.path : "", reply, err);
}

/* Other elements of an error may repeat the request, with its session token. */
int s3_refusal(const struct bucket *bucket, const char *path, const struct http_reply *reply,
               struct error *err)
{
    SCOPED_DOCUMENT document = document_of(reply);
    SCOPED_BUFFER reason = {0};
    const char *code = element_text(document.root, "Code"),
               *region = element_text(document.root, "Region");
    bool is_denied = reply->status == 403;
    if (reply->status == 301 ||
        (reply->status == 400 && *region && strcmp(region, bucket->signer.region) != 0))
        buffer_printf(&reason, "the bucket is not in %s; give the source its region%s%s",
                      bucket->signer.region, *region ? ", " : "", region);
    else if (is_denied && !bucket->signer.secret)
        buffer_printf(&reason, "it needs keys; give the url an access key and the source a "
                               "password_file, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    else if (*code)
        buffer_printf(&reason, "%s: %s", code, element_text(document.root, "Message"));
    else if (reply->body.size && reply->status < 500)
        buffer_printf(&reason, "the reply is not that of S3; check the endpoint");
    return http_refusal(&bucket->client, reply, is_denied ? EACCES : EIO, path,
                        buffer_text(&reason), err);
}

struct identity s3_identity(const struct bucket *bucket, const char *path, const char *etag,
                            uint64_t size)
{
    const char *const places[] = {bucket->client.origin, bucket->root, bucket->prefix, path};
    struct identity identity = {.size = size, .modified_nanos = 1, .changed_nanos = 1};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        identity.device = XXH3_64bits_withSeed(places[i], strlen(places[i]), identity.device);
    /* Some stores list an ETag without its quotes. */
    etag += *etag == '"';
    identity.inode = XXH3_64bits(etag, strcspn(etag, "\""));
    return identity;
}

int s3_find(struct bucket *bucket, const char *path, struct object *out, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    *out = (struct object){0};
    if (s3_fetch(bucket, (struct s3_call){"HEAD", .path = path}, &reply, err) < 0)
        return error_status(err);
    if (reply.status == 404)
        return 0;
    /* The reply to HEAD gives no reason, so a listing is asked for one. */
    if (reply.status != 200 || !*reply.etag)
        return s3_list(bucket, "", NULL, NULL, err) < 0 ? error_status(err)
               : reply.status == 400                    ? 0
                                                        : s3_refusal(bucket, path, &reply, err);
    out->identity = s3_identity(bucket, path, reply.etag, reply.whole_size);
    memcpy(out->etag, reply.etag, sizeof out->etag);
    memcpy(out->token, reply.kept_value, sizeof out->token);
    return 1;
}

int s3_check_path(const char *path, struct error *err)
{
    if (utf8_valid_prefix(text_of(path)) < strlen(path))
        return error_set(err, EINVAL, "%s: a key in S3 is UTF-8", path);
    return 0;
}
