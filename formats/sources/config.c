#include "formats/sources/config.h"

#include "engine/base/files.h"
#include "engine/base/utf8.h"
#include "formats/sources/url.h"

#include <fcntl.h>
#include <ini.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MOST_LINE_BYTES = 8192,
    MOST_NAME_BYTES = 48, /* inih cuts longer ones short */
    MOST_FILE_BYTES = 1 << 20,
    USUAL_TIMEOUT_SECONDS = 60,
};

enum key {
    KEY_URL,
    KEY_PASSWORD_FILE,
    KEY_WRITABLE,
    KEY_CA_FILE,
    KEY_TIMEOUT,
    KEY_KEYTAB,
    KEY_ENDPOINT,
    KEY_REGION
};
static const char *const KEYS[] = {"url",     "password_file", "writable", "ca_file",
                                   "timeout", "keytab",        "endpoint", "region"};

struct private_file {
    const char *path;
    char *text;
    bool others_can_read;
};

struct parser {
    struct source_config *config;
    struct private_file file;
    const char *folder;
    const char *next;  /* line to read */
    struct text value; /* of the line just read */
    unsigned line;
    unsigned heading_line; /* of a section that has had no key yet; else 0 */
    unsigned keys_seen;    /* a bit for each, in this section */
    struct error *err;
};

static int read_private(struct private_file *file, struct arena *arena, struct error *err)
{
    struct stat status;
    SCOPED_BUFFER text = {0};
    SCOPED_FD fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_from_errno(err, "read", file->path);
    for (ssize_t got = 1; got > 0; text.size += (size_t)got) {
        if (text.size > MOST_FILE_BYTES)
            return error_set(err, EINVAL, "%s passes the limit of 1 MiB", file->path);
        if (!buffer_reserve(&text, 4 * KIB))
            return error_no_memory(err);
        if ((got = read(fd, text.data + text.size, 4 * KIB)) < 0)
            return error_from_errno(err, "read", file->path);
    }
    if (memchr(text.data, 0, text.size))
        return error_set(err, EINVAL, "%s is not UTF-8 text; save it as that", file->path);
    file->others_can_read = status.st_mode & (S_IRGRP | S_IROTH);
    file->text = arena_copy(arena, buffer_text(&text));
    if (!file->text)
        return error_no_memory(err);
    file->text += utf8_mark_size(buffer_text(&text));
    return 0;
}

static int set_password(struct parser *parser, struct source_settings *settings,
                        const struct private_file *file, const char *password)
{
    if (settings->password)
        return error_set(parser->err, EINVAL, "both the url and password_file give a password");
    if (file->others_can_read)
        return error_set(parser->err, EACCES,
                         "%s holds a password, and others can read it; run chmod 600 on it",
                         file->path);
    settings->password = password;
    buffer_append(&parser->config->hidden_paths, &file->path, sizeof file->path);
    return 0;
}

static const char *full_path(struct parser *parser, const char *path)
{
    return *path == '/' ? path
                        : arena_printf(&parser->config->arena, "%s/%s", parser->folder, path);
}

static int set_password_file(struct parser *parser, struct source_settings *settings,
                             const char *path)
{
    struct private_file file = {.path = full_path(parser, path)};
    if ((file.path ? read_private(&file, &parser->config->arena, parser->err)
                   : error_no_memory(parser->err)) < 0)
        return error_status(parser->err);
    file.text[strcspn(file.text, "\r\n")] = '\0';
    return *file.text ? set_password(parser, settings, &file, file.text) : 0;
}

/* Its group may read it, as is usual for Hadoop's. */
static int set_keytab(struct parser *parser, struct source_settings *settings, const char *path)
{
    struct stat status;
    if (!(settings->keytab = path = full_path(parser, path)))
        return error_no_memory(parser->err);
    if (access(path, R_OK) < 0 || stat(path, &status) < 0)
        return error_from_errno(parser->err, "read", path);
    if (status.st_mode & S_IROTH)
        return error_set(parser->err, EACCES,
                         "%s holds keys, and anyone can read it; run chmod o-r on it", path);
    buffer_append(&parser->config->hidden_paths, &path, sizeof path);
    return 0;
}

