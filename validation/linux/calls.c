// Files, memory, pipes, epoll, timers, threads and signals. It must pass on QEMU, on a real kernel and without one.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static int failures;
#define CHECK(holds) ((holds) ? (void)0 : (void)(failures++, printf("FAIL line %d: %s (errno %d)\n", __LINE__, #holds, errno)))
#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))
enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, MILLISECOND = 1000000 };

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void files(void) {
    char text[32] = "", rest[8] = "";
    struct stat status;
    CHECK(mkdir("folder", 0755) == 0 && chdir("folder") == 0);
    int file = open("a", O_RDWR | O_CREAT | O_EXCL, 0644), copy = dup(file);
    FAILS(open("a", O_RDWR | O_CREAT | O_EXCL, 0644), EEXIST);
    CHECK(write(file, "hello ", 6) == 6 && write(copy, "world", 5) == 5 && pwrite(file, "J", 1, 0) == 1);
    struct iovec pieces[] = {{text, 6}, {rest, 7}};
    CHECK(lseek(copy, 0, SEEK_SET) == 0 && readv(file, pieces, 2) == 11 && !strcmp(text, "Jello ") && !strcmp(rest, "world"));
    CHECK(ftruncate(file, 5) == 0 && fstat(file, &status) == 0 && status.st_size == 5 && S_ISREG(status.st_mode));
    CHECK(symlink("a", "link") == 0 && readlink("link", text, sizeof text) == 1 && rename("a", "b") == 0);
    FAILS(open("link", O_RDONLY), ENOENT);
    FAILS(open("link", O_RDONLY | O_NOFOLLOW), ELOOP);
    FAILS(open("b", O_RDONLY | O_DIRECTORY), ENOTDIR);
    int appender = open("../folder/./b", O_WRONLY | O_APPEND), entries = 0;
    CHECK(write(appender, "!", 1) == 1 && pread(file, text, 9, 4) == 2 && text[1] == '!');
    FAILS(read(appender, text, 1), EBADF);
    DIR *folder = opendir(".");
    while (readdir(folder)) entries++;
    CHECK(entries == 4 && unlinkat(dirfd(folder), "link", 0) == 0 && closedir(folder) == 0);

    // A shared mapping and the file agree, in both directions; a private one goes its own way.
    CHECK(ftruncate(file, 2 * PAGE) == 0);
    char *shared = mmap(0, 2 * PAGE, RW, MAP_SHARED, file, 0), *private = mmap(0, PAGE, RW, MAP_PRIVATE, file, 0);
    shared[PAGE] = 'm', private[1] = 'p';
    CHECK(pread(file, text, 1, PAGE) == 1 && text[0] == 'm' && pwrite(file, "w", 1, 2) == 1 && !memcmp(shared, "Jew", 3));
    shared[3] = 'u';
    CHECK(munmap(shared, 2 * PAGE) == 0 && pread(file, text, 4, 0) == 4 && !memcmp(text, "Jewu", 4) && private[1] == 'p');
    CHECK(munmap(private, PAGE) == 0 && close(file) == 0 && close(copy) == 0 && close(appender) == 0 && chdir("..") == 0);
    FAILS(rmdir("folder"), ENOTEMPTY);
    CHECK(unlink("folder/b") == 0 && rmdir("folder") == 0);
    FILE *temporary = tmpfile();
    CHECK(temporary && fputs("x", temporary) >= 0 && (rewind(temporary), fgetc(temporary)) == 'x' && fclose(temporary) == 0);
}

static sigjmp_buf recovery;
static void *volatile fault_address;

static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)context;
    fault_address = info->si_addr;
    siglongjmp(recovery, signal);
}

static int store_fails(volatile char *address) {
    if (sigsetjmp(recovery, 1)) return fault_address == address;
    *address = 1;
    return 0;
}

