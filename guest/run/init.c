/* The first process of `simulate KERNEL --run PROGRAM`: it starts the program, and hands its output to the simulator.
 * It has no C library, so that it is small enough to be built into the command. */

/* What it asks of the simulator. These are `Request` there. */
enum { READ, WRITE, BEGIN, END, EXIT, FAIL };

enum { DUP3 = 24, FCNTL = 25, IOCTL = 29, MOUNT = 40, CHDIR = 49, OPENAT = 56, CLOSE = 57, PIPE2 = 59, LSEEK = 62, SYS_READ = 63,
       SYS_WRITE = 64, PPOLL = 73, NANOSLEEP = 101, SETSCHEDULER = 119, SIGACTION = 134, SIGPROCMASK = 135, CLONE = 220,
       EXECVE = 221, WAIT4 = 260 };
enum { AT_FDCWD = -100, O_RDWR = 2, O_CREAT = 0100, O_NONBLOCK = 04000, O_CLOEXEC = 02000000, F_SETFL = 4 };
enum { SIGCHLD = 17, WNOHANG = 1, SCHED_IDLE = 5, POLLIN = 1, RNDADDTOENTCNT = 0x40045201 };

#ifdef __aarch64__
#define ARGUMENT(n) "x" #n
#define NUMBER "x8"
#define SYSTEM_CALL "svc 0"
#define HOST_CALL ".inst 0xff550110"
#else
#define ARGUMENT(n) "a" #n
#define NUMBER "a7"
#define SYSTEM_CALL "ecall"
#define HOST_CALL ".insn r 0x7b, 0, 0x55, x0, x0, x0"
#endif

#define CALLER(name, instruction)                                                                                   \
    static long name(long number, long a, long b, long c, long d, long e) {                                         \
        register long r0 __asm__(ARGUMENT(0)) = a, r1 __asm__(ARGUMENT(1)) = b, r2 __asm__(ARGUMENT(2)) = c;        \
        register long r3 __asm__(ARGUMENT(3)) = d, r4 __asm__(ARGUMENT(4)) = e, rn __asm__(NUMBER) = number;        \
        __asm__ volatile(instruction : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(rn) : "memory");          \
        return r0;                                                                                                  \
    }
CALLER(system_call, SYSTEM_CALL)
CALLER(host_call, HOST_CALL)
#define FIVE(number, a, b, c, d, e, ...) number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e)
#define call(...) system_call(FIVE(__VA_ARGS__, 0, 0, 0, 0, 0))
#define host(...) host_call(FIVE(0, __VA_ARGS__, 0, 0, 0, 0, 0))

static char buffer[1 << 16];
/* The program's path, its arguments and its environment. The simulator keeps to these sizes. */
static char command[1 << 18];
static char *words[4096];

static long check(long result, long step) {
    if (result < 0) host(FAIL, step, -result);
    return result;
}

/* Each string follows a letter: `a` for an argument, and `e` for a variable. Gives the list of those. */
static char **read_command(void) {
    long length = check(call(SYS_READ, call(OPENAT, AT_FDCWD, "/.tollgate/command", O_CLOEXEC), command, sizeof command), 0);
    char **next = words, **environment = 0;
    for (char *at = command; at < command + length;) {
        if (*at == 'e' && !environment) environment = ++next;
        *next++ = ++at;
        while (*at++) {}
    }
    return environment;
}

/* All of it is there before the program starts, so that how fast it came moves no count. */
static long gather_input(void) {
    long file = check(call(OPENAT, AT_FDCWD, "/.tollgate/input", O_RDWR | O_CREAT | O_CLOEXEC, 0600), 1), length;
    /* The simulator can write only pages that are there. */
    for (unsigned long at = 0; at < sizeof buffer; at += 1024) buffer[at] = buffer[sizeof buffer - 1] = 1;
    while ((length = host(READ, buffer, sizeof buffer)) > 0) check(call(SYS_WRITE, file, buffer, length) == length ? 0 : -28, 1);
    call(LSEEK, file, 0, 0);
    return file;
}

static void wake(int signal) { (void)signal; }

void _start(void) {
    call(MOUNT, "proc", "/proc", "proc");
    call(MOUNT, "sysfs", "/sys", "sysfs");
    call(MOUNT, "devtmpfs", "/dev", "devtmpfs");
    call(CHDIR, "/work");
    /* A kernel that does not trust the tree's seed would spin for seconds in the program's first `getrandom`. */
    static const int bits = 256;
    call(IOCTL, call(OPENAT, AT_FDCWD, "/dev/urandom", O_CLOEXEC), RNDADDTOENTCNT, &bits);
    char **environment = read_command();
    long input = gather_input();
    int pipes[2][2];
    for (int stream = 0; stream < 2; stream++) check(call(PIPE2, pipes[stream], O_CLOEXEC), 2);

    long child = check(call(CLONE, SIGCHLD), 2);
    if (child == 0) {
        call(DUP3, input, 0);
        call(DUP3, pipes[0][1], 1);
        call(DUP3, pipes[1][1], 2);
        /* The parent must have gone to sleep first. */
        static const long moment[2] = {0, 2000000};
        call(NANOSLEEP, moment);
        host(BEGIN);
        check(call(EXECVE, words[0], words + 1, environment), 3);
    }

    /* From here on it runs only when the program waits, or for a moment now and then. */
    static const long nothing[4], children = 1 << (SIGCHLD - 1);
    static long action[4];
    action[0] = (long)wake;
    call(SIGPROCMASK, 0, &children, 0, 8);
    call(SIGACTION, SIGCHLD, action, 0, 8);
    call(SETSCHEDULER, 0, SCHED_IDLE, nothing);
    struct { int fd; short events, happened; } streams[2];
    for (int stream = 0; stream < 2; stream++) {
        streams[stream].fd = pipes[stream][0], streams[stream].events = POLLIN;
        call(FCNTL, pipes[stream][0], F_SETFL, O_NONBLOCK);
    }
    for (int status = 0, has_ended = 0; !has_ended;) {
        long pid;
        while (!has_ended && (pid = call(WAIT4, -1, &status, WNOHANG)) > 0) has_ended = pid == child;
        if (has_ended) host(END);
        for (int stream = 0; stream < 2; stream++)
            for (long length; (length = call(SYS_READ, pipes[stream][0], buffer, sizeof buffer)) > 0;) host(WRITE, buffer, length, stream);
        if (has_ended) host(EXIT, status);
        call(PPOLL, streams, 2, 0, nothing, 8);
    }
}
