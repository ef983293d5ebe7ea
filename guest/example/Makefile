# Builds examples/kernel.elf. Needs riscv64-unknown-elf-gcc; version 12.2 gives the committed file byte for byte.

CC := riscv64-unknown-elf-gcc
INCLUDE := ../include
BUILD := build
OUTPUT := ../../examples/kernel.elf

FLAGS := -O2 -Wall -Wextra -Werror -march=rv64imac_zicsr -mabi=lp64 -mcmodel=medany -ffreestanding \
         -fno-asynchronous-unwind-tables -fno-tree-loop-distribute-patterns -I. -Iriscv -I$(INCLUDE)
SHARED := Makefile $(wildcard *.h riscv/*.h $(INCLUDE)/*.h)

ASSEMBLY := $(BUILD)/firmware.o $(BUILD)/trap.o
KERNEL := $(BUILD)/kernel.o $(BUILD)/arch.o
USER := $(BUILD)/user-tasks.o $(BUILD)/user-log.o

vpath %.c riscv
vpath %.S riscv
.DELETE_ON_ERROR:

$(OUTPUT): $(ASSEMBLY) $(KERNEL) $(USER) riscv/kernel.ld
	$(CC) $(FLAGS) -nostdlib -static -Wl,--build-id=none -T riscv/kernel.ld $(filter %.o,$^) -o $@.tmp
	chmod 644 $@.tmp
	mv $@.tmp $@

# Kernel C goes by way of assembly, where its return addresses gain their encryption.
$(KERNEL): $(BUILD)/%.o: %.c riscv/protect-ra.awk $(SHARED) | $(BUILD)
	$(CC) $(FLAGS) -S $< -o $(BUILD)/$*.plain.s
	awk -f riscv/protect-ra.awk $(BUILD)/$*.plain.s > $(BUILD)/$*.protected.S
	$(CC) $(FLAGS) -c $(BUILD)/$*.protected.S -o $@

$(USER): $(BUILD)/%.o: %.c $(SHARED) | $(BUILD)
	$(CC) $(FLAGS) -c $< -o $@

$(ASSEMBLY): $(BUILD)/%.o: %.S $(SHARED) | $(BUILD)
	$(CC) $(FLAGS) -c $< -o $@

$(BUILD):
	mkdir -p $@

.PHONY: clean
clean:
	rm -rf $(BUILD)
