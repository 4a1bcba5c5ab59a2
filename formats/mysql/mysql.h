/* MySQL and MariaDB, through libmariadb. */
#pragma once

#include "engine/rows/source.h"

extern const struct scheme mysql_scheme;
