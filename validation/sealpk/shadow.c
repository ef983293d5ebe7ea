// What a shadow stack must live with: threads, signals in the middle of a push, longjmp in a loop, and callbacks. With an
// argument, an attack, which has succeeded if the program exits with 42.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "sealpk.h"

#define APART __attribute__((noinline))

extern _Thread_local unsigned long *__shadow_top;
static volatile long sink;
static volatile sig_atomic_t ticks;
static sigjmp_buf back;

APART static long descend(int depth, int leaves) {
    if (!depth && leaves) siglongjmp(back, 1);
    long below = depth ? descend(depth - 1, leaves) : 0;
    return sink = 0, below + depth;
}

static void tick(int signal) { ticks += descend(2, signal == SIGUSR1) == 3; }
static void *thread(void *depth) { return (void *)descend((int)(long)depth, 0); }
static int compare(const void *left, const void *right) { return (int)descend(1, 0) * (*(const int *)left - *(const int *)right); }

int main(int count, char **arguments) {
    if (count > 1 && !strcmp(arguments[1], "write")) __shadow_top[-2] += sink, exit(42);
    if (count > 1 && !strcmp(arguments[1], "open")) sealpk_set_rights(1, 0), __shadow_top[-2] += sink, _exit(42);
    if (count > 1 && !strcmp(arguments[1], "protect")) _exit(mprotect((void *)((long)__shadow_top & -4096), 4096, PROT_NONE) ? 0 : 42);

    // More threads than there are shadow stacks, four at a time.
    volatile long sum = 0;
    for (long round = 0; round < 130; round++) {
        pthread_t threads[4];
        void *result;
        for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, thread, (void *)i);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], &result), sum += (long)result;
    }

    static char other_stack[1 << 16];
    struct sigaction action = {.sa_handler = tick, .sa_flags = SA_ONSTACK}, old;
    unsigned long *volatile top = __shadow_top;
    sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, NULL), sigaction(SIGUSR1, &action, NULL);
    for (volatile int round = 0; round < 50; round++)
        if (!sigsetjmp(back, 1)) round % 2 ? descend(round, 1) : raise(SIGUSR1);
    int is_level = top == __shadow_top;

    signal(SIGALRM, tick), setitimer(ITIMER_REAL, &(struct itimerval){{0, 1730}, {0, 1730}}, NULL);
    while (ticks < 60) descend(8, 0);
    int is_ours = signal(SIGALRM, SIG_IGN) == tick && !sigaction(SIGUSR1, NULL, &old) && old.sa_handler == tick;

    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    printf("%ld %d %d %d%d%d\n", sum, is_level, is_ours, numbers[0], numbers[1], numbers[2]);
}
