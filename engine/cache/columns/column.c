#include "engine/cache/columns/column.h"

#include "engine/base/hash.h"
#include "engine/values/encoding.h"
#include "engine/values/order.h"
#include "engine/vectors/chunk.h"
#include "engine/vectors/read.h"

enum { MOST_ENTRIES = BATCH_ROWS, LONGEST_ENTRY = 256, ODD_SHARE = 16, ALIGNMENT = 8 };

enum { MOST_FETCHED_BYTES = 4096, FEW_ROWS_SHARE = 128 };

enum form { AS_IT_IS, AS_MEASURES, AS_NARROW_CODES, AS_WIDE_CODES };

/* Before each chunk. */
struct form_header {
    uint8_t form;
    struct time_spelling time_spelling;
    uint16_t type, dialect; /* of the text that measures stand for */
    uint32_t longest;
};

/* Last of all. Before it lie the chunks, the dictionary's, and where each of the former ends. */
struct column_trailer {
    struct value least, greatest;
    uint64_t dictionary_id;
    uint32_t chunk_count, entry_count, longest_entry;
};

static void put_header(struct column_encoder *self, struct form_header header)
{
    buffer_append(&self->bytes, &header, sizeof header);
}

static void align(struct buffer *bytes)
{
    buffer_fill(bytes, 0, -bytes->size % ALIGNMENT);
}

static void put_chunk(struct column_encoder *self, const struct vector *vector, uint32_t count)
{
    size_t begin = self->bytes.size;
    struct chunk_bounds bounds;
    chunk_encode(vector, count, &self->bytes);
    const char *from = self->bytes.data + begin;
    if (self->bytes.failed || vector == &VECTOR_MISSING)
        return;
    self->is_unbounded |= (vector->type != VALUE_DECIMAL && !vector_is_time(vector)) ||
                          !chunk_read_bounds(&from, self->bytes.data + self->bytes.size, &bounds) ||
                          bounds.has_odd || !bounds.least.type ||
                          (self->least.type && self->least.type != bounds.least.type);
    if (self->is_unbounded)
        return;
    if (!self->least.type || order_compare(bounds.least, self->least) < 0)
        self->least = bounds.least;
    if (!self->greatest.type || order_compare(bounds.greatest, self->greatest) > 0)
        self->greatest = bounds.greatest;
}

/* Makes odd each row that would not be spelled as it was. Returns how many rows are odd. */
static uint32_t mark_other_spellings(struct vector *measures, struct deferred *deferred,
                                     const struct vector *text, uint32_t count, struct arena *arena)
{
    const struct vector *spelled = vector_deferred(deferred, count, arena);
    uint32_t odd = 0;
    if (spelled == &VECTOR_MISSING)
        return count;
    vector_spell(spelled);
    for (uint32_t row = 0; row < count; row++) {
        bool is_regular = !vector_flag(measures, row);
        if (is_regular && text_equal(vector_text(spelled, row), vector_text(text, row)))
            deferred->longest = MAX(deferred->longest, text->sizes[row]);
        else if (is_regular)
            vector_set_irregular(measures, row, vector_cell(text, row));
        odd += vector_flag(measures, row) == ROW_ODD;
    }
    return odd;
}

static bool put_as_measures(struct column_encoder *self, const struct vector *text, uint32_t count)
{
    const struct vector *read = vector_read_measures(text, count, &self->texts);
    struct vector *measures =
        read == text || read == &VECTOR_MISSING ? NULL : vector_alias(read, count, &self->texts);
    uint32_t first = 0;
    while (measures && first < count && vector_flag(measures, first))
        first++;
    if (!measures || first == count)
        return false;
    struct deferred deferred = {.source = measures,
                                .time_spelling = time_spelling_of(vector_text(text, first)),
                                .type = text->type,
                                .dialect = text->dialect};
    if (mark_other_spellings(measures, &deferred, text, count, &self->texts) > count / ODD_SHARE)
        return false;
    put_header(self, (struct form_header){AS_MEASURES, deferred.time_spelling, text->type,
                                          text->dialect, deferred.longest});
    put_chunk(self, measures, count);
    return true;
}

