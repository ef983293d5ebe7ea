/* One flat image near the start of RAM, which the ELF loader zeroes. QEMU puts its device tree below it. */
ENTRY(_start)

SECTIONS
{
  . = 0x40200000;
  .text : { *(.text.start) *(.text .text.*) }
  .rodata : ALIGN(64) { *(.rodata .rodata.*) }
  .data : ALIGN(4096) { *(.tables) *(.data .data.*) }
  .bss : ALIGN(4096) { *(.bss .bss.*) }
  .stack (NOLOAD) : ALIGN(4096) { . += 64K; }
  _end = .;
  /DISCARD/ : { *(.comment .eh_frame .note.*) }
}
