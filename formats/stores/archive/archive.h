/* .zip and .7z files as folders. Nothing is unpacked to disk. */
#pragma once

#include "formats/stores/local/container.h"

extern const struct container archive_container;
