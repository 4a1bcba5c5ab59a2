/* The little that all schemes share about URLs. No message from here shows a password. */
#pragma once

#include "engine/io/source.h"

/* With each %XX decoded. NULL when memory runs out. */
char *url_decode(struct text text, struct arena *arena);
/* Takes any password out of `url`, in place. Leaves `password` alone if there is none. */
int url_take_password(char *url, struct arena *arena, const char **password, struct error *err);
/* The full path that SCHEME:///PATH or SCHEME:PATH names. NULL on failure. */
const char *url_local_path(const struct source_settings *settings, struct arena *arena,
                           struct error *err);
