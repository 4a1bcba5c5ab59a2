/* Kerberos over HTTP. libcurl could do it, but with one keytab for the process and no reasons. */
#pragma once

#include "formats/stores/http/http.h"

/* Appends the header that logs one request in, from the source's keytab or else the user's ticket.
 */
int kerberos_authorize(struct http_client *client, struct buffer *header, struct error *err);
