// The ways in which compilers save, reuse and restore the link register. It prints the same with any protection.
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define FOUR(f, n) f(n##0) f(n##1) f(n##2) f(n##3)
#define SIXTEEN(f, n) FOUR(f, n##0) FOUR(f, n##1) FOUR(f, n##2) FOUR(f, n##3)

static volatile long sink;
static APART long leaf(long x) { return sink = x * 3 + 1; }
static long (*volatile pointer)(long) = leaf;

static jmp_buf back;
static APART long dive(long depth) {
    if (depth == 0 && sink != -1) longjmp(back, 7);
    return depth ? leaf(dive(depth - 1)) + 1 : 0;
}
static APART long jumps(void) { return setjmp(back) ? leaf(1) : dive(20); }

static APART long odd(long n);
static APART long even(long n) { return n == 0 ? 1 : odd((leaf(n) - 1) / 3 - 1); }
static APART long odd(long n) { return n == 0 ? pointer(leaf(2)) : even(n - 1); }

static APART long variadic(int count, ...) {
    va_list list;
    long sum = 0;
    va_start(list, count);
    while (count--) sum = sum * 2 + leaf(va_arg(list, long)) + (long)va_arg(list, double);
    va_end(list);
    return sum;
}

static APART long frames(long size) {
    if (size < 0) return 0;
    char large[70000], varying[size + 1], *more = alloca(size + 1);
    snprintf(large, sizeof large, "%ld", size), strcpy(varying, large), strcpy(more, varying);
    return atol(more) + frames(size - 9000);
}

// More values than registers, so the link register holds some and is spilled.
static APART uint64_t pressure(volatile uint64_t *input) {
#define LOAD(n) uint64_t v##n = input[n % 7] + n;
#define MIX(n) v##n = (v##n ^ last) * 31 + (v##n >> 7), last = v##n;
#define SUM(n) last = last * 3 + v##n;
    uint64_t last = 0;
    SIXTEEN(LOAD, 1) SIXTEEN(LOAD, 2) SIXTEEN(LOAD, 3)
    for (int round = 0; round < 5; round++) {
        SIXTEEN(MIX, 1) SIXTEEN(MIX, 2) SIXTEEN(MIX, 3)
        if (round == 3) last += leaf(round);
    }
    SIXTEEN(SUM, 1) SIXTEEN(SUM, 2) SIXTEEN(SUM, 3)
    return last;
}

// Each case has its own epilogue, so these tables grow past what a byte reaches.
#define CASE(n) case 0##n: return pointer(leaf(x + n) ^ n);
#define TAIL(n) case 0##n: return leaf(x * n);
static APART long table(long x) {
    switch (leaf(x) % 96) { SIXTEEN(CASE, 1) }
    switch (leaf(x) % 192) { SIXTEEN(TAIL, 1) SIXTEEN(TAIL, 2) }
    switch (leaf(x) % 8) { FOUR(CASE, 0) case 4: return leaf(4) + 9; case 5: return leaf(6) * 5; }
    return -1;
}

// clang packs this one into bytes with no room to spare. `h0` has a register's name.
static APART long h0(long x) { return sink = x + 1; }
#define CASES(f) SIXTEEN(f, 1) SIXTEEN(f, 2) SIXTEEN(f, 3) FOUR(f, 40) FOUR(f, 41) FOUR(f, 42)
#define CALLEE(n) static APART long h##n(long x) { return sink = x + n; }
#define SHORT(n) case n % 10 + n / 10 % 10 * 4 + n / 100 * 16: return h##n(x + n);
CASES(CALLEE)
static APART long packed(long x) {
    switch (h0(x) - 1) { CASES(SHORT) }
    return -1;
}

static APART long threaded(const char *code) {
    static void *const labels[] = {&&end, &&call, &&add};
    long value = 0;
    goto *labels[(int)*code++];
call: value = leaf(value);
    goto *labels[(int)*code++];
add: value += 5;
    goto *labels[(int)*code++];
end: return value;
}

static APART void *caller(void) {
    void *address = __builtin_return_address(0);
    leaf(0);
    return address;
}
static APART int knows_its_caller(void) {
    long distance = (char *)caller() - (char *)knows_its_caller;
    return 0 < distance && distance < 200;
}

static APART int traces(void) {
    void *addresses[16];
    return backtrace(addresses, 16) > 0;
}

static APART void leave(long code) { pthread_exit((void *)leaf(code)); }
static void *thread(void *argument) { return leave((long)argument), NULL; }
static void handler(int number) { sink = leaf(number) + leaf(2); }
static int by_leaf(const void *a, const void *b) { return leaf(*(const char *)a) - leaf(*(const char *)b); }

int main(void) {
    volatile uint64_t input[7] = {1, 2, 3, 5, 8, 13, 21};
    char text[] = "tollgate";
    long sum = 0, (*volatile frame)(long) = frames;
    pthread_t other;
    void *result;
    for (long x = 0; x < 400; x++) sum = (sum * 7 + table(x) + packed(x)) % 1000003;
    pthread_create(&other, NULL, thread, (void *)5), pthread_join(other, &result);
    qsort(text, 8, 1, by_leaf), signal(SIGUSR1, handler), raise(SIGUSR1);
    printf("%ld %s %ld %ld\n", sink, text, (long)result, sum);
    printf("%ld %ld %ld\n", jumps(), even(1001), variadic(5, 1L, 2., 3L, 4., 5L, 6., 7L, 8., 9L, 10.));
    printf("%ld %lu %ld\n", frame(40000), (unsigned long)pressure(input), threaded("\1\2\2\1"));
    printf("%d %d\n", knows_its_caller(), traces());
}
