#include "formats/databases/hbase/gateway.h"

#include "engine/base/percent.h"
#include "engine/base/utf8.h"

/* The body is a line that repeats the status, and then perhaps a Java stack trace. */
static struct text reason_of(const struct http_reply *reply)
{
    struct text body = buffer_text(&reply->body);
    const char *end = body.data + body.size, *line_end = memchr(body.data, '\n', body.size);
    if (reply->status == 410)
        return text_of("the table is disabled");
    if (!line_end || line_end + 1 == end || *body.data == '<')
        return body;
    const char *begin = line_end + 1;
    for (const char *colon; (colon = memmem(begin, (size_t)(end - begin), "Exception: ", 11)) &&
                            !memchr(begin, ' ', (size_t)(colon - begin));)
        begin = colon + 11;
    return text_between(begin, end);
}

static int write_url(const struct hbase *hbase, struct hbase_call call, struct buffer *url,
                     struct error *err)
{
    url->size = 0;
    buffer_printf(url, "%s", hbase->client.origin);
    percent_encode_url(url, text_of(hbase->client.path), "/");
    /* With no namespace, a table called "status" or "namespaces" would be another resource. */
    buffer_printf(url, "/%s", *call.table && !strchr(call.table, ':') ? "default:" : "");
    percent_encode_url(url, text_of(call.table), ":");
    buffer_printf(url, "%s%s", *call.table ? "/" : "", call.resource);
    return buffer_check(url, err);
}

static struct http_request request_of(struct hbase_call call, const struct buffer *url)
{
    static const char *const headers[] = {"Encoding: b64", "Accept: application/x-protobuf",
                                          "Content-Type: application/x-protobuf", NULL};
    return (struct http_request){call.method, url->data, headers + !call.is_base64, call.body,
                                 .once = call.once};
}

static int check_reply(const struct hbase *hbase, const char *table, const struct http_reply *reply,
                       struct error *err)
{
    if (reply->status / 100 == 2)
        return 0;
    int code = reply->status == 404 ? ENOENT : reply->status == 403 ? EACCES : EIO;
    return http_refusal(&hbase->client, reply, code, table, reason_of(reply), err);
}

int hbase_call(struct hbase *hbase, struct hbase_call call, struct http_reply *reply,
               struct error *err)
{
    SCOPED_BUFFER url = {0};
    if (write_url(hbase, call, &url, err) < 0)
        return error_status(err);
    struct http_request request = request_of(call, &url);
    if (http_fetch(&hbase->client, &request, reply, err) < 0)
        return error_status(err);
    return check_reply(hbase, call.table, reply, err);
}

int hbase_exchange_begin(struct hbase *hbase, struct hbase_call call,
                         struct hbase_exchange *exchange, struct error *err)
{
    exchange->call = call;
    if (write_url(hbase, call, &exchange->url, err) < 0)
        return error_status(err);
    struct http_request request = request_of(call, &exchange->url);
    return http_fetch_begin(&hbase->client, &request, &exchange->reply, &exchange->pending, err);
}

int hbase_exchange_end(struct hbase *hbase, struct hbase_exchange *exchange, struct error *err)
{
    struct http_request request = request_of(exchange->call, &exchange->url);
    struct http_call *pending = exchange->pending;
    exchange->pending = NULL;
    if (http_fetch_end(&hbase->client, &request, pending, &exchange->reply, err) < 0)
        return error_status(err);
    return check_reply(hbase, exchange->call.table, &exchange->reply, err);
}

void hbase_exchange_free(struct hbase_exchange *exchange)
{
    http_end(exchange->pending);
    buffer_free(&exchange->url);
    http_reply_free(&exchange->reply);
}

int hbase_get_schema(struct hbase *hbase, const char *table, struct http_reply *schema,
                     struct error *err)
{
    struct error failure = {0};
    if (hbase_call(hbase, (struct hbase_call){"GET", table, .resource = "schema"}, schema,
                   &failure) < 0) {
        schema->body.size = 0;
        return failure.code == ENOENT ? 0 : error_copy(err, &failure);
    }
    return protobuf_find(buffer_text(&schema->body), SCHEMA_FAMILY).size
               ? 1
               : hbase_garbled(hbase, table, err);
}

struct text hbase_attribute(struct text schema, const char *name)
{
    for (struct protobuf reader = protobuf_of(schema); protobuf_seek(&reader, SCHEMA_ATTRIBUTE);)
        if (text_is(protobuf_find(reader.bytes, ATTRIBUTE_NAME), name))
            return protobuf_find(reader.bytes, ATTRIBUTE_VALUE);
    return text_of("");
}

int hbase_garbled(const struct hbase *hbase, const char *table, struct error *err)
{
    return error_set(err, EIO, "%s%s%s: the reply is not that of an HBase REST gateway",
                     hbase->source.name, *table ? "/" : "", table);
}

bool hbase_is_table_name(const char *name)
{
    const char *colon = strchr(name, ':'), *own = colon ? colon + 1 : name;
    for (const char *at = name; *at; at++)
        if (!is_letter(*at) && !is_digit(*at) && !(*at & 0x80) && *at != '_' && at != colon &&
            !(at > own && strchr("-.", *at)))
            return false;
    return *own && colon != name && utf8_valid_prefix(text_of(name)) == strlen(name);
}

/* The byte that text starting with one of our escapes, in capitals, stands for, or -1. */
static int escaped_byte(const char *at, const char *end)
{
    int byte = percent_decode_byte(text_between(at, end));
    if (byte < 0 || at[1] >= 'a' || at[2] >= 'a')
        return -1;
    return byte < ' ' || byte == '%' || byte >= 0x80 ? byte : -1;
}

void hbase_name_append(struct buffer *name, struct text column)
{
    const char *end = column.data + column.size, *valid_end = column.data;
    for (const char *at = column.data; at < end; at++) {
        if (at >= valid_end)
            valid_end = at + utf8_valid_prefix(text_between(at, end));
        if (at == valid_end || (uint8_t)*at < ' ' || escaped_byte(at, end) >= 0)
            percent_append_byte(name, *at);
        else
            buffer_append_byte(name, *at);
    }
}

void hbase_column_append(struct buffer *column, const char *name)
{
    for (const char *end = name + strlen(name); name < end;) {
        int byte = escaped_byte(name, end);
        buffer_append_byte(column, (char)(byte < 0 ? *name : byte));
        name += byte < 0 ? 1 : 3;
    }
}

/* The alphabet for URLs. The padding keeps a key from reading as "schema" or "scanner". */
void hbase_base64_append(struct buffer *resource, struct text bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t size = MIN(3, bytes.size - at);
        uint32_t group = 0;
        memcpy(&group, bytes.data + at, size);
        group = __builtin_bswap32(group);
        for (size_t digit = 0; digit < 4; digit++)
            buffer_append_byte(
                resource, (char)(digit <= size ? digits[group >> (26 - 6 * digit) & 63] : '='));
    }
}

void hbase_listed_append(struct buffer *list, struct text column)
{
    buffer_append_byte(list, '/');
    percent_encode_url(list, column, ":");
    buffer_append_byte(list, '/');
}

int hbase_is_listed(struct text list, struct text column, struct error *err)
{
    SCOPED_BUFFER listed = {0};
    hbase_listed_append(&listed, column);
    if (listed.failed)
        return error_no_memory(err);
    return list.size && memmem(list.data, list.size, listed.data, listed.size);
}
