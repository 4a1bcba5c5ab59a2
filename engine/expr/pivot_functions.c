/* The expressions before and after the grouping that a pivot: is. */
#include "engine/base/key_table.h"
#include "engine/expr/call.h"
#include "engine/expr/pivot_cells.h"
#include "engine/values/key.h"

#include <stdlib.h>

enum { RECENT_NAMES = 256 };

static int compare_keys(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static struct value find_label(const struct call *call, struct value name, struct buffer *key)
{
    const struct labels *labels = call->expr->labels;
    key->size = 0;
    key_append(key, name, call->eval->arena);
    call->eval->arena->failed |= key->failed;
    const struct text *found = bsearch(&(struct text){key->data, key->size}, labels->keys,
                                       labels->count, sizeof *found, compare_keys);
    return found ? value_integer(found - labels->keys)
                 : eval_fail(call->eval,
                             "%s has a new value since pivot: named its columns; read "
                             "the result again",
                             excerpt_of(call->expr->source).text);
}

/* Names are few and repeat, so most are spared being read as keys. */
void rule_label(const struct call *call)
{
    struct {
        struct value name, label;
    } recent[RECENT_NAMES] = {0};
    SCOPED_BUFFER key = {0};
    for (struct value *name = call->args[0]; name < call->args[0] + call->rows; name++) {
        if (name->type == VALUE_FAILED)
            continue;
        bool has_bytes = value_has_bytes(*name);
        uint32_t place =
            (has_bytes ? key_entry_of(value_bytes(*name)).hash : (uint32_t)name->units) %
            RECENT_NAMES;
        struct value *known = &recent[place].name;
        if (!recent[place].label.type || known->tag != name->tag ||
            (has_bytes ? !text_equal(value_bytes(*known), value_bytes(*name))
                       : known->units != name->units)) {
            *known = *name;
            recent[place].label = find_label(call, *name, &key);
        }
        *name = recent[place].label;
    }
}

static struct value cell(const struct call *call, const struct value *args)
{
    const char *row = args[0].data;
    const char *place = row + sizeof(uint32_t);
    uint32_t label = (uint32_t)call->expr->value.units;
    /* Which cells a row has is a coin toss, so the search does not branch on it. */
    for (uint32_t left = load_u32(row); left > 1; left -= left / 2) {
        const char *middle = place + left / 2 * sizeof(struct cell_place);
        place = load_u32(middle) <= label ? middle : place;
    }
    if (!load_u32(row) || load_u32(place) != label)
        return value_missing();
    row += load_u32(place + offsetof(struct cell_place, offset));
    return value_decode(&row);
}

RULE(rule_cell, cell)
