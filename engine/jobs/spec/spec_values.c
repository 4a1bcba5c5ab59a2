/* What a stage's values mean, and which of them go together. */
#include "engine/base/utf8.h"
#include "engine/jobs/spec/spec.h"
#include "engine/jobs/storage/disk.h"
#include "engine/query/listing.h"
#include "engine/values/number.h"

#include <stdlib.h>

enum { MOST_RETRIES = 1000, MOST_PARTITION_COLUMNS = 16 };

struct stage_reader {
    const struct catalog *catalog;
    struct job_spec *spec;
    struct stage_spec *stage;
    struct error *err;
};

typedef int value_reader(const struct stage_reader *self, const char *value);

static int refuse(const struct stage_reader *self, const char *value, const char *wanted)
{
    return error_set(self->err, EINVAL, "expected %s, not \"%s\"", wanted,
                     excerpt_of(text_of(value)).text);
}

static bool read_count(const char *value, unsigned most, unsigned *out)
{
    char *end;
    unsigned long count = strtoul(value, &end, 10);
    *out = (unsigned)count;
    return is_digit(*value) && !*end && count <= most;
}

static int read_retries(const struct stage_reader *self, const char *value)
{
    return read_count(value, MOST_RETRIES, &self->stage->retries)
               ? 0
               : refuse(self, value, "a number of retries from 0 to 1000");
}

static int read_reducers(const struct stage_reader *self, const char *value)
{
    struct stage_spec *stage = self->stage;
    if (!read_count(value, LIMIT_REDUCERS, &stage->reducers))
        return refuse(self, value, "a number of reducers from 0 to 10000");
    if (!stage_is_streaming(stage))
        return error_set(self->err, EINVAL, "reducers needs map or reduce");
    if (!stage->reducers && stage->values[KEY_REDUCE])
        return error_set(self->err, EINVAL, "reduce needs at least one reducer");
    return 0;
}

static int read_timeout(const struct stage_reader *self, const char *value)
{
    return duration_read(value, &self->stage->timeout_nanos)
               ? 0
               : refuse(self, value, "a time such as 90, 500ms, 30s, 10m or 2h");
}

static int check_hole(const struct stage_reader *self, const char *value)
{
    if (strstr(value, NAME_HOLE) && !self->stage->values[KEY_EACH])
        return error_set(self->err, EINVAL, NAME_HOLE " needs each = _file, or each = COLUMN");
    return 0;
}

static int read_out(const struct stage_reader *self, const char *value)
{
    struct stage_spec *stage = self->stage;
    if (strchr(value, '/') || strlen(value) > NAME_MAX)
        return refuse(self, value, "the name of a file, with no folder");
    if (stage->values[KEY_EACH] && !strstr(value, NAME_HOLE))
        return refuse(self, value,
                      "a name with " NAME_HOLE " in it, since each makes many outputs");
    for (const struct stage_spec *other = self->spec->stages; other < stage; other++)
        if (!stage->values[KEY_EACH] && !strcmp(value, other->values[KEY_OUT]))
            return error_set(self->err, EINVAL, "stage \"%s\" already makes %s", other->name,
                             value);
    struct text stem = text_of(value);
    catalog_strip_compression(self->catalog, &stem);
    const char *extension = memrchr(stem.data, '.', stem.size);
    struct path leaf = path_of("out%s", extension ? extension : "");
    for (char *at = leaf.text; *at; at++)
        *at = (char)(is_letter(*at) ? *at | 0x20 : *at);
    if (!leaf_find(self->catalog, leaf.text, &stage->leaf))
        return refuse(self, value, "a name that ends in a format, such as .csv, .jsonl or .avro");
    return check_hole(self, value);
}

static int read_each(const struct stage_reader *self, const char *value)
{
    return strchr(value, '}') ? refuse(self, value, "_file, or the plain name of a column") : 0;
}

static int read_schema(const struct stage_reader *self, const char *value)
{
    const char *into = self->stage->values[KEY_INTO];
    if (*value == '/' || !strncmp(value, "../", 3) || strstr(value, "/../"))
        return refuse(self, value, "an .avsc file beside the job");
    if (!name_has_extension(text_of(self->stage->values[KEY_OUT]), "avro") &&
        !(into && name_has_extension(text_of(into), "avro")))
        return error_set(self->err, EINVAL, "schema is for Avro output; set out = NAME.avro");
    return check_hole(self, value);
}

static int read_combine(const struct stage_reader *self, const char *value)
{
    return self->stage->values[KEY_REDUCE] ? 0
                                           : error_set(self->err, EINVAL, "combine needs reduce");
}

