/*
 * The files that count are those of the writes that were committed before the listing began. Only
 * a replacement takes files away, so only one of those has the listing made again.
 */
#include "engine/query/committed.h"

int commit_view_add_home(struct commit_view *view, const char *folder, struct error *err)
{
    uint32_t known = view->homes.count;
    struct path home = journal_home(folder);
    if (key_table_add(&view->homes, (struct text){home.text, strlen(home.text) + 1}) == KEY_ABSENT)
        return error_no_memory(err);
    return view->homes.count > known;
}

static int read_all(const struct commit_view *view, struct journal *out, struct error *err)
{
    for (uint32_t id = 0; id < view->homes.count; id++)
        if (journal_read(view->store, key_table_key(&view->homes, id).data, out, err) < 0)
            return error_status(err);
    return 0;
}

int commit_view_begin(struct commit_view *view, struct error *err)
{
    journal_free(&view->before);
    view->before = (struct journal){0};
    return read_all(view, &view->before, err);
}

static struct text token_of(const struct input_file *file)
{
    return part_file_token(path_base(file->path));
}

static struct text folder_of(const struct input_file *file)
{
    return text_between(file->path, path_base(file->path));
}

static bool has_new_replacement(const struct journal *before, const struct journal *after)
{
    for (uint32_t id = 0; id < after->tokens.count; id++) {
        struct text token = key_table_key(&after->tokens, id);
        if (entries_show_replacement(journal_entries_of(after, token)) &&
            !entries_show_replacement(journal_entries_of(before, token)))
            return true;
    }
    return false;
}

/* Its write has yet to remove the other files of its folder. */
static bool is_replacing(const struct commit_view *view, const struct input_file *file)
{
    unsigned bits = token_of(file).size ? journal_entries_of(&view->before, token_of(file)) : 0;
    return entries_show_replacement(bits) && !(bits & JOURNAL_CLEANED);
}

/* A file whose write is in no journal was copied here without one. */
static bool is_committed(const struct commit_view *view, const struct journal *after,
                         const struct input_file *file)
{
    struct text token = token_of(file);
    return !token.size || !journal_entries_of(after, token) ||
           entries_show_commit(journal_entries_of(&view->before, token));
}

static int keep_committed(const struct commit_view *view, const struct journal *after,
                          struct listing *listing, struct error *err)
{
    SCOPED_KEY_TABLE replaced = {0};
    uint32_t count = listing_count(listing), kept = 0;
    for (uint32_t place = 0; place < count; place++)
        if (is_replacing(view, listing_file(listing, place)) &&
            key_table_add(&replaced, folder_of(listing_file(listing, place))) == KEY_ABSENT)
            return error_no_memory(err);
    for (uint32_t place = 0; place < count; place++) {
        const struct input_file *file = listing_file(listing, place);
        const char *reason =
            !is_committed(view, after, file) ? "its write is not committed"
            : key_table_find(&replaced, folder_of(file)) != KEY_ABSENT && !is_replacing(view, file)
                ? "a write has replaced it"
                : NULL;
        if (!reason)
            *listing_file(listing, kept++) = *file;
        else if (listing_pass_over(listing, file->path, reason, err) < 0)
            return error_status(err);
    }
    listing->files.size = kept * sizeof(struct input_file);
    return 0;
}

int commit_view_apply(struct commit_view *view, struct listing *listing, struct error *err)
{
    int has_news = 0;
    for (uint32_t place = 0; place < listing_count(listing) && has_news >= 0; place++) {
        const struct input_file *file = listing_file(listing, place);
        if (token_of(file).size && file->access == ACCESS_ANYWHERE)
            has_news = commit_view_add_home(view, path_parent(file->path).text, err) ?: has_news;
    }
    if (has_news || !view->homes.count)
        return has_news;
    SCOPED_JOURNAL after = {0};
    if (read_all(view, &after, err) < 0)
        return error_status(err);
    return has_new_replacement(&view->before, &after) ? 1
                                                      : keep_committed(view, &after, listing, err);
}

void commit_view_free(struct commit_view *view)
{
    key_table_free(&view->homes);
    journal_free(&view->before);
}
