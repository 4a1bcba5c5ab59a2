#include "formats/files/xml/parser.h"

#include "engine/base/utf8.h"
#include "formats/files/window.h"
#include "formats/files/xml/name.h"
#include "formats/files/xml/prefixes.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>

/* XML_PARSE_HUGE lifts the library's bound on entities along with its others, so we keep our own.
 */
enum { EXPANSION_FREE_BYTES = 64 << 10, EXPANSION_FACTOR = 10, EXPANSION_LEAST_BYTES = 16 };
enum { MOST_NAMES = 100000, MOST_OWN_PREFIXES = 64 };

#define TOO_EXPANDED "entities expand past the limit of 64 KiB and ten times the record's size"

struct parser {
    xmlParserCtxtPtr context;
    struct tree tree;
    const struct xml_syntax *syntax;
    struct buffer *collected;  /* or NULL */
    struct key_table interned; /* where the library keeps a prefix, a name and any namespace */
    struct buffer name_ids;    /* uint32_t: the tree's id for each of those */
    struct buffer scratch;
    xmlEntity blank_entity; /* stands in for one that is refused */

    /* About the piece being fed. */
    struct parser_fault *fault;
    int fault_line;
    bool is_record;
    size_t elements;
    struct buffer own_prefixes; /* const xmlChar *: the first few that the record declares */
    int64_t expansion_left;
};

/* During this thread's latest piece. The library does not report them all, and may drop text. */
static _Thread_local bool allocation_failed;

