#include "formats/stores/s3/signature.h"

#include "engine/base/buffer.h"
#include "engine/values/binary.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

struct hex {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
};

static struct hex hex_of(const uint8_t *digest)
{
    struct hex hex = {0};
    binary_put_hex(hex.text, (struct text){(const char *)digest, SHA256_DIGEST_LENGTH});
    return hex;
}

static struct hex hash_of(struct text text, struct arena *arena)
{
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    arena->failed |= !SHA256((const uint8_t *)text.data, text.size, digest);
    return hex_of(digest);
}

/* Each part of the scope makes the key for the next, and the last key signs the message. */
static struct hex sign(const struct signer *signer, const char *day, const char *message,
                       struct arena *arena)
{
    const char *const parts[] = {day, signer->region, "s3", "aws4_request", message};
    uint8_t digests[2][SHA256_DIGEST_LENGTH] = {0};
    struct text key = text_of(arena_printf(arena, "AWS4%s", signer->secret) ?: "");
    for (size_t i = 0; i < COUNT_OF(parts) && !arena->failed; i++) {
        arena->failed |= !HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)parts[i],
                               strlen(parts[i]), digests[i % 2], NULL);
        key = (struct text){(const char *)digests[i % 2], SHA256_DIGEST_LENGTH};
    }
    return hex_of(digests[0]);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool signer_add_headers(const struct signer *signer, const char *method, const char *path,
                        const char *query, struct text body, const char **headers,
                        struct arena *arena)
{
    size_t count = 0;
    while (headers[count])
        count++;
    headers[count++] = arena_printf(arena, "host:%s", signer->host);
    if (!signer->secret)
        return !arena->failed;
    char moment[sizeof "20260105T100000Z"], day[sizeof "20260105"] = {0};
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    memcpy(day, moment, sizeof day - 1);
    struct hex body_hash = hash_of(body, arena);
    headers[count++] = arena_printf(arena, "x-amz-content-sha256:%s", body_hash.text);
    headers[count++] = arena_printf(arena, "x-amz-date:%s", moment);
    if (signer->session_token)
        headers[count++] = arena_printf(arena, "x-amz-security-token:%s", signer->session_token);
    if (arena->failed)
        return false;
    qsort(headers, count, sizeof *headers, compare_strings);
    SCOPED_BUFFER canonical = {0};
    SCOPED_BUFFER names = {0};
    buffer_printf(&canonical, "%s\n%s\n%s\n", method, path, query);
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&canonical, "%s\n", headers[i]);
        buffer_printf(&names, "%s%.*s", i ? ";" : "", (int)strcspn(headers[i], ":"), headers[i]);
    }
    buffer_printf(&canonical, "\n%s\n%s", names.failed ? "" : names.data, body_hash.text);
    const char *scope = arena_printf(arena, "%s/%s/s3/aws4_request", day, signer->region);
    if (canonical.failed || names.failed || !scope)
        return false;
    const char *message = arena_printf(arena, ALGORITHM "\n%s\n%s\n%s", moment, scope,
                                       hash_of(buffer_text(&canonical), arena).text);
    headers[count] = arena_printf(
        arena, "authorization:" ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        signer->key, scope, names.data, sign(signer, day, message, arena).text);
    return !arena->failed;
}
