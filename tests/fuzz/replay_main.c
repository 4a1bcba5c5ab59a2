/* replay TARGET FILE...: runs saved inputs through every variant of a target, without libFuzzer. */
#include "engine/base/files.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>

int main(int count, char **words)
{
    const struct target *const *target = TARGETS;
    while (*target && (count < 3 || strcmp((*target)->name, words[1]) != 0))
        target++;
    CHECK(*target, "usage: replay TARGET FILE...");
    for (int i = 2; i < count; i++) {
        static char bytes[MIB];
        SCOPED_FD fd = open(words[i], O_RDONLY | O_CLOEXEC);
        ssize_t size = file_read_at(fd, bytes, sizeof bytes, 0);
        CHECK(size >= 0, "could not read %s", words[i]);
        fprintf(stderr, "%s\n", words[i]);
        target_run(*target, (struct text){bytes, (size_t)size}, true);
    }
    return 0;
}
