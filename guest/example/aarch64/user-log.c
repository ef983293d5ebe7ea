/* AArch64, user mode: the log. There is no SealPK here, so nothing protects it. */
#include "kernel.h"

struct log the_log;

void log_append(unsigned entry) {
    if (the_log.length < LOG_CAPACITY) the_log.entries[the_log.length++] = entry;
}

void log_open(void) { log_append(0); }