static void memory(void) {
    static char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0) == 0);
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0) == 0);
    char *area = mmap(0, 4 * PAGE, RW, ANONYMOUS, -1, 0);
    memset(area, 7, 4 * PAGE);
    CHECK(mprotect(area + PAGE, PAGE, PROT_NONE) == 0 && store_fails(area + PAGE + 5) && !store_fails(area + 2 * PAGE));
    CHECK(mprotect(area + PAGE, PAGE, RW) == 0 && area[PAGE + 5] == 7);
    CHECK(madvise(area, PAGE, MADV_DONTNEED) == 0 && area[0] == 0);
    char *moved = mremap(area, 4 * PAGE, 4096 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved[3 * PAGE] == 7 && moved[4095 * PAGE] == 0 && munmap(moved, 4096 * PAGE) == 0 && store_fails(moved));
    char *heap = sbrk(3 * PAGE);
    CHECK(!store_fails(heap + 2 * PAGE));

    // A word that straddles two pages, the second of which is new.
    area = mmap(0, 2 * PAGE, RW | PROT_EXEC, ANONYMOUS, -1, 0);
    volatile uint64_t *volatile odd = (void *)(area + PAGE - 3);
    *odd = 0x8877665544332211;
    CHECK(area[PAGE] == 0x44 && *(volatile int32_t *volatile)(area + PAGE + 1) == (int32_t)0x88776655);
    for (unsigned value = 1; value < 3; value++) {
#ifdef __aarch64__
        uint32_t code[] = {0xd2800000 | value << 5, 0xd65f03c0};
#else
        uint32_t code[] = {0x00000513 | value << 20, 0x00008067};
#endif
        memcpy(area, code, sizeof code);
        __builtin___clear_cache(area, area + sizeof code);
        CHECK(((unsigned (*)(void))area)() == value);
    }
}

static int ends[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static long total;
static _Thread_local long own;
static volatile sig_atomic_t flag, alarms;
static char large[300000];

static void *add(void *argument) {
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 2000; i++) pthread_mutex_lock(&lock), total++, own += (long)argument, pthread_mutex_unlock(&lock);
    return (void *)own;
}

static void *fill_pipe(void *argument) { return (char *)argument + write(ends[1], large, sizeof large) + close(ends[1]); }
static void *set_flag(void *argument) { return flag = 1, argument; }
static void *sleep_for_ever(void *argument) { return pause(), argument; }

static void threads(void) {
    pthread_t threads[4];
    void *result;
    pthread_barrier_init(&barrier, 0, 4);
    for (long i = 0; i < 4; i++) CHECK(pthread_create(threads + i, 0, add, (void *)i) == 0);
    for (long i = 0; i < 4; i++) CHECK(pthread_join(threads[i], &result) == 0 && result == (void *)(2000 * i));
    CHECK(total == 8000 && own == 0);
    // Only preemption ends this wait.
    pthread_create(threads, 0, set_flag, 0);
    while (!flag) {}
    pthread_join(threads[0], 0);
    CHECK(pipe(ends) == 0 && pthread_create(threads, 0, fill_pipe, 0) == 0);
    long received = 0, length;
    for (char piece[5000]; (length = read(ends[0], piece, sizeof piece)) > 0;) received += length;
    CHECK(received == sizeof large && pthread_join(threads[0], &result) == 0 && result == (void *)sizeof large);
    CHECK(pthread_create(threads, 0, sleep_for_ever, 0) == 0 && usleep(2000) == 0 && pthread_cancel(threads[0]) == 0);
    CHECK(pthread_join(threads[0], &result) == 0 && result == PTHREAD_CANCELED);
    sem_t semaphore;
    struct timespec deadline;
    sem_init(&semaphore, 0, 0), clock_gettime(CLOCK_REALTIME, &deadline);
    FAILS(sem_timedwait(&semaphore, &deadline), ETIMEDOUT);
}

