#include "engine/base/version.h"

const char SIFTFS_BUILD[] = SIFTFS_VERSION "+" SOURCE_CHECKSUM;
