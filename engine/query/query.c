#include "engine/query/query.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/query/parse_step.h"

#include <strings.h>

struct path_parser {
    const struct catalog *catalog;
    struct query_tree *tree;
    struct error *err;
};

static int parse_path(struct path_parser *parser, const char *folder, const char *path,
                      struct query **out);

bool leaf_find(const struct catalog *catalog, const char *name, struct leaf *out)
{
    static const char *const names[] = {
        [LEAF_COUNT] = "count", [LEAF_SCHEMA] = "schema",     [LEAF_REJECTS] = "rejects.csv",
        [LEAF_PLAN] = "plan",   [LEAF_PROGRESS] = "progress", [LEAF_ERROR] = "error",
    };
    if (!strncmp(name, "out.", 4)) {
        struct text stem = text_of(name);
        const struct codec *compression = catalog_strip_compression(catalog, &stem);
        *out = (struct leaf){.kind = LEAF_ROWS, .compression = compression};
        out->sink =
            stem.size > 4 ? catalog_sink(catalog, (struct text){name + 4, stem.size - 4}) : NULL;
        return out->sink && (!compression || (compression->encode && out->sink->is_text));
    }
    for (size_t kind = LEAF_COUNT; kind < COUNT_OF(names); kind++) {
        if (!strcmp(name, names[kind])) {
            *out = (struct leaf){.kind = (enum leaf_kind)kind,
                                 .sink = catalog_sink(catalog, text_of("csv"))};
            return true;
        }
    }
    return false;
}

/* Empty at the end of the path. */
static struct text take_name(const char **path)
{
    for (;;) {
        *path += strspn(*path, "/");
        struct text name = {*path, strcspn(*path, "/")};
        *path += name.size;
        if (!text_is(name, "."))
            return name;
    }
}

bool name_is_stage(struct text name)
{
    bool starts = true;
    for (const char *at = name.data; at < name.data + name.size; starts = *at++ == ',')
        if (!is_letter(*at) && !is_digit(*at) && !(*at & 0x80) &&
            (starts || (*at != '_' && *at != '-' && *at != ',')))
            return false;
    return !starts;
}

static bool names_own_stage(const struct query_tree *tree, struct text name)
{
    return tree->stage_prefix && name.size && *name.data == '@' &&
           name_is_stage((struct text){name.data + 1, name.size - 1});
}

static int is_entry(struct path_parser *parser, const char *path)
{
    struct store *store = parser->catalog->store;
    bool may_be_step = name_may_be_step(path_base(path));
    struct error failure = {0};
    if ((parser->tree->trusts_names && !may_be_step) ||
        store->stat(store, path, &(struct store_entry){0}, &failure) == 0)
        return true;
    if (failure.code == STAGE_HAS_NO_OUTPUT)
        return !may_be_step || !strchr(path, '/');
    return failure.code == ENOENT || parser->tree->trusts_names ? false
                                                                : error_copy(parser->err, &failure);
}

/* Follows the path for as long as its names are entries. */
static int take_source(struct path_parser *parser, const char **path, struct query *query)
{
    struct query_tree *tree = parser->tree;
    for (const char *rest = *path;; *path = rest) {
        struct text name = take_name(&rest);
        if (!name.size || text_is(name, ".."))
            return 0;
        bool is_stage = !*query->source && names_own_stage(tree, name);
        const char *longer = arena_printf(
            &tree->arena, "%s%s%.*s", is_stage ? tree->stage_prefix : query->source,
            *query->source ? "/" : "", (int)name.size - is_stage, name.data + is_stage);
        int found = !longer    ? error_no_memory(parser->err)
                    : is_stage ? 1
                               : is_entry(parser, longer);
        if (found <= 0)
            return found;
        query->source = longer;
    }
}

static char *decode(struct text name, struct arena *arena)
{
    char *decoded = arena_copy(arena, name), *to = decoded;
    for (const char *at = decoded; at && *at; at++) {
        bool is_slash = !strncasecmp(at, "%2F", 3), is_escape = is_slash || !strncmp(at, "%25", 3);
        *to++ = (char)(is_slash ? '/' : *at);
        at += is_escape ? 2 : 0;
    }
    if (to)
        *to = '\0';
    return decoded;
}

