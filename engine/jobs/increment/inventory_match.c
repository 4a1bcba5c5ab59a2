/*
 * Each known file is owned by at most one that is found. The likeliest get their turn first: those
 * that have not changed, those with its inode, and then any that starts with its bytes.
 */
#include "engine/base/path.h"
#include "engine/cache/key.h"
#include "engine/jobs/increment/inventory.h"

#include <stdlib.h>

struct keyed {
    uint64_t key;
    const struct known_file *known;
};

struct file_matcher {
    struct inventory *inventory;
    struct buffer by_inode, by_opening; /* struct keyed, sorted; only files that had rows */
    struct error *err;
};

static int compare_keyed(const void *a, const void *b)
{
    return COMPARE(((const struct keyed *)a)->key, ((const struct keyed *)b)->key);
}

static int index_known(struct file_matcher *self)
{
    struct inventory *inventory = self->inventory;
    size_t count = BUFFER_COUNT(inventory->known, struct known_file);
    buffer_fill(&inventory->owners, 0, count * sizeof(struct found_file *));
    for (size_t i = 0; i < count; i++) {
        const struct known_file *known = BUFFER_ITEMS(inventory->known, struct known_file) + i;
        if (!known_file_has_rows(known))
            continue;
        buffer_append(&self->by_inode, &(struct keyed){known->identity.inode, known},
                      sizeof(struct keyed));
        buffer_append(&self->by_opening, &(struct keyed){known->contents.opening, known},
                      sizeof(struct keyed));
    }
    if (inventory->owners.failed || self->by_inode.failed || self->by_opening.failed)
        return error_no_memory(self->err);
    if ((count = BUFFER_COUNT(&self->by_inode, struct keyed))) {
        qsort(self->by_inode.data, count, sizeof(struct keyed), compare_keyed);
        qsort(self->by_opening.data, count, sizeof(struct keyed), compare_keyed);
    }
    return 0;
}

/* The next known file with that key that nothing owns, or NULL. `place` starts at SIZE_MAX. */
static const struct known_file *next_unowned(const struct file_matcher *self,
                                             const struct buffer *index, uint64_t key,
                                             size_t *place)
{
    const struct keyed *items = BUFFER_ITEMS(index, struct keyed);
    size_t count = BUFFER_COUNT(index, struct keyed);
    if (*place == SIZE_MAX) {
        *place = 0;
        for (size_t high = count; *place < high;) {
            size_t middle = *place + (high - *place) / 2;
            if (items[middle].key < key)
                *place = middle + 1;
            else
                high = middle;
        }
    }
    while (*place < count && items[*place].key == key) {
        const struct known_file *known = items[(*place)++].known;
        if (!*inventory_owner(self->inventory, known))
            return known;
    }
    return NULL;
}

static const char *path_of_found(const struct found_file *file)
{
    return file->view.listed.path;
}

/* A key=value folder gives the rows a column, so equal bytes in another are other rows. */
static bool may_have_moved(const struct known_file *known, const struct found_file *file)
{
    struct path from = path_parent(known->path), to = path_parent(path_of_found(file));
    return (!strchr(from.text, '=') && !strchr(to.text, '=')) || !strcmp(from.text, to.text);
}

static void own(struct file_matcher *self, struct found_file *file, const struct known_file *known)
{
    file->known = known;
    *inventory_owner(self->inventory, known) = file;
}

/* A rename moves the ctime, and nothing else. */
static bool is_unchanged(const struct known_file *known, const struct found_file *file,
                         bool is_renamed)
{
    const struct identity *then = &known->identity, *now = &file->view.listed.identity;
    return known->traits & KNOWN_SETTLED && then->inode == now->inode && then->size == now->size &&
           then->modified_nanos == now->modified_nanos &&
           (is_renamed
                ? strcmp(known->path, path_of_found(file)) != 0 && may_have_moved(known, file)
                : then->changed_nanos == now->changed_nanos);
}