static int set_url(struct parser *parser, struct source_settings *settings, char *url)
{
    const char *password = NULL;
    size_t size = strlen(url);
    if (size > 1 && strchr("\"'", *url) && url[size - 1] == *url) {
        url[size - 1] = '\0';
        url++;
    }
    settings->url = url;
    if (url_take_password(url, &parser->config->arena, &password, parser->err) < 0)
        return error_status(parser->err);
    return password ? set_password(parser, settings, &parser->file, password) : 0;
}

static int set_writable(struct source_settings *settings, const char *value, struct error *err)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!strcasecmp(value, words[i])) {
            settings->writable = i % 2;
            return 0;
        }
    }
    return error_set(err, EINVAL, "writable takes yes or no");
}

static int set_timeout(struct source_settings *settings, const char *value, struct error *err)
{
    char *unit;
    unsigned long count = strtoul(value, &unit, 10);
    unsigned long seconds = !*unit || !strcmp(unit, "s") ? 1
                            : !strcmp(unit, "m")         ? 60
                            : !strcmp(unit, "h")         ? 3600
                                                         : 0;
    if (!is_digit(*value) || !count || !seconds || count > 24UL * 3600 / seconds)
        return error_set(err, EINVAL, "timeout takes a time from 1s to 24h, such as 30s or 5m");
    settings->timeout_seconds = (unsigned)(count * seconds);
    return 0;
}

static int set_key(struct parser *parser, struct source_settings *settings, const char *name,
                   char *value)
{
    struct error *err = parser->err;
    unsigned key = 0;
    while (key < COUNT_OF(KEYS) && strcasecmp(name, KEYS[key]) != 0)
        key++;
    if (key == COUNT_OF(KEYS))
        return error_set(err, EINVAL,
                         "an unknown key; the keys are url, password_file, writable, ca_file, "
                         "timeout, keytab, endpoint and region");
    if (parser->keys_seen & 1U << key)
        return error_set(err, EINVAL, "%s is given twice", KEYS[key]);
    parser->keys_seen |= 1U << key;
    switch (key) {
    case KEY_URL:
        return set_url(parser, settings, value);
    case KEY_PASSWORD_FILE:
        return set_password_file(parser, settings, value);
    case KEY_WRITABLE:
        return set_writable(settings, value, err);
    case KEY_TIMEOUT:
        return set_timeout(settings, value, err);
    case KEY_KEYTAB:
        return set_keytab(parser, settings, value);
    case KEY_ENDPOINT:
    case KEY_REGION:
        *(key == KEY_REGION ? &settings->region : &settings->endpoint) = value;
        return 0;
    default:
        settings->ca_file = full_path(parser, value);
        if (!settings->ca_file)
            return error_no_memory(err);
        return access(settings->ca_file, R_OK) < 0
                   ? error_from_errno(err, "read", settings->ca_file)
                   : 0;
    }
}

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!is_letter(*at) && !is_digit(*at) && (uint8_t)*at < 0x80 && !strchr("_-", *at))
            return false;
    return *name && strlen(name) <= MOST_NAME_BYTES;
}

static int add_section(struct parser *parser, const char *name)
{
    struct source_config *config = parser->config;
    if (!is_plain_name(name))
        return error_set(parser->err, EINVAL,
                         "a source's name is up to 48 letters, digits, _ and -");
    for (size_t i = 0; i < BUFFER_COUNT(&config->sections, struct source_section); i++)
        if (!strcmp(BUFFER_ITEMS(&config->sections, struct source_section)[i].settings.name, name))
            return error_set(parser->err, EINVAL, "a second source is named \"%s\"", name);
    struct source_section section = {{.name = arena_copy(&config->arena, text_of(name)),
                                      .timeout_seconds = USUAL_TIMEOUT_SECONDS,
                                      .folder = parser->folder},
                                     parser->heading_line};
    buffer_append(&config->sections, &section, sizeof section);
    return config->arena.failed || config->sections.failed ? error_no_memory(parser->err) : 0;
}

