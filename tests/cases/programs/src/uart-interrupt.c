/* The UART's registers, and its two interrupts through both contexts of the PLIC. Loopback supplies the input. */
#include "rv.h"

#define REG(n) R8(UART + (n))
enum { DATA, IER, IIR, FCR = IIR, LCR, MCR, LSR, MSR, SCR };
enum { RECEIVED = 1, THR_EMPTY = 2, DLAB = 0x80, LOOPBACK = 0x10 };

#define PLIC 0xc000000UL
#define PRIORITY R32(PLIC + 4 * SOURCE)
#define PENDING R32(PLIC + 0x1000)
#define ENABLE(context) R32(PLIC + 0x2000 + 0x80 * (context))
#define THRESHOLD(context) R32(PLIC + 0x200000 + 0x1000 * (context))
#define CLAIM(context) R32(PLIC + 0x200004 + 0x1000 * (context))
enum { SOURCE = 10, M_CONTEXT = 0, S_CONTEXT = 1, SEIP = 1 << 9, MEIP = 1 << 11 };

/* Printing raises the UART's interrupt, so results wait here until the end. */
static struct { const char *what; u64 got, want; } results[40];
static int count;

static void later(const char *what, u64 got, u64 want) {
    results[count].what = what, results[count].got = got, results[count++].want = want;
}

static u64 lines(void) { return RD(mip) & (MEIP | SEIP); }

static void registers(void) {
    later("no interrupt at reset", REG(IIR), 0x01);
    later("transmitter empty", REG(LSR), 0x60);
    later("modem lines", REG(MSR), 0xb0);
    REG(SCR) = 0x5a;
    later("scratch", REG(SCR), 0x5a);
    REG(LCR) = DLAB | 3, REG(DATA) = 1, REG(IER) = 0;
    later("divisor", REG(IER) << 8 | REG(DATA), 1);
    REG(LCR) = 3, REG(FCR) = 7;
    later("FIFOs on", REG(IIR), 0xc1);
}

static void transmit_in_m_mode(void) {
    PRIORITY = 2, ENABLE(M_CONTEXT) = 1 << SOURCE, THRESHOLD(M_CONTEXT) = 2;
    REG(IER) = THR_EMPTY;
    later("pending in the PLIC", PENDING, 1 << SOURCE);
    later("held back by an equal threshold", lines(), 0);
    THRESHOLD(M_CONTEXT) = 1;
    later("let through by a lower one", lines(), MEIP);
    WR(mie, MEIP);
    later("M mode takes it", run(M, CODE("csrsi mstatus,8\n1: wfi\nj 1b"), 0, 0), IRQ(11));
    later("claim", CLAIM(M_CONTEXT), SOURCE);
    later("a claim lowers the line", lines(), 0);
    later("nothing more to claim", CLAIM(M_CONTEXT), 0);
    later("the cause is THR empty", REG(IIR), 0xc2);
    later("reading it acknowledges it", REG(IIR), 0xc1);
    CLAIM(M_CONTEXT) = SOURCE;
    later("quiet after completion", lines(), 0);
    REG(IER) = 0, ENABLE(M_CONTEXT) = 0;
}

static void receive_in_s_mode(void) {
    ENABLE(S_CONTEXT) = 1 << SOURCE, THRESHOLD(S_CONTEXT) = 0;
    REG(MCR) = LOOPBACK | 0x0a, REG(IER) = RECEIVED;
    later("modem lines in loopback", REG(MSR) & 0xf0, 0x90);
    REG(DATA) = 'h', REG(DATA) = 'i';
    later("only the S context is raised", lines(), SEIP);
    WR(mideleg, SEIP);
    WR(mie, SEIP);
    WR(stvec, CODE("csrr a0,scause"));
    run(U, CODE("1: j 1b"), 0, 0);
    later("S mode takes it", T.a0, IRQ(9));
    later("claim", CLAIM(S_CONTEXT), SOURCE);
    later("the cause is received data", REG(IIR) & 0xc7, 0xc4);
    later("data ready", REG(LSR), 0x61);
    later("first byte", REG(DATA), 'h');
    later("second byte", REG(DATA), 'i');
    later("no more", REG(LSR), 0x60);
    CLAIM(S_CONTEXT) = SOURCE;
    /* QEMU remembers that the line was high during the claim, and offers one spurious interrupt. */
    if (CLAIM(S_CONTEXT)) CLAIM(S_CONTEXT) = SOURCE;
    later("quiet after completion", lines(), 0);
    REG(IER) = 0, REG(MCR) = 0;
}

int main(void) {
    registers();
    transmit_in_m_mode();
    receive_in_s_mode();
    for (int i = 0; i < count; i++) eq(results[i].what, results[i].got, results[i].want);
    return done(0);
}
