/* What this machine offers, for the defaults. */
#pragma once

#include <stdint.h>

unsigned host_cpus(void);
/* The RAM, or the control group's limit if that is less. */
uint64_t host_memory(void);
uint64_t host_free_disk(const char *folder);
