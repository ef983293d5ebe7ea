#!/bin/sh
# Rebuilds the guests of programs/ and mechanisms/, in place or into the folder given: ./build.sh [FOLDER]
# Needs only riscv64-unknown-elf-gcc. Version 12.2 gives the committed files byte for byte.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here}

for source in "$here"/programs/src/*.c "$here"/mechanisms/src/*.c; do
    name=$(basename "$source" .c)
    folder=$out/$(basename "${source%/src/*}")
    script=${source%.c}.ld
    [ -f "$script" ] || script=$here/common/rv.ld
    # HTIF is found by its symbols; the other guests show that none are needed.
    case $name in htif-*) strip=-Wl,--discard-all ;; *) strip=-s ;; esac
    mkdir -p "$folder"
    riscv64-unknown-elf-gcc -O1 -Wall -Wextra -Werror -march=rv64gc -mabi=lp64d -mcmodel=medany \
        -ffreestanding -nostdlib -static "$strip" -fno-jump-tables -fno-asynchronous-unwind-tables \
        -Wl,--build-id=none,--no-warn-rwx-segments -I"$here/common" -T "$script" \
        "$here/common/rv_start.S" "$source" -o "$folder/$name.elf"
done
