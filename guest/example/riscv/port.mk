CC := riscv64-unknown-elf-gcc
OUTPUT := ../../examples/kernel.elf
RAM := 0x80000000
TARGET := -march=rv64imac_zicsr -mabi=lp64 -mcmodel=medany
