/* What a stage's values mean, and which of them go together. */
#include "engine/base/clock.h"
#include "engine/base/utf8.h"
#include "engine/jobs/spec/spec.h"
#include "engine/jobs/storage/disk.h"

#include <stdlib.h>

enum { MOST_RETRIES = 1000, MOST_TIMEOUT_SECONDS = 366 * 86400 };

struct reader_of_stage {
    const struct catalog *catalog;
    struct job_spec *spec;
    struct stage_spec *stage;
    struct error *err;
};

typedef int value_reader(const struct reader_of_stage *self, const char *value);

static int refuse(const struct reader_of_stage *self, const char *value, const char *wanted)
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

static int read_retries(const struct reader_of_stage *self, const char *value)
{
    return read_count(value, MOST_RETRIES, &self->stage->retries)
               ? 0
               : refuse(self, value, "a number of retries from 0 to 1000");
}

static int read_reducers(const struct reader_of_stage *self, const char *value)
{
    struct stage_spec *stage = self->stage;
    if (!read_count(value, LIMIT_REDUCERS, &stage->reducers))
        return refuse(self, value, "a number of reducers from 0 to 10000");
    if (!stage_has_commands(stage))
        return error_set(self->err, EINVAL, "reducers needs map or reduce");
    if (!stage->reducers && stage->values[KEY_REDUCE])
        return error_set(self->err, EINVAL, "reduce needs at least one reducer");
    return 0;
}

static int read_timeout(const struct reader_of_stage *self, const char *value)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},     {"ms", 0.001}, {"s", 1},    {"m", 60},
                 {"min", 60}, {"h", 3600},   {"d", 86400}};
    char *unit;
    double amount = strtod(value, &unit);
    unit += strspn(unit, " ");
    for (size_t i = 0; is_digit(*value) && i < COUNT_OF(units); i++) {
        if (!strcmp(unit, units[i].name) && amount * units[i].seconds <= MOST_TIMEOUT_SECONDS) {
            self->stage->timeout_nanos = (int64_t)(amount * units[i].seconds * NANOS_PER_SECOND);
            return 0;
        }
    }
    return refuse(self, value, "a time such as 90, 500ms, 30s, 10m or 2h");
}

static int check_hole(const struct reader_of_stage *self, const char *value)
{
    if (strstr(value, NAME_HOLE) && !self->stage->values[KEY_EACH])
        return error_set(self->err, EINVAL, NAME_HOLE " needs each = _file, or each = COLUMN");
    return 0;
}

static int read_out(const struct reader_of_stage *self, const char *value)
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

static int read_each(const struct reader_of_stage *self, const char *value)
{
    return strchr(value, '}') ? refuse(self, value, "_file, or the plain name of a column") : 0;
}

static int read_schema(const struct reader_of_stage *self, const char *value)
{
    const char *into = self->stage->values[KEY_INTO];
    if (*value == '/' || !strncmp(value, "../", 3) || strstr(value, "/../"))
        return refuse(self, value, "an .avsc file beside the job");
    if (!name_has_extension(text_of(self->stage->values[KEY_OUT]), "avro") &&
        !(into && name_has_extension(text_of(into), "avro")))
        return error_set(self->err, EINVAL, "schema is for Avro output; set out = NAME.avro");
    return check_hole(self, value);
}

static int read_combine(const struct reader_of_stage *self, const char *value)
{
    return self->stage->values[KEY_REDUCE] ? 0
                                           : error_set(self->err, EINVAL, "combine needs reduce");
}

static int read_into(const struct reader_of_stage *self, const char *value)
{
    struct stage_spec *stage = self->stage;
    const char *slash = strchrnul(value, '/');
    struct path names = path_of("%s/", slash);
    if (!*slash || strstr(names.text, "//") || strstr(names.text, "/./") ||
        strstr(names.text, "/../"))
        return refuse(self, value, "SOURCE/table or SOURCE/path");
    stage->order.path = slash + 1;
    stage->source = catalog_source(self->catalog, text_between(value, slash));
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

static int read_mode(const struct reader_of_stage *self, const char *value)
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

static int read_keys(const struct reader_of_stage *self, const char *value)
{
    struct write_order *order = &self->stage->order;
    const char **keys = ARENA_NEW(&self->spec->arena, const char *, strlen(value) / 2 + 1);
    order->keys = keys;
    for (const char *at = value, *end = at; keys && *end; at = end + 1) {
        struct text name = utf8_trim(text_between(at, end = strchrnul(at, ',')));
        if (!name.size || memchr(name.data, '}', name.size))
            return refuse(self, value, "the plain names of columns, with commas between");
        keys[order->key_count++] = arena_copy(&self->spec->arena, name);
    }
    return self->spec->arena.failed ? error_no_memory(self->err) : 0;
}

static int read_family(const struct reader_of_stage *self, const char *value)
{
    self->stage->order.family = value;
    return 0;
}

static int read_engine(const struct reader_of_stage *self, const char *value)
{
    return !strcmp(value, "local") || !strcmp(value, "spark")
               ? 0
               : refuse(self, value, "local or spark");
}

static int read_master(const struct reader_of_stage *self, const char *value)
{
    return self->stage->values[KEY_ENGINE]
               ? 0
               : error_set(self->err, EINVAL, "master needs engine = spark");
}

int spec_interpret(const struct catalog *catalog, struct job_spec *spec, struct stage_spec *stage,
                   struct error *err)
{
    static value_reader *const readers[KEY_COUNT] = {
        [KEY_OUT] = read_out,         [KEY_EACH] = read_each,         [KEY_SCHEMA] = read_schema,
        [KEY_COMBINE] = read_combine, [KEY_REDUCERS] = read_reducers, [KEY_INTO] = read_into,
        [KEY_MODE] = read_mode,       [KEY_KEY] = read_keys,          [KEY_FAMILY] = read_family,
        [KEY_RETRIES] = read_retries, [KEY_TIMEOUT] = read_timeout,   [KEY_ENGINE] = read_engine,
        [KEY_MASTER] = read_master,
    };
    const struct reader_of_stage self = {catalog, spec, stage, err};
    const char **values = stage->values;
    stage->reducers = values[KEY_REDUCE] != NULL;
    if (!values[KEY_OUT] &&
        !(values[KEY_OUT] =
              arena_printf(&spec->arena, "%s.csv", values[KEY_EACH] ? NAME_HOLE : stage->name)))
        return error_no_memory(err);
    for (enum stage_key key = 0; key < KEY_COUNT; key++) {
        if (key == KEY_QUERY && !values[key])
            error_record(err, EINVAL, "stage \"%s\" has no query", stage->name);
        else if (values[key] && key > KEY_INTO && key <= KEY_FAMILY && !values[KEY_INTO])
            error_record(err, EINVAL, "%s needs into = SOURCE/table", STAGE_KEYS[key]);
        else if (values[key] && readers[key])
            readers[key](&self, values[key]);
        if (err->code)
            return spec_blame(spec, stage, key, err);
    }
    return 0;
}
