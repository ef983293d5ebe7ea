/* Each part starts on a page of its own, because arch.c gives each its own permissions. The Makefile gives
   the address. */
ENTRY(_start)

SECTIONS {
    .text : {
        kernel_code = .;
        *(.text.start)
        EXCLUDE_FILE(*user-*.o) *(.text* .rodata* .srodata*)
    }
    .user.text : ALIGN(4096) {
        user_code = .;
        *user-*.o(.text* .rodata* .srodata*)
    }
    .data : ALIGN(4096) {
        kernel_data = .;
        EXCLUDE_FILE(*user-*.o) *(.data* .sdata* .sbss* .bss*)
    }
    .user.data : ALIGN(4096) {
        user_data = .;
        *user-*.o(.data* .sdata* .sbss* .bss*)
    }
    .user.log : ALIGN(4096) {
        user_log = .;
        *(.log)
        . = ALIGN(4096);
        image_end = .;
    }
    /DISCARD/ : { *(.note.gnu.property) }
}
