#include "formats/stores/local/writers.h"

#include "engine/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The kernel has long since written back what was changed before this. */
enum { WRITTEN_BACK_SECONDS = 15 * 60 };

void writers_settle(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_ctim.tv_sec < time(NULL) - WRITTEN_BACK_SECONDS ||
        file_writers(fd) == WRITERS_NONE)
        return;
    /* A long write moves the times only as it starts. This seek takes the lock that it holds. */
    lseek(fd, 0, SEEK_DATA);
    /* A write through a map moves them only if its page is clean, so the pages are made so. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
}
