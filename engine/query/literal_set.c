#include "engine/query/literal_set.h"

const struct literal_set *literal_set_new(struct expr *const *choices, uint32_t count,
                                          struct arena *arena)
{
    bool holds_text = choices[0]->value.type == VALUE_STRING;
    /* A parameter that is true or false has a name, and matches in any letter case. */
    for (uint32_t i = 0; i < count; i++)
        if (choices[i]->op != OP_LITERAL || choices[i]->name ||
            (holds_text ? choices[i]->value.type != VALUE_STRING
                        : !value_is_integer(choices[i]->value)))
            return NULL;
    uint32_t size = 64;
    while (size < 16 * count)
        size *= 2;
    struct literal_set *set = arena_zeroed(arena, sizeof *set + size * sizeof *set->entries);
    if (!set)
        return NULL;
    set->holds_text = holds_text;
    set->mask = size - 1;
    for (uint32_t i = 0; i < count; i++) {
        const struct value *value = &choices[i]->value;
        struct text bytes = holds_text
                                ? value_bytes(*value)
                                : (struct text){(const char *)&value->units, sizeof(int64_t)};
        struct key_entry key = key_entry_of(bytes);
        uint32_t at = key.hash;
        while (set->entries[at & set->mask].text)
            at++;
        set->entries[at & set->mask] = (struct literal_entry){key, bytes.data};
    }
    return set;
}
