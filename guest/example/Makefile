# Builds examples/kernel.elf and examples/kernel-a64.elf; `make PORT=riscv` or `PORT=aarch64` builds one.
# Version 12.2 of each compiler gives the committed file byte for byte.

ifndef PORT
.PHONY: all
all:
	$(MAKE) PORT=riscv
	$(MAKE) PORT=aarch64
else

include $(PORT)/port.mk
INCLUDE := ../include
BUILD := build/$(PORT)

FLAGS := -O2 -Wall -Wextra -Werror $(TARGET) -ffreestanding \
         -fno-asynchronous-unwind-tables -fno-tree-loop-distribute-patterns -I. -I$(PORT) -I$(INCLUDE)
SHARED := Makefile $(wildcard *.h $(PORT)/*.h $(PORT)/*.mk $(INCLUDE)/*.h)

ASSEMBLY := $(patsubst $(PORT)/%.S,$(BUILD)/%.o,$(sort $(wildcard $(PORT)/*.S)))
KERNEL := $(BUILD)/kernel.o $(BUILD)/arch.o
USER := $(BUILD)/user-tasks.o $(BUILD)/user-log.o

vpath %.c $(PORT)
vpath %.S $(PORT)
.DELETE_ON_ERROR:

$(OUTPUT): $(ASSEMBLY) $(KERNEL) $(USER) kernel.ld
	$(CC) $(FLAGS) -nostdlib -static -Wl,--build-id=none,-Ttext=$(RAM) -T kernel.ld $(filter %.o,$^) -o $@.tmp
	chmod 644 $@.tmp
	mv $@.tmp $@

# Kernel C goes by way of assembly, where its return addresses gain their encryption.
$(KERNEL): $(BUILD)/%.o: %.c $(PORT)/protect-ra.awk $(SHARED) | $(BUILD)
	$(CC) $(FLAGS) $(KERNEL_FLAGS) -S $< -o $(BUILD)/$*.plain.s
	awk -f $(PORT)/protect-ra.awk $(BUILD)/$*.plain.s > $(BUILD)/$*.protected.S
	$(CC) $(FLAGS) -c $(BUILD)/$*.protected.S -o $@

$(USER): $(BUILD)/%.o: %.c $(SHARED) | $(BUILD)
	$(CC) $(FLAGS) -c $< -o $@

$(ASSEMBLY): $(BUILD)/%.o: %.S $(SHARED) | $(BUILD)
	$(CC) $(FLAGS) -c $< -o $@

$(BUILD):
	mkdir -p $@
endif

.PHONY: clean
clean:
	rm -rf build
