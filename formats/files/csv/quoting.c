#include "formats/files/csv/quoting.h"

char *quote_first_field(char *line, char *end, char separator)
{
    size_t size = (size_t)(end - line);
    char *second = memchr(line, separator, size);
    size_t first = second ? (size_t)(second - line) : size;
    memmove(line + first + 2, line + first, size - first);
    memmove(line + 1, line, first);
    line[0] = line[first + 1] = '"';
    return end + 2;
}

char *quote_if_blank(char *line, char *end, char separator)
{
    return line_is_blank(text_between(line, end), separator)
               ? quote_first_field(line, end, separator)
               : end;
}
