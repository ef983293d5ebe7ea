# Version 12.2 of each compiler gives the committed files byte for byte.
FLAGS := -Os -Wall -Wextra -Werror -ffreestanding -nostdlib -static -s -fno-pie -no-pie -fno-asynchronous-unwind-tables \
         -fno-unwind-tables -Wl,--build-id=none,--no-relax,--no-warn-rwx-segments,-z,max-page-size=4096

.PHONY: all
all: init-riscv64.elf init-aarch64.elf

init-%.elf: init.c Makefile
	$*-linux-gnu-gcc $(FLAGS) $< -o $@.tmp
	chmod 644 $@.tmp
	mv $@.tmp $@
