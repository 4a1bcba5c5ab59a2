#include "engine/query/query.h"

#include "engine/base/limits.h"
#include "engine/base/path.h"
#include "engine/base/utf8.h"
#include "engine/query/advice.h"
#include "engine/query/parse_step.h"
#include "engine/query/saved.h"

#include <inttypes.h>
#include <strings.h>

/* A saved query that is being read, and those that have led to it. */
struct saved_trail {
    const char *path;
    const struct saved_trail *outer;
};

struct path_parser {
    const struct catalog *catalog;
    struct query_tree *tree;
    struct error *err;
    const struct saved_trail *trail;
    unsigned saved_count;
};

/* A query in the making. */
struct query_builder {
    struct query *query;
    struct step **link;
    int step_count;
    const char *home; /* the source or the saved query that the next step is written for */
};

static int parse_path(struct path_parser *parser, const char *folder, const char *path,
                      struct query_builder *builder);

const char *const LEAF_NAMES[] = {[LEAF_COUNT] = "count",
                                  [LEAF_SCHEMA] = "schema",
                                  [LEAF_REJECTS] = "rejects.csv",
                                  [LEAF_PLAN] = "plan",
                                  [LEAF_PROGRESS] = "progress",
                                  [LEAF_ERROR] = "error",
                                  NULL};

