/* Gathers a workload's variables, so that repeat.c can restore them. */
SECTIONS { state : ALIGN(8) { *(.data* .sdata* .sbss* .bss* COMMON) . = ALIGN(8); QUAD(0) } }
