/*
 * The gateway's scanner has two traps. Asking for a page again gives the next one. And when a
 * region fails, the gateway logs that and answers as if the rows had ended. So after any failure a
 * new scanner starts past the last whole row, and an end is believed only with proof. Scanners are
 * given no end, so that a key past the range can be that proof. Otherwise it is having read the
 * table's last key, which comes from a request that hides no failure.
 */
#include "formats/databases/hbase/scanner.h"

#include <stdio.h>

/* Pages start small, since cells may be large, and grow towards PAGE_BYTES. */
enum { FIRST_PAGE_CELLS = 128, MOST_PAGE_CELLS = 32768, PAGE_BYTES = 1 << 20 };

static const char *const FILTERS[] = {
    [DETAIL_KEYS] = "{\"type\":\"FilterList\",\"op\":\"MUST_PASS_ALL\",\"filters\":["
                    "{\"type\":\"FirstKeyOnlyFilter\"},{\"type\":\"KeyOnlyFilter\"}]}",
    [DETAIL_COLUMNS] = "{\"type\":\"KeyOnlyFilter\"}",
};

struct cursor {
    struct hbase_scan *scan;
    char scanner[96];   /* its resource, while one is open */
    struct buffer from; /* the least key that has not been passed on whole */
    bool is_in_row;     /* whose key is `from` */
    bool is_past_end;
    struct buffer last_key; /* the table's, if it has been asked for */
    uint64_t rows;
    uint32_t page_cells; /* read so far */
    int outcome;         /* of a callback */
    struct http_reply reply;
};

static int call(struct cursor *cursor, struct hbase_call call, struct error *err)
{
    call.table = cursor->scan->table;
    return hbase_call(cursor->scan->hbase, call, &cursor->reply, err);
}

static int garbled(const struct cursor *cursor, struct error *err)
{
    return hbase_garbled(cursor->scan->hbase, cursor->scan->table, err);
}

static int open_scanner(struct cursor *cursor, struct error *err)
{
    const struct hbase_scan *scan = cursor->scan;
    SCOPED_BUFFER model = {0};
    protobuf_append(&model, SCANNER_START, buffer_text(&cursor->from));
    protobuf_append_number(&model, SCANNER_BATCH, FIRST_PAGE_CELLS);
    protobuf_append_number(&model, SCANNER_VERSIONS, scan->wants_all_versions ? INT32_MAX : 1);
    if (scan->detail != DETAIL_VALUES)
        protobuf_append(&model, SCANNER_FILTER, text_of(FILTERS[scan->detail]));
    if (scan->since_millis)
        protobuf_append_number(&model, SCANNER_START_TIME, scan->since_millis);
    if (scan->most_cells)
        protobuf_append_number(&model, SCANNER_CACHING, scan->most_cells);
    protobuf_append_number(&model, SCANNER_CACHES_BLOCKS, false);
    struct hbase_call post = {"POST", .resource = "scanner", .body = buffer_text(&model)};
    if (buffer_check(&cursor->from, err) < 0 || buffer_check(&model, err) < 0 ||
        call(cursor, post, err) < 0)
        return error_status(err);
    /* Behind a proxy, the rest of the location names a host that only the proxy can reach. */
    const char *id = cursor->reply.location.size ? path_base(cursor->reply.location.data) : "";
    size_t size = 0;
    while (is_letter(id[size]) || is_digit(id[size]) || id[size] == '-')
        size++;
    if (!size || id[size] || size > 80)
        return garbled(cursor, err);
    snprintf(cursor->scanner, sizeof cursor->scanner, "scanner/%s", id);
    return 0;
}

static void close_scanner(struct cursor *cursor)
{
    SCOPED_HTTP_REPLY reply = {0};
    SCOPED_GRACE grace;
    http_grace_begin(&grace);
    struct hbase_call delete = {"DELETE", cursor->scan->table, cursor->scanner, .once = true};
    if (*cursor->scanner)
        hbase_call(cursor->scan->hbase, delete, &reply, &(struct error){0});
    *cursor->scanner = '\0';
}

/* Past the end, the page is empty. */
static int get_page(struct cursor *cursor, uint32_t cells, struct error *err)
{
    char resource[sizeof cursor->scanner + 16];
    snprintf(resource, sizeof resource, "%s?c=%u", cursor->scanner, cells);
    return call(cursor, (struct hbase_call){"GET", .resource = resource, .once = true}, err);
}

static int end_row(struct cursor *cursor)
{
    if (!cursor->is_in_row)
        return 0;
    cursor->is_in_row = false;
    cursor->rows++;
    buffer_append_byte(&cursor->from, '\0');
    return cursor->outcome = cursor->scan->end_row(cursor->scan);
}

static int take_row(struct cursor *cursor, struct text message, struct error *err)
{
    struct hbase_scan *scan = cursor->scan;
    struct protobuf row = protobuf_of(message);
    if (!protobuf_next(&row) || row.field != ROW_KEY)
        return garbled(cursor, err);
    int order = text_compare(row.bytes, buffer_text(&cursor->from));
    if (order < 0)
        return garbled(cursor, err);
    if (order > 0 || !cursor->is_in_row) {
        if (end_row(cursor))
            return cursor->outcome;
        cursor->is_past_end = scan->end.size && text_compare(row.bytes, scan->end) >= 0;
        if (cursor->is_past_end)
            return 0;
        cursor->from.size = 0;
        buffer_append_text(&cursor->from, row.bytes);
        cursor->is_in_row = true;
        if (buffer_check(&cursor->from, err) < 0)
            return error_status(err);
        if ((cursor->outcome = scan->begin_row(scan, row.bytes)))
            return cursor->outcome;
    }
    for (struct protobuf cells = row; protobuf_seek(&cells, ROW_CELL);)
        cursor->page_cells++;
    if ((cursor->outcome = scan->take_cells(scan, &row)))
        return cursor->outcome;
    return row.is_broken ? garbled(cursor, err) : 0;
}