static void *resize(void *old, size_t size)
{
    void *memory = realloc(old, MAX(size, 1));
    allocation_failed |= !memory;
    return memory;
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

static char *duplicate(const char *string)
{
    char *copy = strdup(string);
    allocation_failed |= !copy;
    return copy;
}

static struct parser *parser_of(void *context)
{
    return ((xmlParserCtxtPtr)context)->_private;
}

static struct text text_of_xml(const xmlChar *string)
{
    return text_of(string ? (const char *)string : "");
}

static struct excerpt excerpt_of_string(const void *string)
{
    return excerpt_of(text_of_xml(string));
}

static PRINTF_LIKE(2) void fail(struct parser *parser, const char *format, ...)
{
    if (*parser->fault->reason)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(parser->fault->reason, sizeof parser->fault->reason, format, arguments);
    va_end(arguments);
    parser->fault_line = parser->context->inputTab[0]->line;
}

static bool has_failed(const struct parser *parser)
{
    return *parser->fault->reason;
}

static void on_error(void *context, const xmlError *error)
{
    struct parser *parser = parser_of(context);
    if (allocation_failed || error->level != XML_ERR_FATAL)
        return;
    const char *message = error->message ? error->message : "";
    /* The library's own words would give a line that counts from the start of the task. */
    if (error->code == XML_ERR_TAG_NAME_MISMATCH)
        fail(parser, MALFORMED "<%s> is closed by </%s>", excerpt_of_string(error->str1).text,
             excerpt_of_string(error->str2).text);
    else if (error->code == XML_ERR_TAG_NOT_FINISHED || error->code == XML_ERR_GT_REQUIRED)
        fail(parser, MALFORMED "a tag is not closed");
    else if (error->code == XML_ERR_NAME_REQUIRED && strstr(message, "EntityRef"))
        fail(parser, MALFORMED "an & must be written &amp;");
    else
        fail(parser, MALFORMED "%s",
             excerpt_of((struct text){message, strcspn(message, "\n")}).text);
}

static bool may_expand(struct parser *parser, size_t size)
{
    parser->expansion_left -= (int64_t)MAX(size, EXPANSION_LEAST_BYTES);
    if (parser->expansion_left < 0)
        fail(parser, TOO_EXPANDED);
    return !has_failed(parser);
}

/* The library gets no entity but an internal one, so it has nothing to load. */
static xmlEntityPtr vet_entity(void *context, xmlEntityPtr entity, const xmlChar *name)
{
    struct parser *parser = parser_of(context);
    if (!entity || entity->SystemID || entity->ExternalID)
        fail(parser, "the entity \"%s\" is %s, and nothing outside the file is loaded",
             excerpt_of_string(name).text, entity ? "external" : "not declared in the file");
    else if (may_expand(parser, (size_t)entity->length))
        return entity;
    return NULL;
}

/* The library also asks for each entity that it has just declared, which expands nothing. */
static bool is_declaring(xmlParserCtxtPtr context)
{
    return context->inSubset && context->input->cur > context->input->base &&
           context->input->cur[-1] == '>';
}

static xmlEntityPtr get_entity(void *context, const xmlChar *name)
{
    struct parser *parser = parser_of(context);
    xmlEntityPtr entity = xmlGetDocEntity(parser->context->myDoc, name);
    if (is_declaring(context) || vet_entity(context, entity, name))
        return entity;
    /* Given no entity at all, the library would look it up for itself. */
    parser->blank_entity =
        (xmlEntity){.type = XML_ENTITY_DECL,
                    .etype = XML_INTERNAL_PREDEFINED_ENTITY,
                    .name = name,
                    .content = (xmlChar *)" ",
                    .orig = (xmlChar *)" " /* or it would be given one to own */};
    return &parser->blank_entity;
}

static xmlEntityPtr get_parameter_entity(void *context, const xmlChar *name)
{
    xmlEntityPtr entity = xmlSAX2GetParameterEntity(context, name);
    return is_declaring(context) ? entity : vet_entity(context, entity, name);
}

/*
 * A task is not shown what the elements around its records declare. So the library's word counts
 * only for what the record itself does, and the rest is as it was at the first record.
 */
static const xmlChar *own_uri(const struct parser *parser, const xmlChar *prefix,
                              const xmlChar *uri)
{
    for (size_t i = 0; i < BUFFER_COUNT(&parser->own_prefixes, xmlChar *); i++)
        if (BUFFER_ITEMS(&parser->own_prefixes, const xmlChar *)[i] == prefix)
            return uri ? uri : (const xmlChar *)"";
    return NULL;
}

static struct text spell_prefix(const struct parser *parser, const xmlChar *prefix,
                                const xmlChar *uri)
{
    struct text own = text_of_xml(prefix);
    struct text name = uri ? text_of_xml(uri) : bindings_find_uri(parser->syntax->declared, own);
    struct text spelled = bindings_find_prefix(parser->syntax->spellings, name);
    return spelled.data ? spelled : own;
}

/* `uri` is from own_uri(). */
static uint32_t name_id(struct parser *parser, const xmlChar *prefix, const xmlChar *local,
                        const xmlChar *uri)
{
    const xmlChar *addresses[3 + SLACK_BYTES / sizeof(void *)] = {prefix, local, uri};
    uint32_t known = key_table_add(
        &parser->interned, (struct text){(char *)addresses, (uri ? 3 : 2) * sizeof(void *)});
    if (known < BUFFER_COUNT(&parser->name_ids, uint32_t))
        return BUFFER_ITEMS(&parser->name_ids, uint32_t)[known];
    parser->scratch.size = 0;
    buffer_append_text(&parser->scratch, spell_prefix(parser, prefix, uri));
    buffer_append(&parser->scratch, ":", parser->scratch.size ? 1 : 0);
    buffer_append_text(&parser->scratch, text_of_xml(local));
    uint32_t id = tree_name(&parser->tree, buffer_text(&parser->scratch));
    buffer_append(&parser->name_ids, &id, sizeof id);
    parser->tree.failed |= known == KEY_ABSENT || parser->scratch.failed || parser->name_ids.failed;
    return id;
}

/* An attribute is its name, its prefix, its namespace, and the two ends of its value. */
enum { ATTRIBUTE_FIELDS = 5 };

static void add_attribute(struct parser *parser, const xmlChar **fields, bool is_default)
{
    const xmlChar *local = fields[0], *prefix = fields[1];
    struct text value = text_between((const char *)fields[3], (const char *)fields[4]);
    if (is_default && !may_expand(parser, value.size))
        return;
    if (!prefix || !xml_name_is_markup(text_of_xml(prefix), text_of_xml(local)))
        tree_add_attribute(
            &parser->tree,
            name_id(parser, prefix, local,
                    prefix ? own_uri(parser, prefix, fields[2]) : (const xmlChar *)""),
            value);
    else if (text_is(text_of_xml(local), "nil") && (text_is(value, "true") || text_is(value, "1")))
        tree_mark_nil(&parser->tree);
}

/* A namespace is its prefix and its name. */
static void note_namespaces(struct parser *parser, const xmlChar **namespaces, int count)
{
    for (const xmlChar **each = namespaces; each < namespaces + 2 * (size_t)count; each += 2) {
        if (parser->is_record && !own_uri(parser, each[0], NULL) &&
            BUFFER_COUNT(&parser->own_prefixes, xmlChar *) < MOST_OWN_PREFIXES)
            buffer_append(&parser->own_prefixes, each, sizeof *each);
        struct text uri = text_of_xml(each[1]), prefix = text_of_xml(each[0]);
        if (parser->collected && (prefix.size || !parser->tree.depth) &&
            !(parser->is_record && bindings_find_prefix(buffer_text(parser->collected), uri).data))
            bindings_add(parser->collected, uri, prefix);
    }
    parser->tree.failed |= parser->own_prefixes.failed;
}

static void on_start(void *context, const xmlChar *local, const xmlChar *prefix, const xmlChar *uri,
                     int namespace_count, const xmlChar **namespaces, int count, int defaulted,
                     const xmlChar **attributes)
{
    struct parser *parser = parser_of(context);
    parser->elements++;
    if (parser->tree.depth > LIMIT_NESTING) {
        fail(parser, TOO_DEEP);
        xmlStopParser(context);
    }
    if (namespace_count)
        note_namespaces(parser, namespaces, namespace_count);
    if (!parser->is_record || has_failed(parser))
        return;
    tree_open(&parser->tree, name_id(parser, prefix, local, own_uri(parser, prefix, uri)));
    for (int i = 0; i < count; i++)
        add_attribute(parser, attributes + (size_t)i * ATTRIBUTE_FIELDS, i >= count - defaulted);
}

static bool is_building(const struct parser *parser)
{
    return parser->tree.depth && !has_failed(parser);
}

static void on_end(void *context, const xmlChar *local, const xmlChar *prefix, const xmlChar *uri)
{
    if (is_building(parser_of(context)))
        tree_close(&parser_of(context)->tree);
}

static void on_text(void *context, const xmlChar *text, int size)
{
    if (is_building(parser_of(context)))
        tree_add_text(&parser_of(context)->tree, (struct text){(const char *)text, (size_t)size});
}

/* The push parser leaves a CDATA section's line ends as they are written. */
static void on_cdata(void *context, const xmlChar *text, int size)
{
    const xmlChar *end = text + size;
    for (const xmlChar *found; (found = memchr(text, '\r', (size_t)(end - text)));) {
        on_text(context, text, (int)(found - text));
        text = found + 1;
        if (text == end || *text != '\n')
            on_text(context, (const xmlChar *)"\n", 1);
    }
    on_text(context, text, (int)(end - text));
}

static xmlParserInputPtr refuse_to_load(const char *url, const char *id, xmlParserCtxtPtr context)
{
    return NULL;
}

static void start_library(void)
{
    xmlMemSetup(free, allocate, resize, duplicate);
    xmlInitParser();
    xmlSetExternalEntityLoader(refuse_to_load);
}

static size_t find_line(struct text text, int lines)
{
    const char *at = text.data, *end = text.data + text.size, *line_end;
    for (; lines > 0 && (line_end = memchr(at, '\n', (size_t)(end - at))); lines--)
        at = line_end + 1;
    return (size_t)(at - text.data);
}

static void begin_piece(struct parser *parser, size_t size, struct parser_fault *fault)
{
    fault->reason[0] = '\0';
    fault->at = 0;
    parser->fault = fault;
    parser->elements = parser->own_prefixes.size = 0;
    parser->expansion_left =
        (int64_t)MIN(EXPANSION_FREE_BYTES + size * EXPANSION_FACTOR, LIMIT_RECORD_BYTES);
}

static void push(struct parser *parser, struct text text)
{
    int first_line = parser->context->input->line;
    size_t valid = utf8_valid_prefix(text);
    const char *nul = memchr(text.data, '\0', valid);
    if (nul || valid < text.size) {
        fail(parser, nul ? MALFORMED "it holds a NUL" : NOT_UTF8);
        parser->fault->at = nul ? (size_t)(nul - text.data) : valid;
        return;
    }
    xmlParseChunk(parser->context, text.data, (int)text.size, 0);
    if (has_failed(parser))
        parser->fault->at = find_line(text, parser->fault_line - first_line);
}

/* The library holds back a piece that it takes to be unfinished, and with it any fault. */
static int end_piece(struct parser *parser, struct error *err)
{
    xmlParserCtxtPtr context = parser->context;
    if (allocation_failed)
        return error_no_memory(err);
    if (!has_failed(parser) &&
        (!context->wellFormed || context->input->cur < context->input->end || parser->tree.depth))
        fail(parser, MALFORMED "a tag or a quote is not closed");
    return 0;
}

static bool is_crlf(struct text text, size_t at)
{
    return at + 1 < text.size && text.data[at] == '\r' && text.data[at + 1] == '\n';
}

/* Newer versions of the library keep an entity's CR LF, which in an attribute is two spaces. */
static void append_without_crlf(struct buffer *out, struct text text)
{
    for (size_t at = 0; at < text.size; at++)
        if (!is_crlf(text, at))
            buffer_append(out, text.data[at] == '\r' ? "\n" : text.data + at, 1);
}

static size_t offset_with_crlf(struct text text, size_t offset)
{
    for (size_t at = 0; at < offset; at++)
        offset += is_crlf(text, at);
    return offset;
}

int parser_new(const struct xml_syntax *syntax, struct text path, struct parser **out,
               struct parser_fault *fault, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    xmlSAXHandler handler = {.initialized = XML_SAX2_MAGIC,
                             .startDocument = xmlSAX2StartDocument,
                             .internalSubset = xmlSAX2InternalSubset,
                             .entityDecl = xmlSAX2EntityDecl,
                             .getEntity = get_entity,
                             .getParameterEntity = get_parameter_entity,
                             .startElementNs = on_start,
                             .endElementNs = on_end,
                             .characters = on_text,
                             .ignorableWhitespace = on_text,
                             .cdataBlock = on_cdata,
                             /* Before libxml2 2.12 the error is not const. */
                             .serror = (xmlStructuredErrorFunc)on_error};
    /* The made-up root lets the real one be fed like any other element. */
    SCOPED_BUFFER start = {0};
    append_without_crlf(&start, syntax->doctype);
    buffer_append_text(&start, text_of("<document>"));
    buffer_append_text(&start, path);
    allocation_failed = false;
    struct parser *parser = *out = calloc(1, sizeof *parser);
    if (!parser || start.failed ||
        !(parser->context = xmlCreatePushParserCtxt(&handler, NULL, NULL, 0, NULL)) ||
        allocation_failed)
        return error_no_memory(err);
    parser->context->_private = parser;
    xmlCtxtUseOptions(parser->context, XML_PARSE_NOENT | XML_PARSE_NONET | XML_PARSE_HUGE);
#if LIBXML_VERSION >= 21200
    /* Its bound counts from the start of the task, so the result would depend on where that is. */
    xmlCtxtSetMaxAmplification(parser->context, UINT_MAX);
#endif
    parser->syntax = syntax;
    begin_piece(parser, syntax->doctype.size, fault);
    push(parser, buffer_text(&start));
    if (has_failed(parser))
        fault->at = offset_with_crlf(syntax->doctype, fault->at);
    return end_piece(parser, err);
}

int parser_feed(struct parser *parser, const struct token *piece, bool is_record,
                struct parser_fault *fault, struct error *err)
{
    begin_piece(parser, piece->text.size, fault);
    allocation_failed = false;
    parser->is_record = is_record;
    if (is_record)
        tree_begin(&parser->tree);
    /* The library takes time by the square of a tag's attributes. */
    if (piece->attributes > LIMIT_COLUMNS)
        fail(parser, TOO_MANY_COLUMNS);
    else
        push(parser, piece->text);
    if (piece->kind == TOKEN_TEXT && !has_failed(parser)) {
        push(parser, text_of("<!---->"));
        if (parser->elements)
            fail(parser, "an entity outside the records holds elements");
    }
    return end_piece(parser, err);
}

void parser_collect_bindings(struct parser *parser, struct buffer *bindings)
{
    parser->collected = bindings;
}

struct tree *parser_tree(struct parser *parser)
{
    return &parser->tree;
}

bool parser_is_worn(const struct parser *parser)
{
    return xmlDictSize(parser->context->dict) > MOST_NAMES;
}

void parser_free(struct parser **parser)
{
    if (!*parser)
        return;
    if ((*parser)->context)
        xmlFreeDoc((*parser)->context->myDoc);
    xmlFreeParserCtxt((*parser)->context);
    tree_free(&(*parser)->tree);
    key_table_free(&(*parser)->interned);
    buffer_free(&(*parser)->name_ids);
    buffer_free(&(*parser)->scratch);
    buffer_free(&(*parser)->own_prefixes);
    free(*parser);
    *parser = NULL;
}
