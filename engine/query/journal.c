#include "engine/query/journal.h"

#include <inttypes.h>

#define PART_PREFIX "part-"

static const char *const ENTRY_NAMES[] = {"append", "replace", "committed", "cleaned", "undone"};

struct path journal_home(const char *folder)
{
    struct path home = path_of("%s", folder);
    while (strchr(path_base(home.text), '='))
        home = path_parent(home.text);
    return home;
}

struct path journal_entry_path(const char *home, struct text token, enum journal_entry entry)
{
    return path_of("%s/%.*s.%s", path_join(home, JOURNAL_FOLDER).text, (int)token.size, token.data,
                   ENTRY_NAMES[__builtin_ctz(entry)]);
}

static int add_entry(void *context, const char *name, const struct store_entry *listed)
{
    struct journal *journal = context;
    if (strcspn(name, ".") != TOKEN_BYTES || !name[TOKEN_BYTES])
        return 0;
    uint32_t id = key_table_add(&journal->tokens, (struct text){name, TOKEN_BYTES});
    buffer_fill(&journal->bits, 0, id == journal->bits.size);
    if (id == KEY_ABSENT || journal->bits.failed)
        return -ENOMEM;
    for (size_t bit = 0; bit < COUNT_OF(ENTRY_NAMES); bit++)
        if (!strcmp(name + TOKEN_BYTES + 1, ENTRY_NAMES[bit]))
            BUFFER_ITEMS(&journal->bits, uint8_t)[id] |= 1U << bit;
    return 0;
}

int journal_read(struct store *store, const char *home, struct journal *out, struct error *err)
{
    struct error failure = {0};
    int status = store->list(store, path_join(home, JOURNAL_FOLDER).text, add_entry, out, &failure);
    if (status == -ENOMEM)
        return error_no_memory(err);
    return status < 0 && failure.code != ENOENT ? error_copy(err, &failure) : 0;
}

unsigned journal_entries_of(const struct journal *journal, struct text token)
{
    _Static_assert((int)TOKEN_BYTES > (int)KEY_INLINE_BYTES, "so that a token needs no slack");
    uint32_t id = key_table_find(&journal->tokens, token);
    return id == KEY_ABSENT ? 0 : BUFFER_ITEMS(&journal->bits, uint8_t)[id];
}

void journal_free(struct journal *journal)
{
    key_table_free(&journal->tokens);
    buffer_free(&journal->bits);
}

struct path part_file_name(int64_t millis, size_t number, const char *token, const char *extension)
{
    return path_of(PART_PREFIX "%013" PRId64 "-%05zu-%s.%s", millis, number, token, extension);
}

struct text part_file_token(const char *name)
{
    if (strncmp(name, PART_PREFIX, strlen(PART_PREFIX)) != 0)
        return text_of("");
    const char *token = name + strlen(PART_PREFIX);
    for (int number = 0; number < 2 && token[strspn(token, "0123456789")] == '-'; number++)
        token += strspn(token, "0123456789") + 1;
    bool fits = strspn(token, "0123456789abcdef") == TOKEN_BYTES && token[TOKEN_BYTES] == '.';
    return (struct text){token, fits ? TOKEN_BYTES : 0};
}
