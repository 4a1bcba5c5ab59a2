/* Settles a file's encoding, then scans its head twice: for the columns, and for their dialects. */
#include "formats/files/xml/probe.h"

#include "engine/base/utf8.h"
#include "formats/codecs/transcode.h"
#include "formats/files/head_dialects.h"
#include "formats/files/xml/name.h"
#include "formats/files/xml/scan.h"
#include "formats/files/xml/token.h"

#include <iconv.h>

enum { PROBE_STOP = 1 };

struct probe {
    struct scan scan;
    struct file_schema *file_schema;
    bool met_fault;
    uint64_t *fault_offset; /* set while a fault fails the probe; later ones are left to the scan */
};

/* The encoding that the first bytes show, if it is one in which "<" is not a single byte. */
static const char *wide_encoding(struct text start)
{
    static const struct {
        char mark[5], opener[5];
        size_t size;
        const char *name;
    } encodings[] = {{"\xff\xfe\0\0", "<\0\0\0", 4, "UTF-32LE"},
                     {"\0\0\xfe\xff", "\0\0\0<", 4, "UTF-32BE"},
                     {"\xff\xfe", "<\0", 2, "UTF-16LE"},
                     {"\xfe\xff", "\0<", 2, "UTF-16BE"}};
    for (size_t i = 0; i < COUNT_OF(encodings) && start.size >= 4; i++)
        if (!memcmp(start.data, encodings[i].mark, encodings[i].size) ||
            !memcmp(start.data, encodings[i].opener, encodings[i].size))
            return encodings[i].name;
    return NULL;
}

/* Passes a byte order mark and the XML declaration, and returns the encoding that it names. */
static struct text pass_declaration(struct window *window)
{
    struct text text = window_text(window);
    const char *end = text.data + text.size;
    size_t mark = utf8_mark_size(text);
    const char *at = skip_xml_space(text.data + mark, end);
    struct token token = token_read(text_between(at, end));
    bool is_declaration =
        token.kind == TOKEN_ASIDE && !memcmp(at, "<?xml", 5) && is_xml_space(at[5]);
    end = is_declaration ? at + token.text.size : at;
    window_advance(window, (size_t)(end - text.data));
    if (mark || !(at = memmem(at, (size_t)(end - at), "encoding", strlen("encoding"))))
        return text_of("");
    at += strlen("encoding");
    while (is_xml_space(*at) || *at == '=')
        at++;
    const char *closer = memchr(at + 1, *at, (size_t)(end - at - 1));
    return text_between(at + 1, closer ? closer : end);
}

/* A declaration of UTF-16 that could be read byte by byte is left over from before a conversion. */
static bool means_utf8(const char *encoding)
{
    return !*encoding || !strncasecmp(encoding, "utf-8", 6) || !strncasecmp(encoding, "utf8", 5) ||
           !strncasecmp(encoding, "utf-16", 6) || !strncasecmp(encoding, "utf-32", 6) ||
           !strncasecmp(encoding, "us-ascii", 9);
}

/* Sets `offset` to what follows the declaration, in the input as it is read from now on. */
static int settle_encoding(struct input *input, uint64_t *offset, struct error *err)
{
    SCOPED_WINDOW window = {.input = input};
    if (window_fill(&window, 4 * KIB, err) < 0)
        return error_status(err);
    const char *wide = wide_encoding(window_text(&window));
    struct excerpt declared = excerpt_of(pass_declaration(&window));
    if (input_file(input)->transcoder || (!wide && means_utf8(declared.text))) {
        *offset = window.offset;
        return 0;
    }
    const char *encoding = wide ? wide : declared.text;
    /* A slash would ask iconv to drop what it cannot convert. */
    iconv_t converter = iconv_open("UTF-8", strchr(encoding, '/') ? "?" : encoding);
    if ((intptr_t)converter == -1)
        return error_set(
            err, EINVAL,
            "%s:1: the encoding \"%s\" is unknown; name it, as in read:encoding=latin1",
            input_file(input)->path, encoding);
    iconv_close(converter);
    input_declare_encoding(input, &transcoder, encoding);
    return settle_encoding(input, offset, err);
}

static int add_column(struct scan *scan, struct text name)
{
    struct probe *probe = (struct probe *)scan;
    struct names *columns = &probe->file_schema->columns;
    if (names_find_exact(columns, name) >= 0 || names_add(columns, name, scan->err) >= 0)
        return 0;
    error_prefix(scan->err, "%s: ", input_file(scan->input)->path);
    return error_status(scan->err);
}

static int pass_over(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    ((struct probe *)scan)->met_fault = true;
    return 0;
}

static int give_up(struct scan *scan, uint64_t offset, const char *reason)
{
    struct probe *probe = (struct probe *)scan;
    probe->met_fault = true;
    if (!probe->fault_offset)
        return PROBE_STOP;
    *probe->fault_offset = offset;
    return error_set(scan->err, EINVAL, "%s", reason);
}

/* `head` starts past the declaration. The spellings gain those of the records' ancestors. */
static int find_columns(struct probe *probe, struct buffer *spellings, uint64_t *fault_offset)
{
    struct split *head = probe->scan.split;
    probe->fault_offset = fault_offset;
    if (xml_scan_prologue(&probe->scan, spellings, &probe->file_schema->syntax) < 0)
        return error_status(probe->scan.err);
    probe->fault_offset = NULL;
    head->begin = head->stopped_at;
    head->end = head->begin + HEAD_BYTES;
    return xml_scan_head_bindings(&probe->scan, spellings) < 0
               ? error_status(probe->scan.err)
               : buffer_check(spellings, probe->scan.err);
}

int xml_probe(struct input *input, const struct read_options *options,
              struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    struct split head, start = {.end = UINT64_MAX, .exact = true};
    struct probe probe = {.scan = {.input = input,
                                   .file_schema = file_schema,
                                   .options = options,
                                   .split = &head,
                                   .block_bytes = 64 * KIB,
                                   .err = err,
                                   .reject = pass_over,
                                   .discover = add_column,
                                   .refuse = give_up},
                          .file_schema = file_schema};
    SCOPED_BUFFER spellings = {0};
    buffer_append_text(&spellings, options->agreed);
    if (settle_encoding(input, &start.begin, err) < 0)
        return error_status(err);
    /* If the records declare namespaces of their own, their names are spelled anew. */
    for (int pass = 0;
         !pass || (pass == 1 && spellings.size > xml_syntax_of(file_schema).spellings.size);
         pass++) {
        file_schema_free(file_schema);
        *file_schema = (struct file_schema){0};
        head = start;
        if (find_columns(&probe, &spellings, offset) < 0)
            return error_status(err);
    }
    file_schema->open_ended = probe.met_fault || input_reaches(input, head.stopped_at);
    /* Below the root's children a split may run far past its end, and decoded bytes would pile up.
     */
    struct text path = xml_syntax_of(file_schema).path;
    file_schema->splittable = path.size && (!input_file_is_decoded(input_file(input)) ||
                                            xml_path_last(path).size + 2 == path.size);
    if (head_dialects_settle(xml_scan_head, input, options, head.begin, file_schema, err) < 0)
        return error_status(err);
    *offset = head.begin;
    return 0;
}
