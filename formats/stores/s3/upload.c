#include "formats/stores/s3/upload.h"

#include "engine/base/percent.h"
#include "formats/stores/s3/reply.h"

#include <stdio.h>

enum { FIRST_PART_BYTES = 8 << 20, PARTS_PER_SIZE = 1000, MOST_DOUBLINGS = 4, MOST_PARTS = 10000 };

static int call_on_upload(struct upload *upload, struct s3_call call, const char *before,
                          struct http_reply *reply, struct error *err)
{
    SCOPED_BUFFER query = {0};
    buffer_printf(&query, "%suploadId=%s", before, upload->id.data);
    call.path = upload->path;
    call.query = query.data;
    return buffer_check(&query, err) < 0 ? error_status(err)
                                         : s3_fetch(upload->bucket, call, reply, err);
}

static int discard(struct upload *upload, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    if (call_on_upload(upload, (struct s3_call){.method = "DELETE"}, "", &reply, err) < 0)
        return error_status(err);
    upload->id.size = 0;
    /* Without the right to do that, they are left to the bucket's own rules. */
    return s3_fetch(upload->bucket, (struct s3_call){"DELETE", .path = upload->note_path}, &reply,
                    err);
}

int upload_clear_earlier(struct upload *upload, struct error *err)
{
    SCOPED_HTTP_REPLY note = {0};
    if (s3_fetch(upload->bucket, (struct s3_call){"GET", .path = upload->note_path}, &note, err) <
        0)
        return error_status(err);
    if (note.status != 200 || !note.body.size)
        return 0;
    percent_encode_url(&upload->id, buffer_text(&note.body), "");
    return buffer_check(&upload->id, err) < 0 ? error_status(err) : discard(upload, err);
}

static int begin_parts(struct upload *upload, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    if (s3_call(
            upload->bucket,
            (struct s3_call){"POST", upload->path, "uploads=", .headers = {upload->token_header}},
            &reply, err) < 0)
        return error_status(err);
    SCOPED_DOCUMENT document = document_of(&reply);
    struct text id = text_of(element_text(document.root, "UploadId"));
    if (!id.size)
        return s3_refusal(upload->bucket, upload->path, &reply, err);
    percent_encode_url(&upload->id, id, "");
    buffer_printf(&upload->parts, "<CompleteMultipartUpload>");
    return buffer_check(&upload->id, err) < 0
               ? error_status(err)
               : s3_call(upload->bucket, (struct s3_call){"PUT", upload->note_path, .body = id},
                         &reply, err);
}

static int send_part(struct upload *upload, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    char number[32];
    if (upload->part_count == MOST_PARTS)
        return error_set(err, EFBIG, "%s passes the limit of 888 GiB for an object", upload->path);
    snprintf(number, sizeof number, "partNumber=%u&", ++upload->part_count);
    if ((!upload->id.size && begin_parts(upload, err) < 0) ||
        call_on_upload(upload, (struct s3_call){"PUT", .body = buffer_text(&upload->held)}, number,
                       &reply, err) < 0)
        return error_status(err);
    if (reply.status != 200 || !*reply.etag || strpbrk(reply.etag, "<&"))
        return s3_refusal(upload->bucket, upload->path, &reply, err);
    upload->held.size = 0;
    buffer_printf(&upload->parts, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>",
                  upload->part_count, reply.etag);
    return buffer_check(&upload->parts, err);
}

/* Parts grow, since there may be only so many and the size is not known. */
int upload_write(struct output *output, struct text bytes, struct error *err)
{
    struct upload *upload = (struct upload *)output;
    while (bytes.size) {
        size_t full = (size_t)FIRST_PART_BYTES
                      << MIN(upload->part_count / PARTS_PER_SIZE, MOST_DOUBLINGS);
        size_t size = MIN(bytes.size, full - upload->held.size);
        buffer_append(&upload->held, text_take(&bytes, size), size);
        if (buffer_check(&upload->held, err) < 0 || (bytes.size && send_part(upload, err) < 0))
            return error_status(err);
    }
    return 0;
}

static int complete(struct upload *upload, const char *condition, struct http_reply *reply,
                    struct error *err)
{
    if (!upload->id.size)
        return s3_fetch(upload->bucket,
                        (struct s3_call){"PUT", upload->path,
                                         .headers = {condition, upload->token_header},
                                         .body = buffer_text(&upload->held)},
                        reply, err);
    if (send_part(upload, err) < 0)
        return error_status(err);
    buffer_printf(&upload->parts, "</CompleteMultipartUpload>");
    return buffer_check(&upload->parts, err) < 0
               ? error_status(err)
               : call_on_upload(upload,
                                (struct s3_call){"POST", .headers = {condition},
                                                 .body = buffer_text(&upload->parts)},
                                "", reply, err);
}

int upload_finish(struct upload *upload, const char *condition, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    if (complete(upload, condition, &reply, err) < 0)
        return error_status(err);
    if (reply.status == 412 || reply.status == 409)
        return error_set(
            err, EBUSY,
            "%s/%s was changed by another writer meanwhile; nothing was written, so start again",
            upload->bucket->source.name, upload->path);
    /* The status of a completion is sent before its outcome is known. */
    SCOPED_DOCUMENT document = document_of(&reply);
    if (reply.status != 200 ||
        (upload->id.size && !element_is(document.root, "CompleteMultipartUploadResult")))
        return s3_refusal(upload->bucket, upload->path, &reply, err);
    return 0;
}

void upload_free(struct upload *upload)
{
    if (upload->id.size && !upload->id.failed)
        discard(upload, &(struct error){0});
    buffer_free(&upload->held);
    buffer_free(&upload->id);
    buffer_free(&upload->parts);
}
