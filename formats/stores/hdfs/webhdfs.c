#include "formats/stores/hdfs/webhdfs.h"

#include "engine/base/alloc_guard.h"
#include "engine/base/clock.h"
#include "engine/base/hash.h"
#include "engine/base/percent.h"
#include "engine/base/utf8.h"

#include <jansson.h>
#include <stdlib.h>

static json_t *parse(const struct http_reply *reply)
{
    return alloc_guard_load_json(buffer_text(&reply->body), 0, NULL);
}

static const char *string_at(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static uint64_t number_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* Most failures share the status 403. */
static int code_of(const char *exception, const char *message)
{
    static const struct {
        const char *exception;
        int code;
    } codes[] = {{"FileNotFoundException", ENOENT},
                 {"FileAlreadyExistsException", EEXIST},
                 {"AlreadyBeingCreatedException", EEXIST},
                 {"ParentNotDirectoryException", ENOTDIR},
                 {"AccessControlException", EACCES},
                 {"SecurityException", EACCES},
                 {"DSQuotaExceededException", EDQUOT},
                 {"NSQuotaExceededException", EDQUOT},
                 {"SafeModeException", EROFS},
                 {"InvalidPathException", EINVAL}};
    if (strstr(message, "(is not a directory)"))
        return ENOTDIR;
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (!strcmp(exception, codes[i].exception))
            return codes[i].code;
    return EIO;
}

int hdfs_refusal(const struct hdfs *hdfs, const char *path, const struct http_reply *reply,
                 struct error *err)
{
    json_auto_t *document = parse(reply);
    const json_t *remote = json_object_get(document, "RemoteException");
    const char *exception = string_at(remote, "exception"), *message = string_at(remote, "message");
    if (!strcmp(exception, "StandbyException"))
        message = "this NameNode is on standby; name the active one in the url";
    else if (!remote && reply->status < 500)
        message = "the reply is not from WebHDFS; the url needs the NameNode's web port";
    return http_refusal(&hdfs->client, reply, code_of(exception, message), path, text_of(message),
                        err);
}

int hdfs_call(struct hdfs *hdfs, struct hdfs_call call, struct http_reply *reply, struct error *err)
{
    SCOPED_BUFFER url = {0};
    buffer_printf(&url, "%s", hdfs->client.origin);
    percent_encode_url(&url, text_of(hdfs->prefix), "/");
    buffer_printf(&url, "/webhdfs/v1");
    percent_encode_url(&url, text_of(hdfs->root), "/");
    buffer_printf(&url, "/");
    percent_encode_url(&url, text_of(call.path), "/");
    bool names_user = !hdfs->client.uses_kerberos;
    buffer_printf(&url, "?op=%s%s", call.operation, names_user ? "&user.name=" : "");
    percent_encode_url(&url, text_of(names_user ? hdfs->user : ""), "");
    if (call.name) {
        buffer_printf(&url, "&%s=", call.name);
        percent_encode_url(&url, text_of(call.value), "/");
    }
    struct http_request request = {call.method, url.data, .once = call.once,
                                   .follows =
                                       !call.gives_location && !strncmp(call.operation, "OPEN", 4),
                                   .measures = call.measures};
    if (buffer_check(&url, err) < 0 || http_fetch(&hdfs->client, &request, reply, err) < 0)
        return error_status(err);
    bool is_good =
        call.gives_location ? reply->status == 307 && reply->location.size : reply->status == 200;
    /* Kerberos may have been turned on meanwhile, and then a user who is named is refused. */
    if (names_user && hdfs->client.uses_kerberos && (!is_good || call.gives_location))
        return hdfs_call(hdfs, call, reply, err);
    return is_good ? 0 : hdfs_refusal(hdfs, call.path, reply, err);
}

int hdfs_do(struct hdfs *hdfs, struct hdfs_call call, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    return hdfs_call(hdfs, call, &reply, err);
}

int hdfs_is_open(struct hdfs *hdfs, const char *path, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    struct hdfs_call call = {"GET", path, .operation = "GET_BLOCK_LOCATIONS&offset=0&length=1"};
    if (hdfs_call(hdfs, call, &reply, err) < 0)
        return error_status(err);
    json_auto_t *document = parse(&reply);
    const json_t *is_open =
        json_object_get(json_object_get(document, "LocatedBlocks"), "isUnderConstruction");
    return json_is_boolean(is_open) ? json_is_true(is_open) : hdfs_refusal(hdfs, path, &reply, err);
}

int hdfs_get_usage(struct hdfs *hdfs, const char *path, struct hdfs_usage *out, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    if (hdfs_call(hdfs, (struct hdfs_call){"GET", path, .operation = "GETCONTENTSUMMARY"}, &reply,
                  err) < 0)
        return error_status(err);
    json_auto_t *document = parse(&reply);
    const json_t *summary = json_object_get(document, "ContentSummary");
    *out = (struct hdfs_usage){number_at(summary, "length"), number_at(summary, "spaceConsumed")};
    return summary ? 0 : hdfs_refusal(hdfs, path, &reply, err);
}

int hdfs_get_acl(struct hdfs *hdfs, const char *path, struct buffer *entries, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    if (hdfs_call(hdfs, (struct hdfs_call){"GET", path, .operation = "GETACLSTATUS"}, &reply, err) <
        0)
        return error_status(err);
    json_auto_t *document = parse(&reply);
    const json_t *list = json_object_get(json_object_get(document, "AclStatus"), "entries");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *entry = json_string_value(json_array_get(list, i));
        if (!entry)
            return hdfs_refusal(hdfs, path, &reply, err);
        buffer_printf(entries, ",%s", entry);
    }
    return json_is_array(list) ? buffer_check(entries, err) : hdfs_refusal(hdfs, path, &reply, err);
}

