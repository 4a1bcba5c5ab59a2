#include "engine/values/dialect.h"

#include "engine/base/lane.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"

static bool vote_number(struct dialect_votes *votes, struct value text, struct arena *scratch)
{
    struct value number;
    text.dialect = DIALECT_POINT;
    if (number_read_short(text, &number) && number.scale != 3) {
        votes->point += number.scale > 0;
        return true;
    }
    enum reading open = number_read(value_bytes(text), 0, scratch, &number);
    votes->open_mark += open == READ_OPEN_MARK;
    if (open != READ_OK)
        return open == READ_OPEN_MARK;
    votes->point += number_read(value_bytes(text), DIALECT_COMMA, scratch, &number) != READ_OK;
    votes->comma += number_read(value_bytes(text), DIALECT_POINT, scratch, &number) != READ_OK;
    return true;
}

static bool vote_time(struct dialect_votes *votes, struct text text)
{
    struct value time;
    enum reading day_first = time_read(text, DIALECT_DMY, &time);
    if (day_first == READ_OTHER)
        return clock_read(text, &time);
    votes->month_first += day_first == READ_WRONG_ORDER;
    bool year_first = text.data[4] == '-' && is_digit(text.data[1]) && is_digit(text.data[2]);
    if (day_first == READ_OK && !year_first)
        votes->day_first += time_read(text, DIALECT_MDY, &time) == READ_WRONG_ORDER;
    return true;
}

static bool looks_iso(struct text text)
{
    return text.size >= 10 && text.data[4] == '-' && text.data[7] == '-';
}

static void vote(struct dialect_votes *votes, struct value text, struct arena *scratch)
{
    if (!(text.size && is_digit(text.data[0])) && text_is_marker(value_bytes(text)))
        return;

    bool is_measure = (!looks_iso(value_bytes(text)) && vote_number(votes, text, scratch)) ||
                      vote_time(votes, value_bytes(text));
    votes->measures += is_measure;
    votes->words += !is_measure;
}

/* Whether two texts differ only in their digits. Both are followed by slack. */
static bool have_same_form(struct text a, struct text b)
{
    uint64_t differences = a.size ^ b.size;
    for (size_t at = 0; at < a.size && !differences; at += sizeof(short_lane)) {
        short_lane x = short_lane_load(a.data + at), y = short_lane_load(b.data + at);
        differences = short_lane_bits((x != y) & ((x < '0') | (x > '9') | (y < '0') | (y > '9'))) &
                      ((1U << MIN(a.size - at, sizeof x)) - 1);
    }
    return !differences;
}

/* Counts the short numbers at the start that leave no doubt: 12 and 1.5, but not 1.500. */
static uint32_t vote_plain_numbers(struct dialect_votes *votes, const struct value *values,
                                   uint32_t count)
{
    uint32_t taken = 0, with_point = 0;
    for (; taken < count && value_is_text(values[taken]) && values[taken].size - 1 < 15; taken++) {
        short_lane bytes = short_lane_load(values[taken].data);
        uint32_t past = 1U << values[taken].size, inner = (past / 2 - 1) & ~1U & ~(past >> 4);
        uint64_t others = short_lane_bits((bytes < '0') | (bytes > '9')) & (past - 1);
        if ((others & ~(short_lane_bits(bytes == '.') & inner)) | (others & (others - 1)))
            break;
        with_point += others != 0;
    }
    votes->measures += taken;
    votes->point += with_point;
    return taken;
}

void dialect_vote(struct dialect_votes *votes, const struct value *values, uint32_t count,
                  struct arena *scratch)
{
    /* A time in ISO order, like which the next ones need no reading. */
    struct text model = {0};
    for (uint32_t i = vote_plain_numbers(votes, values, count);
         i < count && !dialect_is_decided(votes); i++) {
        if (!value_is_text(values[i]))
            continue;
        struct text text = value_bytes(values[i]);
        uint32_t before = votes->measures;
        if (model.size && have_same_form(model, text))
            votes->measures++;
        else
            vote(votes, values[i], scratch);
        if (votes->measures > before && looks_iso(text))
            model = text;
    }
}

static unsigned majority(uint32_t first, unsigned first_bit, uint32_t second, unsigned second_bit)
{
    return first > second ? first_bit : second > first ? second_bit : 0;
}

static unsigned own_dialect(const struct dialect_votes *votes)
{
    if (votes->words > votes->measures)
        return DIALECT_WORDS;
    return majority(votes->point, DIALECT_POINT, votes->comma, DIALECT_COMMA) |
           majority(votes->day_first, DIALECT_DMY, votes->month_first, DIALECT_MDY) |
           (votes->words ? 0 : DIALECT_MEASURES);
}

/* Given the dialects of several columns or'ed together: what they agree on. */
static unsigned dialect_consensus(unsigned dialects)
{
    unsigned mark = dialects & DIALECT_MARK, order = dialects & DIALECT_ORDER;
    return (mark == DIALECT_MARK ? 0 : mark) | (order == DIALECT_ORDER ? 0 : order);
}

static unsigned settle_mark(const struct dialect_votes *votes, unsigned file, unsigned usual_mark)
{
    unsigned own = own_dialect(votes) & DIALECT_MARK;
    if (own)
        return own;
    if (!(file & DIALECT_COMMA))
        return file & DIALECT_POINT ? DIALECT_POINT : usual_mark;
    /* Where points are usual, another column's "1,2" may be a list: it only raises a doubt. */
    if (usual_mark)
        return votes->open_mark || !(file & DIALECT_POINT) ? 0 : usual_mark;
    return dialect_consensus(file) & DIALECT_MARK;
}

void dialect_settle(const struct dialect_votes *votes, uint32_t columns, unsigned given,
                    unsigned usual_mark, uint8_t *dialects)
{
    unsigned file = 0;
    for (uint32_t column = 0; column < columns; column++)
        file |= own_dialect(&votes[column]);
    for (uint32_t column = 0; column < columns; column++) {
        unsigned own = own_dialect(&votes[column]);
        unsigned mark =
            given & DIALECT_MARK ? given : settle_mark(&votes[column], file, usual_mark);
        unsigned order = given & DIALECT_ORDER ? given
                         : own & DIALECT_ORDER ? own
                                               : dialect_consensus(file);
        dialects[column] = (uint8_t)((own & (DIALECT_WORDS | DIALECT_MEASURES)) |
                                     (mark & DIALECT_MARK) | (order & DIALECT_ORDER));
    }
}
