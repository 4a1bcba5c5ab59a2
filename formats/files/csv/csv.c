#include "formats/files/csv/csv.h"

#include "engine/vectors/summary.h"
#include "formats/files/csv/record.h"
#include "formats/files/grid/probe.h"

static int probe_csv(struct input *input, const struct read_options *options,
                     struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    return csv_probe(input, options, ',', file_schema, offset, err);
}

static int probe_tsv(struct input *input, const struct read_options *options,
                     struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    return csv_probe(input, options, '\t', file_schema, offset, err);
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    const struct syntax *syntax = syntax_of(file_schema);
    buffer_printf(out, "csv, %s",
                  syntax->is_aligned ? "columns aligned with spaces" : "separator \"");
    if (!syntax->is_aligned) {
        text_show((struct text){&syntax->separator, 1}, out);
        buffer_printf(out, "\"%s", syntax->padded ? " with padding" : "");
    }
    layout_describe(&syntax->layout, out);
    if (syntax->comment)
        buffer_printf(out, ", comments start with %c", syntax->comment);
    buffer_printf(out, "%s%s%s", syntax->rule_hash ? ", dashes below the header" : "",
                  syntax->has_quotes || syntax->is_aligned ? "" : ", no quoting",
                  syntax->has_backslash_escapes ? ", backslash escapes" : "");
}

static int quote(struct input *input, const struct file_schema *file_schema, uint64_t offset,
                 struct buffer *out, struct error *err)
{
    SCOPED_WINDOW window = {.input = input, .offset = offset};
    struct record record;
    if (record_next(&window, syntax_of(file_schema), LIMIT_RECORD_BYTES, &record, err) < 0)
        return error_status(err);
    buffer_append_text(out, record.text);
    return 0;
}

#define CSV_SETTINGS                                                                               \
    (GRID_SETTINGS | SETTING(ENCODING) | SETTING(SEP) | SETTING(QUOTE) | SETTING(ESCAPE) |         \
     SETTING(COMMENT) | SETTING(SHORT))

const struct format csv_format = {.name = "csv",
                                  .may_grow = true,
                                  .settings = CSV_SETTINGS,
                                  .caches_columns = true,
                                  .starts_at_any_record = true,
                                  .extensions = {"csv"},
                                  .probe = probe_csv,
                                  .describe = describe,
                                  .scan = csv_scan,
                                  .quote = quote};

const struct format tsv_format = {.name = "tsv",
                                  .may_grow = true,
                                  .settings = CSV_SETTINGS,
                                  .caches_columns = true,
                                  .starts_at_any_record = true,
                                  .extensions = {"tsv"},
                                  .probe = probe_tsv,
                                  .describe = describe,
                                  .scan = csv_scan,
                                  .quote = quote};
