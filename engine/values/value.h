/*
 * One value with its type, in 16 bytes. Rules are written for these; engine/vectors holds many at a
 * time with one type.
 *
 * A value borrows its bytes. They always lie in an arena or a buffer, and so are followed by slack.
 */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/lane.h"

enum value_type {
    VALUE_MISSING,
    VALUE_BOOL,
    VALUE_DECIMAL, /* units / 10^scale; an integer has scale 0 */
    VALUE_DOUBLE,
    VALUE_DATE,  /* seconds, at midnight */
    VALUE_TIME,  /* seconds and nanos, in UTC */
    VALUE_CLOCK, /* a clock reading: `units` nanoseconds */
    /* The types from here on hold bytes. */
    VALUE_TEXT,   /* untyped: read as a number or a time where a query uses it as one */
    VALUE_STRING, /* text that is known to be text */
    VALUE_WIDE,   /* a decimal too long for `units`, in plain digits */
    VALUE_NESTED, /* an array or an object, as JSON */
    VALUE_BYTES,  /* held as they print: \x, then two lower-case hex digits each */
    VALUE_FAILED, /* a message, raised only if the value comes to decide the result */
};

/* How the file that a text came from spells things. It travels with the value. */
enum value_dialect {
    DIALECT_POINT = 1,
    DIALECT_COMMA = 2,
    DIALECT_MARK = DIALECT_POINT | DIALECT_COMMA, /* neither bit: the decimal mark is open */
    DIALECT_DMY = 4,
    DIALECT_MDY = 8,
    DIALECT_ORDER = DIALECT_DMY | DIALECT_MDY, /* neither bit: the order of day and month is open */
    DIALECT_WORDS = 16,    /* its column holds mostly neither numbers nor times */
    DIALECT_MEASURES = 32, /* its head shows nothing else: a guess that markers are missing */
    /* An XML element, which cannot show that it is a list of one, or an object with only text. */
    DIALECT_ELEMENT = 64,
    DIALECT_PLAIN = 512, /* from text(): it goes by its characters, in keys and in order */
};

/* The dialect of a clock reading such as 9:58, which is read as m:ss. */
enum { CLOCK_MAY_BE_HOURS = 1 };

/* The dialect of a failed value whose cause most rows share. */
enum { FAILURE_IS_USUAL = 1 };

enum { DECIMAL_MAX_SCALE = 18, VALUE_FORMAT_BYTES = 48 };

struct value {
    union {
        const char *data;
        int64_t units; /* also a bool's 0 or 1 */
        int64_t seconds;
        double real;
    };
    union {
        struct {
            union {
                uint32_t size;
                uint32_t nanos;
                uint32_t scale;
            };
            uint16_t type;
            uint16_t dialect;
        };
        uint64_t tag; /* those three as one word, to store or compare at once */
    };
};

/* What came of reading text as a number or a time. */
enum reading {
    READ_OK,
    READ_MARKER, /* NA and its like */
    READ_OTHER,
    /* The rest look like a number or a time, but cannot be read safely. */
    READ_OPEN_MARK,
    READ_WRONG_MARK,
    READ_OPEN_ORDER,
    READ_WRONG_ORDER,
    READ_SHORT_YEAR,
    READ_NO_YEAR,
};

static inline uint64_t value_tag(uint32_t size, enum value_type type, unsigned dialect)
{
    return size | (uint64_t)type << 32 | (uint64_t)dialect << 48;
}

static inline struct value value_missing(void)
{
    return (struct value){.type = VALUE_MISSING};
}

static inline struct value value_bool(bool truth)
{
    return (struct value){.units = truth, .tag = value_tag(0, VALUE_BOOL, 0)};
}

static inline struct value value_decimal(int64_t units, uint32_t scale)
{
    return (struct value){.units = units, .tag = value_tag(scale, VALUE_DECIMAL, 0)};
}

static inline struct value value_integer(int64_t integer)
{
    return value_decimal(integer, 0);
}

static inline struct value value_double(double real)
{
    return (struct value){.real = real, .type = VALUE_DOUBLE};
}

static inline struct value value_of_bytes(enum value_type type, struct text text, unsigned dialect)
{
    return (struct value){.data = text.data, .tag = value_tag((uint32_t)text.size, type, dialect)};
}

static inline bool value_has_bytes(struct value value)
{
    return value.type >= VALUE_TEXT;
}

static inline bool value_is_text(struct value value)
{
    return value.type == VALUE_TEXT || value.type == VALUE_STRING;
}

