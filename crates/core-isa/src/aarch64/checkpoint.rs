//! What a checkpoint keeps of a processing element.

use saved::Exchange;
use timing::a55::Marks;

use super::pe::{Pstate, SP};
use super::{Level, Pe};

impl Pe {
    pub(super) fn exchange_registers(&mut self, x: &mut Exchange) {
        x.list("x_and_sp", &mut self.registers[..=SP.into()]);
        x.field("v", &mut self.isa.vectors);
        x.field("other_stack_pointers", &mut self.isa.stacks);
        x.field("event", &mut self.isa.has_event);
        x.group("system", |x| self.isa.system.exchange(x));
        self.isa.pmu.exchange(x);
        if let Some([control, status]) = x.swap("fpcr_and_fpsr", || [self.isa.fpu.control(), self.isa.fpu.status()]) {
            self.isa.fpu.set_control(control);
            self.isa.fpu.set_status(status);
        }
        // An access may have been translated, and be waiting for its device.
        self.isa.marks =
            x.swap("access_marks", || self.isa.marks.bits()).map_or(self.isa.marks, Marks::from_bits_truncate);
        if let Some(state) = x.swap("pstate", || self.saved_state()) {
            let bit = |number: u32| state >> number & 1 != 0;
            let (level, masks) = (Level::new(state as u8 >> 2 & 3), (state >> 6) as u8 & 15);
            self.isa.pstate = Pstate { level, own_stack: bit(0), masks, pan: bit(22), uao: bit(23), illegal: bit(20) };
            (self.isa.flags, self.isa.has_news) = ((state >> 28) as u8 & 15, true);
            self.switch_context();
        }
    }
}
