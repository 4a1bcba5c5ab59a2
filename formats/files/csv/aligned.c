#include "formats/files/csv/aligned.h"

enum { MOST_PLACES = 2048 };

/* Places count characters from 0. */
struct word {
    struct text text;
    uint32_t begin, end;
};

struct words {
    const char *at, *end;
    uint32_t place;
    bool has_quotes;
};

static struct words words_of(struct text line, const struct syntax *syntax)
{
    return (struct words){line.data, line.data + line.size, 0, syntax->has_quotes};
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

ALWAYS_INLINE bool take_word(struct words *words, struct word *out)
{
    for (; words->at < words->end && is_blank(*words->at); words->at++)
        words->place = *words->at == '\t' ? (words->place | 7) + 1 : words->place + 1;
    const char *begin = words->at;
    out->begin = words->place;
    for (bool is_quoted = false; words->at < words->end && (is_quoted || !is_blank(*words->at));
         words->at++) {
        is_quoted ^= words->has_quotes && *words->at == '"' && *begin == '"';
        words->place += (*words->at & 0xc0) != 0x80;
    }
    out->text = text_between(begin, words->at);
    out->end = words->place;
    return out->text.size;
}

static void add_word(struct value *field, struct word word)
{
    const char *begin = field->size ? field->data : word.text.data;
    *field = value_of_bytes(VALUE_TEXT, text_between(begin, word.text.data + word.text.size), 0);
}

/* How a line's words lie among the cuts. */
struct fit {
    uint32_t words, columns; /* those that have a word */
    bool crosses_cut;
};

static struct fit fit_line(struct text line, const struct syntax *syntax, struct value *out)
{
    struct fit fit = {0};
    struct words words = words_of(line, syntax);
    uint32_t column = 0;
    for (struct word word; take_word(&words, &word); fit.words++) {
        uint32_t earlier = column;
        while (column < syntax->cut_count && syntax->cuts[column] < word.begin)
            column++;
        fit.crosses_cut |= column < syntax->cut_count && syntax->cuts[column] < word.end;
        fit.columns += !fit.words || column > earlier;
        if (out)
            add_word(&out[column], word);
    }
    return fit;
}

uint32_t aligned_split(struct text line, const struct syntax *syntax, struct value *out,
                       bool *overflows)
{
    uint32_t width = syntax->most_fields;
    struct fit fit = fit_line(line, syntax, NULL);
    bool goes_by_place = syntax->cut_count && !fit.crosses_cut && fit.columns * 2 >= width &&
                         fit.columns > 1 && (syntax->has_uneven_rows || fit.words != width);
    *overflows = !goes_by_place && width && fit.words > width && !syntax->has_uneven_rows;
    uint32_t count = goes_by_place || *overflows ? width : MAX(fit.words, 1);
    if (!out)
        return count;
    memset(out, 0, count * sizeof *out);
    struct words words = words_of(line, syntax);
    struct word word;
    if (goes_by_place)
        fit_line(line, syntax, out);
    for (uint32_t place = 0; !goes_by_place && take_word(&words, &word); place++)
        add_word(&out[MIN(place, count - 1)], word);
    return count;
}

/* What the lines below a header have at each place. */
struct occupancy {
    uint64_t lines[MOST_PLACES]; /* a bit for each line that is not blank there */
    uint64_t all;
    uint32_t fewest_words, most_words, first_end; /* the last is the furthest end of a first word */
    bool ends_in_digits;
};

static void occupy(struct occupancy *self, struct text line, const struct syntax *syntax)
{
    uint64_t bit = self->all + 1;
    uint32_t count = 0;
    struct words words = words_of(line, syntax);
    char last = 0;
    for (struct word word; take_word(&words, &word); count++) {
        self->first_end = MAX(self->first_end, count ? 0 : word.end);
        last = word.text.data[word.text.size - 1];
        for (uint32_t place = word.begin; place < MIN(word.end, MOST_PLACES); place++)
            self->lines[place] |= bit;
    }
    self->ends_in_digits &= is_digit(last);
    self->fewest_words = MIN(self->fewest_words, count);
    self->most_words = MAX(self->most_words, count);
    self->all |= bit;
}

/* Such as "Mounted on": each line runs through the space, or has nothing past it. */
static bool is_one_name(const struct occupancy *self, struct word first, struct word second)
{
    uint64_t below_second = 0;
    if (second.begin != first.end + 1 || second.end >= MOST_PLACES)
        return false;
    for (uint32_t place = second.begin; place < second.end; place++)
        below_second |= self->lines[place];
    return !(below_second & ~self->lines[first.end]);
}

/* The end of the widest run of places between two names that no line fills; or 0. */
static uint16_t find_cut(const struct occupancy *self, uint32_t from, uint32_t to)
{
    uint32_t best = 0, best_size = 0, size = 0;
    for (uint32_t place = from; place < to && to <= MOST_PLACES; place++) {
        size = self->lines[place] ? 0 : size + 1;
        best = size && size >= best_size ? place : best;
        best_size = MAX(best_size, size);
    }
    return (uint16_t)best;
}

static void add_cut(struct syntax *syntax, uint16_t cut)
{
    if (cut && syntax->cut_count < MOST_CUTS)
        syntax->cuts[syntax->cut_count++] = cut;
}

static uint32_t find_names(const struct occupancy *self, struct text header, uint32_t word_count,
                           struct syntax *syntax, struct value *names)
{
    bool is_even = self->fewest_words == word_count && self->most_words == word_count;
    bool may_join = !is_even && self->all &&
                    (self->most_words < word_count || memmem(header.data, header.size, "  ", 2));
    struct words words = words_of(header, syntax);
    struct word word, last = {0};
    uint32_t count = 0;
    for (; take_word(&words, &word); last = word) {
        /* As from free, whose first column has no name. */
        if (!count && self->all && self->first_end < word.begin && self->most_words > word_count) {
            add_cut(syntax, find_cut(self, self->first_end, word.begin));
            names[count++] = value_of_bytes(VALUE_TEXT, ROW_NAME, 0);
        }
        if (last.end && may_join && is_one_name(self, last, word))
            count--;
        else if (last.end)
            add_cut(syntax, find_cut(self, last.end, word.begin));
        add_word(&names[count++], word);
    }
    return count;
}

struct value *aligned_learn(struct text header, const struct text *lines, uint32_t count,
                            struct syntax *syntax, struct arena *arena)
{
    uint32_t word_count = fit_line(header, syntax, NULL).words;
    struct occupancy *self = ARENA_NEW(arena, struct occupancy, 1);
    struct value *names = ARENA_NEW(arena, struct value, word_count + 1);
    if (arena->failed)
        return NULL;
    self->fewest_words = UINT32_MAX;
    self->ends_in_digits = true;
    for (uint32_t line = 0; line < count; line++)
        occupy(self, lines[line], syntax);
    uint32_t width = find_names(self, header, word_count, syntax, names);
    if (syntax->cut_count + 1U != width) {
        memset(syntax->cuts, 0, sizeof syntax->cuts);
        syntax->cut_count = 0;
        /* The header is one name short, as R writes it. */
        if (self->fewest_words == word_count + 1 && self->most_words == word_count + 1 &&
            self->ends_in_digits)
            return NULL;
    }
    for (uint32_t line = 0; syntax->cut_count && line < count; line++) {
        struct value fields[MOST_CUTS + 1] = {0};
        fit_line(lines[line], syntax, fields);
        for (uint32_t column = 0; column + 1 < width; column++)
            syntax->has_uneven_rows |=
                !fields[column].size ||
                fit_line(value_bytes(fields[column]), syntax, NULL).words > 1;
    }
    for (uint32_t column = 0; column < width; column++)
        if (aligned_is_quoted(value_bytes(names[column]), syntax))
            names[column] = value_of_bytes(
                VALUE_TEXT, (struct text){names[column].data + 1, names[column].size - 2}, 0);
    syntax->most_fields = width;
    return names;
}
