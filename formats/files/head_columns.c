#include "formats/files/head_columns.h"

#include "formats/files/head_dialects.h"

struct key_search {
    struct scan scan;
    struct names *columns;
    struct error fault; /* the first */
    uint64_t fault_offset;
};

static int add_key(struct scan *scan, struct text name)
{
    int place = names_add(((struct key_search *)scan)->columns, name, scan->err);
    return MIN(place, 0);
}

static int note_fatal(struct scan *scan, uint64_t offset, const char *reason)
{
    struct key_search *search = (struct key_search *)scan;
    if (!search->fault.code)
        search->fault_offset = offset;
    error_record(&search->fault, EINVAL, "%s", reason);
    return 1;
}

static int note_bad(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    if (unfinished || scan->options->skip_bad)
        return 0;
    return note_fatal(scan, offset, reason);
}

int head_columns_find(int (*scan)(struct scan *scan), struct input *input,
                      const struct read_options *options, struct file_schema *file_schema,
                      uint64_t *offset, struct error *err)
{
    const struct file_schema nameless = {.syntax = file_schema->syntax};
    struct split head = {.begin = *offset};
    struct key_search search = {.scan = head_scan(input, options, &nameless, &head, err),
                                .columns = &file_schema->columns};
    search.scan.discover = add_key;
    search.scan.reject = note_bad;
    search.scan.refuse = note_fatal;
    if (scan(&search.scan) < 0) {
        *offset = OFFSET_UNKNOWN;
        return error_status(err);
    }
    if (search.fault.code && !names_count(&file_schema->columns)) {
        *offset = search.fault_offset;
        return error_copy(err, &search.fault);
    }
    file_schema->open_ended = search.fault.code || input_reaches(input, head.stopped_at);
    return 0;
}
