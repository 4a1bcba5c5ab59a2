/* Making and removing single objects. An object needs no draft, so that is its upload's note. */
#include "formats/stores/s3/upload.h"

#include <stdlib.h>

struct s3_file {
    struct new_file base;
    struct upload upload;
    struct path note;
};

static int finish(struct new_file *file, struct error *err)
{
    return upload_finish(&((struct s3_file *)file)->upload, NULL, err);
}

static void close_file(struct new_file *file)
{
    SCOPED_GRACE grace;
    http_grace_begin(&grace);
    upload_free(&((struct s3_file *)file)->upload);
    free(file);
}

int s3_create_file(struct source *source, const char *path, struct new_file **out,
                   struct error *err)
{
    if (s3_check_path(path, err) < 0)
        return error_status(err);
    struct s3_file *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct s3_file){
        {&self->upload.output, finish, close_file},
        {{upload_write}, (struct bucket *)source, path, .note_path = self->note.text},
        draft_path_of(path)};
    *out = &self->base;
    return 0;
}

/* The parts that a note names would otherwise be billed for good. */
static int discard_parts(struct bucket *bucket, const char *note, struct error *err)
{
    const char *name = path_base(note) + 1;
    struct path path =
        path_of("%.*s%.*s", (int)(name - 1 - note), note, (int)(strrchr(name, '.') - name), name);
    struct upload upload = {.bucket = bucket, .path = path.text, .note_path = note};
    int status = upload_clear_earlier(&upload, err);
    upload_free(&upload);
    return status;
}

int s3_remove_file(struct source *source, const char *path, struct error *err)
{
    struct bucket *bucket = (struct bucket *)source;
    SCOPED_HTTP_REPLY reply = {0};
    if (*path_base(path) == '.' &&
        name_has_extension(text_of(path_base(path) + 1), DRAFT_EXTENSION) &&
        discard_parts(bucket, path, err) < 0)
        return error_status(err);
    if (s3_fetch(bucket, (struct s3_call){"DELETE", .path = path}, &reply, err) < 0)
        return error_status(err);
    return reply.status / 100 == 2 || reply.status == 404 ? 0
                                                          : s3_refusal(bucket, path, &reply, err);
}