static void own_unchanged(struct file_matcher *self, struct found_file *file, bool is_renamed)
{
    size_t place = SIZE_MAX;
    const struct known_file *known =
        inventory_place(self->inventory, text_of(path_of_found(file))).known;
    if (is_renamed)
        do
            known = next_unowned(self, &self->by_inode, file->view.listed.identity.inode, &place);
        while (known && !is_unchanged(known, file, true));
    if (!known || !is_unchanged(known, file, is_renamed))
        return;
    own(self, file, known);
    file->verdict = FOUND_UNCHANGED;
    file->reading.contents = known->contents;
}

/* Sets `best` to the longest known file with that key to which the file stands so. */
static int find_longest(struct file_matcher *self, struct input *input,
                        const struct found_file *file, const struct buffer *index, uint64_t key,
                        enum file_likeness wanted, const struct known_file **best)
{
    size_t place = SIZE_MAX;
    for (const struct known_file *known; (known = next_unowned(self, index, key, &place));) {
        if ((*best && known->contents.length <= (*best)->contents.length) ||
            !may_have_moved(known, file))
            continue;
        int likeness =
            contents_compare(input, &file->reading.contents, &known->contents, self->err);
        if (likeness < 0)
            return likeness;
        *best = likeness == (int)wanted ? known : *best;
    }
    return 0;
}

static const struct found_file *plain_twin(const struct file_matcher *self,
                                           const struct found_file *file)
{
    struct text stem = text_of(path_of_found(file));
    return catalog_strip_compression(self->inventory->engine->catalog, &stem)
               ? inventory_place(self->inventory, stem).found
               : NULL;
}

/* Whether it is being made of a file that is still there, as by copytruncate or gzip. */
static int is_copy(struct file_matcher *self, struct input *input, const struct found_file *file)
{
    const struct found_file *originals[] = {
        plain_twin(self, file),
        file->live ? inventory_place(self->inventory, text_of(file->live)).found : NULL};
    for (size_t i = 0; i < COUNT_OF(originals); i++) {
        const struct found_file *original = originals[i];
        const struct contents *theirs = original ? &original->reading.contents : NULL;
        /* The second line counts, since a file that has just its header is the start of any. */
        if (!theirs || !original->verdict || theirs->opening != file->reading.contents.opening)
            continue;
        int likeness = contents_compare(input, &file->reading.contents, theirs, self->err);
        if (likeness != FILE_DIFFERS)
            return MIN(likeness, 1);
    }
    return 0;
}

static int decide_by_bytes(struct file_matcher *self, struct input *input, struct found_file *file)
{
    const struct file_reading *reading = &file->reading;
    const struct known_file *best = NULL;
    int status = is_copy(self, input, file);
    file->verdict = status ? FOUND_COPY : FOUND_READ;
    if (status)
        return failure_only(status);
    status = find_longest(self, input, file, &self->by_opening, reading->contents.opening,
                          FILE_CONTINUES, &best)
                 ?: find_longest(self, input, file, &self->by_opening, reading->first_line,
                                 FILE_CONTINUES, &best);
    /* Lines that came between a copy and the truncation may have been read. */
    if (status == 0 && !best && file->live &&
        (status = find_longest(self, input, file, &self->by_opening, reading->contents.opening,
                               FILE_STOPS_SHORT, &best)) == 0 &&
        best)
        file->verdict = FOUND_UNCHANGED;
    if (best)
        own(self, file, best);
    return status;
}

static int read_and_decide(struct file_matcher *self, struct found_file *file, bool by_inode,
                           struct error *err)
{
    struct inventory *inventory = self->inventory;
    uint64_t inode = file->view.listed.identity.inode;
    const struct known_file *same = next_unowned(self, &self->by_inode, inode, &(size_t){SIZE_MAX}),
                            *best = NULL;
    struct input_file room;
    SCOPED_INPUT *input = NULL;
    if (by_inode && !same)
        return 0;
    bool trusts = by_inode && inventory->engine->append_only &&
                  !strcmp(same->path, path_of_found(file)) &&
                  file->view.listed.identity.size > same->identity.size &&
                  !input_file_is_decoded(&file->view.listed);
    file->was_settled = !identity_settling_nanos(&file->view.listed.identity);
    self->err = err;
    int status = inventory_open(inventory, file, &room, &input, err)
                     ?: contents_read(input, trusts ? &same->contents : NULL, &inventory->arena, &file->reading, err)
                     ?: by_inode ? find_longest(self, input, file, &self->by_inode, inode, FILE_CONTINUES, &best)
                                 : decide_by_bytes(self, input, file);
    if (best) {
        own(self, file, best);
        file->verdict = FOUND_READ;
    }
    return input ? input_conclude(input, status, err) : status;
}

