/* The files of a source, with the rotated ones that lie beside them. */
#include "engine/base/path.h"
#include "engine/follow/tracker.h"
#include "engine/jobs/increment/inventory.h"

#include <stdlib.h>

/* The path needs slack. NULL if memory runs out. */
static struct place *add_place(struct inventory *self, const char *path)
{
    uint32_t id = key_table_add(&self->paths, text_of(path));
    buffer_fill(&self->places, 0,
                id == BUFFER_COUNT(&self->places, struct place) ? sizeof(struct place) : 0);
    return id == KEY_ABSENT || self->places.failed ? NULL
                                                   : BUFFER_ITEMS(&self->places, struct place) + id;
}

struct place inventory_place(const struct inventory *self, struct text path)
{
    uint32_t id = key_table_find(&self->paths, path);
    return id == KEY_ABSENT ? (struct place){0} : BUFFER_ITEMS(&self->places, struct place)[id];
}

bool inventory_may_grow(const struct inventory *self, const struct found_file *file)
{
    return file->view.listed.format->may_grow && !read_options_need_end(&self->query->read);
}

int inventory_open(const struct inventory *self, struct found_file *file, struct input_file *room,
                   struct input **out, struct error *err)
{
    *room = file->view.listed;
    file->view.end = room->identity.size;
    if (inventory_may_grow(self, file) && !input_file_is_decoded(room))
        *room = file_view_input(&file->view, 0);
    return input_open(room, false, out, err);
}

/* The shortest start of the path that is, or has been, a file's; if the rest is as in app.log.1. */
static const char *find_live(struct inventory *self, const char *path)
{
    for (const char *end = path_base(path); (end = strpbrk(end + !!*end, ".-_"));) {
        if (!is_digit(end[1]) ||
            key_table_find(&self->paths, text_between(path, end)) == KEY_ABSENT)
            continue;
        const char *live = arena_copy(&self->arena, text_between(path, end));
        return live && path_is_rotated(path, live) ? live : NULL;
    }
    return NULL;
}

struct sibling_walk {
    struct inventory *inventory;
    struct buffer *siblings; /* struct found_file */
    struct path folder;
};

/* Only digits may follow the live name, since app.log.1.sha256 and app.log.1.tmp have no rows. */
static int add_sibling(void *context, const char *name, const struct store_entry *entry)
{
    const struct sibling_walk *walk = context;
    struct inventory *self = walk->inventory;
    const struct catalog *catalog = self->engine->catalog;
    const struct read_options *options = &self->query->read;
    const char *path =
        entry->kind == ENTRY_FILE && text_has_digit(text_of(name))
            ? arena_copy(&self->arena, text_of(path_join(walk->folder.text, name).text))
            : NULL;
    const char *live = path ? find_live(self, path) : NULL;
    if (!live || inventory_place(self, text_of(path)).found)
        return 0;
    struct text stem = text_of(path);
    const struct codec *compression = catalog_strip_compression(catalog, &stem);
    const struct found_file *model = inventory_place(self, text_of(live)).found;
    const struct format *format =
        model ? model->view.listed.format
              : options->format ?: catalog_format_of_file(catalog, text_of(live));
    if (!format || !format->may_grow ||
        strlen(live) + strspn(path + strlen(live), "0123456789.-_T") < stem.size)
        return 0;
    struct found_file file = {
        .view.listed = {path, catalog->store, entry->identity, .access = entry->access,
                        .format = format, .compression = compression,
                        .transcoder = options->encoding ? catalog->transcoder : NULL,
                        .encoding = options->encoding},
        .is_beside = true};
    buffer_append(walk->siblings, &file, sizeof file);
    return 0;
}

