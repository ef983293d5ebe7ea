//! Stand-ins for a protection, in ordinary instructions that the RTL can run.

#[derive(Clone, Copy)]
pub enum Protection {
    /// Two more instructions in each function, which scramble the return address with the stack pointer.
    Scramble,
    /// A second copy of each return address, on a stack in ordinary memory that `gp` points to.
    Shadow,
}

impl Protection {
    pub const ALL: [Protection; 2] = [Protection::Scramble, Protection::Shadow];

    pub fn name(self) -> &'static str {
        match self {
            Protection::Scramble => "scramble",
            Protection::Shadow => "shadow",
        }
    }

    /// Rewrites GCC's assembly, which must have no tail calls. The program must define `setup`, which runs first.
    pub fn apply(self, assembly: &str) -> String {
        let (entry, exit) = match self {
            Protection::Scramble => ("xor ra,ra,sp", "xor ra,ra,sp; ret"),
            Protection::Shadow => {
                ("sd ra,0(gp); addi gp,gp,8", "ld tp,-8(gp); addi gp,gp,-8; bne tp,ra,9f; ret; 9: unimp")
            }
        };
        let mut lines = Vec::new();
        let mut function = None;
        for line in assembly.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["ret"] | ["jr", "ra"] => lines.push(exit),
                [".type", name, "@function"] => {
                    function = name.strip_suffix(',');
                    lines.push(line);
                }
                [label] if function.is_some() && label.strip_suffix(':') == function => {
                    lines.push(line);
                    if matches!(self, Protection::Shadow) && label == "setup:" {
                        lines.push(".comm shadow_stack,4096,64; lla gp,shadow_stack");
                    }
                    lines.push(entry);
                }
                _ => lines.push(line),
            }
        }
        lines.join("\n") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guards_the_entry_and_every_return_but_not_data_or_other_jumps() {
        let before = "\t.type\tf, @function\nf:\n\tjr\ta5\n.L2:\n\tret\n\tjr\tra\n\t.type\tx, @object\nx:\n";
        let after = "\t.type\tf, @function\nf:\nxor ra,ra,sp\n\tjr\ta5\n.L2:\nxor ra,ra,sp; ret\nxor ra,ra,sp; ret\n\
            \t.type\tx, @object\nx:\n";
        assert_eq!(Protection::Scramble.apply(before), after);
    }
}
