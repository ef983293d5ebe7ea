# Rewrites gcc's assembly so that a return address is encrypted whenever it is on the stack. gcc has marked the places
# with PACIASP and AUTIASP, which it writes as hints. The tweak is sp, as theirs is.

BEGIN { print "#include \"arch.h\"" }

# gcc's comments would confuse the preprocessor.
/^ *#/ { next }

/^\thint\t25( |$)/ { print "\tcre\tRETURN_KEY, x30, sp"; next }
/^\thint\t29( |$)/ { print "\tcrd\tRETURN_KEY, x30, sp"; next }

{ print }
