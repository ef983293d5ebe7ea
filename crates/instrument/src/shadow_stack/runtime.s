# What follows a protected file. It is all one COMDAT group, so a program has one copy, and needs no library. GROUP stands for
# the group's name, which differs between the kinds, so that a mixture of them does not link.
#
# The routines that compiled code calls take the return address in t6. They keep it, and change only t2 to t5.
	.set .Lshadow_threads, 512
	.set .Lshadow_size_bits, 24
	.set .Lshadow_has_key, .Lshadow_kind / 2 == 1

.macro shadow_routine name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
.endm

.macro shadow_end name
	.size \name, . - \name
.endm

.macro shadow_system_call number
	li a7, \number
	ecall
.endm

.macro shadow_protect_entry rights
	addi a0, t4, -16
	srli a0, a0, 12
	slli a0, a0, 12
	li a1, 4096
	li a2, \rights
	shadow_system_call 226
.endm

.macro shadow_each_register operation
	.set .Lshadow_slot, 0
	.irp register, ra, t0, t1, t2, t3, t6, a0, a1, a2, a3, a4, a5, a6, a7, s1
	\operation \register, .Lshadow_slot(sp)
	.set .Lshadow_slot, .Lshadow_slot + 8
	.endr
.endm

	.section .tbss.__shadow, "awTG", @nobits, GROUP, comdat
	.balign 8
	.globl __shadow_top
	.hidden __shadow_top
	.type __shadow_top, @object
__shadow_top:
	.zero 8

# The first page is read-only once it is filled: all the stacks' start, the key, its bit that disables writes, and the key of the
# threads' destructor. In .bss, that page's alignment would move all the program's variables, and so its misses.
	.section .shadow_variables, "awG", @nobits, GROUP, comdat
	.balign 4096
.Lshadow_constants:
	.zero 4096
.Lshadow_in_use:
	.zero 4 * .Lshadow_threads
.Lshadow_handlers:
	.zero 8 * 65

	.section .init_array.00000, "awG", @init_array, GROUP, comdat
	.balign 8
	.8byte __shadow_start_thread

	.section .text.__shadow, "axG", @progbits, GROUP, comdat
	.balign 4
shadow_routine __shadow_stacks_of_two_kinds_cannot_be_linked

# The only code that may change the key's rights, once its permissions are sealed, starts here.
.Lshadow_latch:
	.if .Lshadow_has_key
	.insn r 0x2b, 0, 18, zero, zero, zero # seal_start
	j .Lshadow_latch_end
	.endif

shadow_routine __shadow_push
	shadow_reserve .Lshadow_first
	.if .Lshadow_kind == .Lshadow_mprotect
	mv t3, sp
	addi sp, sp, -32
	sd a0, 0(sp)
	sd a1, 8(sp)
	sd a2, 16(sp)
	sd a7, 24(sp)
	.endif
.Lshadow_open:
	.if .Lshadow_kind == .Lshadow_mprotect
	shadow_protect_entry 3
	shadow_store t6, t3
.Lshadow_close:
	shadow_protect_entry 1
	ld a0, 0(sp)
	ld a1, 8(sp)
	ld a2, 16(sp)
	ld a7, 24(sp)
	addi sp, sp, 32
	.elseif .Lshadow_has_key
	lla t5, .Lshadow_constants
	ld t3, 8(t5)
	ld t5, 16(t5)
.Lshadow_switches:
	.if .Lshadow_kind == .Lshadow_sealpk_wr
	.insn r 0x2b, 3, 16, zero, t3, zero # wrpkr
	shadow_store t6
.Lshadow_close:
	.insn r 0x2b, 3, 16, zero, t3, t5
	.else
	.insn r 0x2b, 7, 17, t2, t3, zero # rdpkr
	or t2, t2, t5
	xor t2, t2, t5
	.insn r 0x2b, 3, 16, zero, t3, t2
	shadow_store t6
.Lshadow_close:
	.insn r 0x2b, 7, 17, t2, t3, zero
	or t2, t2, t5
	.insn r 0x2b, 3, 16, zero, t3, t2
	.endif
.Lshadow_switches_end:
	.else
	shadow_store t6
.Lshadow_close:
	.endif
	ret
.Lshadow_first:
	mv t3, ra
	call __shadow_start_thread
	mv ra, t3
	j __shadow_push