static bool put_as_codes(struct column_encoder *self, const struct value *cells, uint32_t count)
{
    uint16_t codes[BATCH_ROWS];
    char encoded[ENCODED_OVERHEAD + LONGEST_ENTRY + 2 * SLACK_BYTES];
    for (uint32_t row = 0; row < count; row++) {
        uint32_t size = value_has_bytes(cells[row]) ? cells[row].size : 0, code = KEY_ABSENT;
        if (size <= LONGEST_ENTRY) {
            struct text key = text_between(encoded, value_encode(encoded, cells[row]));
            code = self->dictionary.count < MOST_ENTRIES ? key_table_add(&self->dictionary, key)
                                                         : key_table_find(&self->dictionary, key);
        }
        if ((self->has_many_values = code == KEY_ABSENT))
            return false;
        self->longest_entry = MAX(self->longest_entry, size);
        codes[row] = (uint16_t)code;
    }
    bool are_narrow = self->dictionary.count <= UINT8_MAX + 1;
    put_header(self, (struct form_header){.form = are_narrow ? AS_NARROW_CODES : AS_WIDE_CODES});
    for (uint32_t row = 0; are_narrow && row < count; row++)
        buffer_append_byte(&self->bytes, (char)codes[row]);
    if (!are_narrow)
        buffer_append(&self->bytes, codes, count * sizeof *codes);
    self->is_unbounded = true;
    return true;
}

/* Gives it the flag that lets a CSV sink copy its text unseen. */
static const struct vector *with_bareness(const struct vector *vector, uint32_t count)
{
    static const bool is_special[256] = {
        [','] = true, ['"'] = true, ['\n'] = true, ['\r'] = true, ['\\'] = true};
    bool is_bare = vector_is_text(vector);
    for (uint32_t row = 0; is_bare && row < count; row++) {
        struct text text = vector_text(vector, row);
        is_bare = text.size || vector_flag(vector, row);
        for (size_t at = 0; at < text.size; at++)
            is_bare &= !is_special[(uint8_t)text.data[at]];
    }
    if (is_bare)
        ((struct vector *)vector)->bare_among = ',';
    return vector;
}

static void flush(struct column_encoder *self)
{
    const struct value *cells = BUFFER_ITEMS(&self->cells, struct value);
    uint32_t count = (uint32_t)BUFFER_COUNT(&self->cells, struct value);
    const struct vector *vector = vector_of_cells(cells, count, &self->texts);
    if (!put_as_measures(self, vector, count) &&
        !(vector_has_bytes(vector) && !self->has_many_values && put_as_codes(self, cells, count))) {
        put_header(self, (struct form_header){.form = AS_IT_IS});
        put_chunk(self, with_bareness(vector, count), count);
    }
    align(&self->bytes);
    buffer_append(&self->chunk_ends, &(uint32_t){(uint32_t)self->bytes.size}, sizeof(uint32_t));
    self->has_failed |= self->texts.failed || self->bytes.failed || self->bytes.size > UINT32_MAX;
    self->cells.size = 0;
    arena_reset(&self->texts);
}

void column_encoder_add(struct column_encoder *self, const struct vector *vector, uint32_t count)
{
    struct value given[BATCH_ROWS];
    vector_to_cells(vector, count, given);
    self->has_failed |= !buffer_reserve(&self->cells, sizeof given - self->cells.size);
    for (uint32_t row = 0; row < count && !self->has_failed; row++) {
        struct value copy = value_copy(given[row], &self->texts);
        self->has_failed = copy.type == VALUE_FAILED;
        buffer_append(&self->cells, &copy, sizeof copy);
        if (self->cells.size == sizeof given)
            flush(self);
    }
}

/* Returns its id. */
static uint64_t put_dictionary(struct column_encoder *self)
{
    struct value entries[MOST_ENTRIES];
    uint32_t count = self->dictionary.count;
    for (uint32_t code = 0; code < count; code++) {
        const char *from = arena_copy(&self->texts, key_table_key(&self->dictionary, code));
        entries[code] = from ? value_decode(&from) : value_missing();
    }
    /* Its type must be one with bytes, and so is that of the first entry which has some. */
    uint32_t model = 0;
    while (model < count && (!value_has_bytes(entries[model]) || entries[model].type == VALUE_WIDE))
        model++;
    struct vector *vector =
        vector_new(model < count ? entries[model].type : VALUE_TEXT, count, &self->texts);
    if (!vector)
        return 0;
    vector->dialect = model < count ? entries[model].dialect : 0;
    for (uint32_t code = 0; code < count; code++)
        vector_set(vector, code, entries[code]);
    size_t begin = self->bytes.size;
    chunk_encode(with_bareness(vector, count), count, &self->bytes);
    return self->bytes.failed ? 0
                              : XXH3_64bits(self->bytes.data + begin, self->bytes.size - begin) | 1;
}

