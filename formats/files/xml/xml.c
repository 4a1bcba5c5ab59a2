#include "formats/files/xml/xml.h"

#include "engine/base/limits.h"
#include "formats/files/xml/prefixes.h"
#include "formats/files/xml/probe.h"
#include "formats/files/xml/scan.h"
#include "formats/files/xml/token.h"

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    struct xml_syntax syntax = xml_syntax_of(file_schema);
    buffer_printf(out, "xml");
    if (syntax.record.size)
        buffer_printf(out, ", first record %s<%s>", excerpt_of(syntax.path).text,
                      excerpt_of(syntax.record).text);
    buffer_printf(out, ", %u columns%s", names_count(&file_schema->columns),
                  file_schema->open_ended ? " at its head" : "");
}

static void agree(const struct file_schema *file_schema, struct buffer *agreed)
{
    bindings_unite(agreed, xml_syntax_of(file_schema).spellings);
}

static bool is_as_agreed(const struct file_schema *file_schema, struct text agreed)
{
    return bindings_agree(xml_syntax_of(file_schema).spellings, agreed);
}

static int quote(struct input *input, const struct file_schema *file_schema, uint64_t offset,
                 struct buffer *out, struct error *err)
{
    SCOPED_WINDOW window = {.input = input, .offset = offset};
    struct token record;
    do {
        if (window_grow(&window, err) < 0)
            return error_status(err);
        record = token_read_element(window_text(&window));
    } while (record.kind == TOKEN_UNFINISHED && !window.at_end &&
             record.text.size <= LIMIT_RECORD_BYTES);
    buffer_append_text(out, record.text);
    return 0;
}

const struct format xml_format = {.name = "xml",
                                  .settings = SETTING(ENCODING) | SETTING(RECORD),
                                  .has_elements = true,
                                  .caches_columns = true,
                                  .extensions = {"xml"},
                                  .probe = xml_probe,
                                  .agree = agree,
                                  .is_as_agreed = is_as_agreed,
                                  .describe = describe,
                                  .scan = xml_scan,
                                  .quote = quote};