static int read_into(const struct stage_reader *self, const char *value)
{
    struct stage_spec *stage = self->stage;
    const char *slash = strchrnul(value, '/');
    struct path names = path_of("%s/", slash);
    if (!*slash || strstr(names.text, "//") || strstr(names.text, "/./") ||
        strstr(names.text, "/../"))
        return refuse(self, value, "SOURCE/table or SOURCE/path");
    stage->order.path = slash + 1;
    stage->source = catalog_source(self->catalog, value);
    if (!stage->source)
        return error_set(self->err, EINVAL,
                         "no source \"%s\"; sources are named in the file given as -o sources=FILE",
                         excerpt_of(text_between(value, slash)).text);
    if (!stage->source->writable)
        return error_set(
            self->err, EINVAL,
            "the source \"%s\" is not writable; the sources file must say writable = yes",
            stage->source->name);
    return check_hole(self, value);
}

static int read_mode(const struct stage_reader *self, const char *value)
{
    static const char *const modes[] = {[WRITE_CREATE] = "create",
                                        [WRITE_APPEND] = "append",
                                        [WRITE_REPLACE] = "replace",
                                        [WRITE_UPSERT] = "upsert"};
    size_t mode = 0;
    while (mode < COUNT_OF(modes) && strcasecmp(value, modes[mode]) != 0)
        mode++;
    if (mode == COUNT_OF(modes))
        return refuse(self, value, "create, append, replace or upsert");
    self->stage->order.mode = (enum write_mode)mode;
    if (mode == WRITE_UPSERT && !self->stage->values[KEY_KEY])
        return error_set(self->err, EINVAL, "upsert needs key = COLUMN,...");
    return 0;
}

static int read_columns(const struct stage_reader *self, const char *value, const char *const **out,
                        uint32_t *count)
{
    const char **columns = ARENA_NEW(&self->spec->arena, const char *, strlen(value) / 2 + 1);
    *out = columns;
    for (const char *at = value, *end = at; columns && *end; at = end + 1) {
        struct text name = utf8_trim(text_between(at, end = strchrnul(at, ',')));
        if (!name.size || memchr(name.data, '}', name.size))
            return refuse(self, value, "the plain names of columns, with commas between");
        columns[(*count)++] = arena_copy(&self->spec->arena, name);
    }
    return self->spec->arena.failed ? error_no_memory(self->err) : 0;
}

static int read_keys(const struct stage_reader *self, const char *value)
{
    return read_columns(self, value, &self->stage->order.keys, &self->stage->order.key_count);
}

static int refuse_pair(const struct stage_reader *self, const char *key, const char *other)
{
    return error_set(self->err, EINVAL, "%s does not go with %s", key, other);
}

static int check_folders(const struct stage_reader *self)
{
    const struct stage_spec *stage = self->stage;
    for (uint32_t i = 0; i < stage->order.partition_count; i++) {
        const char *name = stage->order.partitions[i];
        if (name_is_hidden(name) || strpbrk(name, PARTITION_ESCAPED))
            return error_set(self->err, EINVAL, "\"%s\" cannot start a folder's name; rename: it",
                             excerpt_of(text_of(name)).text);
    }
    if (stage->order.mode == WRITE_UPSERT)
        return error_set(self->err, EINVAL,
                         "partitioned files take mode = create, append or replace");
    if (!catalog_format_of_file(self->catalog,
                                text_of(path_of("out.%s", stage->leaf.sink->extension).text)))
        return error_set(self->err, EINVAL,
                         "partitioned files have the format of out, so end that in .parquet, .csv, "
                         ".jsonl, .avro or the like");
    return stage->values[KEY_SCHEMA] || stage->values[KEY_EACH]
               ? refuse_pair(self, "partition into files", "schema or each")
               : 0;
}

static int read_partition(const struct stage_reader *self, const char *value)
{
    struct write_order *order = &self->stage->order;
    if (read_columns(self, value, &order->partitions, &order->partition_count) < 0)
        return error_status(self->err);
    if (order->partition_count > MOST_PARTITION_COLUMNS)
        return refuse(self, value, "up to 16 columns");
    for (uint32_t i = 0; i < order->partition_count; i++)
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (!strcasecmp(order->partitions[i], order->partitions[earlier]))
                return refuse(self, value, "each column once");
    return stage_writes_folders(self->stage) ? check_folders(self) : 0;
}

static int read_new(const struct stage_reader *self, const char *value)
{
    const struct stage_spec *stage = self->stage;
    if (strpbrk(value, "},"))
        return refuse(self, value, "_file, or the plain name of one column");
    if (stage->order.mode != WRITE_APPEND && stage->order.mode != WRITE_UPSERT)
        return error_set(self->err, EINVAL, "new needs mode = append or upsert");
    if (stage_is_per_file(stage) || strstr(stage->values[KEY_INTO], NAME_HOLE))
        return refuse_pair(self, "new", "each = _file, nor with " NAME_HOLE " in into");
    return stage_is_on_spark(stage) ? refuse_pair(self, "new", "engine = spark") : 0;
}

