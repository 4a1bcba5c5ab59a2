#include "formats/databases/sqlite/pages.h"

#include "engine/base/files.h"

#include <stdlib.h>

enum {
    PAGE = SQLITE_PAGE_BYTES,
    LEAF_KIND = 13,
    INTERIOR_KIND = 5,
    LEAF_HEADER_BYTES = 8,
    INTERIOR_HEADER_BYTES = 12,
    POINTER_BYTES = 2,
    LINK_BYTES = 4, /* a page's number */
    /* How much of a record its leaf holds; the rest goes to a chain of overflow pages. */
    MOST_LOCAL_BYTES = PAGE - 35,
    LEAST_LOCAL_BYTES = (PAGE - 12) * 32 / 255 - 23,
    OVERFLOW_BYTES = PAGE - LINK_BYTES,
    MOST_CHILDREN = (PAGE - INTERIOR_HEADER_BYTES) / (POINTER_BYTES + LINK_BYTES + 8),
    LOCK_PAGE = (1 << 30) / PAGE + 1, /* holds the bytes that SQLite locks, and never data */
    MOST_PAGES = (1 << 30) - 1,
    /* In the file's header. */
    CHANGE_COUNTER_AT = 24,
    PAGE_COUNT_AT = 28,
    PAGE_COUNT_VALID_FOR_AT = 92,
    FLUSH_BYTES = 256 << 10,
};

/* A b-tree page being filled: pointers grow from its header, and cells from its end. */
struct page {
    size_t header_bytes, cells, content;
    char bytes[PAGE];
};

struct child {
    uint32_t page;
    uint64_t last_rowid;
};

struct sqlite_pages {
    struct buffer first; /* the empty database, which is written last but comes first */
    uint32_t root, count;
    int fd; /* for all later pages */
    uint64_t flushed_bytes;
    struct buffer unflushed;
    struct buffer children; /* of the level that is to be built next */
    uint64_t rowid;
    struct page page;
};

static char *put_u16(char *to, size_t number)
{
    *to++ = (char)(number >> 8);
    *to++ = (char)number;
    return to;
}

static char *put_link(char *to, uint32_t page)
{
    return store_u32(to, __builtin_bswap32(page));
}

static void page_begin(struct page *page, char kind)
{
    page->header_bytes = kind == LEAF_KIND ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES;
    page->cells = 0;
    page->content = PAGE;
    memset(page->bytes, 0, PAGE);
    page->bytes[0] = kind;
}

static bool page_has_room(const struct page *page, size_t size)
{
    return page->header_bytes + (page->cells + 1) * POINTER_BYTES + size <= page->content;
}

static char *page_add_cell(struct page *page, size_t size)
{
    page->content -= size;
    put_u16(page->bytes + page->header_bytes + page->cells++ * POINTER_BYTES, page->content);
    return page->bytes + page->content;
}

static void page_copy(const struct page *page, char *to)
{
    memcpy(to, page->bytes, PAGE);
    put_u16(put_u16(to + 3, page->cells), page->content);
}

static uint32_t page_after(uint32_t page)
{
    return page + 1 + (page + 1 == LOCK_PAGE);
}

static int flush(struct sqlite_pages *pages, struct error *err)
{
    if (scratch_write(pages->fd, buffer_text(&pages->unflushed), pages->flushed_bytes, err) < 0)
        return error_status(err);
    pages->flushed_bytes += pages->unflushed.size;
    pages->unflushed.size = 0;
    return 0;
}

/* Room for the file's next page, whose number is then `count`. NULL on failure. */
static char *next_page(struct sqlite_pages *pages, struct error *err)
{
    if (pages->count == MOST_PAGES)
        error_record(err, EFBIG, "the result passes SQLite's limit of 8 TiB");
    if (err->code || (pages->unflushed.size >= FLUSH_BYTES && flush(pages, err) < 0))
        return NULL;
    if (pages->count + 1 == LOCK_PAGE)
        buffer_fill(&pages->unflushed, 0, PAGE);
    pages->count = page_after(pages->count);
    char *room = buffer_reserve(&pages->unflushed, PAGE);
    if (buffer_check(&pages->unflushed, err) < 0)
        return NULL;
    pages->unflushed.size += PAGE;
    return room;
}

static int end_page(struct sqlite_pages *pages, uint64_t last_rowid, struct error *err)
{
    char *room = next_page(pages, err);
    if (!room)
        return error_status(err);
    page_copy(&pages->page, room);
    buffer_append(&pages->children, &(struct child){pages->count, last_rowid},
                  sizeof(struct child));
    return buffer_check(&pages->children, err);
}

static int add_overflow(struct sqlite_pages *pages, struct text rest, struct error *err)
{
    while (rest.size) {
        size_t size = MIN(rest.size, OVERFLOW_BYTES);
        char *to = next_page(pages, err);
        if (!to)
            return error_status(err);
        to = put_link(to, size < rest.size ? page_after(pages->count) : 0);
        memset(mempcpy(to, rest.data, size), 0, OVERFLOW_BYTES - size);
        text_take(&rest, size);
    }
    return 0;
}

