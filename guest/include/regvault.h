/* RegVault's RV64 instructions, for C and for assembly files that go through the preprocessor (.S).
 *
 * Encryption keeps bytes start..end of a register, zeroes the others, and encrypts the result with QARMA-64.
 * Decryption checks that the other bytes come out as zero, and is an illegal instruction if they do not. So a
 * range of 0..7 hides a value, and a narrower one also detects changes to it. Both are illegal in user mode.
 */
#ifndef REGVAULT_H
#define REGVAULT_H

/* The kernel may use every key, write all but the master key, and read none. M mode reads and writes all. */
#define REGVAULT_KEY_T 0
#define REGVAULT_KEY_MASTER 1
#define REGVAULT_KEY_A 2
#define REGVAULT_KEY_B 3
#define REGVAULT_KEY_C 4
#define REGVAULT_KEY_D 5
#define REGVAULT_KEY_E 6
#define REGVAULT_KEY_F 7

/* The CSR of a key's low half. The high half is in the next one. */
#define REGVAULT_CSR_MASTER 0x7f0
#define REGVAULT_CSR_T 0x5f0
#define REGVAULT_CSR_A_TO_F(key) (0x5ee + 2 * (key))

#define REGVAULT_OPCODE 0x6b
#define REGVAULT_FUNCT7(decrypt, start, end) (((end) << 4) | ((start) << 1) | (decrypt))

#ifdef __ASSEMBLER__

/* cre KEY, rd, rs, tweak [, start, end] encrypts rs into rd. crd decrypts. */
.macro cre key, rd, rs, tweak, start=0, end=7
    .insn r REGVAULT_OPCODE, \key, REGVAULT_FUNCT7(0, \start, \end), \rd, \rs, \tweak
.endm

.macro crd key, rd, rs, tweak, start=0, end=7
    .insn r REGVAULT_OPCODE, \key, REGVAULT_FUNCT7(1, \start, \end), \rd, \rs, \tweak
.endm

#else

/* key, start and end must be constants, since they are part of the instruction. */
#define regvault_encrypt(key, value, tweak, start, end) REGVAULT_CRYPT(0, key, value, tweak, start, end)
#define regvault_decrypt(key, value, tweak, start, end) REGVAULT_CRYPT(1, key, value, tweak, start, end)

#define regvault_set_key(key, high, low)                                        \
    __asm__ volatile("csrw %0, %2\n\tcsrw %1, %3"                               \
                     :                                                          \
                     : "i"(REGVAULT_CSR(key)), "i"(REGVAULT_CSR(key) + 1),      \
                       "r"((unsigned long)(low)), "r"((unsigned long)(high)))

#define REGVAULT_CSR(key)                               \
    ((key) == REGVAULT_KEY_MASTER ? REGVAULT_CSR_MASTER \
     : (key) == REGVAULT_KEY_T    ? REGVAULT_CSR_T      \
                                  : REGVAULT_CSR_A_TO_F(key))

/* Volatile, because the result depends on a key register and decryption can trap. */
#define REGVAULT_CRYPT(decrypt, key, value, tweak, start, end)                                         \
    __extension__({                                                                                    \
        unsigned long regvault_result_;                                                                \
        __asm__ volatile(".insn r %1, %2, %3, %0, %4, %5"                                              \
                         : "=r"(regvault_result_)                                                      \
                         : "i"(REGVAULT_OPCODE), "i"(key), "i"(REGVAULT_FUNCT7(decrypt, start, end)),  \
                           "r"((unsigned long)(value)), "r"((unsigned long)(tweak)));                  \
        regvault_result_;                                                                              \
    })

#endif
#endif