static inline bool value_is_lone_element(struct value value)
{
    return value.dialect & DIALECT_ELEMENT &&
           (value_is_text(value) || (value.type == VALUE_NESTED && *value.data == '{'));
}

static inline bool value_is_number(struct value value)
{
    return value.type == VALUE_DECIMAL || value.type == VALUE_DOUBLE || value.type == VALUE_WIDE;
}

/* Not of 7.0, nor of a whole number that is wide or a double. */
static inline bool value_is_integer(struct value value)
{
    return value.tag == value_tag(0, VALUE_DECIMAL, 0);
}

static inline bool value_is_time(struct value value)
{
    return value.type == VALUE_DATE || value.type == VALUE_TIME;
}

static inline struct text value_bytes(struct value value)
{
    return (struct text){value.data, value.size};
}

/* Writes a value that holds no bytes, in at most VALUE_FORMAT_BYTES. Returns the end. */
char *value_format(char *to, struct value value);

/* Room for value_text(), with slack. */
struct value_room {
    char bytes[VALUE_FORMAT_BYTES + SLACK_BYTES];
};

/* How any value prints. */
static inline struct text value_text(struct value value, struct value_room *room)
{
    if (LIKELY(value_has_bytes(value)))
        return value_bytes(value);
    return text_between(room->bytes, value_format(room->bytes, value));
}

/* These give a missing value, with arena->failed set, when memory runs out. */
struct value value_copy(struct value value, struct arena *arena);
/* The value as it prints, as text that may be read back. Missing and failed values pass. */
struct value value_as_text(struct value value, struct arena *arena);

/* A copy as text, with %XX for each byte that is not UTF-8, as in a file's name. */
struct value value_of_any_bytes(struct text bytes, unsigned dialect, struct arena *arena);

bool text_is_marker(struct text text);
/* Reads text as a number, or else as a time. */
enum reading text_read(struct text text, unsigned dialect, struct arena *arena, struct value *out);
/* The same, or else as a clock reading, and quick to refuse other text. Needs slack. */
enum reading measure_read(struct text text, unsigned dialect, struct arena *arena,
                          struct value *out);
/* true or false, in any letter case. */
bool text_read_truth(struct text text, bool *out);

/* A perfect hash of the first three letters of the months, the weekdays, inf, true and false. */
#define MEASURE_WORD_SLOT(letters) ((uint32_t)((letters)*0x5fec898fU) >> 26)
extern const uint32_t MEASURE_WORDS[64];

static inline uint32_t start_letters(uint32_t bytes)
{
    return (bytes | 0x202020) & 0xffffff;
}

/* 1 for white space, a digit, one of $ ( + , - . and what may be a currency sign or a minus. */
static inline uint32_t start_is_sign_or_digit(uint32_t bytes)
{
    uint32_t first = bytes & 0xff, starts = first < 32 ? 0x00003e00 : first < 64 ? 0x03ff7911 : 0;
    return (starts >> (first & 31) & 1) | ((first | 0x20) == 0xe2 ? 1 : 0);
}

/* False only for text that is no number, time, clock reading or truth value. Needs slack. */
ALWAYS_INLINE bool text_may_be_measure(struct text text)
{
    uint32_t bytes = load_u32(text.data), letters = start_letters(bytes);
    return start_is_sign_or_digit(bytes) | (MEASURE_WORDS[MEASURE_WORD_SLOT(letters)] == letters);
}

/*
 * True for some text that starts with a digit and yet is no measure: an IPv4 address, or a letter
 * after the first digits, as in a UUID or a hash. Needs slack.
 */
ALWAYS_INLINE bool text_is_identifier(struct text text, unsigned dialect)
{
    short_lane bytes = short_lane_load(text.data), lower = bytes | 0x20;
    uint64_t within = ~(UINT64_MAX << MIN(text.size, sizeof bytes));
    uint64_t others = ~short_lane_bits((bytes >= '0') & (bytes <= '9')) & within;
    uint64_t letters = short_lane_bits((lower >= 'a') & (lower <= 'z') & (lower != 'e'));
    uint64_t dots = short_lane_bits(bytes == '.') & within, first = others & -others;
    uint64_t second = dots & (dots - 1), third = second & (second - 1);
    bool is_address = (others == dots) & ((first & 0xe) != 0) & (third != 0) &
                      !(third & (third - 1)) & (text.size < sizeof bytes) &
                      !(dialect & DIALECT_COMMA);
    return is_address | ((first & letters & 0x3fe) != 0);
}

/* For a reading past READ_OTHER: its cause and the way out, to follow the value in a message. */
const char *reading_advice(enum reading reading);