/* The other side is sought beside the source, then from the root, then inside the source. */
static int parse_side(struct path_parser *parser, const struct query *query, const char *side,
                      struct query **out)
{
    const char *base = path_base(query->source);
    const char *parent = arena_copy(&parser->tree->arena,
                                    text_between(query->source, base - (base > query->source)));
    if (!parent)
        return error_no_memory(parser->err);
    const char *folders[] = {parent, "", query->source};
    bool is_stage = names_own_stage(parser->tree, (struct text){side, strcspn(side, "/")});
    for (size_t i = *side == '/' || is_stage; i < COUNT_OF(folders); i++) {
        struct query trial = {.source = folders[i]};
        const char *rest = side;
        if (take_source(parser, &rest, &trial) < 0)
            return error_status(parser->err);
        const char *next = decode(take_name(&rest), &parser->tree->arena);
        if (!next)
            return error_no_memory(parser->err);
        if (trial.source != folders[i] && (!*next || name_may_be_step(next)))
            return parse_path(parser, folders[i], side, out);
    }
    return error_set(parser->err, EINVAL, "no input \"%s\" beside the source or at the root",
                     excerpt_of(text_of(side)).text);
}

static int add_step(struct path_parser *parser, struct query *query, struct text name,
                    struct step **link)
{
    struct arena *arena = &parser->tree->arena;
    struct error *err = parser->err;
    if (name.size > LIMIT_STEP_BYTES)
        return error_set(err, EINVAL, "a step passes the limit of 1,024 bytes");
    const char *text = decode(name, arena);
    if (!text)
        return error_no_memory(err);
    if (!name_may_be_step(text))
        return error_set(err, ENOENT, "no input or step \"%s\" in q/%s", excerpt_of(name).text,
                         query->source);
    struct step_parser steps = {.lexer = {.at = text,
                                          .year = query->read.year,
                                          .arena = arena,
                                          .regexes = &parser->tree->regexes,
                                          .err = err},
                                .catalog = parser->catalog,
                                .query = query};
    int status = utf8_valid_prefix(name) < name.size ? error_set(err, EINVAL, "it is not UTF-8")
                                                     : parse_step(&steps, link);
    if (status == 0 && steps.side)
        status = parse_side(parser, query, steps.side, &(*link)->side);
    if (status < 0) {
        error_prefix(err, "in \"%s\": ", excerpt_of(text_of(text)).text);
        return status;
    }
    query->text = arena_printf(arena, "%s/%zu:%s", query->text, strlen(text), text);
    if (!query->steps)
        query->reading = query->text;
    return query->text ? 0 : error_no_memory(err);
}

static int parse_path(struct path_parser *parser, const char *folder, const char *path,
                      struct query **out)
{
    struct query *query = ARENA_NEW(&parser->tree->arena, struct query, 1);
    if (!query)
        return error_no_memory(parser->err);
    query->source = folder;
    query->read = (struct read_options){READ_OPTIONS_OPEN};
    if (take_source(parser, &path, query) < 0)
        return error_status(parser->err);
    query->reading = query->text = arena_printf(&parser->tree->arena, "%s/", query->source);
    if (!query->text)
        return error_no_memory(parser->err);
    struct step **link = &query->steps;
    int count = 0;
    for (struct text name = take_name(&path); name.size; name = take_name(&path)) {
        if (++count > LIMIT_STEPS)
            return error_set(parser->err, EINVAL, "the query passes the limit of 64 steps");
        if (add_step(parser, query, name, link) < 0)
            return error_status(parser->err);
        link = *link ? &(*link)->next : link;
    }
    *out = query;
    return 0;
}

int query_parse(const struct catalog *catalog, const char *path, struct query_tree *tree,
                struct error *err)
{
    struct path_parser parser = {catalog, tree, err};
    if (parse_path(&parser, "", path, &tree->root) < 0)
        return error_status(err);
    tree->root->only_file = tree->only_file;
    return 0;
}

void query_tree_free(struct query_tree *tree)
{
    for (size_t i = 0; i < BUFFER_COUNT(&tree->regexes, struct regex *); i++)
        regex_free(BUFFER_ITEMS(&tree->regexes, struct regex *)[i]);
    buffer_free(&tree->regexes);
    arena_free(&tree->arena);
    tree->root = NULL;
}