struct text column_encoder_finish(struct column_encoder *self)
{
    if (self->cells.size && !self->has_failed)
        flush(self);
    uint64_t dictionary_id = self->dictionary.count ? put_dictionary(self) : 0;
    struct column_trailer trailer = {.dictionary_id = dictionary_id,
                                     .chunk_count =
                                         (uint32_t)BUFFER_COUNT(&self->chunk_ends, uint32_t),
                                     .entry_count = self->dictionary.count,
                                     .longest_entry = self->longest_entry};
    if (!self->is_unbounded) {
        trailer.least = self->least;
        trailer.greatest = self->greatest;
    }
    buffer_append_text(&self->bytes, buffer_text(&self->chunk_ends));
    buffer_append(&self->bytes, &trailer, sizeof trailer);
    self->has_failed |= self->bytes.failed || self->chunk_ends.failed || self->texts.failed;
    return self->has_failed ? (struct text){0} : buffer_text(&self->bytes);
}

void column_encoder_restart(struct column_encoder *self)
{
    uint32_t count = self->dictionary.count, inherited = self->inherited_count;
    struct column_encoder next = {0};
    if (!self->has_many_values && !self->has_failed &&
        (!inherited || count - inherited <= inherited / ODD_SHARE)) {
        next = (struct column_encoder){.dictionary = self->dictionary,
                                       .inherited_count = count,
                                       .longest_entry = self->longest_entry};
        self->dictionary = (struct key_table){0};
    }
    column_encoder_free(self);
    *self = next;
}

void column_encoder_free(struct column_encoder *self)
{
    buffer_free(&self->bytes);
    buffer_free(&self->chunk_ends);
    buffer_free(&self->cells);
    arena_free(&self->texts);
    key_table_free(&self->dictionary);
    *self = (struct column_encoder){0};
}

static const char *chunk_start(const struct column_view *view, uint32_t number)
{
    return view->bytes +
           (number ? load_u32(view->chunk_ends + (number - 1) * sizeof(uint32_t)) : 0);
}

bool column_view_open(struct column_view *view, struct text bytes, struct arena *arena)
{
    struct column_trailer trailer;
    const char *end = bytes.data + bytes.size - sizeof trailer;
    memcpy(&trailer, end, sizeof trailer);
    *view = (struct column_view){
        bytes.data,
        end - trailer.chunk_count * sizeof(uint32_t),
        trailer.least,
        trailer.greatest,
        {.entry_count = trailer.entry_count, .longest = trailer.longest_entry}};
    if (!trailer.entry_count)
        return true;
    const char *from = chunk_start(view, trailer.chunk_count);
    view->dictionary.dictionary_id = trailer.dictionary_id;
    view->dictionary.source = chunk_decode_checked(&from, trailer.entry_count,
                                                   selection_of_all(trailer.entry_count), arena);
    return !arena->failed;
}

KERNEL void widen_codes(const uint8_t *restrict narrow, size_t count, uint16_t *restrict wide)
{
    for (size_t i = 0; i < count; i++)
        wide[i] = narrow[i];
}

static const uint16_t *take_codes(const char *from, bool are_narrow, uint32_t count,
                                  struct selection rows, struct arena *arena)
{
    const uint8_t *narrow = (const uint8_t *)from;
    const uint16_t *wide = (const void *)from;
    if (!are_narrow && rows.count == count)
        return wide;
    uint16_t *codes = arena_alloc(arena, rows.count * sizeof *codes);
    if (codes && rows.count == count)
        widen_codes(narrow, count, codes);
    for (uint32_t i = 0; codes && rows.count < count && i < rows.count; i++)
        codes[i] = are_narrow ? narrow[rows.rows[i]] : wide[rows.rows[i]];
    return codes;
}

/* A column is one of many streams, and each chunk too short for the processor to get ahead in. */
static void fetch_next(const struct column_view *view, uint32_t number)
{
    const char *begin = chunk_start(view, number), *end = chunk_start(view, number + 1);
    for (size_t at = 0; at < MIN((size_t)(end - begin), MOST_FETCHED_BYTES); at += 64)
        __builtin_prefetch(end + at, 0, 2);
}

const struct vector *column_view_chunk(const struct column_view *view, uint32_t number,
                                       uint32_t count, struct selection rows, struct arena *arena)
{
    struct form_header header;
    const char *from = chunk_start(view, number) + sizeof header;
    memcpy(&header, from - sizeof header, sizeof header);
    if (rows.count >= count / FEW_ROWS_SHARE)
        fetch_next(view, number);
    if (header.form == AS_IT_IS)
        return chunk_decode_checked(&from, count, rows, arena);
    struct deferred deferred = view->dictionary;
    if (header.form == AS_MEASURES)
        deferred = (struct deferred){.source = chunk_decode_checked(&from, count, rows, arena),
                                     .longest = header.longest,
                                     .time_spelling = header.time_spelling,
                                     .type = header.type,
                                     .dialect = header.dialect};
    else
        deferred.codes = take_codes(from, header.form == AS_NARROW_CODES, count, rows, arena);
    return arena->failed ? &VECTOR_MISSING : vector_deferred(&deferred, rows.count, arena);
}
