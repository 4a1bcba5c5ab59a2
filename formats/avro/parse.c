#include "formats/avro/parse.h"

#include <avro/errors.h>
#include <pthread.h>
#include <stdlib.h>

/* avro-c has one buffer for the errors of all threads, and shares its primitive types. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

bool avro_name_is_legal(struct text name)
{
    for (size_t at = 0; at < name.size; at++)
        if (!avro_is_name_character(name.data[at]))
            return false;
    return name.size && !is_digit(name.data[0]);
}

/* Spells each illegal character in hex, so that a name and its uses still match. */
static bool respell_type_name(json_t *name)
{
    SCOPED_BUFFER legal = {0};
    const char *text = json_string_value(name);
    for (size_t at = 0; at < json_string_length(name); at++) {
        bool starts_part = !at || text[at - 1] == '.';
        if (text[at] == '.' ||
            (avro_is_name_character(text[at]) && !(starts_part && is_digit(text[at]))))
            buffer_append_byte(&legal, text[at]);
        else
            buffer_printf(&legal, "_x%02x", (uint8_t)text[at]);
    }
    return !legal.failed && (!legal.size || json_string_setn(name, legal.data, legal.size) == 0);
}

static bool number_name(json_t *name, size_t place)
{
    char numbered[24];
    snprintf(numbered, sizeof numbered, "n%zu", place);
    return !json_is_string(name) || json_string_set(name, numbered) == 0;
}

/* avro-c has no use for these, and refuses a NUL in them. */
static void drop_remarks(json_t *object)
{
    json_object_del(object, "default");
    json_object_del(object, "doc");
}

/* False when memory runs out. */
static bool simplify(json_t *type, enum avro_naming naming)
{
    static const char *const keys[] = {"name", "namespace", "type", "items", "values"};
    size_t place;
    json_t *item;
    bool ok = true;
    if (json_is_string(type))
        return naming == NAMES_LEGAL || respell_type_name(type);
    json_array_foreach(type, place, item) ok &= simplify(item, naming);
    if (!json_is_object(type))
        return ok;
    drop_remarks(type);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        ok &= simplify(json_object_get(type, keys[i]), naming);
    json_array_foreach(json_object_get(type, "symbols"), place, item) ok &=
        naming == NAMES_LEGAL || number_name(item, place);
    json_array_foreach(json_object_get(type, "fields"), place, item)
    {
        drop_remarks(item);
        ok &= naming == NAMES_LEGAL || number_name(json_object_get(item, "name"), place);
        ok &= simplify(json_object_get(item, "type"), naming);
    }
    return ok;
}

int avro_parse_json(const json_t *json, enum avro_naming naming, avro_schema_t *out,
                    struct error *err)
{
    json_auto_t *copy = json_deep_copy(json);
    char *text = copy && simplify(copy, naming) ? json_dumps(copy, JSON_ENCODE_ANY) : NULL;
    if (!text)
        return error_no_memory(err);
    pthread_mutex_lock(&library_lock);
    int status = avro_schema_from_json_length(text, strlen(text), out);
    /* Its code tells nothing: a bad name gives ENOMEM. */
    if (status)
        error_record(err, EINVAL, "the Avro schema is invalid: %s",
                     excerpt_of(text_of(avro_strerror())).text);
    pthread_mutex_unlock(&library_lock);
    free(text);
    return status ? error_status(err) : 0;
}

void avro_parse_free(avro_schema_t parsed)
{
    pthread_mutex_lock(&library_lock);
    avro_schema_decref(parsed);
    pthread_mutex_unlock(&library_lock);
}