static size_t local_size(size_t size)
{
    if (LIKELY(size <= MOST_LOCAL_BYTES))
        return size;
    size_t filling_pages = LEAST_LOCAL_BYTES + (size - LEAST_LOCAL_BYTES) % OVERFLOW_BYTES;
    return filling_pages <= MOST_LOCAL_BYTES ? filling_pages : LEAST_LOCAL_BYTES;
}

static int add_record(struct sqlite_pages *pages, struct text record, struct error *err)
{
    size_t local = local_size(record.size);
    size_t size = sqlite_varint_size(record.size) + sqlite_varint_size(pages->rowid + 1) + local +
                  (local < record.size ? LINK_BYTES : 0);
    if (!page_has_room(&pages->page, size)) {
        if (end_page(pages, pages->rowid, err) < 0)
            return error_status(err);
        page_begin(&pages->page, LEAF_KIND);
    }
    char *to = page_add_cell(&pages->page, size);
    to = sqlite_varint_put(sqlite_varint_put(to, record.size), ++pages->rowid);
    to = mempcpy(to, record.data, local);
    if (LIKELY(local == record.size))
        return 0;
    put_link(to, page_after(pages->count));
    return add_overflow(pages, (struct text){record.data + local, record.size - local}, err);
}

int sqlite_pages_add(struct sqlite_pages *pages, struct text records, struct error *err)
{
    for (const char *from = records.data; from < records.data + records.size;) {
        struct text record = {from + sizeof(uint32_t), load_u32(from)};
        if (add_record(pages, record, err) < 0)
            return error_status(err);
        from = record.data + record.size;
    }
    return 0;
}

/* The last child has no cell, but a link in the header. */
static void fill_interior(struct page *page, const struct child *child, const struct child *last)
{
    page_begin(page, INTERIOR_KIND);
    for (; child < last; child++) {
        char *to = page_add_cell(page, LINK_BYTES + sqlite_varint_size(child->last_rowid));
        sqlite_varint_put(put_link(to, child->page), child->last_rowid);
    }
    put_link(page->bytes + LEAF_HEADER_BYTES, last->page);
}

/* Leaves the level's last page unended. Children are shared evenly, so that no page has just one.
 */
static int build_level(struct sqlite_pages *pages, struct error *err)
{
    SCOPED_BUFFER below = pages->children;
    pages->children = (struct buffer){0};
    const struct child *children = BUFFER_ITEMS(&below, struct child);
    size_t count = BUFFER_COUNT(&below, struct child);
    size_t parents = (count + MOST_CHILDREN - 1) / MOST_CHILDREN;
    for (size_t parent = 0; parent < parents; parent++) {
        const struct child *last = children + count * (parent + 1) / parents - 1;
        fill_interior(&pages->page, children + count * parent / parents, last);
        if (parent + 1 < parents && end_page(pages, last->last_rowid, err) < 0)
            return error_status(err);
    }
    return 0;
}

int sqlite_pages_write(struct sqlite_pages *pages, struct output *output, struct error *err)
{
    while (pages->children.size)
        if (end_page(pages, pages->rowid, err) < 0 || build_level(pages, err) < 0)
            return error_status(err);
    char *file = pages->first.data;
    page_copy(&pages->page, file + (size_t)(pages->root - 1) * PAGE);
    put_link(file + PAGE_COUNT_AT, pages->count);
    /* Readers trust the count, and so notice a file that was cut short, only if these agree. */
    memcpy(file + PAGE_COUNT_VALID_FOR_AT, file + CHANGE_COUNTER_AT, sizeof(uint32_t));
    SCOPED_BUFFER block = {0};
    buffer_reserve(&block, FLUSH_BYTES);
    if (buffer_check(&block, err) < 0 || output_write_buffer(output, &pages->first, err) < 0)
        return error_status(err);
    for (uint64_t offset = 0; offset < pages->flushed_bytes; offset += block.size) {
        block.size = MIN(FLUSH_BYTES, pages->flushed_bytes - offset);
        if (scratch_read(pages->fd, block.data, block.size, offset, err) < 0 ||
            output_write_buffer(output, &block, err) < 0)
            return error_status(err);
        /* Only a saving: the output then reuses these pages, and the disk never holds both. */
        scratch_discard(pages->fd, offset, block.size);
    }
    return pages->unflushed.size ? output_write_buffer(output, &pages->unflushed, err) : 0;
}

struct sqlite_pages *sqlite_pages_open(struct text empty, uint32_t root, const char *scratch_folder,
                                       struct error *err)
{
    struct sqlite_pages *pages = calloc(1, sizeof *pages);
    if (!pages) {
        error_no_memory(err);
        return NULL;
    }
    pages->root = root;
    pages->count = (uint32_t)(empty.size / PAGE);
    pages->fd = scratch_open(scratch_folder, err);
    page_begin(&pages->page, LEAF_KIND);
    buffer_append_text(&pages->first, empty);
    if (pages->fd >= 0 && buffer_check(&pages->first, err) == 0)
        return pages;
    sqlite_pages_close(pages);
    return NULL;
}

void sqlite_pages_close(struct sqlite_pages *pages)
{
    if (!pages)
        return;
    fd_drop(&pages->fd);
    buffer_free(&pages->first);
    buffer_free(&pages->unflushed);
    buffer_free(&pages->children);
    free(pages);
}