static int take_page(struct cursor *cursor, struct error *err)
{
    struct protobuf page = protobuf_of(buffer_text(&cursor->reply.body));
    int status = 0;
    cursor->page_cells = 0;
    while (status == 0 && !cursor->is_past_end && protobuf_seek(&page, SET_ROW))
        status = take_row(cursor, page.bytes, err);
    return page.is_broken ? garbled(cursor, err) : status;
}

static int read_pages(struct cursor *cursor, uint32_t cells, struct error *err)
{
    if (open_scanner(cursor, err) < 0)
        return error_status(err);
    for (;;) {
        int status = get_page(cursor, cells, err) < 0 ? error_status(err) : take_page(cursor, err);
        if (status || cursor->is_past_end || cursor->scan->most_cells)
            return status;
        /* The gateway takes rows from a region whole, so the last is whole even if it then failed.
         */
        if (cursor->page_cells < cells)
            return end_row(cursor);
        uint64_t fitting = (uint64_t)cells * PAGE_BYTES / cursor->reply.body.size;
        cells = (uint32_t)MAX(1, MIN(fitting, MIN(cells * 8, MOST_PAGE_CELLS)));
    }
}

static int find_last_key(struct cursor *cursor, struct error *err)
{
    static const char last_row[] =
        "*?reversed=true&limit=1&filter=FirstKeyOnlyFilter()%20AND%20KeyOnlyFilter()";
    if (call(cursor, (struct hbase_call){"GET", .resource = last_row}, err) < 0)
        return error_status(err);
    /* Two bytes of length come before the cell set. */
    struct text body = buffer_text(&cursor->reply.body);
    if (body.size < 2 ||
        body.size < 2 + (size_t)((uint8_t)body.data[0] << 8 | (uint8_t)body.data[1]))
        return garbled(cursor, err);
    struct text row = protobuf_find((struct text){body.data + 2, body.size - 2}, SET_ROW);
    cursor->last_key.size = 0;
    buffer_append_text(&cursor->last_key, protobuf_find(row, ROW_KEY));
    return buffer_check(&cursor->last_key, err);
}

static bool has_read_last_key(const struct cursor *cursor)
{
    return text_compare(buffer_text(&cursor->last_key), buffer_text(&cursor->from)) < 0;
}

/* The key found earlier is proof enough: a table that keeps growing is not chased. */
static int confirm_end(struct cursor *cursor, struct error *err)
{
    if (cursor->last_key.size && has_read_last_key(cursor))
        return 0;
    if (find_last_key(cursor, err) < 0)
        return error_status(err);
    if (!cursor->last_key.size || has_read_last_key(cursor))
        return 0;
    return error_set(err, EAGAIN, "%s/%s: the scan keeps ending early; the gateway's log says why",
                     cursor->scan->hbase->source.name, cursor->scan->table);
}

static int attempt(struct cursor *cursor, uint32_t cells, struct error *err)
{
    cursor->is_in_row = false;
    int status = read_pages(cursor, cells, err);
    if (err->code != ETIMEDOUT)
        close_scanner(cursor);
    bool is_partial = cursor->scan->most_cells || cursor->scan->since_millis;
    return status || cursor->is_past_end || is_partial ? status : confirm_end(cursor, err);
}

/* A scanner that the gateway has lost, as at a restart or after a pause, is 404 or 500. */
static bool is_worth_repeating(const struct cursor *cursor, const struct error *failure)
{
    long status = cursor->reply.status;
    return !cursor->outcome && failure->code &&
           (http_is_transient(failure) || failure->code == EAGAIN || failure->code == EMSGSIZE ||
            status == 404 || status == 500 || http_is_busy(status));
}

int hbase_scan_run(struct hbase_scan *scan)
{
    struct cursor cursor = {.scan = scan};
    buffer_append_text(&cursor.from, scan->start);
    uint32_t cells = scan->most_cells ? scan->most_cells : FIRST_PAGE_CELLS;
    int status;
    for (unsigned failures = 0;;) {
        struct error failure = {0};
        uint64_t rows = cursor.rows;
        status = attempt(&cursor, cells, &failure);
        failures = cursor.rows > rows ? 1 : failures + 1;
        if (failures == HTTP_ATTEMPTS || !is_worth_repeating(&cursor, &failure)) {
            /* ENOENT and EAGAIN would mislead whoever is reading a file. */
            failure.code = failure.code == ENOENT || failure.code == EAGAIN ? EIO : failure.code;
            status = failure.code ? error_copy(scan->err, &failure) : status;
            break;
        }
        cells = failure.code == EMSGSIZE ? 1 : cells;
        if ((status = http_pause(failures, scan->err)) < 0)
            break;
    }
    buffer_free(&cursor.from);
    buffer_free(&cursor.last_key);
    http_reply_free(&cursor.reply);
    return status;
}
