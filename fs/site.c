#include "fs/site.h"

#include "engine/jobs/spark/message.h"
#include "formats/registry.h"
#include "formats/stores/local/local.h"

#include <openssl/crypto.h>
#include <stdlib.h>

/* A source, or with no name the input folders. */
struct site_place {
    struct source_settings settings;
    struct source *source;
    struct store *local;
    struct container_store files;
};

int site_describe(struct setup *setup, char *const *folders, int count, struct text *out,
                  struct error *err)
{
    const struct buffer *sections = &setup->sources.config.sections;
    SCOPED_BUFFER site = {0};
    buffer_append_varint(&site, BUFFER_COUNT(sections, struct source_section));
    for (size_t i = 0; i < BUFFER_COUNT(sections, struct source_section); i++) {
        const struct source_settings *source =
            &BUFFER_ITEMS(sections, struct source_section)[i].settings;
        field_put_string(&site, source->name);
        field_put_string(&site, source->url);
        field_put_string(&site, source->ca_file);
        field_put_string(&site, source->endpoint);
        field_put_string(&site, source->region);
        field_put_string(&site, source->folder);
        buffer_append_varint(&site, source->timeout_seconds);
    }
    buffer_append_varint(&site, (uint64_t)count);
    for (int i = 0; i < count; i++) {
        char *path = realpath(folders[i], NULL);
        if (!path)
            return error_from_errno(err, "open", folders[i]);
        field_put_string(&site, path);
        free(path);
    }
    *out = (struct text){arena_copy(&setup->arena, buffer_text(&site)), site.size};
    return out->data && !site.failed ? 0 : error_no_memory(err);
}

static int open_source(struct site_place *place, struct error *err)
{
    const char *url = place->settings.url;
    struct text prefix = {url, strcspn(url, ":")};
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
        return error_set(err, EIO, "could not start OpenSSL");
    for (const struct scheme *const *scheme = REGISTRY_SCHEMES; *scheme; scheme++)
        for (size_t i = 0; i < COUNT_OF((*scheme)->names) && (*scheme)->names[i]; i++)
            if (text_is(prefix, (*scheme)->names[i]))
                return (*scheme)->open(&place->settings, &place->source, err);
    return error_set(err, EINVAL, "the source %s has an unknown url", place->settings.name);
}

static int open_folders(struct site_place *place, const char *from, struct arena *arena,
                        struct error *err)
{
    size_t count = varint_take(&from);
    char **folders = ARENA_NEW(arena, char *, count);
    if (!folders)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        folders[i] = (char *)field_take_string(&from);
    place->local = local_store_open(folders, (int)count, err);
    return place->local ? 0 : error_status(err);
}

/* The settings of the source of that name, or none. Leaves `from` at the folders. */
static struct source_settings find_source(const char **from, struct text name)
{
    static const char *const nothing[] = {NULL};
    struct source_settings found = {0};
    for (size_t left = varint_take(from); left; left--) {
        struct source_settings each = {.name = field_take(from).data, .hidden = nothing};
        each.url = field_take_string(from);
        each.ca_file = field_take_string(from);
        each.endpoint = field_take_string(from);
        each.region = field_take_string(from);
        each.folder = field_take_string(from);
        each.timeout_seconds = (unsigned)varint_take(from);
        found = text_is(name, each.name) ? each : found;
    }
    return found;
}

static struct site_place *find_place(struct site_store *store, struct text name, struct error *err)
{
    const char *from = store->site.data;
    struct source_settings settings = find_source(&from, name);
    struct site_place **known = BUFFER_ITEMS(&store->places, struct site_place *);
    for (size_t i = 0; i < BUFFER_COUNT(&store->places, struct site_place *); i++)
        if (known[i]->settings.name == settings.name)
            return known[i];
    struct site_place *place = ARENA_NEW(&store->arena, struct site_place, 1);
    if (!place || !buffer_reserve(&store->places, sizeof(void *))) {
        error_no_memory(err);
        return NULL;
    }
    place->settings = settings;
    if ((settings.name ? open_source(place, err) : open_folders(place, from, &store->arena, err)) <
        0)
        return NULL;
    container_store_init(&place->files, place->source ? place->source->store : place->local,
                         REGISTRY_CONTAINERS, getenv("TMPDIR") ?: "/tmp");
    buffer_append(&store->places, &place, sizeof(void *));
    return place;
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    struct text name = {path, strcspn(path, "/")};
    struct site_place *place = find_place((struct site_store *)store, name, err);
    if (!place)
        return error_status(err);
    if (place->source)
        path += name.size + (path[name.size] == '/');
    return place->files.base.open(&place->files.base, path, out, err);
}

void site_store_init(struct site_store *store)
{
    *store = (struct site_store){.base.open = open_path};
}

void site_store_free(struct site_store *store)
{
    for (size_t i = 0; i < BUFFER_COUNT(&store->places, struct site_place *); i++) {
        struct site_place *place = BUFFER_ITEMS(&store->places, struct site_place *)[i];
        if (place->source)
            place->source->close(place->source);
        local_store_close(place->local);
    }
    buffer_free(&store->places);
    arena_free(&store->arena);
}