static void waiting(void) {
    struct epoll_event event;
    uint64_t count;
    int epoll = epoll_create1(0), counter = eventfd(0, EFD_NONBLOCK), timer = timerfd_create(CLOCK_MONOTONIC, 0), pair[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    FAILS(read(ends[0], &count, 1), EAGAIN);
    struct sockaddr name;
    socklen_t length = sizeof name;
    CHECK(getsockname(pair[0], &name, &length) == 0 && name.sa_family == AF_UNIX && length == 2);
    CHECK(setgid(getgid()) == 0 && setresuid(-1, geteuid(), -1) == 0);
    int watched[] = {ends[0], counter, timer, pair[0]};
    for (int i = 0; i < 4; i++) CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, watched[i], &(struct epoll_event){EPOLLIN | EPOLLET, {.u32 = i}}) == 0);
    CHECK(write(ends[1], "ab", 2) == 2 && epoll_wait(epoll, &event, 1, 0) == 1 && event.data.u32 == 0 && epoll_wait(epoll, &event, 1, 0) == 0);
    CHECK(eventfd_write(counter, 3) == 0 && epoll_wait(epoll, &event, 1, -1) == 1 && eventfd_read(counter, &count) == 0 && count == 3);
    CHECK(send(pair[1], "s", 1, 0) == 1 && epoll_wait(epoll, &event, 1, -1) == 1 && event.data.u32 == 3 && recv(pair[0], &count, 8, 0) == 1);
    long start = now();
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20 * MILLISECOND}, 0) == 0);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1 && event.data.u32 == 2 && read(timer, &count, 8) == 8 && now() - start >= 20 * MILLISECOND);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set), FD_SET(counter, &set);
    CHECK(select(100, &set, 0, 0, 0) == 1 && FD_ISSET(ends[0], &set) && !FD_ISSET(counter, &set));
    struct pollfd polled = {counter, POLLIN, 0};
    CHECK(poll(&polled, 1, 5) == 0 && now() - start >= 25 * MILLISECOND);
    signal(SIGPIPE, SIG_IGN), close(ends[0]);
    FAILS(write(ends[1], "x", 1), EPIPE);
}

static void on_alarm(int signal) {
    alarms++;
    fesetround(FE_UPWARD);
    if (signal == SIGALRM && alarms == 1) CHECK(write(ends[1], "r", 1) == 1);
}

static void signals(void) {
    char byte;
    struct itimerval soon = {.it_value.tv_usec = 20000};
    CHECK(pipe(ends) == 0 && sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, 0) == 0);
    CHECK(setitimer(ITIMER_REAL, &soon, 0) == 0 && read(ends[0], &byte, 1) == 1 && alarms == 1);
    struct timespec left;
    setitimer(ITIMER_REAL, &soon, 0);
    FAILS(nanosleep(&(struct timespec){.tv_sec = 100}, &left), EINTR);
    CHECK(left.tv_sec > 90 && fegetround() == FE_TONEAREST);
    // A handler breaks into a loop, and leaves its registers alone.
    double sum = 0;
    long rounds = 0;
    for (setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, 0); alarms < 3; rounds++) sum += 0.5;
    CHECK(sum == rounds / 2.0);

    sigset_t set, pending;
    siginfo_t info;
    timer_t timer;
    sigemptyset(&set), sigaddset(&set, SIGRTMIN + 2), sigaddset(&set, SIGALRM), sigprocmask(SIG_BLOCK, &set, 0);
    for (int i = 0; i < 2; i++) CHECK(sigqueue(getpid(), SIGRTMIN + 2, (union sigval){.sival_int = i}) == 0);
    for (int i = 0; i < 2; i++) CHECK(sigwaitinfo(&set, &info) == SIGRTMIN + 2 && info.si_value.sival_int == i);
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN + 2, .sigev_value.sival_int = 9}, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MILLISECOND}, 0) == 0);
    CHECK(sigwaitinfo(&set, &info) == SIGRTMIN + 2 && info.si_value.sival_int == 9);
    CHECK(raise(SIGALRM) == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGALRM) && alarms == 3);
    sigemptyset(&set);
    FAILS(sigsuspend(&set), EINTR);
    CHECK(alarms == 4 && sigprocmask(SIG_BLOCK, 0, &set) == 0 && sigismember(&set, SIGALRM));
}

// It copies the file that it is given, and then its input, to its output.
int main(int count, char **arguments) {
    files(), memory(), threads(), waiting(), signals();
    CHECK(getrandom(&(long){0}, sizeof(long), GRND_NONBLOCK) == sizeof(long));
    FILE *file = fopen(arguments[count - 1], "r");
    for (int byte; file && ((byte = fgetc(file)) != EOF || (byte = getchar()) != EOF);) putchar(byte);
    fprintf(stderr, "%d failures\n", failures);
    return 3 + failures;
}
