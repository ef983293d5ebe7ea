#!/bin/sh
# Rebuilds the guests of programs/ and mechanisms/, in place or into the folder given: ./build.sh [FOLDER]
# Needs riscv64-unknown-elf-gcc and aarch64-linux-gnu-gcc. Version 12.2 gives the committed files byte for byte.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here}

for source in "$here"/programs/src/*.c "$here"/mechanisms/src/*.c; do
    name=$(basename "$source" .c)
    folder=$out/$(basename "${source%/src/*}")
    case $name in *-el2) level=2 ;; *) level=1 ;; esac
    case $name in
    *a64*)
        isa=a64
        compiler="aarch64-linux-gnu-gcc -mcpu=cortex-a55 -mgeneral-regs-only -mstrict-align -fno-pie -no-pie
            -Wl,-z,max-page-size=4096 -DEL=$level" ;;
    *)
        isa=rv
        compiler="riscv64-unknown-elf-gcc -march=rv64gc -mabi=lp64d -mcmodel=medany" ;;
    esac
    script=${source%.c}.ld
    [ -f "$script" ] || script=$here/common/$isa.ld
    # HTIF is found by its symbols; the other guests show that none are needed.
    case $name in htif-*) strip=-Wl,--discard-all ;; *) strip=-s ;; esac
    mkdir -p "$folder"
    $compiler -O1 -Wall -Wextra -Werror \
        -ffreestanding -nostdlib -static "$strip" -fno-jump-tables -fno-asynchronous-unwind-tables \
        -Wl,--build-id=none,--no-warn-rwx-segments -I"$here/common" -T "$script" \
        "$here/common/${isa}_start.S" "$source" -o "$folder/$name.elf"
done
chmod a-x "$out"/programs/*.elf "$out"/mechanisms/*.elf
