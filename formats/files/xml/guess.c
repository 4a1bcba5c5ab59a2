/* Records lie at the least depth that the tags ahead reach, and most share the first one's name. */
#include "formats/files/xml/scan.h"
#include "formats/files/xml/token.h"

enum { MOST_TOKENS = 4096, MOST_BYTES = 4 << 20 };

struct guess {
    const struct xml_syntax *syntax;
    uint64_t candidate; /* the first start tag at the least depth so far */
    uint64_t depth;     /* above that */
    bool left_parent;
};

/* Returns whether the guess is settled. */
static bool consider(struct guess *guess, const struct token *token, uint64_t offset)
{
    if (token->kind == TOKEN_START || token->kind == TOKEN_EMPTY) {
        bool is_record = text_equal(token->name, guess->syntax->record);
        if (guess->left_parent ? is_record : !guess->depth) {
            guess->candidate = MIN(guess->candidate, offset);
            if (is_record)
                return true;
        }
        guess->depth += token->kind == TOKEN_START;
    } else if (token->kind == TOKEN_END && guess->depth) {
        guess->depth--;
    } else if (token->kind == TOKEN_END) {
        if (text_equal(token->name, xml_path_last(guess->syntax->path))) {
            guess->left_parent = true;
            return guess->candidate != OFFSET_UNKNOWN;
        }
        guess->candidate = OFFSET_UNKNOWN;
    }
    return false;
}

int xml_guess_start(struct window *window, const struct xml_syntax *syntax, struct error *err)
{
    struct guess guess = {.syntax = syntax, .candidate = OFFSET_UNKNOWN};
    size_t at = 0;
    for (int tokens = 0; tokens < MOST_TOKENS;) {
        struct text ahead = window_text(window);
        struct token token = token_read((struct text){ahead.data + at, ahead.size - at});
        if (token.kind != TOKEN_UNFINISHED) {
            if (consider(&guess, &token, window->offset + at))
                break;
            at += token.text.size;
            tokens++;
        } else if (window->at_end || ahead.size >= MOST_BYTES) {
            break;
        } else if (window_grow(window, err) < 0) {
            return error_status(err);
        }
    }
    if (guess.candidate == OFFSET_UNKNOWN)
        return 0;
    window_advance(window, guess.candidate - window->offset);
    return 1;
}
