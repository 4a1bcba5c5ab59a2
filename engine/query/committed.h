/* Cuts a listing to the partitioned files that were committed at one moment. */
#pragma once

#include "engine/query/journal.h"
#include "engine/query/listing.h"

/* Starts zeroed, but for the first. */
struct commit_view {
    struct store *store;
    struct key_table homes; /* of journals, as far as they are known */
    struct journal before;  /* as read before the listing was made */
};

#define SCOPED_COMMIT_VIEW __attribute__((cleanup(commit_view_free))) struct commit_view

/* Returns 1 if it was not known. */
int commit_view_add_home(struct commit_view *view, const char *folder, struct error *err);
/* Call before each listing. */
int commit_view_begin(struct commit_view *view, struct error *err);
/* Call after it. Returns 1 if the listing has to be made again. */
int commit_view_apply(struct commit_view *view, struct listing *listing, struct error *err);
void commit_view_free(struct commit_view *view);
