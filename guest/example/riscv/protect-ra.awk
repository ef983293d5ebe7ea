# Rewrites gcc's assembly so that a return address is encrypted whenever it is on the stack.
# The tweak is sp, so a return address copied from a frame at another depth decrypts to garbage too.

BEGIN { print "#include \"arch.h\"" }

# gcc's comments would confuse the preprocessor.
/^ *#/ { next }

/^\tsd\tra,[0-9]+\(sp\)$/ { print "\tcre\tRETURN_KEY, ra, ra, sp"; print; next }
/^\tld\tra,[0-9]+\(sp\)$/ { print; print "\tcrd\tRETURN_KEY, ra, ra, sp"; next }

# When it runs short of registers, gcc keeps ordinary values in ra, and the rules above would garble them.
/^\t[a-z].*[\t ,(]ra([,)]|$)/ && !/^\tjr\tra$/ {
    print FILENAME ":" FNR ": ra holds something other than a return address; simplify this function" > "/dev/stderr"
    exit 1
}

{ print }
