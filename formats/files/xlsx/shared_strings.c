#include "formats/files/xlsx/shared_strings.h"

#include "engine/base/files.h"
#include "engine/base/utf8.h"
#include "formats/files/xlsx/part.h"

#include <pthread.h>
#include <stdlib.h>

enum { PAGE_STRINGS = 512, MOST_STRINGS = 1 << 25, BUDGET_SHARE = 8 };

struct page {
    uint64_t spilled_at;
    bool is_spilled;
    uint32_t starts[PAGE_STRINGS + 1];
    char bytes[]; /* unless it is spilled; followed by slack */
};

struct shared_strings {
    const struct workbook *workbook;
    struct page **pages; /* has room for all that the part can hold */
    _Atomic uint32_t count;
    int fd; /* set before any page that is spilled; or -1 */

    pthread_mutex_t lock; /* guards the rest */
    struct part part;
    bool has_ended;
    struct error failure;
    uint64_t held_bytes, spilled_bytes;
    struct buffer text, runs;
    struct arena scratch;
};

struct shared_strings *shared_strings_new(const struct workbook *workbook, struct error *err)
{
    uint64_t most = workbook->strings ? workbook->strings->size / strlen("<si/>") : 0;
    struct shared_strings *self = calloc(1, sizeof *self);
    if (!self || !(self->pages =
                       calloc(MIN(most, MOST_STRINGS) / PAGE_STRINGS + 2, sizeof(struct page *)))) {
        free(self);
        error_no_memory(err);
        return NULL;
    }
    self->workbook = workbook;
    self->fd = -1;
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->has_ended = !workbook->strings;
    return self;
}

/* Appends the next string to `text`. Returns 1, or 0 past the last. */
static int read_string(struct shared_strings *self)
{
    struct markup *markup = &self->part.markup;
    struct text block, string;
    if (markup_fill(markup, &block) < 0)
        return error_status(markup->err);
    const char *at = block.data;
    bool is_plain =
        TAKE(at, "<si>") && (at = markup_take_plain_run(at, &string)) && TAKE(at, "</si>");
    if (is_plain) {
        window_advance(&markup->window, (size_t)(at - block.data));
    } else {
        const struct tree *tree;
        int found;
        do {
            if ((found = markup_find_element(markup)) <= 0 ||
                markup_parse_element(markup, &tree) < 0)
                return found ? error_status(markup->err) : 0;
        } while (!tree_is(tree, TREE_ROOT, "si"));
        self->runs.size = 0;
        buffer_reserve(&self->runs, 1);
        markup_append_runs(tree, TREE_ROOT, &self->runs);
        string = buffer_text(&self->runs);
    }
    buffer_append_text(&self->text, markup_decode(string, is_plain, &self->scratch));
    return self->text.size > LIMIT_RECORD_BYTES
               ? error_set(markup->err, EINVAL,
                           "512 strings of the workbook pass the limit of 64 MiB")
               : 1;
}

static int keep_page(struct shared_strings *self, struct page *page, uint32_t count,
                     struct error *err)
{
    struct text text = buffer_text(&self->text);
    if (self->text.failed || self->runs.failed || self->scratch.failed)
        return error_no_memory(err);
    if (utf8_valid_prefix(text) < text.size)
        return error_set(err, EINVAL, DAMAGED_WORKBOOK "a part is not UTF-8");
    page->is_spilled = self->held_bytes + text.size > budget_bytes() / BUDGET_SHARE;
    page->spilled_at = self->spilled_bytes;
    if (page->is_spilled &&
        ((self->fd < 0 &&
          (self->fd = scratch_open(self->workbook->archive.directory->scratch_folder, err)) < 0) ||
         scratch_write(self->fd, text, self->spilled_bytes, err) < 0))
        return error_status(err);
    *(page->is_spilled ? &self->spilled_bytes : &self->held_bytes) += text.size;
    size_t held = page->is_spilled ? 0 : text.size;
    struct page *kept = malloc(sizeof *kept + held + SLACK_BYTES);
    if (!kept)
        return error_no_memory(err);
    *kept = *page;
    memset(held ? mempcpy(kept->bytes, text.data, held) : kept->bytes, 0, SLACK_BYTES);
    self->pages[self->count / PAGE_STRINGS] = kept;
    self->count += count;
    return 0;
}

static int read_page(struct shared_strings *self, struct error *err)
{
    int found = 1;
    if (!self->part.archive) {
        found = part_open(&self->part, &self->workbook->archive, self->workbook->strings, err) < 0
                    ? error_status(err)
                    : markup_enter(&self->part.markup, "sst");
    }
    struct page page = {0};
    uint32_t count = 0;
    self->text.size = 0;
    arena_reset(&self->scratch);
    while (found > 0 && count < PAGE_STRINGS && (found = read_string(self)) > 0)
        page.starts[++count] = (uint32_t)self->text.size;
    self->has_ended = found <= 0;
    if (found >= 0 && self->count + count > MOST_STRINGS)
        return error_set(err, EINVAL, "the workbook passes the limit of 33,554,432 strings");
    return found < 0 || !count ? MIN(found, 0) : keep_page(self, &page, count, err);
}

static int read_through(struct shared_strings *self, uint32_t number, struct error *err)
{
    pthread_mutex_lock(&self->lock);
    while (number >= self->count && !self->has_ended && !self->failure.code)
        read_page(self, &self->failure);
    int status = number >= self->count && self->failure.code ? error_copy(err, &self->failure) : 0;
    pthread_mutex_unlock(&self->lock);
    return status;
}

int shared_strings_find(struct shared_strings *self, uint32_t number, struct text *out,
                        struct arena *arena, struct error *err)
{
    if (UNLIKELY(number >= self->count) &&
        (read_through(self, number, err) < 0 || number >= self->count))
        return err->code ? error_status(err) : 0;
    const struct page *page = self->pages[number / PAGE_STRINGS];
    const uint32_t *start = &page->starts[number % PAGE_STRINGS];
    *out = (struct text){page->bytes + (page->is_spilled ? 0 : start[0]), start[1] - start[0]};
    if (LIKELY(!page->is_spilled))
        return 1;
    char *copy = arena_alloc(arena, out->size);
    out->data = copy;
    return !copy ? error_no_memory(err)
           : scratch_read(self->fd, copy, out->size, page->spilled_at + start[0], err) < 0
               ? error_status(err)
               : 1;
}

int shared_strings_check(struct shared_strings *self, struct error *err)
{
    return read_through(self, UINT32_MAX, err);
}

void shared_strings_free(struct shared_strings *self)
{
    if (!self)
        return;
    for (struct page **page = self->pages; *page; page++)
        free(*page);
    free(self->pages);
    fd_drop(&self->fd);
    part_close(&self->part);
    buffer_free(&self->text);
    buffer_free(&self->runs);
    arena_free(&self->scratch);
    free(self);
}
