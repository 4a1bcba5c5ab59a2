#include "engine/run/request.h"

#include "engine/base/clock.h"
#include "engine/cache/versions.h"
#include "engine/run/column_builder.h"
#include "engine/run/labels.h"
#include "engine/run/leaves.h"
#include "engine/run/resumer.h"

enum { MOST_REPLANS = 4, MOST_LISTINGS = 20 };

static void make_key(struct request *request)
{
    request->key = cache_key_of_trust(cache_key_of(&request->relation), request->engine);
    request->reusable =
        relation_settling_nanos(&request->relation) >= 0 && !request->tree.clock.gave_now;
}

static int list_inputs(struct request *request, struct cancel_token *cancel_token,
                       struct error *err)
{
    relation_free(&request->relation);
    request->relation.listing.notes_passed = request->leaf.kind == LEAF_PLAN;
    request->relation.listing.awaits_files = request->tree.edits.awaits_files;
    if (relation_list(request->engine->catalog, request->tree.root, cancel_token,
                      &request->relation, err) < 0)
        return error_status(err);
    /* The leaves that scan nothing make do with the columns in the files' heads. */
    request->relation.only_counts =
        request->leaf.kind == LEAF_COUNT || request->leaf.kind >= LEAF_PLAN;
    make_key(request);
    return 0;
}

int request_open(struct request *request, struct engine *engine, const char *path, struct leaf leaf,
                 struct cancel_token *cancel_token, struct error *err)
{
    request->engine = engine;
    request->leaf = leaf;
    if (!(request->path = arena_copy(&request->tree.arena, text_of(path))))
        return error_no_memory(err);
    /* A store may wait on a server. */
    struct cancel_token *earlier = cancel_token ? cancel_token_adopt(cancel_token) : NULL;
    int status = query_parse(engine->catalog, path, &request->tree, err) < 0
                     ? error_status(err)
                     : list_inputs(request, cancel_token, err);
    if (cancel_token)
        cancel_token_adopt(earlier);
    return status;
}

void request_unlist(struct request *request)
{
    relation_free(&request->relation);
}

/* Nobody may take the run for one of the old key until that is known to stand. */
static int list_after_waiting(struct request *request, struct error *err)
{
    struct cache_key earlier = request->key;
    request->has_moved_on = true;
    if (list_inputs(request, NULL, err) < 0)
        return error_status(err);
    request->has_moved_on = !cache_key_equal(request->key, earlier);
    return 0;
}

/* Lists the inputs again until their newest can be opened. */
static int open_inputs(struct request *request, struct versions *versions, bool is_listed,
                       struct error *err)
{
    for (int listings = 0;; listings++) {
        struct error failure = {0};
        if (listings || !is_listed) {
            if (request->relation.precedent)
                return error_set(err, INPUT_CHANGED, "an input has changed");
            request->has_moved_on = true;
            versions_close(versions);
            if (list_inputs(request, NULL, err) < 0)
                return error_status(err);
        }
        if (versions_open(versions, &request->relation, listings > 0, &failure) == 0)
            break;
        if (failure.code != INPUT_CHANGED)
            return error_copy(err, &failure);
        if (listings == MOST_LISTINGS)
            return error_set(err, EIO, "%s; read the result again", failure.message);
    }
    if (versions->has_moved) {
        request->has_moved_on = true;
        make_key(request);
    }
    return 0;
}

static int attempt(struct request *request, struct versions *versions, unsigned precautions,
                   struct progress *progress, struct output *output, struct error *err)
{
    int64_t settling = relation_settling_nanos(&request->relation);
    if (settling > 0)
        nanosleep(&(struct timespec){.tv_nsec = settling}, NULL);
    progress->bytes_done = progress->bytes_total = progress->rows_read = 0;
    struct context context;
    context_init(&context, request->engine, progress);
    context.precautions = precautions;
    context.is_transient = request->is_transient;
    context.inputs_settled = settling >= 0;
    int status = versions_secure(versions, &context, err);
    if (versions->has_moved)
        request->has_moved_on = true;
    if (status == 0)
        status = request_plan(&context, request, err);
    if (status == 0)
        status = (request->write ? request->write : leaf_write)(&context, request, output, err);
    if (status == 0 && request->conclude)
        status = request->conclude(&context, request, err);
    if (status == 0 && !request->relation.precedent && !request->tree.edits.drops_steps)
        column_builder_add(request->engine->column_builder, request, &context);
    request->reusable &= !context.provisional && !versions->is_unvouched;
    context_free(&context);
    return status;
}

