#include "formats/stores/s3/reply.h"

#include <libxml/parser.h>

struct document document_of(const struct http_reply *reply)
{
    /* A store may send white space first, to keep the connection open while it works. */
    struct text body = buffer_text(&reply->body);
    while (body.size && is_space(*body.data))
        text_take(&body, 1);
    xmlDoc *whole = xmlReadMemory(body.data, (int)body.size, NULL, NULL,
                                  XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    return (struct document){whole,
                             whole && !whole->intSubset ? xmlDocGetRootElement(whole) : NULL};
}

void document_free(struct document *document)
{
    xmlFreeDoc(document->whole);
}

bool element_is(const xmlNode *element, const char *name)
{
    return element && element->type == XML_ELEMENT_NODE &&
           !strcmp((const char *)element->name, name);
}

const char *element_text(const xmlNode *element, const char *name)
{
    for (const xmlNode *child = element ? element->children : NULL; child; child = child->next)
        if (element_is(child, name) && child->children && child->children->content)
            return (const char *)child->children->content;
    return "";
}