static bool read_status(const struct hdfs *hdfs, const json_t *object, struct hdfs_status *out)
{
    const char *type = string_at(object, "type"), *origin = hdfs->client.origin;
    /* A new file has a new id, and an append changes the length. */
    int64_t modified = (int64_t)(number_at(object, "modificationTime") * NANOS_PER_MILLI);
    *out = (struct hdfs_status){
        .entry = {.kind = !strcmp(type, "FILE")        ? ENTRY_FILE
                          : !strcmp(type, "DIRECTORY") ? ENTRY_FOLDER
                                                       : ENTRY_OTHER,
                  .is_link = !strcmp(type, "SYMLINK"),
                  .identity = {.device = XXH3_64bits(origin, strlen(origin)),
                               .inode = number_at(object, "fileId"),
                               .size = number_at(object, "length"),
                               .modified_nanos = modified,
                               .changed_nanos = modified}},
        .replication =
            json_is_true(json_object_get(object, "ecBit")) ? 0 : number_at(object, "replication"),
        .permission = (unsigned)strtoul(string_at(object, "permission"), NULL, 8),
        .has_acl = json_is_true(json_object_get(object, "aclBit"))};
    snprintf(out->group, sizeof out->group, "%s", string_at(object, "group"));
    return *type && json_is_integer(json_object_get(object, "length"));
}

bool hdfs_is_legal(const char *path)
{
    return !strchr(path, ':') && utf8_valid_prefix(text_of(path)) == strlen(path);
}

int hdfs_check_path(const char *path, struct error *err)
{
    if (!hdfs_is_legal(path))
        return error_set(err, EINVAL, "%s: a path in HDFS is UTF-8 and holds no colon", path);
    return 0;
}

int hdfs_find(struct hdfs *hdfs, const char *path, struct hdfs_status *out, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    struct error failure = {0};
    *out = (struct hdfs_status){0};
    if (!hdfs_is_legal(path))
        return 0;
    if (hdfs_call(hdfs, (struct hdfs_call){"GET", path, .operation = "GETFILESTATUS"}, &reply,
                  &failure) < 0)
        return failure.code == ENOENT || failure.code == ENOTDIR ? 0 : error_copy(err, &failure);
    json_auto_t *document = parse(&reply);
    return read_status(hdfs, json_object_get(document, "FileStatus"), out)
               ? 1
               : hdfs_refusal(hdfs, path, &reply, err);
}

static const char *name_at(const json_t *page, size_t place)
{
    return string_at(json_array_get(page, place), "pathSuffix");
}

int hdfs_list(struct hdfs *hdfs, const char *path, hdfs_visitor *visit, void *context,
              struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    SCOPED_BUFFER last = {0};
    for (json_int_t remaining = 1; remaining;) {
        /* Hadoop 3.5 ignores the documented spelling, startAfter. */
        struct hdfs_call call = {"GET", path, "LISTSTATUS_BATCH",
                                 .name = last.size ? "startafter" : NULL, .value = last.data};
        if (buffer_check(&last, err) < 0 || hdfs_call(hdfs, call, &reply, err) < 0)
            return error_status(err);
        json_auto_t *document = parse(&reply);
        json_t *page = NULL;
        if (json_unpack(document, "{s:{s:{s:{s:o}},s:I}}", "DirectoryListing", "partialListing",
                        "FileStatuses", "FileStatus", &page, "remainingEntries", &remaining) < 0 ||
            !json_is_array(page) || (remaining && !json_array_size(page)))
            return hdfs_refusal(hdfs, path, &reply, err);
        for (size_t i = 0; i < json_array_size(page); i++) {
            struct hdfs_status status;
            const char *name = name_at(page, i);
            /* A file lists as itself, with no name. */
            if (!*name)
                return error_set(err, ENOTDIR, "%s/%s is not a folder", hdfs->source.name, path);
            if (!read_status(hdfs, json_array_get(page, i), &status) ||
                text_is(buffer_text(&last), name))
                return hdfs_refusal(hdfs, path, &reply, err);
            int outcome = visit(context, name, &status);
            if (outcome)
                return outcome;
        }
        last.size = 0;
        buffer_printf(&last, "%s", name_at(page, json_array_size(page) - 1));
    }
    return 0;
}
