/* The XML in a reply. These accept NULL for an element, and go by names without their prefixes. */
#pragma once

#include "formats/stores/http/http.h"

#include <libxml/tree.h>

/* Its root is NULL if the reply is no XML. */
struct document {
    xmlDoc *whole;
    const xmlNode *root;
};

#define SCOPED_DOCUMENT __attribute__((cleanup(document_free))) struct document

struct document document_of(const struct http_reply *reply);
void document_free(struct document *document);
bool element_is(const xmlNode *element, const char *name);
/* The text of the first child of that name, or "". It lasts as long as the document. */
const char *element_text(const xmlNode *element, const char *name);
