/* Text and lines on the page. Text is measured by estimate, since the viewer picks the font. */
#pragma once

#include "engine/base/buffer.h"

#define INK_TEXT "#222"
#define INK_FAINT "#666"
#define INK_GRID "#e2e2e2"

double ink_width(struct text text);
/* Appends a user's text with control characters spelled out, and its middle cut to fit `width`. */
void ink_fit(struct text text, double width, struct buffer *out);
/* The text is ours, or from ink_fit(). `anchor` is "start", "middle" or "end". */
void ink_text(struct buffer *out, double x, double y, const char *anchor, const char *color,
              struct text text);
void ink_line(struct buffer *out, double x1, double y1, double x2, double y2, const char *color);
