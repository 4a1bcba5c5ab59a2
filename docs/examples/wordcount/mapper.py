"""Writes each word with a count of 1."""

import re
import sys

lines = 0
for line in sys.stdin:
    lines += 1
    for word in re.findall(r"\w+", line.lower()):
        print(word, 1, sep="\t")
print(f"reporter:counter:words,lines,{lines}", file=sys.stderr)