static int find_siblings(struct inventory *self, struct buffer *siblings, struct error *err)
{
    struct store *store = self->engine->catalog->store;
    SCOPED_KEY_TABLE folders = {0};
    for (uint32_t id = 0, count = self->paths.count; id < count; id++) {
        struct place place = BUFFER_ITEMS(&self->places, struct place)[id];
        const struct input_file *listed = place.found ? &place.found->view.listed : NULL;
        struct sibling_walk walk = {self, siblings,
                                    path_parent(listed ? listed->path : place.known->path)};
        struct error failure = {0};
        uint32_t known = folders.count;
        if (listed &&
            (!listed->format->may_grow || listed->compression || listed->access != ACCESS_ANYWHERE))
            continue;
        if (key_table_add(&folders, text_of(walk.folder.text)) == KEY_ABSENT)
            return error_no_memory(err);
        if (folders.count > known &&
            store->list(store, walk.folder.text, add_sibling, &walk, &failure) < 0 &&
            failure.code != ENOENT)
            return error_copy(err, &failure);
    }
    return 0;
}

static int place_found(struct inventory *self, struct error *err)
{
    struct found_file *file;
    if (self->found.failed || self->arena.failed)
        return error_no_memory(err);
    FOR_FOUND_FILES (file, self) {
        struct place *place = add_place(self, file->view.listed.path);
        if (!place)
            return error_no_memory(err);
        place->found = file;
    }
    return 0;
}

static bool was_file(const struct inventory *self, const char *path)
{
    for (size_t i = 0; i < BUFFER_COUNT(self->known, struct known_file); i++)
        if (!strcmp(BUFFER_ITEMS(self->known, struct known_file)[i].path, path))
            return true;
    return false;
}

static int add_listed(struct inventory *self, struct error *err)
{
    self->listing.awaits_files = true;
    if (listing_make(self->engine->catalog, self->query, NULL, &self->listing, err) < 0)
        return error_status(err);
    if (self->listing.lacks_source && !was_file(self, self->query->source))
        return error_set(err, EINVAL, "no input q/%s", self->query->source);
    for (uint32_t place = 0; place < listing_count(&self->listing); place++) {
        struct found_file file = {.view.listed = *listing_file(&self->listing, place)};
        if (file.view.listed.access == ACCESS_LIVE)
            return error_set(err, EINVAL, "%s is a table, and has no lines; say new = COLUMN",
                             file.view.listed.path);
        file.view.listed.path = arena_copy(&self->arena, text_of(file.view.listed.path));
        buffer_append(&self->found, &file, sizeof file);
    }
    return place_found(self, err);
}

/* Rotated files come first, oldest first, so that a log's rows keep their order. */
static int compare_files(const void *a, const void *b)
{
    const struct found_file *x = a, *y = b;
    const struct input_file *first = &x->view.listed, *second = &y->view.listed;
    if (x->live && y->live)
        return COMPARE(first->identity.modified_nanos, second->identity.modified_nanos)
                   ?: -strverscmp(first->path, second->path);
    return COMPARE(!x->live, !y->live) ?: path_compare(first->path, second->path);
}

int inventory_list(struct inventory *self, struct error *err)
{
    SCOPED_BUFFER siblings = {0};
    struct found_file *file;
    if (add_listed(self, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(self->known, struct known_file); i++) {
        const struct known_file *known = BUFFER_ITEMS(self->known, struct known_file) + i;
        struct place *place = known->gone_since ? &(struct place){0} : add_place(self, known->path);
        if (!place)
            return error_no_memory(err);
        place->known = known;
    }
    if (find_siblings(self, &siblings, err) < 0 || buffer_check(&siblings, err) < 0)
        return error_status(err);
    buffer_append_text(&self->found, buffer_text(&siblings));
    FOR_FOUND_FILES (file, self) {
        file->live = find_live(self, file->view.listed.path);
        struct place *place = file->live ? add_place(self, file->live) : NULL;
        if (place)
            place->has_rotations = true;
    }
    if (self->found.size)
        qsort(self->found.data, BUFFER_COUNT(&self->found, struct found_file), sizeof *file,
              compare_files);
    return place_found(self, err);
}

void inventory_free(struct inventory *self)
{
    struct found_file *file;
    FOR_FOUND_FILES (file, self)
        stream_close(&file->view.unpacked);
    listing_free(&self->listing);
    buffer_free(&self->found);
    buffer_free(&self->owners);
    key_table_free(&self->paths);
    buffer_free(&self->places);
    arena_free(&self->arena);
}
