//! RegVault II on AArch64, with the encodings of its authors' compiler.

use config::{Key, Settings};
use regvault::{ByteRange, Engine};
use timing::Class;

use super::Format;
use crate::aarch64::system::number;
use crate::aarch64::{Aarch64, Level};
use crate::pattern::field;
use crate::regvault::{COMPAT, ENABLED, ENTRIES, Encoding, FILL, POLICY, Role, derive_keys};
use crate::{Instruction, SEED};

const ATTACH: Key =
    Key::word("regvault.attach", "pipeline", &["pipeline"], "Where the crypto engine is; this core has no RoCC");

impl Encoding for Aarch64 {
    const KEYS: &[Key] = &[ENABLED, ENTRIES, POLICY, ATTACH, FILL, COMPAT];
    const IS_ASSUMED: bool = true;
    const INSTRUCTIONS: [Instruction<Format>; 2] = [
        Instruction::new("cre", "11011010110 0 . ... 100 ... ..... .....", Format::InPlace),
        Instruction::new("crd", "11011010110 1 . ... 100 ... ..... .....", Format::InPlace),
    ];
    const KEY_REGISTERS: [u16; 8] = {
        let (first, second) = (number(3, 0, 15, 10, 0), number(3, 0, 15, 11, 0));
        [first, first + 6, first + 2, first + 4, second, second + 2, second + 4, second + 6]
    };

    fn rights(level: Level) -> Role {
        if level == Level::El0 { Role::User } else { Role::Kernel }
    }

    fn fields(word: u32) -> (regvault::Key, Option<ByteRange>) {
        let more = field(word, 18, 16) as u8;
        let range = if field(word, 19, 19) == 0 { ByteRange::new(0, more) } else { ByteRange::new(7 - more, 7) };
        (regvault::Key::from_bits(field(word, 12, 10)), range)
    }

    /// There is no firmware to set the master key, so it comes from the seed.
    fn attach(engine: &mut Engine, settings: &Settings) -> Class {
        derive_keys(engine, &[regvault::Key::M], settings.integer(&SEED));
        Class::Lookaside
    }
}
