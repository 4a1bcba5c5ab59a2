/* A scan reports a watched name that only records past the head of a file have. */
#include "formats/files/json/json.h"
#include "formats/files/xml/xml.h"
#include "tests/unit/unit.h"

enum { FOUND = 77, EARLY_RECORDS = 40000 };

static struct buffer content;
static uint64_t rows;

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    memcpy(to, content.data + offset, size);
    return (ssize_t)size;
}

static void close_stream(struct stream *stream)
{
}

static int open_stream(struct store *store, const char *path, struct stream **out,
                       struct error *err)
{
    static struct stream stream = {.read_at = read_at, .close = close_stream};
    *out = &stream;
    return 0;
}

static int count_rows(struct scan *scan, struct batch *batch)
{
    rows += batch->count;
    return 0;
}

static int found_late(struct scan *scan)
{
    return FOUND;
}

/* The file is parts[0], parts[1] many times over, and then `last`. */
static int scan_watching(const struct format *format, const char *const parts[2], const char *last,
                         const char *name)
{
    content.size = rows = 0;
    for (int i = 0; i <= EARLY_RECORDS; i++)
        buffer_append_text(&content, text_of(parts[i > 0]));
    buffer_append_text(&content, text_of(last));
    struct input_file file = {.path = "t",
                              .store = &(struct store){.open = open_stream},
                              .identity.size = content.size,
                              .format = format};
    struct read_options options = {
        .header = SETTING_OPEN, .skip = SETTING_OPEN, .footer = SETTING_OPEN};
    struct file_schema schema = {0};
    struct split split = {.end = content.size, .exact = true};
    struct error err = {0};
    struct text watched[] = {text_of("other"), text_of(name)};
    SCOPED_INPUT *input = NULL;
    assert_int_equal(input_open(&file, false, &input, &err), 0);
    assert_int_equal(format->probe(input, &options, &schema, &split.begin, &err), 0);
    int status = format->scan(&(struct scan){.input = input,
                                             .file_schema = &schema,
                                             .options = &options,
                                             .split = &split,
                                             .block_bytes = 64 * KIB,
                                             .err = &err,
                                             .emit = count_rows,
                                             .watched = watched,
                                             .watched_count = COUNT_OF(watched),
                                             .found_late = found_late});
    file_schema_free(&schema);
    assert_true(status || rows == EARLY_RECORDS + 1);
    return status;
}

static void json_reports_top_level_keys(void **state)
{
    static const char *const parts[] = {"", "{\"a\":{\"b\":1}}\n"};
    assert_int_equal(scan_watching(&jsonl_format, parts, "{\"x\":1,\"A.\\u00c9\":7}\n", "a.\u00e9"),
                     FOUND);
    assert_int_equal(scan_watching(&jsonl_format, parts, "{\"a.c\":7}\n", "a.b"), 0);
    assert_int_equal(scan_watching(&jsonl_format, parts, "{\"a\":{\"a.b\":7}}\n", "a.b"), 0);
    assert_int_equal(scan_watching(&jsonl_format, parts, "{\"a\":7}\n", "a"), 0);
}

static void xml_reports_attributes_and_children(void **state)
{
    static const char *const parts[] = {"<rows>\n", "<row a=\"1\"/>\n"};
    assert_int_equal(scan_watching(&xml_format, parts, "<row a=\"1\" A.b=\"7\"/>\n</rows>", "a.b"),
                     FOUND);
    assert_int_equal(scan_watching(&xml_format, parts, "<row><a.b>7</a.b></row></rows>", "a.b"),
                     FOUND);
    assert_int_equal(scan_watching(&xml_format, parts, "<row><a><a.b/></a></row></rows>", "a.b"),
                     0);
    assert_int_equal(scan_watching(&xml_format, parts, "<row a.c=\"7\"/>\n</rows>", "a.b"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_reports_top_level_keys),
        cmocka_unit_test(xml_reports_attributes_and_children),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    buffer_free(&content);
    return failures;
}