static unsigned precaution_for(int status)
{
    return status == -RETRY_WITH_MARKERS ? CHECKS_MARKERS
           : status == -RETRY_WITH_NAMES ? FINDS_ALL_NAMES
           : status == -RETRY_IN_ORDER   ? KEEPS_ROW_ORDER
           : status == -RETRY_AS_WRITTEN ? RUNS_AS_WRITTEN
           : status == -RETRY_WITH_SPOOL ? SPOOLS_ALL_ROWS
           : status == -RETRY_FROM_FILES ? PARSES_ALL
                                         : 0;
}

static int attempt_until_steady(struct request *request, struct versions *versions,
                                struct progress *progress, struct error *err)
{
    struct restartable *output = request->output;
    SCOPED_RESUMER resumer = resumer_of(output, request->engine->cache_folder);
    /* What a caller writes for itself may have effects that cannot be taken back. */
    unsigned precautions =
        request->first_precautions | (output->hold && !request->write ? 0 : SPOOLS_ALL_ROWS);
    for (struct error cause = {0};;) {
        int status = resumer_begin(&resumer, output->digest && versions->may_lose_many, err);
        if (status == 0)
            status = attempt(request, versions, precautions, progress,
                             request->write ? &output->output : &resumer.output, err);
        if (status == 0)
            status = resumer_finish(&resumer, err);
        unsigned needed = precaution_for(status);
        bool has_diverged = status == -RESUMED_DIFFERENTLY && resumer.written && cause.code;
        if (status != -INPUT_CHANGED && !needed && !has_diverged)
            return status;
        cause = has_diverged ? cause : *err;
        *err = (struct error){0};
        bool may_go_on =
            needed ? !(precautions & needed) : !has_diverged && versions->changes < MOST_REPLANS;
        bool is_afresh = may_go_on && resumer_restart(&resumer);
        /* Only a late name has any bearing on what was written before it was found. */
        bool may_resume = may_go_on && !request->write &&
                          (needed ? needed != FINDS_ALL_NAMES : output->digest != NULL);
        if (!is_afresh && !may_resume)
            return cause.code != INPUT_CHANGED
                       ? error_set(err, EINVAL, "%s", cause.message)
                       : error_set(err, EIO, "%s; read the result again", cause.message);
        precautions |= needed;
        /* What a reader has seen was made of the versions at hand, so those stay if they can. */
        if (!needed && (!versions_note_change(versions) || is_afresh) &&
            open_inputs(request, versions, false, err) < 0)
            return error_status(err);
    }
}

static bool reads_heads(const struct request *request)
{
    const struct step *step = request->tree.root->steps;
    while (step && step->kind != STEP_HEAD && step->kind != STEP_BY && step->kind != STEP_AGG &&
           step->kind != STEP_SORT)
        step = step->next;
    return !request->write && !request->tree.has_pivot &&
           (request->leaf.kind >= LEAF_PLAN || (step && step->kind == STEP_HEAD));
}

static bool is_cancelled(struct cancel_token *cancel_token)
{
    return ((struct run_cancel_token *)cancel_token)->progress->cancelled;
}

struct run_cancel_token run_cancel_token_of(const struct progress *progress)
{
    return (struct run_cancel_token){{is_cancelled}, progress};
}

int request_run(struct request *request, struct progress *progress, struct restartable *output,
                struct error *err)
{
    struct run_cancel_token cancel_token = run_cancel_token_of(progress);
    struct cancel_token *earlier = cancel_token_adopt(&cancel_token.base);
    struct versions versions = {.engine = request->engine, .reads_heads = reads_heads(request)};
    request->output = output;
    int status = request->relation.query ? 0 : list_after_waiting(request, err);
    if (status == 0)
        status = open_inputs(request, &versions, true, err);
    if (status == 0)
        status = attempt_until_steady(request, &versions, progress, err);
    versions_close(&versions);
    cancel_token_adopt(earlier);
    return status;
}

static bool always(struct restartable *output)
{
    return true;
}

int request_check(struct request *request, struct progress *progress, struct error *err)
{
    return request_run(request, progress, &(struct restartable){.restart = always}, err);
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
