# What goes before a protected file. `mod.rs` has set .Lshadow_kind, .Lshadow_is_shared and .Lshadow_seals_permissions.
# An entry is a return address and the stack pointer that it was saved with. Each thread's __shadow_top points above its last.
	.set .Lshadow_inline, 0
	.set .Lshadow_func, 1
	.set .Lshadow_sealpk_wr, 2
	.set .Lshadow_sealpk, 3
	.set .Lshadow_mprotect, 4

# The top goes to t4, and t5 gets what shadow_set_top needs.
.macro shadow_get_top
	.if .Lshadow_is_shared
	la.tls.ie t5, __shadow_top
	add t5, t5, tp
	ld t4, 0(t5)
	.else
	lui t5, %tprel_hi(__shadow_top)
	add t5, t5, tp, %tprel_add(__shadow_top)
	ld t4, %tprel_lo(__shadow_top)(t5)
	.endif
.endm

.macro shadow_set_top
	.if .Lshadow_is_shared
	sd t4, 0(t5)
	.else
	sd t4, %tprel_lo(__shadow_top)(t5)
	.endif
.endm

# It goes to `first` if the thread has no shadow stack yet. The top moves before the stores, since a signal may come between.
.macro shadow_reserve first
	shadow_get_top
	beqz t4, \first
	addi t4, t4, 16
	shadow_set_top
.endm

.macro shadow_store address, stack=sp
	sd \address, -16(t4)
	sd \stack, -8(t4)
.endm

.macro shadow_pop address, scratch, mismatch
	shadow_get_top
	ld \scratch, -16(t4)
	bne \scratch, \address, \mismatch
	addi t4, t4, -16
	shadow_set_top
.endm

# Starts a note that gives code to an owner, as guest/include/tollgate.h does. Each shadow_range follows, and then a label.
.macro shadow_note owner, end
	.4byte 9, \end - .Lshadow_description\@, 1
	.asciz "Tollgate"
	.zero 3
.Lshadow_description\@:
	.asciz "shadow-stack/\owner"
	.balign 4
.endm

.macro shadow_range start, end
	.4byte \start - .
	.4byte \end - .
.endm
