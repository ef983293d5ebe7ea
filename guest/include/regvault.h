/* RegVault's instructions on RV64 and AArch64, for C and for assembly files that go through the preprocessor (.S).
 *
 * Encryption keeps bytes start..end of a register, zeroes the others, and encrypts the result with QARMA-64.
 * Decryption checks that the other bytes come out as zero, and is an illegal instruction if they do not. So a
 * range of 0..7 hides a value, and a narrower one also detects changes to it. Both are illegal in user mode.
 */
#ifndef REGVAULT_H
#define REGVAULT_H

/* The kernel may use every key, write all but the master key, and read none. RV64's M mode reads and writes all. */
#define REGVAULT_KEY_T 0
#define REGVAULT_KEY_MASTER 1
#define REGVAULT_KEY_A 2
#define REGVAULT_KEY_B 3
#define REGVAULT_KEY_C 4
#define REGVAULT_KEY_D 5
#define REGVAULT_KEY_E 6
#define REGVAULT_KEY_F 7

#ifndef __ASSEMBLER__
/* key, start and end must be constants, since they are part of the instruction. */
#define regvault_encrypt(key, value, tweak, start, end) REGVAULT_CRYPT(0, key, value, tweak, start, end)
#define regvault_decrypt(key, value, tweak, start, end) REGVAULT_CRYPT(1, key, value, tweak, start, end)
#endif

#ifdef __aarch64__

/* Here the data is changed in place, and a range must start at byte 0 or end at byte 7. */
#define REGVAULT_OPCODE 0xdac08000
#define REGVAULT_MASK 0xffe0e000

#ifdef __ASSEMBLER__

.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    .equ .Lregvault_x\n, \n
.endr
    .equ .Lregvault_sp, 31

.macro regvault_crypt decrypt, key, rd, tweak, start, end
    .if \start > \end || \end > 7 || (\start != 0 && \end != 7)
    .error "a RegVault range must start at byte 0 or end at byte 7"
    .endif
    .equ .Lregvault_fields, (\decrypt << 20) | ((\start != 0) & 1) << 19 | ((\end - \start) << 16) | (\key << 10)
    .inst REGVAULT_OPCODE | .Lregvault_fields | (.Lregvault_\tweak << 5) | .Lregvault_\rd
.endm

/* cre KEY, xd, tweak [, start, end] encrypts xd. crd decrypts. Either register may be sp. */
.macro cre key, rd, tweak, start=0, end=7
    regvault_crypt 0, \key, \rd, \tweak, \start, \end
.endm

.macro crd key, rd, tweak, start=0, end=7
    regvault_crypt 1, \key, \rd, \tweak, \start, \end
.endm

#else

#define regvault_set_key(key, high, low)                                                          \
    __asm__ volatile("msr s3_0_c15_c%c0_%c1, %3\n\tmsr s3_0_c15_c%c0_%c2, %4"                     \
                     :                                                                            \
                     : "i"(10 + (key) / 4), "i"(REGVAULT_OP2(key)), "i"(REGVAULT_OP2(key) + 1),   \
                       "r"((unsigned long)(low)), "r"((unsigned long)(high)))

#define REGVAULT_OP2(key) ((key) >= 4 ? 2 * (key) - 8 : (key) == REGVAULT_KEY_MASTER ? 6 : (key) ? 2 * (key) - 2 : 0)

/* Volatile, because the result depends on a key register and decryption can trap. The assembler has no such
   instruction, so symbols turn the registers' names into numbers. */
#define REGVAULT_CRYPT(decrypt, key, value, tweak, start, end)                                                   \
    __extension__({                                                                                              \
        _Static_assert((start) <= (end) && (end) <= 7 && ((start) == 0 || (end) == 7),                           \
                       "a RegVault range must start at byte 0 or end at byte 7");                                \
        unsigned long regvault_data_ = (unsigned long)(value);                                                   \
        __asm__ volatile(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n" \
                         ".equ .Lregvault_x\\n, \\n\n.endr\n"                                                    \
                         ".inst 0xdac08000 | (%c1 << 10) | (.Lregvault_%2 << 5) | .Lregvault_%0"                 \
                         : "+r"(regvault_data_)                                                                  \
                         : "i"((decrypt) << 10 | ((start) != 0) << 9 | ((end) - (start)) << 6 | (key)),          \
                           "r"((unsigned long)(tweak)));                                                         \
        regvault_data_;                                                                                          \
    })

#endif
#else /* RV64 */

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
#endif
