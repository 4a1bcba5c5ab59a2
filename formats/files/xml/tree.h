/* One record, as libxml2 reports it, and its turning into a row. A zeroed tree is ready. */
#pragma once

#include "engine/base/limits.h"
#include "formats/files/xml/rows.h"

struct tree {
    struct buffer nodes;      /* struct node; the first is the record */
    struct buffer content;    /* all text in order, so that an element's is one range */
    struct buffer attributes; /* their values */
    uint32_t depth;
    struct open_node {
        uint32_t node, last_child;
        bool has_own_text;
    } open[LIMIT_NESTING + 1];

    struct key_table names;
    struct buffer uses; /* struct name_use, for each name */
    struct buffer scratch;
    bool failed; /* memory ran out */
};

void tree_begin(struct tree *tree);
/* The id of a name as the file spells it. */
uint32_t tree_name(struct tree *tree, struct text spelled);
/* The depth must not pass LIMIT_NESTING before this. */
void tree_open(struct tree *tree, uint32_t name);
void tree_add_attribute(struct tree *tree, uint32_t name, struct text value);
void tree_mark_nil(struct tree *tree);
void tree_add_text(struct tree *tree, struct text text);
void tree_close(struct tree *tree);

/* The rest are for a whole record. */
int tree_check(const struct tree *tree, struct error *err);

/* These go by names without their prefixes. The node 0 is none, and has no children or text. */
enum { TREE_ROOT = INT32_MAX };
bool tree_is(const struct tree *tree, uint32_t node, const char *name);
uint32_t tree_child(const struct tree *tree, uint32_t node, const char *name);
/* The next element of that name with the same parent. */
uint32_t tree_next(const struct tree *tree, uint32_t node, const char *name);
struct text tree_text(const struct tree *tree, uint32_t node);
struct text tree_attribute(const struct tree *tree, uint32_t node, const char *name);

/* Fills the next row. */
int tree_fill_row(struct tree *tree, struct rows *rows);
void tree_free(struct tree *tree);
