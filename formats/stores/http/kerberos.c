#include "formats/stores/http/kerberos.h"

#include <gssapi/gssapi_krb5.h>
#include <openssl/evp.h>

struct login {
    OM_uint32 major, minor;
    gss_name_t user, service;
    gss_cred_id_t credential;
    gss_ctx_id_t context;
    gss_buffer_desc token;
};

static void login_free(struct login *login)
{
    OM_uint32 ignored;
    gss_release_buffer(&ignored, &login->token);
    if (login->context)
        gss_delete_sec_context(&ignored, &login->context, GSS_C_NO_BUFFER);
    gss_release_cred(&ignored, &login->credential);
    gss_release_name(&ignored, &login->service);
    gss_release_name(&ignored, &login->user);
}

/* From RFC 1964. Using the library's own variables for them would load it with the program. */
static gss_OID_desc kerberos = {9, "\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"},
                    user_name = {10, "\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x01"},
                    service_name = {10, "\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04"};

static bool import_name(struct login *login, const char *name, gss_OID type, gss_name_t *out)
{
    gss_buffer_desc text = {strlen(name), (void *)name};
    return !GSS_ERROR(login->major = gss_import_name(&login->minor, &text, type, out));
}

/* A keytab's tickets stay in memory, apart from the user's own, and are renewed as they expire. */
static bool find_credential(struct login *login, const struct http_client *client,
                            const char *cache)
{
    gss_key_value_element_desc places[] = {{"client_keytab", client->settings->keytab},
                                           {"ccache", cache}};
    gss_key_value_set_desc store = {COUNT_OF(places), places};
    if (client->user && !import_name(login, client->user, &user_name, &login->user))
        return false;
    login->major = gss_acquire_cred_from(&login->minor, login->user, GSS_C_INDEFINITE,
                                         &(gss_OID_set_desc){1, &kerberos}, GSS_C_INITIATE,
                                         client->settings->keytab ? &store : GSS_C_NO_CRED_STORE,
                                         &login->credential, NULL, NULL);
    return !GSS_ERROR(login->major);
}

/* Servers take Kerberos's own token, with no SPNEGO around it, as they do from Windows. */
static bool make_token(struct login *login, const char *service)
{
    if (!import_name(login, service, &service_name, &login->service))
        return false;
    login->major =
        gss_init_sec_context(&login->minor, login->credential, &login->context, login->service,
                             &kerberos, GSS_C_MUTUAL_FLAG, 0, GSS_C_NO_CHANNEL_BINDINGS,
                             GSS_C_NO_BUFFER, NULL, &login->token, NULL, NULL);
    return !GSS_ERROR(login->major);
}

static int explain(const struct login *login, const struct http_client *client, const char *advice,
                   struct error *err)
{
    OM_uint32 ignored, more = 0;
    gss_buffer_desc reason = {0};
    gss_display_status(&ignored, login->minor ? login->minor : login->major,
                       login->minor ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, GSS_C_NO_OID, &more,
                       &reason);
    error_record(err, EACCES, "%s: the Kerberos login failed (%.*s); %s", client->settings->name,
                 (int)reason.length, reason.value ? (const char *)reason.value : "", advice);
    gss_release_buffer(&ignored, &reason);
    return error_status(err);
}

static int log_in(struct login *login, const struct http_client *client, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char *host = strstr(client->origin, "://") + 3;
    const char *service = arena_printf(&arena, "HTTP@%.*s", (int)(strrchr(host, ':') - host), host);
    const char *cache = arena_printf(&arena, "MEMORY:siftfs-%s", client->settings->name);
    if (arena.failed)
        return error_no_memory(err);
    const char *advice = client->settings->keytab
                             ? "check the keytab, and that it has any user that the url names"
                             : "get a ticket with kinit, or give the source a keytab";
    if (!find_credential(login, client, cache))
        return explain(login, client, advice, err);
    if (make_token(login, service))
        return 0;
    bool is_unknown = login->minor == (OM_uint32)KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN;
    return explain(login, client,
                   is_unknown ? "the url needs the host's name as the server's principal has it"
                              : advice,
                   err);
}

int kerberos_authorize(struct http_client *client, struct buffer *header, struct error *err)
{
    __attribute__((cleanup(login_free))) struct login login = {0};
    /* One thread asks the KDC, and the others find its tickets. */
    if (http_lock(&client->login_lock, err) < 0)
        return error_status(err);
    int status = log_in(&login, client, err);
    pthread_mutex_unlock(&client->login_lock);
    if (status < 0)
        return status;
    buffer_printf(header, "Authorization: Negotiate ");
    char *to = buffer_reserve(header, (login.token.length + 2) / 3 * 4 + 1);
    if (to)
        header->size +=
            (size_t)EVP_EncodeBlock((uint8_t *)to, login.token.value, (int)login.token.length);
    return buffer_check(header, err);
}