static int decide(struct file_matcher *self, struct found_file *file, bool by_inode)
{
    struct error *err = self->err, failure = {0};
    int status = read_and_decide(self, file, by_inode, &failure);
    self->err = err;
    if (status >= 0)
        return 0;
    /* It is still being compressed; or it is none of the source's, and is older than the job. */
    bool is_spare =
        (plain_twin(self, file) && (failure.code == EINVAL || failure.code == INPUT_CHANGED)) ||
        (file->is_beside && failure.code == EACCES && self->inventory->is_first);
    if (is_spare && !file->known) {
        file->verdict = FOUND_COPY;
        return 0;
    }
    if (!strstr(failure.message, path_of_found(file)))
        error_prefix(&failure, "%s: ", path_of_found(file));
    return error_copy(err, &failure);
}

/* Whether a file that starts with no known one's bytes has come of changing one. */
static bool is_edited(const struct file_matcher *self, const struct found_file *file)
{
    const struct known_file *before =
        inventory_place(self->inventory, text_of(path_of_found(file))).known;
    uint64_t opening = file->reading.contents.opening;
    size_t place = SIZE_MAX;
    for (const struct known_file *known;
         (known = next_unowned(self, &self->by_inode, file->view.listed.identity.inode, &place));)
        if (!known->gone_since && known->contents.opening == opening)
            return true;
    if (!before || !known_file_has_rows(before))
        return false;
    const struct found_file *owner = *inventory_owner(self->inventory, before);
    bool starts_alike = before->contents.opening == opening;
    /* The oldest rotated file is removed in time, and another takes its name. */
    return owner ? starts_alike && !owner->live : starts_alike || !file->live;
}

static int check_changes(const struct file_matcher *self)
{
    struct found_file *file;
    FOR_FOUND_FILES (file, self->inventory) {
        if (file->verdict != FOUND_READ)
            continue;
        if (file->known ? inventory_may_grow(self->inventory, file) ||
                              file->reading.contents.length == file->known->contents.length
                        : !is_edited(self, file))
            continue;
        return error_set(
            self->err, EINVAL,
            "%s has changed in bytes whose rows are already written. Put it back as it "
            "was; or, to have all of it taken as new, move it away for one run",
            path_of_found(file));
    }
    return 0;
}

/* An original comes before what may be its copy. */
static int turn_of(const struct found_file *file)
{
    return file->view.listed.compression ? 2 : file->live != NULL;
}

static int match(struct file_matcher *self)
{
    enum { BY_INODE = -1, TURNS = 3 };
    struct found_file *file;
    if (index_known(self) < 0)
        return error_status(self->err);
    for (int is_renamed = false; is_renamed <= true; is_renamed++)
        FOR_FOUND_FILES (file, self->inventory)
            if (!file->verdict)
                own_unchanged(self, file, is_renamed);
    for (int turn = BY_INODE; turn < TURNS; turn++)
        FOR_FOUND_FILES (file, self->inventory)
            if (!file->verdict && (turn == BY_INODE || turn == turn_of(file)) &&
                decide(self, file, turn == BY_INODE) < 0)
                return error_status(self->err);
    return check_changes(self);
}

int inventory_match(struct inventory *inventory, struct error *err)
{
    struct file_matcher self = {inventory, .err = err};
    int status = match(&self);
    buffer_free(&self.by_inode);
    buffer_free(&self.by_opening);
    return status;
}
