/*
 * libxml2, fed whole pieces of a document. It starts inside any list of open elements, so that each
 * task has its own. Nothing outside the file is ever read.
 */
#pragma once

#include "formats/files/xml/syntax.h"
#include "formats/files/xml/token.h"
#include "formats/files/xml/tree.h"

#define MALFORMED "the XML is malformed: "

struct parser;

struct parser_fault {
    char reason[256]; /* empty while all is well */
    size_t at;        /* within the piece */
};

/*
 * `path` is the open elements, as "<a><b>". These two return negative errno only when memory runs
 * out. After a fault, a parser is fit only to be freed.
 */
int parser_new(const struct xml_syntax *syntax, struct text path, struct parser **out,
               struct parser_fault *fault, struct error *err);
/* A piece that is a record is left in parser_tree(). */
int parser_feed(struct parser *parser, const struct token *piece, bool is_record,
                struct parser_fault *fault, struct error *err);
/* From now on it adds the bindings that it meets to the list, but for defaults below a record's
 * top. */
void parser_collect_bindings(struct parser *parser, struct buffer *bindings);
struct tree *parser_tree(struct parser *parser);
/* Whether it remembers so many names that it should be replaced. */
bool parser_is_worn(const struct parser *parser);
void parser_free(struct parser **parser); /* accepts a NULL parser */
