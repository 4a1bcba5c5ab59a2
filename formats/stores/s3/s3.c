#include "formats/stores/s3/s3.h"

#include "engine/base/percent.h"
#include "engine/base/utf8.h"
#include "formats/sources/url.h"
#include "formats/stores/s3/bucket.h"

#include <libxml/parser.h>
#include <stdlib.h>

enum { MOST_KEY_BYTES = 1024 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static struct bucket *of_store(struct store *store)
{
    return CONTAINER_OF(store, struct bucket, store);
}

/* An empty object may only mark a folder. */
static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    struct bucket *bucket = of_store(store);
    struct object object = {0};
    bool is_legal = strlen(bucket->prefix) + strlen(path) < MOST_KEY_BYTES &&
                    utf8_valid_prefix(text_of(path)) == strlen(path);
    int is_object = is_legal && *path ? s3_find(bucket, path, &object, err) : 0;
    int is_folder = is_object < 0 || object.identity.size || !is_legal ? 0
                    : *path ? s3_list(bucket, path, NULL, NULL, err)
                            : 1;
    if (is_object < 0 || is_folder < 0)
        return error_status(err);
    *out = (struct store_entry){is_folder ? ENTRY_FOLDER : ENTRY_FILE,
                                .identity =
                                    is_folder ? s3_identity(bucket, path, "", 0) : object.identity};
    return is_folder || is_object
               ? 0
               : error_set(err, ENOENT, "%s/%s does not exist", bucket->source.name, path);
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    return s3_list(of_store(store), path, visit, context, err);
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    return s3_stream_open(of_store(store), path, out, err);
}

static void close_source(struct source *source)
{
    http_client_free(&((struct bucket *)source)->client);
    arena_free(&((struct bucket *)source)->arena);
    free(source);
}

/* NULL if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Nothing else is tried: no profile, and no metadata service. */
static int find_keys(struct bucket *bucket, const char *own_key,
                     const struct source_settings *settings, struct error *err)
{
    struct signer *signer = &bucket->signer;
    signer->key = settings->password && own_key ? own_key : variable("AWS_ACCESS_KEY_ID");
    signer->secret = settings->password ? settings->password : variable("AWS_SECRET_ACCESS_KEY");
    signer->session_token = settings->password ? NULL : variable("AWS_SESSION_TOKEN");
    signer->key = signer->key ? signer->key : own_key;
    if (signer->secret && !signer->key)
        return error_set(err, EINVAL, "a secret key needs its access key, as in s3://KEY@BUCKET");
    if (strpbrk(signer->key ?: "", "\r\n") || strpbrk(signer->session_token ?: "", "\r\n"))
        return error_set(err, EINVAL, "the access key or the session token has a line break in it");
    return 0;
}

/* Amazon's certificate covers no bucket with a dot in its name. */
static int find_endpoint(struct bucket *bucket, const char *name,
                         const struct source_settings *settings, struct error *err)
{
    struct arena *arena = &bucket->arena;
    const char *region = bucket->signer.region = settings->region ?: variable("AWS_REGION") ?: variable("AWS_DEFAULT_REGION") ?: "us-east-1";
    const char *url = settings->endpoint ?: variable("AWS_ENDPOINT_URL_S3") ?: variable("AWS_ENDPOINT_URL");
    bool is_in_host = !url && !strpbrk(name, "._");
    if (region[strspn(region, NAME_CHARACTERS)] || strchr(region, '.'))
        return error_set(err, EINVAL, "region takes a name such as eu-west-1");
    url =
        url
            ?: arena_printf(arena, "https://%s%ss3.%s.amazonaws.com%s", is_in_host ? name : "",
                            is_in_host ? "." : "", region, strncmp(region, "cn-", 3) ? "" : ".cn");
    if (!url)
        return error_no_memory(err);
    bool is_secure = !strncmp(url, "https://", 8);
    bucket->connection = (struct source_settings){settings->name, url, .ca_file = settings->ca_file,
                                                  .timeout_seconds = settings->timeout_seconds};
    if ((!is_secure && strncmp(url, "http://", 7) != 0) || strpbrk(url, "@?#"))
        return error_set(err, EINVAL,
                         "write the endpoint as https://HOST[:PORT] or http://HOST[:PORT]");
    if (http_client_init(&bucket->client, &bucket->connection, is_secure, is_secure ? 443 : 80,
                         err) < 0)
        return error_status(err);
    bucket->client.offers_kerberos = false;
    const char *host = strstr(url, "://") + 3;
    SCOPED_BUFFER root = {0};
    percent_encode_url(&root, text_of(bucket->client.path), "/");
    buffer_printf(&root, "%s%s", is_in_host ? "" : "/", is_in_host ? "" : name);
    bucket->root = arena_copy(arena, buffer_text(&root));
    bucket->signer.host = arena_copy(arena, (struct text){host, strcspn(host, "/")});
    return arena->failed ? error_no_memory(err) : buffer_check(&root, err);
}

static int read_url(struct bucket *bucket, const struct source_settings *settings,
                    struct error *err)
{
    struct arena *arena = &bucket->arena;
    const char *start = strstr(settings->url, "://") ? strstr(settings->url, "://") + 3 : "";
    const char *end = strchrnul(start, '/'), *sign = memchr(start, '@', (size_t)(end - start));
    const char *name = arena_copy(arena, text_between(sign ? sign + 1 : start, end));
    const char *key = sign ? url_decode(text_between(start, sign), arena) : NULL;
    const char *prefix = url_decode(text_of(end + strspn(end, "/")), arena);
    if (arena->failed)
        return error_no_memory(err);
    if (!*name || name[strspn(name, NAME_CHARACTERS)] || strchr(end, '?'))
        return error_set(err, EINVAL, "write the url as s3://[KEY@]BUCKET[/PREFIX]");
    bucket->prefix = arena_printf(arena, "%s%s", prefix,
                                  *prefix && prefix[strlen(prefix) - 1] != '/' ? "/" : "");
    return find_keys(bucket, key, settings, err) < 0 ? error_status(err)
                                                     : find_endpoint(bucket, name, settings, err);
}

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    struct bucket *bucket = malloc(sizeof *bucket);
    if (!bucket)
        return error_no_memory(err);
    *bucket = (struct bucket){.source = {.name = settings->name,
                                         .writable = settings->writable,
                                         .store = &bucket->store,
                                         .deliver = s3_deliver,
                                         .create_file = s3_create_file,
                                         .remove_file = s3_remove_file,
                                         .close = close_source},
                              .store = {.stat = stat_path, .list = list, .open = open_path},
                              .merge_lock = PTHREAD_MUTEX_INITIALIZER};
    xmlInitParser();
    if (read_url(bucket, settings, err) < 0) {
        close_source(&bucket->source);
        return error_status(err);
    }
    *out = &bucket->source;
    return 0;
}

const struct scheme s3_scheme = {.names = {"s3", "s3a"}, .has_endpoint = true, .open = open_source};
