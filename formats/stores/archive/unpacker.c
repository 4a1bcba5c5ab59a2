#include "formats/stores/archive/unpacker.h"

#include "engine/base/waiting.h"

#include <archive_entry.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

static la_ssize_t read_block(struct archive *archive, void *context, const void **out)
{
    struct unpacker *self = context;
    const struct packed_view *view = &self->view;
    /* Reaching a member of a solid archive may take long, and all in one call. */
    if (cancel_is_requested())
        return error_cancelled(&self->failure);
    ssize_t got;
    if (self->position < view->prelude_size) {
        *out = view->prelude + self->position;
        got = (ssize_t)(view->prelude_size - self->position);
    } else {
        uint64_t at = MIN(self->position - view->prelude_size, view->size);
        size_t size = MIN(sizeof self->block, view->size - at);
        *out = self->block;
        at += view->begin;
        got = !size ? 0
              : view->unpacked
                  ? unpacked_read_at(view->unpacked, self->stream, self->block, size, at,
                                     &self->failure)
                  : self->stream->read_at(self->stream, self->block, size, at, &self->failure);
    }
    self->position += (uint64_t)MAX(got, 0);
    return got;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    struct unpacker *self = context;
    uint64_t end = self->view.prelude_size + self->view.size;
    uint64_t target = (uint64_t)offset + (whence == SEEK_END   ? end
                                          : whence == SEEK_CUR ? self->position
                                                               : 0);
    if (target > end)
        return ARCHIVE_FATAL;
    self->position = target;
    return (la_int64_t)target;
}

static int failed(struct unpacker *self, struct error *err)
{
    const char *reason = archive_error_string(self->archive);
    if (self->failure.code)
        return error_copy(err, &self->failure);
    /* The library does not note every allocation that fails. */
    if (errno == ENOMEM || archive_errno(self->archive) == ENOMEM)
        return error_no_memory(err);
    if (reason && strcasestr(reason, "encrypted"))
        return error_set(err, EINVAL, ENCRYPTED);
    struct text detail = reason ? (struct text){reason, strcspn(reason, "\n")} : text_of("");
    if (reason && (strcasestr(reason, "support") || strcasestr(reason, "unknown codec")))
        return error_set(err, EINVAL, "this kind of archive cannot be read (%s); unpack it first",
                         excerpt_of(detail).text);
    uint64_t at = MAX(self->position, self->view.prelude_size) - self->view.prelude_size;
    return error_set(err, EINVAL, DAMAGED " before byte %" PRIu64 "%s%s", self->view.begin + at,
                     reason ? ": " : "", excerpt_of(detail).text);
}

struct unpacker *unpacker_open(struct stream *stream, const struct packed_view *view,
                               int (*support_format)(struct archive *), struct error *err)
{
    struct unpacker *self = calloc(1, sizeof *self);
    /* The library does not check that it got an entry of its own. */
    if (!self || !(self->archive = archive_read_new()) ||
        !(self->entry = archive_entry_new2(self->archive))) {
        unpacker_close(&self);
        unpacked_free(view->owns_unpacked ? view->unpacked : NULL);
        error_no_memory(err);
        return NULL;
    }
    self->stream = stream;
    self->view = *view;
    errno = 0;
    if (support_format(self->archive) != ARCHIVE_OK ||
        archive_read_set_seek_callback(self->archive, seek) != ARCHIVE_OK ||
        archive_read_set_read_callback(self->archive, read_block) != ARCHIVE_OK ||
        archive_read_set_callback_data(self->archive, self) != ARCHIVE_OK ||
        archive_read_open1(self->archive) != ARCHIVE_OK) {
        failed(self, err);
        unpacker_close(&self);
    }
    return self;
}

int unpacker_next(struct unpacker *self, struct archive_entry **out, struct error *err)
{
    /* The library gives names in the thread's locale, and drops those that do not fit it. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), earlier = uselocale(utf8);
    errno = 0;
    int status = archive_read_next_header2(self->archive, *out = self->entry);
    uselocale(earlier);
    if (utf8)
        freelocale(utf8);
    self->entries_read++;
    return status == ARCHIVE_OK ? 1 : status == ARCHIVE_EOF ? 0 : failed(self, err);
}

ssize_t unpacker_read(struct unpacker *self, void *to, size_t size, struct error *err)
{
    errno = 0;
    ssize_t got = archive_read_data(self->archive, to, size);
    if (got < 0)
        return failed(self, err);
    /* Between entries it may lie unused for long, and must not be waited for. */
    if (!got)
        window_claim_drop(&self->claim);
    return window_claim_grow(&self->claim, (size_t)got, self->window_bytes, err) < 0
               ? error_status(err)
               : got;
}

void unpacker_close(struct unpacker **self)
{
    if (!*self)
        return;
    archive_entry_free((*self)->entry);
    archive_read_free((*self)->archive);
    window_claim_drop(&(*self)->claim);
    unpacked_free((*self)->view.owns_unpacked ? (*self)->view.unpacked : NULL);
    free(*self);
    *self = NULL;
}
