/*
 * A write's token is in the metadata of its object, so one request commits both. An empty object in
 * a hidden folder then records the token for good. Whoever replaces an object makes sure of that
 * record first, so a token is committed exactly when it is in one of the two places.
 */
#include "formats/sources/file_write.h"
#include "formats/stores/s3/upload.h"

#include <stdlib.h>

struct s3_delivery {
    struct delivery base;
    struct bucket *bucket;
    const struct write_order *order;
    struct file_write *write;
    struct upload upload;
    struct arena arena;
};

static const char *record_path(struct s3_delivery *self, const char *token, const char *suffix)
{
    const char *path = self->order->path;
    return arena_printf(&self->arena, "%.*s.siftfs/%s%s", (int)(path_base(path) - path), path,
                        token, suffix);
}

static int record(struct s3_delivery *self, const char *token, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    const char *path = record_path(self, token, "");
    return path ? s3_call(self->bucket, (struct s3_call){"PUT", .path = path}, &reply, err)
                : error_no_memory(err);
}

/* The object comes first: by the time that it is replaced, the record is there. */
static int is_committed(struct s3_delivery *self, struct error *err)
{
    struct object object;
    const char *path = record_path(self, self->order->token, "");
    if ((path ? s3_find(self->bucket, self->order->path, &object, err) : error_no_memory(err)) < 0)
        return error_status(err);
    return !strcmp(object.token, self->order->token) ? 1
                                                     : s3_find(self->bucket, path, &object, err);
}

static bool is_token(const char *text)
{
    const char *end = text;
    while (is_letter(*end) || is_digit(*end))
        end++;
    return end > text && !*end;
}

static int publish(struct s3_delivery *self, struct error *err)
{
    struct object old;
    const struct write_order *order = self->order;
    int exists = s3_find(self->bucket, order->path, &old, err);
    if (exists < 0 || !strcmp(old.token, order->token))
        return MIN(exists, 0);
    if (exists && order->mode == WRITE_CREATE)
        return error_set(err, EEXIST, "%s exists; say mode = append, replace or upsert",
                         order->path);
    /* Even a replacement is conditional, or it could hide a token that has no record yet. */
    const char *condition =
        exists ? arena_printf(&self->arena, "if-match:%s", old.etag) : "if-none-match:*";
    if (!condition)
        return error_no_memory(err);
    if (file_write_finish(self->write, err) < 0 ||
        (is_token(old.token) && record(self, old.token, err) < 0))
        return error_status(err);
    /* A request whose reply was lost may have been carried out, and its repeat then refused. */
    struct error failure = {0};
    if (upload_finish(&self->upload, condition, &failure) < 0 && is_committed(self, &failure) != 1)
        return error_copy(err, &failure);
    record(self, order->token, &(struct error){0});
    return 0;
}

static int commit(struct delivery *delivery, struct error *err)
{
    struct s3_delivery *self = (struct s3_delivery *)delivery;
    if (!file_write_keeps_old_rows(self->order))
        return publish(self, err);
    if (http_lock(&self->bucket->merge_lock, err) < 0)
        return error_status(err);
    int status = publish(self, err);
    pthread_mutex_unlock(&self->bucket->merge_lock);
    return status;
}

static void close_delivery(struct delivery *delivery)
{
    struct s3_delivery *self = (struct s3_delivery *)delivery;
    {
        SCOPED_GRACE grace;
        http_grace_begin(&grace);
        upload_free(&self->upload);
    }
    file_write_free(self->write);
    arena_free(&self->arena);
    free(self);
}

static int prepare(struct s3_delivery *self, const struct catalog *catalog, struct error *err)
{
    const struct write_order *order = self->order;
    if (file_write_check_path(order->path, err) < 0 || s3_check_path(order->path, err) < 0)
        return error_status(err);
    self->upload = (struct upload){{upload_write},
                                   self->bucket,
                                   order->path,
                                   .token_header =
                                       arena_printf(&self->arena, TOKEN_HEADER ":%s", order->token),
                                   .note_path = record_path(self, order->token, ".upload")};
    if ((self->arena.failed ? error_no_memory(err) : upload_clear_earlier(&self->upload, err)) < 0)
        return error_status(err);
    int committed = is_committed(self, err);
    if (committed)
        return committed < 0 || record(self, order->token, err) < 0 ? error_status(err) : 1;
    return file_write_begin(catalog, order, &self->bucket->store, &self->upload.output, &self->base,
                            &self->write, err);
}

int s3_deliver(struct source *source, const struct catalog *catalog,
               const struct write_order *order, struct delivery **out, struct error *err)
{
    struct s3_delivery *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct s3_delivery){
        {.commit = commit, .close = close_delivery}, (struct bucket *)source, .order = order};
    int status = prepare(self, catalog, err);
    if (status == 0)
        *out = &self->base;
    else
        close_delivery(&self->base);
    return status;
}
