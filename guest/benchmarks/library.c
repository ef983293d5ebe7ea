/* Drives one library for `simulate reproduce sealpk`: a macro says which. The work is small, since under `shadow-mprotect` each
 * call takes thousands of cycles. */
#include <stdio.h>
#include <stdlib.h>

#if defined(ZLIB)
#include "zlib.h"
#elif defined(BZIP2)
#include "bzlib.h"
#elif defined(LZ4)
#include "lz4.h"
#elif defined(SQLITE)
#include "sqlite3.h"
#else
#include "mbedtls/aes.h"
#include "mbedtls/bignum.h"
#include "mbedtls/sha256.h"
#endif

enum { SIZE = 16384 };
static char text[SIZE], result[2 * SIZE], back[SIZE];

/* Each fills `result`, and gives how much of it, or less than one if it has failed. */
static long work(void) {
#if defined(ZLIB)
    uLongf length = sizeof result, size = SIZE;
    int failed = compress((Bytef *)result, &length, (Bytef *)text, SIZE) || uncompress((Bytef *)back, &size, (Bytef *)result, length);
    return failed ? 0 : (long)length;
#elif defined(BZIP2)
    unsigned length = sizeof result, size = SIZE;
    int failed = BZ2_bzBuffToBuffCompress(result, &length, text, SIZE, 1, 0, 0) || BZ2_bzBuffToBuffDecompress(back, &size, result, length, 0, 0);
    return failed ? 0 : (long)length;
#elif defined(LZ4)
    int length = 0;
    for (int round = 0; round < 8; round++)
        if (LZ4_decompress_safe(result, back, length = LZ4_compress_default(text, result, SIZE, sizeof result), SIZE) != SIZE) return 0;
    return length;
#elif defined(SQLITE)
    sqlite3 *base;
    sqlite3_stmt *query;
    const char *setup = "create table t(a, b); create index i on t(b); with recursive n(x) as (select 1 union all select x + 1 from n "
                        "where x < 120) insert into t select x, x * 7919 % 101 from n";
    if (sqlite3_open(":memory:", &base) || sqlite3_exec(base, setup, NULL, NULL, NULL) ||
        sqlite3_prepare_v2(base, "select sum(x.a * y.a) from t x join t y on x.b = y.a", -1, &query, NULL) || sqlite3_step(query) != SQLITE_ROW)
        return 0;
    return (void)back, sprintf(result, "%s", sqlite3_column_text(query, 0));
#elif defined(BIGNUM)
    mbedtls_mpi numbers[4];
    for (int i = 0; i < 4; i++) mbedtls_mpi_init(&numbers[i]), mbedtls_mpi_read_binary(&numbers[i], (unsigned char *)text + 100 * i, 64);
    mbedtls_mpi_set_bit(&numbers[3], 0, 1);
    int failed = mbedtls_mpi_exp_mod(&numbers[0], &numbers[1], &numbers[2], &numbers[3], NULL);
    return (void)back, failed || mbedtls_mpi_write_binary(&numbers[0], (unsigned char *)result, 64) ? 0 : 64;
#else
    mbedtls_aes_context aes;
    mbedtls_aes_init(&aes), mbedtls_aes_setkey_enc(&aes, (unsigned char *)text, 128);
    int failed = mbedtls_aes_crypt_cbc(&aes, MBEDTLS_AES_ENCRYPT, SIZE, (unsigned char[16]){0}, (unsigned char *)text, (unsigned char *)back);
    return failed || mbedtls_sha256_ret((unsigned char *)back, SIZE, (unsigned char *)result, 0) ? 0 : 32;
#endif
}

/* Words of a small vocabulary. It runs before `main`, which is what is measured. */
__attribute__((constructor)) static void write_text(void) {
    for (unsigned long at = 0, state = 1; at < SIZE;) {
        unsigned long word = ((state = state * 6364136223846793005 + 1442695040888963407) >> 56) * 2654435761u;
        for (; word && at < SIZE; word /= 26) text[at++] = word < 26 ? ' ' : 'a' + word % 26;
    }
}

int main(void) {
    long length = work();
    unsigned sum = 0;
    for (long at = 0; at < length; at++) sum = sum * 31 + result[at];
    printf("%ld %x\n", length, sum);
    return length < 1;
}
