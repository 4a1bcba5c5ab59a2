#include "formats/files/typed/structure.h"

#include "engine/values/nested.h"

/* Objects with more keys than this among them use their keys as data. */
enum { MOST_FIELDS = 256 };

static struct structure *part(struct structure **slot, struct arena *arena)
{
    if (!*slot)
        *slot = ARENA_NEW(arena, struct structure, 1);
    return *slot;
}

void structure_make_map(struct structure *structure, struct arena *arena)
{
    for (const struct structure *field = structure->fields; field; field = field->next)
        if (part(&structure->values, arena))
            structure_merge(structure->values, field, 0, arena);
    structure->is_map = true;
    structure->fields = NULL;
    structure->field_count = 0;
}

/* Where the member of that key belongs, which is among the values once the objects are maps. */
static struct structure *place_of(struct structure *object, struct text key, uint64_t clock,
                                  struct arena *arena)
{
    struct structure **link = &object->fields;
    while (*link && !text_equal((*link)->key, key))
        link = &(*link)->next;
    if (*link) {
        (*link)->first_seen = MIN((*link)->first_seen, clock);
        return *link;
    }
    if (!object->is_map && object->field_count == MOST_FIELDS)
        structure_make_map(object, arena);
    if (object->is_map)
        return part(&object->values, arena);
    const char *copy = arena_copy(arena, key);
    if (!copy || !part(link, arena))
        return NULL;
    (*link)->key = (struct text){copy, key.size};
    (*link)->first_seen = clock;
    object->field_count++;
    return *link;
}

static struct structure *place_of_member(struct structure *object, struct structure *likely,
                                         struct text key, uint64_t clock, struct arena *arena)
{
    struct structure *place = likely && !object->is_map && text_equal(likely->key, key)
                                  ? likely
                                  : place_of(object, key, clock, arena);
    if (!place || object->is_map)
        return place;
    bool is_repeat = place->last_object == object->objects;
    place->last_object = object->objects;
    if (is_repeat)
        structure_make_map(object, arena);
    return is_repeat ? object->values : place;
}

static void add_scalar(struct structure *structure, struct value value, struct arena *arena)
{
    /* Among other types, text is text whatever it spells. */
    if (value.type == VALUE_TEXT || value_is_time(value))
        value = value_of_bytes(VALUE_STRING, text_of(""), 0);
    structure->scalars.missing += value.type == VALUE_MISSING;
    summary_add_type(&structure->scalars, value, arena);
}

void structure_add(struct structure *structure, struct value value, uint64_t *clock,
                   struct arena *arena)
{
    struct nested_cursor cursor;
    structure->count++;
    if (value.type != VALUE_NESTED || nested_open(value, &cursor) != NESTED_VALID) {
        add_scalar(structure, value, arena);
        return;
    }
    ++*(cursor.is_object ? &structure->objects : &structure->arrays);
    struct structure *likely = structure->fields;
    struct text key;
    for (struct value item; nested_next(&cursor, arena, &key, &item);) {
        struct structure *place = cursor.is_object
                                      ? place_of_member(structure, likely, key, ++*clock, arena)
                                      : part(&structure->items, arena);
        if (!place)
            return;
        structure_add(place, item, clock, arena);
        likely = place->next;
    }
}

void structure_merge(struct structure *into, const struct structure *from, uint64_t clock,
                     struct arena *arena)
{
    summary_unite(&into->scalars, &from->scalars);
    into->count += from->count;
    into->arrays += from->arrays;
    into->objects += from->objects;
    if (from->is_map)
        structure_make_map(into, arena);
    if (from->items && part(&into->items, arena))
        structure_merge(into->items, from->items, clock, arena);
    if (from->values && part(&into->values, arena))
        structure_merge(into->values, from->values, clock, arena);
    for (const struct structure *field = from->fields; field; field = field->next) {
        struct structure *place = place_of(into, field->key, clock + field->first_seen, arena);
        if (place)
            structure_merge(place, field, clock, arena);
    }
}

/* The pointers that are copied only tell which parts follow. */
void structure_encode(const struct structure *structure, struct buffer *out)
{
    buffer_append(out, structure, sizeof *structure);
    buffer_append_text(out, structure->key);
    if (structure->items)
        structure_encode(structure->items, out);
    if (structure->values)
        structure_encode(structure->values, out);
    for (const struct structure *field = structure->fields; field; field = field->next)
        structure_encode(field, out);
}

struct structure *structure_decode(const char **from, struct arena *arena)
{
    struct structure *structure = arena_alloc(arena, sizeof *structure);
    if (!structure)
        return NULL;
    memcpy(structure, *from, sizeof *structure);
    structure->key.data = *from + sizeof *structure;
    *from += sizeof *structure + structure->key.size;
    if ((structure->items && !(structure->items = structure_decode(from, arena))) ||
        (structure->values && !(structure->values = structure_decode(from, arena))))
        return NULL;
    for (struct structure **link = &structure->fields; *link; link = &(*link)->next)
        if (!(*link = structure_decode(from, arena)))
            return NULL;
    return structure;
}

unsigned structure_kinds(const struct structure *structure)
{
    const struct summary *seen = &structure->scalars;
    unsigned has_number = summary_has(seen, COLUMN_INTEGER) | summary_has(seen, COLUMN_DECIMAL) |
                          summary_has(seen, COLUMN_DOUBLE);
    return has_number | summary_has(seen, COLUMN_BOOL) << 1 | summary_has(seen, COLUMN_TEXT) << 2 |
           summary_has(seen, COLUMN_BYTES) << 3 | (structure->arrays > 0) << 4 |
           (structure->objects > 0) << 5;
}

bool structure_is_like_map(const struct structure *object)
{
    unsigned kinds = 0;
    bool keys_vary = !object->fields;
    for (const struct structure *field = object->fields; field; field = field->next) {
        keys_vary |= field->count < object->objects;
        kinds |= structure_kinds(field);
    }
    return keys_vary && is_one_kind(kinds);
}

struct structure *structure_take_earliest_field(struct structure *object)
{
    struct structure **earliest = &object->fields, *field;
    for (struct structure **link = earliest; *link; link = &(*link)->next)
        if ((*link)->first_seen < (*earliest)->first_seen)
            earliest = link;
    if ((field = *earliest))
        *earliest = field->next;
    return field;
}
