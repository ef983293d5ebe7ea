// Runs two iterations of CoreMark's performance run. That is a test of timing, not a CoreMark score.
#include <stdarg.h>

#include "core_portme.h"
#include "port.h"
#include "runtime.h"

volatile ee_s32 seed1_volatile = 0, seed2_volatile = 0, seed3_volatile = 0x66;
volatile ee_s32 seed4_volatile = 2; // iterations
volatile ee_s32 seed5_volatile = 0; // all algorithms
ee_u32 default_num_contexts = 1;

static uint64_t checksum;
static int validated;

int main(void);

uint64_t run_program(void) {
    main();
    check(validated);
    return checksum;
}

static int starts_with(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix) text++, prefix++;
    return !*prefix;
}

// CoreMark gives its verdict and its CRCs only as text.
int ee_printf(const char *format, ...) {
    validated |= starts_with(format, "Correct operation validated");
    if (starts_with(format, "[%d]crc")) {
        va_list arguments;
        va_start(arguments, format);
        va_arg(arguments, int);
        checksum = checksum << 16 | va_arg(arguments, int);
        va_end(arguments);
    }
    return 0;
}

void start_time(void) { setStats(1); }
void stop_time(void) { setStats(0); }
CORE_TICKS get_time(void) { return 0; }
ee_u32 time_in_secs(CORE_TICKS ticks) { return ticks; }
void portable_init(core_portable *port, int *argc, char *argv[]) { (void)port, (void)argc, (void)argv; }
void portable_fini(core_portable *port) { (void)port; }