bool leaf_find(const struct catalog *catalog, const char *name, struct leaf *out)
{
    if (!strcmp(name, "follow.csv") || !strcmp(name, "follow.jsonl")) {
        *out = (struct leaf){.sink = catalog_sink(catalog, text_of(strchr(name, '.') + 1)),
                             .follows = true};
        return true;
    }
    if (!strncmp(name, "out.", 4)) {
        struct text stem = text_of(name);
        const struct codec *compression = catalog_strip_compression(catalog, &stem);
        *out = (struct leaf){.kind = LEAF_ROWS, .compression = compression};
        out->sink =
            stem.size > 4 ? catalog_sink(catalog, (struct text){name + 4, stem.size - 4}) : NULL;
        return out->sink && (!compression || (compression->encode && out->sink->is_text));
    }
    for (size_t kind = LEAF_COUNT; LEAF_NAMES[kind]; kind++) {
        if (!strcmp(name, LEAF_NAMES[kind])) {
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

/* A saved query is no part of the job, and has none. */
static struct text parameters_of(const struct path_parser *parser)
{
    return parser->trail ? (struct text){0} : parser->tree->parameters;
}

static int is_entry(struct path_parser *parser, const char *path, bool may_be_step)
{
    struct store *store = parser->catalog->store;
    struct error failure = {0};
    if ((parser->tree->trusts_names && !may_be_step) ||
        store->stat(store, path, &(struct store_entry){0}, &failure) == 0)
        return true;
    if (failure.code == STAGE_HAS_NO_OUTPUT)
        return !may_be_step || !strchr(path, '/');
    return failure.code == ENOENT || parser->tree->trusts_names ? false
                                                                : error_copy(parser->err, &failure);
}

static const char *stage_source(struct query_tree *tree, const char *stage)
{
    const struct query_edits *edits = &tree->edits;
    return edits->own_stage && !strcmp(stage, edits->own_stage)
               ? arena_copy(&tree->arena, text_of(edits->own_rows))
               : arena_printf(&tree->arena, "%s%s", tree->stage_prefix, stage);
}

static const char *source_below(struct path_parser *parser, const char *folder, struct text name)
{
    struct arena *arena = &parser->tree->arena;
    const char *filled = parameters_fill(parameters_of(parser), name, FILL_FILE_NAME, arena);
    return filled ? arena_printf(arena, "%s%s%s", folder, *folder ? "/" : "", filled) : NULL;
}

/* Follows the path for as long as its names are entries. */
static int take_source(struct path_parser *parser, const char **path, struct query *query)
{
    struct query_tree *tree = parser->tree;
    for (const char *rest = *path;; *path = rest) {
        struct text name = take_name(&rest);
        if (!name.size || text_is(name, ".."))
            return 0;
        const char *written = arena_copy(&tree->arena, name);
        bool is_stage = !*query->source && names_own_stage(tree, name);
        const char *longer = !written   ? NULL
                             : is_stage ? stage_source(tree, written + 1)
                                        : source_below(parser, query->source, name);
        int found = !longer    ? error_no_memory(parser->err)
                    : is_stage ? 1
                               : is_entry(parser, longer, name_may_be_step(written));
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

static const char *parent_of(const char *path, struct arena *arena)
{
    return arena_copy(arena, text_of(path_parent(path).text));
}

/* Returns the first of the folders in which the path starts with a source, or else `count`. */
static int find_folder(struct path_parser *parser, const char *const *folders, int count,
                       const char *path)
{
    bool is_from_root =
        *path == '/' || names_own_stage(parser->tree, (struct text){path, strcspn(path, "/")});
    for (int i = 0; i < count && !parser->tree->arena.failed; i++) {
        struct query trial = {.source = folders[i]};
        const char *rest = path;
        if (is_from_root && *folders[i])
            continue;
        if (take_source(parser, &rest, &trial) < 0)
            return error_status(parser->err);
        const char *next = decode(take_name(&rest), &parser->tree->arena);
        if (next && trial.source != folders[i] && (!*next || name_may_be_step(next)))
            return i;
    }
    return parser->tree->arena.failed ? error_no_memory(parser->err) : count;
}

static struct query_builder builder_new(struct arena *arena, const struct zone *zone)
{
    struct query *query = ARENA_NEW(arena, struct query, 1);
    if (query)
        *query = (struct query){.read = {READ_OPTIONS_OPEN}, .zone = zone};
    return (struct query_builder){.query = query, .link = query ? &query->steps : NULL};
}

/* The other side is sought beside the source, then from the root, then inside the source. */
static int parse_side(struct path_parser *parser, const struct query_builder *outer,
                      const char *side, struct query **out)
{
    struct arena *arena = &parser->tree->arena;
    const char *source = outer->query->source;
    const char *folders[] = {parent_of(outer->home, arena), parent_of(source, arena), "", source};
    struct query_builder builder = builder_new(arena, outer->query->zone);
    int found = find_folder(parser, folders, COUNT_OF(folders), side);
    if (found < 0)
        return found;
    if (found == COUNT_OF(folders))
        return error_set(parser->err, EINVAL, "no input \"%s\" beside the source or at the root",
                         excerpt_of(text_of(side)).text);
    *out = builder.query;
    return parse_path(parser, folders[found], side, &builder);
}

static int read_step(struct path_parser *parser, struct query_builder *builder, const char *text)
{
    struct query *query = builder->query;
    struct query_tree *tree = parser->tree;
    struct step_parser steps = {.lexer = {.at = text,
                                          .year = query->read.year,
                                          .zone = query->zone,
                                          .read_zone = query->read.zone,
                                          .clock = &tree->clock,
                                          .parameters = parameters_of(parser),
                                          .arena = &tree->arena,
                                          .regexes = &tree->regexes,
                                          .err = parser->err},
                                .catalog = parser->catalog,
                                .query = query};
    if (utf8_valid_prefix(text_of(text)) < strlen(text))
        return error_set(parser->err, EINVAL, "it is not UTF-8");
    if (parse_step(&steps, builder->link) < 0)
        return error_status(parser->err);
    return steps.side ? parse_side(parser, builder, steps.side, &(*builder->link)->side) : 0;
}

/* All that a step's meaning depends on goes into the query's text, and so into its cache key. */
static const char *text_with_step(struct query_tree *tree, const struct query *query,
                                  const char *text)
{
    const char *longer = arena_printf(&tree->arena, "%s/%zu:%s", query->text, strlen(text), text);
    struct text parameters = strchr(text, '{') ? tree->parameters : (struct text){0};
    for (struct parameter each; longer && parameters_next(&parameters, &each);)
        longer = arena_printf(&tree->arena, "%s %s=%zu:%s", longer, each.name, strlen(each.value),
                              each.value);
    int64_t now = tree->clock.nanos / NANOS_PER_SECOND;
    int64_t today = (now + zone_period_at(query->zone, now).offset) / SECONDS_PER_DAY;
    if (!longer || (!query->zone && !query->read.zone && !tree->clock.gave_today))
        return longer;
    return arena_printf(&tree->arena, "%s %" PRIx64 " %" PRIx64 " %" PRId64, longer,
                        zone_digest(query->zone), zone_digest(query->read.zone),
                        tree->clock.gave_today ? today : 0);
}

/* `size` is that of the step as it was written. */
static int add_step(struct path_parser *parser, struct query_builder *builder, const char *text,
                    size_t size, const char *place)
{
    struct query *query = builder->query;
    struct error *err = parser->err;
    if (!text)
        return error_no_memory(err);
    if (++builder->step_count > LIMIT_STEPS)
        return error_set(err, EINVAL, "the query passes the limit of 64 steps");
    if (size > LIMIT_STEP_BYTES)
        return error_set(err, EINVAL, "a step passes the limit of 1,024 bytes");
    if (!name_may_be_step(text)) {
        const char *name = parameters_fill(parameters_of(parser), text_of(text), FILL_FILE_NAME,
                                           &parser->tree->arena);
        return refuse_unknown_name(parser->catalog, query, builder->step_count > 1,
                                   text_of(name ?: text), err);
    }
    if (read_step(parser, builder, text) < 0) {
        error_prefix(err, "in \"%s\": ", excerpt_of(text_of(text)).text);
        return error_status(err);
    }
    if (*builder->link) {
        (*builder->link)->place = place;
        parser->tree->has_pivot |= (*builder->link)->kind == STEP_PIVOT;
        builder->link = &(*builder->link)->next;
    }
    query->text = text_with_step(parser->tree, query, text);
    if (!query->steps)
        query->reading = query->text;
    return query->text ? 0 : error_no_memory(err);
}

/* A saved query's source is sought beside its file, and then from the root. */
static int begin_saved(struct path_parser *parser, struct query_builder *builder,
                       const char *source)
{
    const char *folders[] = {parent_of(parser->trail->path, &parser->tree->arena), ""};
    int found = find_folder(parser, folders, COUNT_OF(folders), source);
    if (found == COUNT_OF(folders))
        return error_set(
            parser->err, EINVAL,
            "no input \"%s\" beside the file or at the root; the first line is the source",
            excerpt_of(text_of(source)).text);
    return found < 0 ? found : parse_path(parser, folders[found], source, builder);
}

static int add_lines(struct path_parser *parser, struct query_builder *builder, struct text rest)
{
    struct arena *arena = &parser->tree->arena;
    const char *path = parser->trail->path;
    unsigned number = 0, count = 0;
    for (struct text line; (line = saved_take_line(&rest, &number)).size; count++) {
        const char *text = arena_copy(arena, line);
        const char *place = arena_printf(arena, "%s:%u: ", path, number);
        if (arena->failed)
            return error_no_memory(parser->err);
        if ((count ? add_step(parser, builder, text, line.size, place)
                   : begin_saved(parser, builder, text)) < 0) {
            parser->err->code = parser->err->code == ENOENT ? EINVAL : parser->err->code;
            error_prefix(parser->err, "%s", place);
            return error_status(parser->err);
        }
        builder->home = path;
    }
    return count
               ? 0
               : error_set(parser->err, EINVAL, "%s is empty; its first line is the source", path);
}

/* Returns 1 if the builder's source was a saved query, whose source and steps it now has. */
static int expand_saved(struct path_parser *parser, struct query_builder *builder)
{
    struct saved_trail trail = {builder->query->source, parser->trail};
    struct text text;
    int is_saved = name_is_saved_query(path_base(trail.path))
                       ? saved_load(parser->catalog, parser->tree, trail.path, &text, parser->err)
                       : 0;
    if (is_saved <= 0)
        return is_saved;
    for (const struct saved_trail *outer = trail.outer; outer; outer = outer->outer)
        if (!strcmp(outer->path, trail.path))
            return error_set(parser->err, EINVAL, "%s reads itself, in a cycle", trail.path);
    if (++parser->saved_count > LIMIT_SAVED_QUERIES)
        return error_set(parser->err, EINVAL, "the query passes the limit of 64 saved queries");
    parser->trail = &trail;
    int status = add_lines(parser, builder, text);
    parser->trail = trail.outer;
    return status < 0 ? status : 1;
}

static int add_steps(struct path_parser *parser, struct query_builder *builder, const char *path)
{
    for (struct text name = take_name(&path); name.size; name = take_name(&path))
        if (add_step(parser, builder, decode(name, &parser->tree->arena), name.size, "") < 0)
            return error_status(parser->err);
    return 0;
}

static int parse_path(struct path_parser *parser, const char *folder, const char *path,
                      struct query_builder *builder)
{
    struct arena *arena = &parser->tree->arena;
    struct query *query = builder->query;
    if (!query)
        return error_no_memory(parser->err);
    query->source = folder;
    if (take_source(parser, &path, query) < 0)
        return error_status(parser->err);
    builder->home = query->source;
    query->reading = query->text = arena_printf(arena, "%s/", query->source);
    if (!query->text || expand_saved(parser, builder) < 0)
        return error_no_memory(parser->err);
    return add_steps(parser, builder, path);
}

static int edit_root(struct path_parser *parser, struct query_builder *builder)
{
    struct query_tree *tree = parser->tree;
    const struct query_edits *edits = &tree->edits;
    struct query *root = builder->query;
    root->only_file = edits->only_file;
    if (edits->drops_steps) {
        root->steps = NULL;
        root->zone = NULL;
        root->text = root->reading;
        *builder = (struct query_builder){root, &root->steps, .home = builder->home};
    }
    if (edits->stand_in) {
        root->source = edits->stand_in;
        root->patterns = NULL;
        /* Only these two still have a bearing once the rows are read. */
        root->read = (struct read_options){READ_OPTIONS_OPEN, .zone = root->read.zone,
                                           .skip_bad = root->read.skip_bad};
        root->reading = arena_printf(&tree->arena, "%s/%s", root->source, root->reading);
        root->text = arena_printf(&tree->arena, "%s/%s", root->source, root->text);
    }
    return tree->arena.failed ? error_no_memory(parser->err)
                              : add_steps(parser, builder, edits->more_steps ?: "");
}

int query_parse(const struct catalog *catalog, const char *path, struct query_tree *tree,
                struct error *err)
{
    struct path_parser parser = {.catalog = catalog, .tree = tree, .err = err};
    struct query_builder builder = builder_new(&tree->arena, NULL);
    if (parse_path(&parser, "", path, &builder) < 0)
        return error_status(err);
    tree->root = builder.query;
    return edit_root(&parser, &builder);
}

void query_tree_free(struct query_tree *tree)
{
    for (size_t i = 0; i < BUFFER_COUNT(&tree->regexes, struct regex *); i++)
        regex_free(BUFFER_ITEMS(&tree->regexes, struct regex *)[i]);
    buffer_free(&tree->regexes);
    buffer_free(&tree->saved);
    arena_free(&tree->arena);
    tree->root = NULL;
}
