// A program with lines to stop at, variables to read, and a longjmp out of some frames.
#include <setjmp.h>
#include <stdio.h>

long calls, untouched[4096];
static jmp_buf back;

__attribute__((noinline)) static long fibonacci(int number) {
    calls++;
    return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2);
}

__attribute__((noinline)) static void descend(int depth) {
    if (depth == 0) longjmp(back, 1);
    if (depth > 0) descend(depth - 1);
}

int main(int count, char **arguments) {
    if (count > 1 && arguments[1][0] == 'j')
        if (!setjmp(back)) descend(3);
    printf("%ld\n", fibonacci(15));
    return 0;
}
