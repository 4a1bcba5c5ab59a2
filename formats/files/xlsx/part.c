#include "formats/files/xlsx/part.h"

static int open_member(struct store *store, const char *path, struct stream **out,
                       struct error *err)
{
    const struct part *part = (struct part *)store;
    return archive_open_member(part->archive, part->member, path, out, err);
}

int part_check_size(const struct open_archive *archive, const struct member *member,
                    struct error *err)
{
    return member->size > limit_unpacked(archive->directory->identity.size)
               ? error_set(err, EINVAL,
                           "%s unpacks past the limit of 1 GiB and 200 times the workbook's size",
                           excerpt_of(text_of(member->path)).text)
               : 0;
}

/* A window only reads onwards, so the input needs none of its own. */
int part_open(struct part *part, const struct open_archive *archive, const struct member *member,
              struct error *err)
{
    *part = (struct part){
        .store.open = open_member,
        .archive = archive,
        .member = member,
        .file = {.path = member->path, .store = &part->store, .identity.size = member->size},
        .markup = {.err = err, .block_bytes = 64 * KIB}};
    return part_check_size(archive, member, err) < 0
               ? error_status(err)
               : input_open(&part->file, false, &part->markup.window.input, err);
}

int part_parse(struct part *part, const struct open_archive *archive, const struct member *member,
               const struct tree **out, struct error *err)
{
    int found = part_open(part, archive, member, err) < 0 ? error_status(err)
                                                          : markup_find_element(&part->markup);
    if (found <= 0)
        return error_set(err, EINVAL, DAMAGED_WORKBOOK "%s is no XML",
                         excerpt_of(text_of(member->path)).text);
    if (markup_parse_element(&part->markup, out) < 0)
        return error_status(err);
    /* Only its last byte has its checksum checked. */
    struct window *window = &part->markup.window;
    return window->at_end
               ? 0
               : (int)MIN(input_read(window->input, &(char){0}, 1, member->size - 1, err), 0);
}

void part_close(struct part *part)
{
    input_close(&part->markup.window.input);
    markup_free(&part->markup);
}
