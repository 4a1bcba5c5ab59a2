/*
 * The fast path. It validates records in full and notes where their values lie, but decodes none.
 *
 * Records mostly repeat their keys, order and spacing. So the fast scanner remembers the bytes that
 * led from each key's value to the next value, such as `, "cpu": `, and confirms them with one
 * vector comparison. Only on a miss does it parse a key and look it up. Inside nested values it
 * does the same for each key alone.
 *
 * All text given to it ends in a NUL and slack. It says nothing of why it refuses a record.
 */
#pragma once

#include "engine/base/key_table.h"

enum { LEAD_VECTOR_BYTES = 32, LEAD_BYTES = 96, NO_CELL = -1 };

/* A value as it is written, by its offset in the block. An absent one has no size. */
struct span {
    uint32_t at, size;
};

/* A key, and what last followed its value. */
struct lead {
    struct lead *next;  /* the key that the bytes end with; NULL if they close the record */
    struct lead *inner; /* the first key of an object in this key's value, or NULL */
    uint32_t size;
    uint32_t mask;  /* a bit for each byte to compare */
    uint32_t doubt; /* not 0 if one vector cannot confirm the bytes */
    int32_t cell;   /* this key's place in a row, or NO_CELL if its values are not wanted */
    char bytes[LEAD_BYTES];
};

/* What some value may have. Without them, values are used as they are written. */
struct value_traits {
    bool has_escapes, has_inner_space;
};

struct fast_scanner {
    const struct key_table *columns;
    struct lead *leads;         /* one for each column */
    struct lead opening, other; /* for a record's start, and for all keys that are no column */
    struct lead *spare;         /* for keys inside nested values */
    uint32_t spare_count;
    struct lead overflow; /* shared by all such keys once the spare ones run out */
    bool in_array, has_array_rows;
    bool stops_at_new_keys;     /* those that are neither in `columns` nor in `late_keys` */
    const struct scan *watcher; /* or NULL; it also stops at the keys that this watches */
    struct key_table late_keys;
    struct arena scratch;

    /* The rows found, which the caller takes and clears. */
    struct span *cells; /* `stride` for each row */
    uint32_t *starts;
    uint32_t stride, count, capacity;
    struct value_traits traits;
    bool in_gap; /* it stopped just past a record, and not at the start of one */
};

struct fast_scan_ops {
    /* Takes records from the block's start while they start before `stop`. Returns how far. */
    size_t (*take_records)(struct fast_scanner *fast, const char *block, size_t stop);
    /* The end of the value, which lies inside `depth` others; NULL unless it is whole and valid. */
    const char *(*skip_value)(const char *at, uint32_t depth);
};

extern const struct fast_scan_ops fast_scan_portable, fast_scan_avx2;
const struct fast_scan_ops *fast_scan_choose(void);

/* With `wanted` for each column, or NULL for all. False if memory runs out. */
bool fast_scanner_init(struct fast_scanner *fast, const struct key_table *columns,
                       const bool *wanted, struct arena *arena);
void fast_scanner_clear(struct fast_scanner *fast);
void fast_scanner_free(struct fast_scanner *fast);
/* The lead of a key as it is written, or NULL for a new key that the fast scanner stops at. */
struct lead *fast_scanner_find(struct fast_scanner *fast, struct text quoted);
/* A lead that knows nothing yet, for a key inside a nested value. */
struct lead *fast_scanner_new_lead(struct fast_scanner *fast);
void lead_learn(struct lead *lead, struct text bytes, struct lead *next);

/* For the loop: the end of any number or escape, or NULL. */
const char *fast_scan_any_number(const char *at);
const char *fast_scan_escape(const char *at);
