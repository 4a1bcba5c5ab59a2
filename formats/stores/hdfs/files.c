/* Making and removing single files. */
#include "formats/stores/hdfs/upload.h"

#include <stdlib.h>

struct hdfs_file {
    struct new_file base;
    struct hdfs_upload upload;
    const char *path;
    struct path draft;
    bool is_finished;
};

int hdfs_remove_file(struct source *source, const char *path, struct error *err)
{
    return hdfs_do((struct hdfs *)source, (struct hdfs_call){"DELETE", path, .operation = "DELETE"},
                   err);
}

/* A rename may fail with the status of a success, so only a look tells that the file is there. */
static int finish(struct new_file *file, struct error *err)
{
    struct hdfs_file *self = (struct hdfs_file *)file;
    struct hdfs *hdfs = self->upload.hdfs;
    struct path destination = path_of("%s/%s", hdfs->root, self->path);
    struct hdfs_status status;
    /* With no bytes it is whole as soon as it is there. */
    self->upload.path = self->upload.size ? self->draft.text : self->path;
    if (hdfs_upload_finish(&self->upload, err) < 0)
        return error_status(err);
    if ((self->is_finished = !self->upload.size))
        return 0;
    if (hdfs_do(hdfs,
                (struct hdfs_call){"PUT", self->draft.text, "RENAME", .name = "destination",
                                   .value = destination.text},
                err) < 0 ||
        hdfs_find(hdfs, self->path, &status, err) < 0)
        return error_status(err);
    self->is_finished = status.entry.identity.size == self->upload.size;
    return self->is_finished ? 0
                             : error_set(err, EIO, "%s/%s: the server did not keep the whole file",
                                         hdfs->source.name, self->path);
}

static void close_file(struct new_file *file)
{
    struct hdfs_file *self = (struct hdfs_file *)file;
    SCOPED_GRACE grace;
    hdfs_upload_free(&self->upload);
    http_grace_begin(&grace);
    if (!self->is_finished)
        hdfs_remove_file(&self->upload.hdfs->source, self->draft.text, &(struct error){0});
    free(self);
}

int hdfs_create_file(struct source *source, const char *path, struct new_file **out,
                     struct error *err)
{
    if (hdfs_check_path(path, err) < 0)
        return error_status(err);
    struct hdfs_file *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct hdfs_file){{&self->upload.output, finish, close_file},
                               {{hdfs_upload_write},
                                (struct hdfs *)source,
                                self->draft.text,
                                .operation = "CREATE&overwrite=true"},
                               path,
                               .draft = draft_path_of(path)};
    *out = &self->base;
    return 0;
}