.Lshadow_push_end:
shadow_end __shadow_push

	.if .Lshadow_has_key
.Lshadow_latch_end:
	.insn r 0x2b, 0, 19, zero, zero, zero # seal_end
	ret
	.endif

shadow_routine __shadow_check
	shadow_pop t6, t3, .Lshadow_mismatch
	ret
.Lshadow_mismatch:
	mv t2, ra
	call __shadow_search
	mv ra, t2
	j __shadow_check
.Lshadow_check_end:
shadow_end __shadow_check

# A longjmp or an exception may have left entries behind. This drops those above the frame's own, which must then match.
shadow_routine __shadow_search
	shadow_get_top
	addi t4, t4, 16
1:	addi t4, t4, -16
	ld t3, -8(t4)
	beqz t3, .Lshadow_smashed
	bne t3, sp, 1b
	ld t3, -16(t4)
	bne t3, t6, .Lshadow_smashed
	shadow_set_top
	ret
shadow_end __shadow_search

# Where those arrive, it drops the entries of the frames that are gone, or a loop would pile them up.
shadow_routine __shadow_trim
	shadow_get_top
	beqz t4, 2f
	addi t4, t4, 16
1:	addi t4, t4, -16
	ld t3, -8(t4)
	addi t3, t3, -1
	bltu t3, sp, 3f
	shadow_set_top
2:	ret
3:	addi t3, t3, 1
	bne t3, sp, 1b
	shadow_set_top
	ret
shadow_end __shadow_trim

# It changes only t4 and t5. The pages of a sealed domain cannot grow, so every thread's stack is mapped at once.
shadow_routine __shadow_start_thread
	addi sp, sp, -128
	shadow_each_register sd
	shadow_get_top
	bnez t4, 3f
	lla s1, .Lshadow_constants
	ld a0, 0(s1)
	bnez a0, 1f

	li a1, .Lshadow_threads << .Lshadow_size_bits
	.if .Lshadow_kind == .Lshadow_mprotect
	li a2, 1
	.else
	li a2, 3
	.endif
	li a3, 0x4022 # MAP_NORESERVE | MAP_ANONYMOUS | MAP_PRIVATE
	li a4, -1
	li a5, 0
	shadow_system_call 222 # mmap
	bltz a0, .Lshadow_no_room
	sd a0, 0(s1)
	.if .Lshadow_has_key
	li a0, 0
	li a1, 2 # PKEY_DISABLE_WRITE
	shadow_system_call 289 # pkey_alloc
	bltz a0, .Lshadow_no_key
	sd a0, 8(s1)
	mv a3, a0
	slli a0, a0, 1
	li a1, 1
	sll a0, a1, a0
	sd a0, 16(s1)
	ld a0, 0(s1)
	li a1, .Lshadow_threads << .Lshadow_size_bits
	shadow_system_call 288 # pkey_mprotect
	bnez a0, .Lshadow_no_key
	mv a0, a3
	li a1, 1
	li a2, 1
	shadow_system_call 245 # pkey_seal
	bnez a0, .Lshadow_no_key
	.if .Lshadow_seals_permissions
	call .Lshadow_latch
	mv a0, a3
	shadow_system_call 246 # pkey_perm_seal
	bnez a0, .Lshadow_no_key
	.endif
	.endif
	addi a0, s1, 24
	lla a1, .Lshadow_end_thread
	call pthread_key_create
	bnez a0, .Lshadow_no_room
	mv a0, s1
	li a1, 4096
	li a2, 1
	shadow_system_call 226 # mprotect

	# Takes the first stack that is free. Its first entry stays zero, and ends every search.
1:	lla a1, .Lshadow_in_use - 4
	li a2, -1
	li a3, .Lshadow_threads
2:	addi a1, a1, 4
	addi a2, a2, 1
	beq a2, a3, .Lshadow_no_room
	amoswap.w.aq a0, a3, (a1)
	bnez a0, 2b
	shadow_get_top
	ld t4, 0(s1)
	slli a2, a2, .Lshadow_size_bits
	add t4, t4, a2
	addi t4, t4, 16
	shadow_set_top
	lw a0, 24(s1)
	call pthread_setspecific
3:	shadow_each_register ld
	addi sp, sp, 128
	ret

