// The parts of a random program that are not measured: writing its page tables, and summing its memory.
#include "runtime.h"

// The 64-byte lines at base + offset, for every offset whose bits are all in mask.
struct region {
    uintptr_t base, mask;
};

extern const struct layout {
    struct region hot, wide;
    uint64_t entry_count;
    struct { uint32_t address, value; } entries[];
} layout;

uint64_t final_registers[40];

void setup(void) {
    for (uint64_t i = 0; i < layout.entry_count; i++)
        *(uint64_t *)(uintptr_t)layout.entries[i].address = layout.entries[i].value;
}

static uint64_t sum_region(uint64_t sum, struct region region) {
    uintptr_t offset = 0;
    do {
        const uint64_t *line = (uint64_t *)(region.base + offset);
        sum = mix(sum, line[0] + line[1] + line[2] + line[3]) ^ (line[4] + line[5] + line[6] + line[7]);
        offset = (offset - region.mask) & region.mask;
    } while (offset);
    return sum;
}

// The linker's --wrap puts this between the measured region and the report.
_Noreturn void __real_report(uint64_t cycles, uint64_t instret, uint64_t checksum);
_Noreturn void __wrap_report(uint64_t cycles, uint64_t instret, uint64_t checksum) {
    for (size_t i = 0; i < sizeof final_registers / sizeof *final_registers; i++)
        checksum = mix(checksum, final_registers[i]);
    __real_report(cycles, instret, sum_region(sum_region(checksum, layout.hot), layout.wide));
}
