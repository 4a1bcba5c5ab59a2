#include "engine/jobs/increment/file_view.h"

#include "engine/follow/unpacked.h"

#include <stdlib.h>

struct view_stream {
    struct stream base;
    const struct file_view *view;
    struct stream *file;
};

static struct identity identity_of(const struct file_view *view)
{
    const struct identity *listed = &view->listed.identity;
    return (struct identity){listed->device, listed->inode, .size = view->prefix.size + view->end};
}

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    const struct view_stream *self = (struct view_stream *)stream;
    return stream_read_after(self->view->prefix, self->file, 0, to, size, offset, err);
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    *out = identity_of(((struct view_stream *)stream)->view);
    return 0;
}

static void expect(struct stream *stream, uint64_t begin, uint64_t end)
{
    const struct view_stream *self = (struct view_stream *)stream;
    uint64_t skipped = self->view->prefix.size;
    if (self->file->expect)
        self->file->expect(self->file, begin - MIN(begin, skipped), end - MIN(end, skipped));
}

static bool is_being_written(struct stream *stream)
{
    return ((struct view_stream *)stream)->view->may_go_on;
}

static void close_stream(struct stream *stream)
{
    struct view_stream *self = (struct view_stream *)stream;
    if (!self->view->unpacked)
        stream_close(&self->file);
    free(self);
}

/* Fails if another file has taken its name. */
static int open_listed(const struct input_file *listed, struct stream **out, struct error *err)
{
    struct identity now;
    if (input_file_open(listed, out, err) < 0 || (*out)->identify(*out, &now, err) < 0)
        return error_status(err);
    return identity_is_same_file(&now, &listed->identity) ? 0 : input_file_changed(listed, err);
}

static int open_view(struct store *store, const char *path, struct stream **out, struct error *err)
{
    const struct file_view *view = CONTAINER_OF(store, struct file_view, store);
    struct view_stream *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct view_stream){
        {read_at, identify, close_stream, expect, .is_being_written = is_being_written},
        view,
        view->unpacked};
    if (!view->unpacked && open_listed(&view->listed, &self->file, err) < 0) {
        close_stream(&self->base);
        return error_status(err);
    }
    *out = &self->base;
    return 0;
}

struct input_file file_view_input(struct file_view *view, uint64_t start_offset)
{
    view->store.open = open_view;
    return (struct input_file){view->listed.path, &view->store, identity_of(view), start_offset,
                               .format = view->listed.format};
}

int file_view_unpack(struct file_view *view, const char *scratch_folder, struct error *err)
{
    if (open_listed(&view->listed, &view->unpacked, err) < 0 ||
        unpacked_open(&view->listed, scratch_folder, &view->unpacked, err) < 0)
        return error_status(err);
    return 0;
}
