/* SealPK's RV64 instructions and system calls, for C. Assembly files may include this for the constants.
 *
 * Every page has one of 1,024 keys, and the PKR has two bits for each key, in rows of 32 keys. Once a key is sealed,
 * user code can change its bits only from one range of addresses.
 */
#ifndef SEALPK_H
#define SEALPK_H

/* A key's two bits. */
#define SEALPK_NO_WRITE 1
#define SEALPK_NO_READ 2

/* Where the key goes in an Sv39 leaf entry. */
#define SEALPK_PTE_SHIFT 54

/* The two exceptions. Each puts the key in tval. */
#define SEALPK_CAUSE_VIOLATION 24 /* a write to a sealed key from outside its range */
#define SEALPK_CAUSE_CAM_MISS 25  /* the range is not in the PK-CAM: refill it and try again */

#ifndef __ASSEMBLER__

/* Always inlined: the address of the instruction itself is what a seal latches and checks. */
#define SEALPK_INLINE static __inline__ __attribute__((always_inline))

/* `row` with the bits of `key` replaced by `rights`. */
SEALPK_INLINE unsigned long sealpk_with_rights(unsigned long row, unsigned long key, unsigned long rights) {
    unsigned long shift = 2 * (key % 32);
    return (row & ~(3UL << shift)) | rights << shift;
}

/* WRPKR: replaces the whole row that holds `key`. It binds the very next instruction. */
SEALPK_INLINE void sealpk_write_row(unsigned long key, unsigned long row) {
    __asm__ volatile(".insn r 0x2b, 3, 16, zero, %0, %1" : : "r"(key), "r"(row) : "memory");
}

/* RDPKR: the row that holds `key`. */
SEALPK_INLINE unsigned long sealpk_read_row(unsigned long key) {
    unsigned long row;
    __asm__ volatile(".insn r 0x2b, 7, 17, %0, %1, zero" : "=r"(row) : "r"(key));
    return row;
}

/* These two latch their own addresses, as the ends of the range for the next seal. */
SEALPK_INLINE void sealpk_seal_start(void) { __asm__ volatile(".insn r 0x2b, 0, 18, zero, zero, zero" ::: "memory"); }
SEALPK_INLINE void sealpk_seal_end(void) { __asm__ volatile(".insn r 0x2b, 0, 19, zero, zero, zero" ::: "memory"); }

enum sealpk_state { SEALPK_LAST_CHECKED_KEY, SEALPK_START_LATCH, SEALPK_END_LATCH };

/* Reads a latch, or the last sealed key that a WRPKR was checked against. */
SEALPK_INLINE unsigned long sealpk_read_back(enum sealpk_state which) {
    unsigned long value;
    __asm__ volatile(".insn r 0x2b, 6, 21, %0, %1, zero" : "=r"(value) : "r"((unsigned long)which));
    return value;
}

/* Changes one key's rights, and keeps its neighbours'. */
SEALPK_INLINE void sealpk_set_rights(unsigned long key, unsigned long rights) {
    sealpk_write_row(key, sealpk_with_rights(sealpk_read_row(key), key, rights));
}

SEALPK_INLINE unsigned long sealpk_rights(unsigned long key) { return sealpk_read_row(key) >> 2 * (key % 32) & 3; }

#if defined(__linux__) && __STDC_HOSTED__
/* With _GNU_SOURCE, <sys/mman.h> has pkey_alloc, pkey_free and pkey_mprotect. All five give -1 and errno when they fail. */
#include <sys/mman.h>
#include <unistd.h>

/* For pkey_alloc, beside PKEY_DISABLE_ACCESS and PKEY_DISABLE_WRITE. */
#ifndef PKEY_DISABLE_READ
#define PKEY_DISABLE_READ 8
#endif

/* With `domain`, the key's pages keep their key and their permissions. With `pages`, no other page gets the key. */
static __inline__ int pkey_seal(int key, int domain, int pages) { return (int)syscall(245, key, domain, pages); }

/* From now on, only the code between this thread's last sealpk_seal_start and sealpk_seal_end changes the key's rights. */
static __inline__ int pkey_perm_seal(int key) { return (int)syscall(246, key); }
#endif

/* The rest are illegal in user mode. All but the first are for switching between processes. */

/* Seals `key` to the latched range. Sealing a sealed key does nothing. */
SEALPK_INLINE void sealpk_seal(unsigned long key) {
    __asm__ volatile(".insn r 0x2b, 2, 20, zero, %0, zero" : : "r"(key));
}

SEALPK_INLINE void sealpk_set_latches(unsigned long start, unsigned long end) {
    __asm__ volatile(".insn r 0x2b, 3, 22, zero, %0, %1" : : "r"(start), "r"(end));
}

/* The 64-bit word of SealReg that holds the bit of `key`. */
SEALPK_INLINE unsigned long sealpk_read_seals(unsigned long key) {
    unsigned long seals;
    __asm__ volatile(".insn r 0x2b, 6, 23, %0, %1, zero" : "=r"(seals) : "r"(key));
    return seals;
}

SEALPK_INLINE void sealpk_write_seals(unsigned long key, unsigned long seals) {
    __asm__ volatile(".insn r 0x2b, 3, 24, zero, %0, %1" : : "r"(key), "r"(seals));
}

/* Enters the latched range in the PK-CAM for `key`. */
SEALPK_INLINE void sealpk_refill_cam(unsigned long key) {
    __asm__ volatile(".insn r 0x2b, 2, 25, zero, %0, zero" : : "r"(key));
}

SEALPK_INLINE void sealpk_flush_cam(void) { __asm__ volatile(".insn r 0x2b, 0, 26, zero, zero, zero"); }

#endif
#endif