static int take_pair(void *context, const char *section, const char *name, const char *blank)
{
    struct parser *parser = context;
    struct buffer *sections = &parser->config->sections;
    if (parser->heading_line) {
        if (add_section(parser, section) < 0)
            return 0;
        parser->heading_line = parser->keys_seen = 0;
    }
    char *copy = arena_copy(&parser->config->arena, parser->value);
    if (!copy)
        error_no_memory(parser->err);
    else if (!sections->size)
        error_record(parser->err, EINVAL, "a key comes before any [name]");
    else
        set_key(
            parser,
            &BUFFER_ITEMS(sections,
                          struct source_section)[BUFFER_COUNT(sections, struct source_section) - 1]
                 .settings,
            name, copy);
    return !parser->err->code;
}

static struct text without_blanks(const char *start, const char *end)
{
    while (start < end && is_space(*start))
        start++;
    while (start < end && is_space(end[-1]))
        end--;
    return text_between(start, end);
}

/*
 * Gives inih a line at a time. It tells of neither line numbers nor sections without keys.
 * Values are kept from it: it has room for 200 bytes, and takes a " ;" for the start of a comment.
 */
static char *next_line(char *line, int room, void *context)
{
    struct parser *parser = context;
    const char *start = parser->next + strspn(parser->next, " \t");
    size_t size = strcspn(start, "\r\n");
    if (parser->err->code)
        return NULL;
    if (parser->heading_line && (!*start || *start == '['))
        error_record(parser->err, EINVAL, "the source has no url");
    else if (*start)
        parser->line++;
    if (size >= MOST_LINE_BYTES && !parser->err->code) {
        parser->heading_line = 0;
        error_record(parser->err, EINVAL, "the line passes the limit of 8 KiB");
    }
    if (!*start || parser->err->code)
        return NULL;
    if (*start == '[')
        parser->heading_line = parser->line;
    size_t head = *start == '[' ? size : MIN(size, strcspn(start, "=:") + 1);
    parser->value = without_blanks(start + head, start + size);
    /* If the room were filled, inih would skip what comes next as the rest of this line. */
    *(char *)mempcpy(line, start, MIN(head, (size_t)room - 2)) = '\0';
    parser->next = start + size + (!strncmp(start + size, "\r\n", 2) ? 2 : start[size] != '\0');
    return line;
}

static int parse(struct parser *parser)
{
    parser->next = parser->file.text;
    int bad_line = ini_parse_stream(next_line, parser, take_pair, parser);
    unsigned line = parser->heading_line ? parser->heading_line : parser->line;
    if (bad_line > 0 && (!parser->err->code || (unsigned)bad_line < parser->line)) {
        line = (unsigned)bad_line;
        *parser->err = (struct error){0};
        error_record(parser->err, EINVAL, "the line is neither [name] nor key = value");
    }
    if (!parser->err->code)
        return bad_line ? error_no_memory(parser->err) : 0;
    error_prefix(parser->err, "%s:%u: ", parser->file.path, line);
    return error_status(parser->err);
}

int source_config_read(struct source_config *config, const char *file, const char *const *hidden,
                       struct error *err)
{
    struct parser parser = {.config = config, .file.path = file, .err = err};
    if (read_private(&parser.file, &config->arena, err) < 0)
        return error_status(err);
    const char *parent = arena_printf(&config->arena, "%.*s.", (int)(path_base(file) - file), file);
    char *folder = parent ? realpath(parent, NULL) : NULL;
    parser.folder = folder ? arena_copy(&config->arena, text_of(folder)) : NULL;
    free(folder);
    if (!parser.folder)
        return error_from_errno(err, "read", file);
    for (; *hidden; hidden++)
        buffer_append(&config->hidden_paths, hidden, sizeof *hidden);
    if (parse(&parser) < 0)
        return error_status(err);
    buffer_append(&config->hidden_paths, hidden, sizeof *hidden);
    config->hidden = BUFFER_ITEMS(&config->hidden_paths, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&config->sections, struct source_section); i++)
        BUFFER_ITEMS(&config->sections, struct source_section)[i].settings.hidden = config->hidden;
    return buffer_check(&config->hidden_paths, err);
}

void source_config_free(struct source_config *config)
{
    buffer_free(&config->sections);
    buffer_free(&config->hidden_paths);
    arena_free(&config->arena);
}
