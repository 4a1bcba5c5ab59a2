#include "engine/exec/aggregate/multiset.h"

#include "engine/exec/hash/keys.h"
#include "engine/values/order.h"

struct multiset_node {
    struct multiset_node *children[2];
    uint64_t count, total; /* of its own value, and with all below it */
    uint32_t priority, bits;
    struct value value;
    char bytes[];
};

static uint64_t total_of(const struct multiset_node *node)
{
    return node ? node->total : 0;
}

/* Puts the child on that side in the node's place. */
static void rotate(struct multiset_node **link, int side)
{
    struct multiset_node *node = *link, *child = *link = node->children[side];
    node->children[side] = child->children[!side];
    child->children[!side] = node;
    child->total = node->total;
    node->total = node->count + total_of(node->children[0]) + total_of(node->children[1]);
}

static struct multiset_node *make_node(struct multiset *set, struct value value,
                                       struct state_memory *memory)
{
    size_t size = value_has_bytes(value) ? value.size : 0;
    unsigned bits = 64 - (unsigned)__builtin_clzll(sizeof(struct multiset_node) + size - 1);
    struct multiset_node *node = state_memory_take(memory, bits);
    if (!node)
        return NULL;
    *node = (struct multiset_node){
        {NULL, NULL}, 1, 1, (uint32_t)hash_add_part(0, ++set->added, 0), bits, value};
    if (size)
        node->value.data = memcpy(node->bytes, value.data, size);
    set->distinct++;
    return node;
}

static void drop_node(struct multiset *set, struct multiset_node **link,
                      struct state_memory *memory)
{
    struct multiset_node *node = *link, **children = node->children;
    while (children[0] && children[1]) {
        int side = children[1]->priority > children[0]->priority;
        rotate(link, side);
        link = &(*link)->children[!side];
    }
    *link = children[0] ?: children[1];
    state_memory_give(memory, node, node->bits);
    set->distinct--;
}

static void add(struct multiset *set, struct multiset_node **link, struct value value, int sign,
                struct state_memory *memory)
{
    struct multiset_node *node = *link;
    if (!node) {
        *link = sign > 0 ? make_node(set, value, memory) : NULL;
        return;
    }
    int order = order_compare(value, node->value), side = order > 0;
    node->total += (uint64_t)sign;
    if (order)
        add(set, &node->children[side], value, sign, memory);
    if (order && node->children[side] && node->children[side]->priority > node->priority)
        rotate(link, side);
    else if (!order && !(node->count += (uint64_t)sign))
        drop_node(set, link, memory);
}

void multiset_add(struct multiset *set, struct value value, int sign, struct state_memory *memory)
{
    add(set, &set->root, value, sign, memory);
}

uint64_t multiset_count(const struct multiset *set)
{
    return total_of(set->root);
}

struct value multiset_at(const struct multiset *set, uint64_t rank)
{
    for (const struct multiset_node *node = set->root; node;) {
        uint64_t before = total_of(node->children[0]);
        if (rank >= before && rank < before + node->count)
            return node->value;
        bool is_after = rank >= before;
        rank -= is_after ? before + node->count : 0;
        node = node->children[is_after];
    }
    return value_missing();
}
