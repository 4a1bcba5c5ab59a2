/*
 * by: and agg:. Each task combines its rows in a hash table, and hands the sorter one record for
 * each group: its key in the order of the result, its key values, and its states. Each distinct
 * value of a holistic aggregate follows as a record of its own, so no group has to fit in memory.
 */
#pragma once

#include "engine/exec/aggregate/aggregate.h"
#include "engine/exec/aggregate/tally.h"
#include "engine/exec/sort/shuffle.h"

struct group {
    struct shuffle shuffle;
    size_t *offsets; /* of each aggregate's state among a group's */
    size_t state_bytes;
    struct tally tally;
};

/* A follower's key is its group's, this tag for its aggregate, and then its value's key. */
enum { GROUP_TAG_BYTES = 2 };

static inline void group_tag_put(char *to, uint32_t aggregate)
{
    to[0] = (char)(1 + aggregate / 256);
    to[1] = (char)aggregate;
}

void group_encode_states(const struct group *group, const char *states, struct buffer *out);

void group_append_record(const struct group *group, const struct value *keys, const char *states,
                         struct buffer *out, struct arena *arena);
/* The failed value of an aggregate that does not fit. */
struct value group_overflow(const struct expr *aggregate, struct arena *arena);

/* The merging half: these fit struct sorter and struct sorted_source. */
void group_fold(void *owner, struct merge *merge, struct buffer *out);
int group_read(struct sorted_source *source, struct merge *merge);
