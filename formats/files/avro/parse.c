#include "formats/files/avro/parse.h"

#include "engine/base/alloc_guard.h"

#include <avro/allocation.h>
#include <avro/errors.h>
#include <pthread.h>

/* avro-c has one buffer for the errors of all threads, and shares its primitive types. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static void *resize(void *unused, void *old, size_t old_size, size_t size)
{
    if (size)
        return alloc_guard_resize(old, old_size, size);
    alloc_guard_free(old);
    return NULL;
}

__attribute__((constructor)) static void hook_library(void)
{
    avro_set_allocator(resize, NULL);
}

bool avro_name_is_legal(struct text name)
{
    for (size_t at = 0; at < name.size; at++)
        if (!avro_is_name_character(name.data[at]))
            return false;
    return name.size && !is_digit(name.data[0]);
}

/* Spells each illegal character in hex, so that a name and its uses still match. */
static void respell_type_name(json_t *name)
{
    const char *text = json_string_value(name);
    size_t size = json_string_length(name);
    char *legal = alloc_guard_resize(NULL, 0, size * strlen("_x00") + 1), *to = legal;
    for (size_t at = 0; at < size; at++) {
        bool starts_part = !at || text[at - 1] == '.';
        if (text[at] == '.' ||
            (avro_is_name_character(text[at]) && !(starts_part && is_digit(text[at]))))
            *to++ = text[at];
        else
            to += snprintf(to, sizeof "_x00", "_x%02x", (uint8_t)text[at]);
    }
    json_string_setn(name, legal, (size_t)(to - legal));
}

static void number_name(json_t *name, size_t place)
{
    char numbered[24];
    snprintf(numbered, sizeof numbered, "n%zu", place);
    json_string_set(name, numbered);
}

/* avro-c has no use for these, and refuses a NUL in them. */
static void drop_remarks(json_t *object)
{
    json_object_del(object, "default");
    json_object_del(object, "doc");
}

static void simplify(json_t *type, enum avro_naming naming)
{
    static const char *const keys[] = {"name", "namespace", "type", "items", "values"};
    size_t place;
    json_t *item;
    if (json_is_string(type) && naming != NAMES_LEGAL)
        respell_type_name(type);
    json_array_foreach(type, place, item) simplify(item, naming);
    if (!json_is_object(type))
        return;
    drop_remarks(type);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        simplify(json_object_get(type, keys[i]), naming);
    if (naming != NAMES_LEGAL)
        json_array_foreach(json_object_get(type, "symbols"), place, item) number_name(item, place);
    json_array_foreach(json_object_get(type, "fields"), place, item)
    {
        drop_remarks(item);
        if (naming != NAMES_LEGAL)
            number_name(json_object_get(item, "name"), place);
        simplify(json_object_get(item, "type"), naming);
    }
}

struct parsing {
    struct text text;
    enum avro_naming naming;
    avro_parse_taker *take;
    void *context;
    struct error *err;
    bool has_lock;
};

/* Inside the allocation guard no allocation returns a failure, and nothing needs to be freed. */
static int parse(void *context)
{
    struct parsing *parsing = context;
    json_error_t fault;
    json_t *json = json_loadb(parsing->text.data, parsing->text.size,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (!json)
        return error_set(parsing->err, EINVAL, "the Avro schema is not JSON, at line %d: %s",
                         fault.line, excerpt_of(text_of(fault.text)).text);
    json_t *copy = json_deep_copy(json);
    simplify(copy, parsing->naming);
    const char *text = json_dumps(copy, JSON_ENCODE_ANY);
    avro_schema_t parsed;
    pthread_mutex_lock(&library_lock);
    parsing->has_lock = true;
    if (avro_schema_from_json_length(text, strlen(text), &parsed))
        return error_set(parsing->err, EINVAL, "the Avro schema is invalid: %s",
                         excerpt_of(text_of(avro_strerror())).text);
    int status = parsing->take(parsing->context, parsed, json);
    avro_schema_decref(parsed); /* for the shared types' counts */
    return status;
}

int avro_parse(struct text text, enum avro_naming naming, avro_parse_taker *take, void *context,
               struct error *err)
{
    struct parsing parsing = {text, naming, take, context, err, false};
    int status = alloc_guard_run(parse, &parsing, err);
    if (parsing.has_lock)
        pthread_mutex_unlock(&library_lock);
    return status;
}
