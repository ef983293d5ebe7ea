/* The guest of checkpoint-1-program.bin: an AArch64 Linux program that has one of most things when it is saved. */
#include "m5ops.h"

static long call(long number, long a, long b, long c, long d, long e) {
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e, x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
}

enum { EVENTFD = 19, EPOLL_CREATE = 20, EPOLL_CTL = 21, EPOLL_WAIT = 22, PIPE = 59, READ = 63, WRITE = 64 };
enum { TIMERFD = 85, SET_TIMERFD = 86, EXIT = 93, EXIT_GROUP = 94, FUTEX = 98, SETITIMER = 103, YIELD = 124, KILL = 129 };
enum { SIGACTION = 134, SIGPROCMASK = 135, GETPID = 172, CLONE = 220, MMAP = 222, MEMFD = 279 };

static int ends[2], word;
static long stack[512], events[2] = {1, 7}, millisecond[4] = {0, 0, 0, 1000000}, minute[4] = {0, 0, 60, 0};

static void handler(void) { call(WRITE, 1, (long)"signal ", 7, 0, 0); }

static __attribute__((noinline, noreturn)) void thread(void) {
    call(FUTEX, (long)&word, 0, 0, 0, 0);
    call(WRITE, ends[1], (long)"thread\n", 7, 0, 0);
    for (;;) call(EXIT, 0, 0, 0, 0, 0);
}

void _start(void) {
    long usr1 = 1 << 9, action[4] = {(long)handler}, file = call(MEMFD, (long)"", 0, 0, 0, 0);
    long timer = call(TIMERFD, 1, 0, 0, 0, 0), epoll = call(EPOLL_CREATE, 0, 0, 0, 0, 0);
    char text[16];
    call(WRITE, file, (long)"mapped ", 7, 0, 0);
    long mapped = call(MMAP, 0, 4096, 1, 2, file);
    call(EVENTFD, 5, 0, 0, 0, 0);
    call(SET_TIMERFD, timer, 0, (long)millisecond, 0, 0);
    call(SETITIMER, 0, (long)minute, 0, 0, 0);
    call(EPOLL_CTL, epoll, 1, timer, (long)events, 0);
    call(PIPE, (long)ends, 0, 0, 0, 0);
    call(WRITE, ends[1], (long)"queued ", 7, 0, 0);
    call(SIGACTION, 10, (long)action, 0, 8, 0);
    call(SIGPROCMASK, 0, (long)&usr1, 0, 8, 0);
    call(KILL, call(GETPID, 0, 0, 0, 0, 0), 10, 0, 0, 0);
    if (!call(CLONE, 0x50f00, (long)(stack + 512), 0, 0, 0)) thread();
    m5_work_begin(1, 0);
    call(YIELD, 0, 0, 0, 0, 0);
    m5_work_end(1, 0);
    m5_work_begin(2, 0);

    m5_checkpoint(0, 0);

    call(WRITE, 1, mapped, 7, 0, 0);
    call(SIGPROCMASK, 1, (long)&usr1, 0, 8, 0);
    call(FUTEX, (long)&word, 1, 1, 0, 0);
    call(EPOLL_WAIT, epoll, (long)events, 1, -1, 0);
    call(WRITE, 1, (long)text, call(READ, ends[0], (long)text, sizeof text, 0, 0), 0, 0);
    call(EXIT_GROUP, events[1], 0, 0, 0, 0);
}
