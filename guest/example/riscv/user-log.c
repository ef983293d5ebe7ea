/* RISC-V, user mode: a log that every task can read, and that only log_append can write. */
#include "kernel.h"

/* kernel.ld gives this section its own pages, and arch.c gives those the key. */
__attribute__((section(".log"))) struct log the_log;

static inline __attribute__((always_inline)) void set_rights(word rights) {
    sealpk_write_row(LOG_PKEY, sealpk_with_rights(sealpk_read_row(LOG_PKEY), LOG_PKEY, rights));
}

/* There must be one copy of this code, since the seal will name its address. */
__attribute__((noipa)) void log_append(unsigned entry) {
    if (the_log.length == LOG_CAPACITY) return;
    sealpk_seal_start();
    set_rights(0);
    the_log.entries[the_log.length++] = entry;
    set_rights(SEALPK_NO_WRITE);
    sealpk_seal_end();
}

void log_open(void) {
    log_append(0); /* latches the range */
    syscall(SYS_SEAL_LOG, 0, 0);
}

/* The same instructions as in log_append, but outside the sealed range. */
void log_unlock(void) { set_rights(0); }