static int read_lookback(const struct stage_reader *self, const char *value)
{
    struct stage_spec *stage = self->stage;
    struct value number;
    int64_t nanos;
    if (!stage->values[KEY_NEW] || stage_takes_new_files(stage))
        return error_set(self->err, EINVAL, "lookback needs new = COLUMN");
    if (stage->order.mode != WRITE_UPSERT)
        return error_set(self->err, EINVAL, "lookback sends rows again, so it needs mode = upsert");
    if (!value[strspn(value, "0123456789.")] &&
        number_read(text_of(value), DIALECT_POINT, &self->spec->arena, &number) == READ_OK &&
        number.type == VALUE_DECIMAL)
        number = number_shortest(number);
    else if (duration_read(value, &nanos))
        number = number_shortest(value_decimal(nanos, 9));
    else
        return refuse(self, value, "a time such as 1h, or a number");
    struct value_room room;
    struct text digits = value_text(number, &room);
    stage->lookback = arena_printf(&self->spec->arena, "%.*ss", (int)digits.size, digits.data);
    return stage->lookback ? 0 : error_no_memory(self->err);
}

static int read_pipe(const struct stage_reader *self, const char *value)
{
    return stage_is_streaming(self->stage)  ? refuse_pair(self, "pipe", "map or reduce")
           : stage_is_on_spark(self->stage) ? refuse_pair(self, "pipe", "engine = spark")
                                            : 0;
}

static int read_pipe_format(const struct stage_reader *self, const char *value)
{
    if (!self->stage->values[KEY_PIPE])
        return error_set(self->err, EINVAL, "pipe_format needs pipe");
    return !strcmp(value, "csv") || !strcmp(value, "jsonl") ? 0
                                                            : refuse(self, value, "csv or jsonl");
}

static int read_family(const struct stage_reader *self, const char *value)
{
    self->stage->order.family = value;
    return 0;
}

static int read_engine(const struct stage_reader *self, const char *value)
{
    return !strcmp(value, "local") || !strcmp(value, "spark")
               ? 0
               : refuse(self, value, "local or spark");
}

static int read_master(const struct stage_reader *self, const char *value)
{
    return self->stage->values[KEY_ENGINE]
               ? 0
               : error_set(self->err, EINVAL, "master needs engine = spark");
}

static int fill_file_name(struct job_spec *spec, const char **value, struct error *err)
{
    if (*value && !(*value = parameters_fill(spec->header.parameters, text_of(*value),
                                             FILL_FILE_NAME, &spec->arena)))
        return error_no_memory(err);
    return 0;
}

int spec_interpret(const struct catalog *catalog, struct job_spec *spec, struct stage_spec *stage,
                   struct error *err)
{
    static value_reader *const readers[KEY_COUNT] = {
        [KEY_OUT] = read_out,
        [KEY_EACH] = read_each,
        [KEY_SCHEMA] = read_schema,
        [KEY_COMBINE] = read_combine,
        [KEY_REDUCERS] = read_reducers,
        [KEY_INTO] = read_into,
        [KEY_MODE] = read_mode,
        [KEY_KEY] = read_keys,
        [KEY_FAMILY] = read_family,
        [KEY_RETRIES] = read_retries,
        [KEY_TIMEOUT] = read_timeout,
        [KEY_ENGINE] = read_engine,
        [KEY_MASTER] = read_master,
        [KEY_PIPE] = read_pipe,
        [KEY_PIPE_FORMAT] = read_pipe_format,
        [KEY_PARTITION] = read_partition,
        [KEY_NEW] = read_new,
        [KEY_LOOKBACK] = read_lookback,
    };
    const struct stage_reader self = {catalog, spec, stage, err};
    const char **values = stage->values;
    stage->reducers = values[KEY_REDUCE] != NULL;
    stage->parameters = spec->header.parameters;
    if (fill_file_name(spec, &values[KEY_OUT], err) < 0 ||
        fill_file_name(spec, &values[KEY_INTO], err) < 0)
        return error_status(err);
    if (!values[KEY_OUT] &&
        !(values[KEY_OUT] =
              arena_printf(&spec->arena, "%s.csv", values[KEY_EACH] ? NAME_HOLE : stage->name)))
        return error_no_memory(err);
    for (enum stage_key key = 0; key < KEY_COUNT; key++) {
        if (key == KEY_QUERY && !values[key])
            error_record(err, EINVAL, "stage \"%s\" has no query", stage->name);
        else if (values[key] && key > KEY_INTO && key <= KEY_LOOKBACK && !values[KEY_INTO])
            error_record(err, EINVAL, "%s needs into = SOURCE/table", STAGE_KEYS[key]);
        else if (values[key] && readers[key])
            readers[key](&self, values[key]);
        if (err->code)
            return spec_blame(spec, stage, key, err);
    }
    return 0;
}
