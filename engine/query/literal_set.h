/* The choices of an in(), if they are all quoted text or all whole numbers, for looking up. */
#pragma once

#include "engine/base/key_table.h"
#include "engine/query/expr.h"

struct literal_set {
    bool holds_text;
    uint32_t mask;
    struct literal_entry {
        struct key_entry key; /* of the text, or of the number's eight bytes */
        const char *text;
    } entries[];
};

/* NULL for other choices, or if memory runs out. */
const struct literal_set *literal_set_new(struct expr *const *choices, uint32_t count,
                                          struct arena *arena);

/* The bytes are followed by slack. */
ALWAYS_INLINE bool literal_set_has(const struct literal_set *set, struct text bytes)
{
    struct key_entry key = key_entry_of(bytes);
    for (uint32_t at = key.hash;; at++) {
        const struct literal_entry *entry = &set->entries[at & set->mask];
        bool is_same = !((entry->key.words[0] ^ key.words[0]) |
                         (entry->key.words[1] ^ key.words[1]) | (entry->key.size ^ key.size));
        /* No branch on the answer, which is often a coin toss. */
        if (LIKELY(is_same | !entry->text) && LIKELY(bytes.size <= KEY_INLINE_BYTES))
            return is_same & (entry->text != NULL);
        if (!entry->text || (is_same && !memcmp(entry->text, bytes.data, bytes.size)))
            return entry->text;
    }
}
