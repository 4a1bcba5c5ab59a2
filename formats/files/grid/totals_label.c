#include "formats/files/grid/totals_label.h"

#include "engine/base/utf8.h"

#include <strings.h>

/* Letter case is ignored only in ASCII. */
static const char *const WORDS[] = {
    "total",       "totals",        "grand total", "subtotal",      "subtotals",
    "sub-total",   "sum",           "sums",        "overall total", "summe",
    "gesamt",      "gesamtsumme",   "insgesamt",   "zwischensumme", "gesamtergebnis",
    "ergebnis",    "totale",        "totali",      "subtotale",     "totale complessivo",
    "totaal",      "subtotaal",     "eindtotaal",  "somme",         "totaux",
    "sous-total",  "total général", "totales",     "total general", "totais",
    "total geral", "soma",          "suma",        "summa",         "totalt",
    "i alt",       "yhteensä",      "YHTEENSÄ",    "razem",         "ogółem",
    "OGÓŁEM",      "celkem",        "spolu",       "összesen",      "Összesen",
    "ukupno",      "toplam",        "σύνολο",      "Σύνολο",        "ΣΥΝΟΛΟ",
    "итого",       "Итого",         "ИТОГО",       "всего",         "Всего",
    "ВСЕГО",       "разом",         "Разом",       "合計",          "合计",
    "总计",        "小计"};

enum { SHORTEST = 3, LONGEST = 24, HASH_BITS = 12 };

/* Whether some word starts, or ends, with three bytes of that hash. They turn most text away. */
static bool starts[1 << HASH_BITS], ends[1 << HASH_BITS];

static uint32_t hash_of(const char *three)
{
    return start_letters(load_u32(three)) * 0x9e3779b1U >> (32 - HASH_BITS);
}

__attribute__((constructor)) static void learn_words(void)
{
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        starts[hash_of(WORDS[i])] = true;
        ends[hash_of(WORDS[i] + strlen(WORDS[i]) - SHORTEST)] = true;
    }
}

ALWAYS_INLINE bool may_be_label(struct text trimmed)
{
    return trimmed.size >= SHORTEST &&
           starts[hash_of(trimmed.data)] | ends[hash_of(trimmed.data + trimmed.size - SHORTEST)];
}

static bool is_word(struct text text)
{
    if (text.size < SHORTEST || text.size > LONGEST || !starts[hash_of(text.data)] ||
        !ends[hash_of(text.data + text.size - SHORTEST)])
        return false;
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strlen(WORDS[i]) == text.size && !strncasecmp(WORDS[i], text.data, text.size))
            return true;
    return false;
}

enum totals_label totals_label_of(struct text text)
{
    text = utf8_trim(text);
    text.size -= text.size && text.data[text.size - 1] == ':';
    if (!may_be_label(text))
        return LABEL_OTHER;
    const char *first = memchr(text.data, ' ', text.size),
               *last = memrchr(text.data, ' ', text.size);
    return is_word(text) ? LABEL_TOTAL
           : first && (is_word(text_between(text.data, first)) ||
                       is_word(text_between(last + 1, text.data + text.size)))
               ? LABEL_PHRASE
               : LABEL_OTHER;
}

bool totals_label_is_in(const struct vector *vector, uint32_t count)
{
    FOR_ODD_ROWS (row, vector, count)
        if (value_is_text(vector->cells[row]) && totals_label_of(value_bytes(vector->cells[row])))
            return true;
    for (uint32_t row = 0; vector_is_text(vector) && row < count; row++) {
        struct text text = vector_text(vector, row);
        bool is_trimmed = text.size && *text.data != ' ' && text.data[text.size - 1] != ' ' &&
                          text.data[text.size - 1] != ':';
        if ((!is_trimmed || may_be_label(text)) && totals_label_of(text))
            return true;
    }
    return false;
}
