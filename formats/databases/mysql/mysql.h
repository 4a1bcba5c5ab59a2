/* MySQL and MariaDB, through libmariadb. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme mysql_scheme;
