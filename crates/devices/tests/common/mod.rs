//! A small RAM, and streams whose behaviour a test chooses.
#![allow(dead_code, reason = "each test file uses a part")]

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};

use devices::{BadAddress, GuestMemory, Virt};

pub const UART: u64 = 0x1000_0000;
pub const CLINT: u64 = 0x200_0000;
pub const PLIC: u64 = 0xc00_0000;
pub const FINISHER: u64 = 0x10_0000;
pub const BASE: u64 = 0x8000_0000;
pub const RAM_SIZE: u64 = 0x4000;

pub struct Ram(Vec<u8>);

impl Ram {
    pub fn new() -> Self {
        Self(vec![0; RAM_SIZE as usize])
    }

    pub fn at(&mut self, address: u64, length: usize) -> Result<&mut [u8], BadAddress> {
        let offset = usize::try_from(address.wrapping_sub(BASE)).or(Err(BadAddress))?;
        self.0.get_mut(offset..).and_then(|rest| rest.get_mut(..length)).ok_or(BadAddress)
    }

    pub fn set(&mut self, address: u64, words: &[u64]) {
        self.write(address, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
    }

    pub fn get(&mut self, address: u64) -> u64 {
        u64::from_le_bytes(self.at(address, 8).unwrap().try_into().unwrap())
    }
}

impl GuestMemory for Ram {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        self.at(address, bytes.len()).map(|source| bytes.copy_from_slice(source))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.at(address, bytes.len()).map(|target| target.copy_from_slice(bytes))
    }
}

/// Gives what has been typed, one piece a read; with nothing typed it would block. An empty piece is the end.
#[derive(Clone, Default)]
pub struct Keyboard(Arc<Mutex<VecDeque<&'static [u8]>>>);

impl Keyboard {
    pub fn attach(board: &mut Virt) -> Self {
        let keyboard = Self::default();
        board.console.set_input(Box::new(keyboard.clone()));
        keyboard
    }

    pub fn type_in(&self, piece: &'static [u8]) {
        self.0.lock().unwrap().push_back(piece);
    }

    pub fn unread(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

impl Read for Keyboard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.lock().unwrap().pop_front().ok_or(ErrorKind::WouldBlock)?.read(buffer)
    }
}
