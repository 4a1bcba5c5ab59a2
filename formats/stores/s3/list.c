/* The keys below a prefix, as the entries of a folder. */
#include "engine/base/key_table.h"
#include "engine/base/percent.h"
#include "formats/sources/url.h"
#include "formats/stores/s3/bucket.h"
#include "formats/stores/s3/reply.h"

#include <stdlib.h>

struct empty_object {
    const char *name;
    struct identity identity;
};

struct lister {
    struct bucket *bucket;
    const char *path, *prefix;
    store_visitor *visit;
    void *context;
    /* Some programs mark a folder with an empty object of its name, so those are held back. */
    struct key_table folders;
    struct buffer empty_objects;
    struct arena arena, scratch;
    struct error *err;
};

/* NULL for a key that is not below the prefix. */
static char *take_name(struct lister *self, const char *key, bool is_encoded)
{
    char *name = arena_copy(&self->scratch, text_of(key));
    for (char *plus = name; is_encoded && plus && (plus = strchr(plus, '+'));)
        *plus = ' ';
    name = name && is_encoded ? url_decode(text_of(name), &self->scratch) : name;
    return name && !strncmp(name, self->prefix, strlen(self->prefix)) ? name + strlen(self->prefix)
                                                                      : NULL;
}

static int take_entry(struct lister *self, const xmlNode *element, bool is_encoded)
{
    bool is_folder = element_is(element, "CommonPrefixes");
    char *name = take_name(self, element_text(element, is_folder ? "Prefix" : "Key"), is_encoded);
    uint64_t size = strtoull(element_text(element, "Size"), NULL, 10);
    if (self->scratch.failed)
        return error_no_memory(self->err);
    if (name && !*name && !size)
        return 0;
    if (name)
        *strchrnul(name, '/') = '\0';
    if (!name || !*name || !strcmp(name, ".") || !strcmp(name, ".."))
        return error_set(
            self->err, EINVAL,
            "%s/%s has a key with an empty name, . or .. in it, which no path can reach",
            self->bucket->source.name, self->path);
    const char *path =
        arena_printf(&self->scratch, "%s%s", self->prefix + strlen(self->bucket->prefix), name);
    if (!path || (is_folder && key_table_add(&self->folders, text_of(name)) == KEY_ABSENT))
        return error_no_memory(self->err);
    struct store_entry entry = {
        is_folder ? ENTRY_FOLDER : ENTRY_FILE,
        .identity = s3_identity(self->bucket, path, element_text(element, "ETag"), size)};
    if (is_folder || size)
        return self->visit(self->context, name, &entry);
    buffer_append(&self->empty_objects,
                  &(struct empty_object){arena_copy(&self->arena, text_of(name)), entry.identity},
                  sizeof(struct empty_object));
    return self->arena.failed ? error_no_memory(self->err)
                              : buffer_check(&self->empty_objects, self->err);
}

/* `next` holds the token of this page, and is left with that of the next one, or empty. */
static int take_page(struct lister *self, struct buffer *next)
{
    SCOPED_HTTP_REPLY reply = {0};
    SCOPED_BUFFER query = {0};
    buffer_printf(&query, "%s", next->size ? "continuation-token=" : "");
    percent_encode_url(&query, buffer_text(next), "");
    buffer_printf(&query,
                  "%sdelimiter=%%2F&encoding-type=url&list-type=2&%sprefix=", next->size ? "&" : "",
                  self->visit ? "" : "max-keys=1&");
    percent_encode_url(&query, text_of(self->prefix), "");
    if (buffer_check(&query, self->err) < 0 ||
        s3_call(self->bucket, (struct s3_call){"GET", .query = query.data}, &reply, self->err) < 0)
        return error_status(self->err);
    SCOPED_DOCUMENT document = document_of(&reply);
    const char *token = element_text(document.root, "NextContinuationToken");
    bool goes_on = !strcmp(element_text(document.root, "IsTruncated"), "true");
    if (!element_is(document.root, "ListBucketResult") ||
        (goes_on && (!*token || text_is(buffer_text(next), token))))
        return s3_refusal(self->bucket, self->path, &reply, self->err);
    next->size = 0;
    buffer_printf(next, "%s", goes_on ? token : "");
    bool is_encoded = !strcmp(element_text(document.root, "EncodingType"), "url");
    int status = buffer_check(next, self->err);
    for (const xmlNode *element = document.root->children; element && status == 0;
         element = element->next) {
        if (element_is(element, "Contents") || element_is(element, "CommonPrefixes"))
            status = self->visit ? take_entry(self, element, is_encoded) : 1;
        arena_reset(&self->scratch);
    }
    return status;
}

int s3_list(struct bucket *bucket, const char *path, store_visitor *visit, void *context,
            struct error *err)
{
    SCOPED_BUFFER next = {0};
    struct lister self = {bucket, path, .visit = visit, .context = context, .err = err};
    self.prefix = arena_printf(&self.arena, "%s%s%s", bucket->prefix, path, *path ? "/" : "");
    int status = self.prefix ? take_page(&self, &next) : error_no_memory(err);
    while (status == 0 && next.size)
        status = take_page(&self, &next);
    const struct empty_object *empty = BUFFER_ITEMS(&self.empty_objects, struct empty_object);
    for (size_t i = 0; i < BUFFER_COUNT(&self.empty_objects, struct empty_object) && status == 0;
         i++)
        if (key_table_find(&self.folders, text_of(empty[i].name)) == KEY_ABSENT)
            status = visit(context, empty[i].name,
                           &(struct store_entry){ENTRY_FILE, .identity = empty[i].identity});
    key_table_free(&self.folders);
    buffer_free(&self.empty_objects);
    arena_free(&self.arena);
    arena_free(&self.scratch);
    return status;
}
