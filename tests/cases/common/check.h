/* Self-checks. Every "want" is worked out from the specification, not copied from a run. */
typedef unsigned long u64;
typedef unsigned int u32;
typedef unsigned short u16;
typedef unsigned char u8;

#define HELPER static __attribute__((unused))

static void out(char c);
static int failures;

HELPER void put(const char *s) {
    while (*s) out(*s++);
}

HELPER void hex(u64 v) {
    int s = 60;
    while (s && !(v >> s)) s -= 4;
    put("0x");
    for (; s >= 0; s -= 4) out("0123456789abcdef"[v >> s & 15]);
}

HELPER void eq(const char *what, u64 got, u64 want) {
    put(got == want ? "ok   " : "FAIL ");
    put(what);
    put(": ");
    hex(got);
    if (got != want) {
        put(", want ");
        hex(want);
        failures++;
    }
    out('\n');
}

HELPER void yes(const char *what, u64 holds) {
    put(holds ? "ok   " : "FAIL ");
    put(what);
    out('\n');
    failures += !holds;
}

/* Some cases pass with a non-zero code, so that the exit path is tested too. */
HELPER int done(int code) {
    put(failures ? "failed\n" : "passed\n");
    return failures ? 1 : code;
}
