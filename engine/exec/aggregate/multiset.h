/* Values in their order, each with a count, as a treap. A zeroed one is empty. */
#pragma once

#include "engine/exec/aggregate/aggregate.h"

struct multiset {
    struct multiset_node *root;
    uint64_t distinct, added;
};

/* With a sign of -1, takes back a value that is there. */
void multiset_add(struct multiset *set, struct value value, int sign, struct state_memory *memory);
uint64_t multiset_count(const struct multiset *set);
/* From 0. Its bytes last until the set changes. */
struct value multiset_at(const struct multiset *set, uint64_t rank);
