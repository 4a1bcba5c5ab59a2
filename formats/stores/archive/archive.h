/* Zip, 7z and tar files as folders; and their members, for a container that is made of one. */
#pragma once

#include "formats/stores/archive/directory.h"

extern const struct container archive_container;

/* Starts zeroed, and is to be left in any case. */
struct open_archive {
    struct arena arena;
    struct stream *stream;
    struct directory *directory;
};

#define SCOPED_ARCHIVE __attribute__((cleanup(archive_leave))) struct open_archive

int archive_enter(const struct contained *place, struct open_archive *out, struct error *err);
/* Enters the very file that `archive` has open, whose stream must have `reopen`. */
int archive_reenter(const struct open_archive *archive, struct open_archive *out,
                    struct error *err);
void archive_leave(struct open_archive *archive);

/* Or NULL. */
const struct member *archive_find_file(const struct directory *directory, const char *path);
struct store_entry archive_file_entry(const struct directory *directory,
                                      const struct member *member);
/* The archive must outlast the stream, which has no `reopen`. `label` is for messages. */
int archive_open_member(const struct open_archive *archive, const struct member *member,
                        const char *label, struct stream **out, struct error *err);
