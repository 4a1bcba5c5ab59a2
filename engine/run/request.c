#include "engine/run/request.h"

#include "engine/base/clock.h"
#include "engine/run/leaves.h"

enum { MOST_REPLANS = 3 };

static int list_inputs(struct request *request, struct cancel_token *cancel_token,
                       struct error *err)
{
    relation_free(&request->relation);
    if (relation_list(request->engine->catalog, request->tree.root, cancel_token,
                      &request->relation, err) < 0)
        return error_status(err);
    /* The leaves that scan nothing make do with the columns in the files' heads. */
    request->relation.only_counts =
        request->leaf.kind == LEAF_COUNT || request->leaf.kind >= LEAF_PLAN;
    request->key = cache_key_of_trust(cache_key_of(&request->relation), request->engine);
    request->reusable = relation_settling_nanos(&request->relation) >= 0;
    return 0;
}

int request_open(struct request *request, struct engine *engine, const char *path, struct leaf leaf,
                 struct cancel_token *cancel_token, struct error *err)
{
    request->engine = engine;
    request->leaf = leaf;
    /* A store may wait on a server. */
    struct cancel_token *earlier = cancel_token ? cancel_token_adopt(cancel_token) : NULL;
    int status = query_parse(engine->catalog, path, &request->tree, err) < 0
                     ? error_status(err)
                     : list_inputs(request, cancel_token, err);
    if (cancel_token)
        cancel_token_adopt(earlier);
    return status;
}

static int attempt(struct request *request, struct progress *progress, struct output *output,
                   struct error *err)
{
    int64_t settling = relation_settling_nanos(&request->relation);
    if (settling > 0)
        nanosleep(&(struct timespec){.tv_nsec = settling}, NULL);
    progress->bytes_done = progress->bytes_total = progress->rows_read = 0;
    struct context context;
    context_init(&context, request->engine, progress);
    context.inputs_settled = settling >= 0;
    int status = relation_plan(&context, &request->relation, err);
    if (status == 0)
        status = (request->write ? request->write : leaf_write)(&context, request, output, err);
    request->reusable &= !context.provisional;
    context_free(&context);
    return status;
}

static int attempt_until_steady(struct request *request, struct progress *progress,
                                struct restartable *output, struct error *err)
{
    for (int replans = 0;; replans++) {
        int status = attempt(request, progress, &output->output, err);
        if (status != -INPUT_CHANGED)
            return status;
        if (replans == MOST_REPLANS || !output->restart(output)) {
            struct error cause = *err;
            *err = (struct error){0};
            return error_set(err, EIO, "%s; read the result again", cause.message);
        }
        *err = (struct error){0};
        if (list_inputs(request, NULL, err) < 0)
            return error_status(err);
    }
}

struct run_cancel_token {
    struct cancel_token base;
    const struct progress *progress;
};

static bool is_cancelled(struct cancel_token *cancel_token)
{
    return ((struct run_cancel_token *)cancel_token)->progress->cancelled;
}

int request_run(struct request *request, struct progress *progress, struct restartable *output,
                struct error *err)
{
    struct run_cancel_token cancel_token = {{is_cancelled}, progress};
    struct cancel_token *earlier = cancel_token_adopt(&cancel_token.base);
    int status = attempt_until_steady(request, progress, output, err);
    cancel_token_adopt(earlier);
    return status;
}

static bool always(struct restartable *output)
{
    return true;
}

int request_check(struct request *request, struct error *err)
{
    return request_run(request, &(struct progress){0}, &(struct restartable){.restart = always},
                       err);
}

void request_free(struct request *request)
{
    relation_free(&request->relation);
    query_tree_free(&request->tree);
}

struct cache_key request_leaf_key(const struct request *request, struct leaf leaf)
{
    struct cache_key key =
        cache_key_extend(request->key, (struct text){&(char){(char)leaf.kind}, 1});
    key = cache_key_extend(key, text_of(leaf.compression ? leaf.compression->extension : ""));
    return cache_key_extend(key, text_of(leaf.sink->extension));
}