.Lshadow_end_thread:
	shadow_get_top
	li t4, 0
	shadow_set_top
	amoswap.w.rl zero, zero, (a0)
	ret
shadow_end __shadow_start_thread

# A handler's own calls close the shadow stack. So if it interrupts a push, the push starts again.
shadow_routine __shadow_handle_signal
	ld t3, 176(a2) # the pc, in ucontext_t
	lla t4, .Lshadow_open
	lla t5, .Lshadow_close
	bltu t3, t4, 1f
	bgeu t3, t5, 1f
	sd t4, 176(a2)
1:	lla t3, .Lshadow_handlers
	slli t4, a0, 3
	add t3, t3, t4
	ld t3, 0(t3)
	jr t3
shadow_end __shadow_handle_signal

# For signal a0 and handler t5: what the C library is to be given in t5, and the handler that was noted before in t4.
.Lshadow_note_handler:
	li t3, 65
	bgeu a0, t3, 1f
	lla t3, .Lshadow_handlers
	slli t4, a0, 3
	add t3, t3, t4
	ld t4, 0(t3)
	addi t2, t5, 1
	sltiu t2, t2, 4 # SIG_ERR, SIG_DFL, SIG_IGN or SIG_HOLD
	bnez t2, 1f
	sd t5, 0(t3)
	lla t5, __shadow_handle_signal
1:	ret

shadow_routine __shadow_sigaction
	addi sp, sp, -192
	sd ra, 184(sp)
	sd a2, 176(sp)
	li t5, 0
	beqz a1, 2f
	li t3, 152 # struct sigaction, which starts with the handler
1:	addi t3, t3, -8
	add t4, a1, t3
	ld t5, 0(t4)
	add t4, sp, t3
	sd t5, 0(t4)
	bnez t3, 1b
	mv a1, sp
2:	call .Lshadow_note_handler
	sd t5, 0(sp)
	sd t4, 168(sp)
	call sigaction
	ld a2, 176(sp)
	bnez a0, 3f
	beqz a2, 3f
	ld t3, 0(a2)
	lla t4, __shadow_handle_signal
	bne t3, t4, 3f
	ld t4, 168(sp)
	sd t4, 0(a2)
3:	ld ra, 184(sp)
	addi sp, sp, 192
	ret
shadow_end __shadow_sigaction

	.irp name, signal, __sysv_signal
shadow_routine __shadow_\name
	addi sp, sp, -16
	sd ra, 8(sp)
	mv t5, a1
	call .Lshadow_note_handler
	mv a1, t5
	sd t4, 0(sp)
	call \name
	lla t4, __shadow_handle_signal
	bne a0, t4, 1f
	ld a0, 0(sp)
1:	ld ra, 8(sp)
	addi sp, sp, 16
	ret
shadow_end __shadow_\name
	.endr

shadow_routine __shadow_fail
.Lshadow_smashed:
	lla a1, .Lshadow_smashed_text
	j 1f
.Lshadow_no_key:
	lla a1, .Lshadow_no_key_text
	j 1f
.Lshadow_no_room:
	lla a1, .Lshadow_no_room_text
1:	li a2, 0
2:	add a0, a1, a2
	lbu a0, 1(a0)
	addi a2, a2, 1
	bnez a0, 2b
	li a0, 2
	shadow_system_call 64 # write
	call abort
shadow_end __shadow_fail
.Lshadow_runtime_end:

	.section .rodata.__shadow, "aG", @progbits, GROUP, comdat
.Lshadow_smashed_text:
	.asciz "shadow stack: a return address has been changed\n"
.Lshadow_no_key_text:
	.asciz "shadow stack: no sealed protection key; this needs SealPK, and a kernel with its patch\n"
.Lshadow_no_room_text:
	.asciz "shadow stack: no room; it takes 8 GiB of addresses, and serves 512 threads at once\n"

	.section .tollgate.note, "aG", @note, GROUP, comdat
	.balign 4
	shadow_note runtime, 1f
	shadow_range .Lshadow_latch, .Lshadow_runtime_end
1:	shadow_note push, 1f
	shadow_range __shadow_push, .Lshadow_push_end
1:	shadow_note check, 1f
	shadow_range __shadow_check, .Lshadow_check_end
1:
	.if .Lshadow_has_key
	shadow_note sealpk, 1f
	shadow_range .Lshadow_switches, .Lshadow_switches_end
1:
	.endif
