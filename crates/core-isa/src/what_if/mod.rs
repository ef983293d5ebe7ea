//! The code that a protected build would have, for timing alone.
//!
//! The processor goes on running the guest's own code. A timing model is shown a copy with the added instructions in it,
//! at addresses that the guest does not use. So fetch, the predictors and the caches meet the longer code as they would in
//! a real build.

mod gaps;
mod listing;
mod protection;
mod sites;
mod space;

use crate::{Cpu, Isa};
pub use listing::{Listing, Place};
pub use protection::{Act, Part, Protection, Recipe, Step};
pub use sites::{Role, Site};
pub use space::{Space, is_copy};

/// What rewriting needs to know of an instruction set.
pub trait Encoding: Sized {
    /// Every instruction's address is a multiple of this.
    const ALIGNMENT: u32;

    /// What an instruction has to do with return addresses and with the flow.
    fn role(bits: u32) -> Role;

    /// A direct transfer with another offset, and its size, which may have grown. `None` if none reaches that far.
    fn retarget(bits: u32, offset: i64) -> Option<(u32, usize)>;

    /// An indirect jump that is timed as this direct one's far form would be.
    fn through_register(bits: u32) -> u32;

    /// The instructions for a site. `is_far` says that a direct call cannot reach the routines.
    fn steps(recipe: Recipe, site: Site, is_far: bool) -> Vec<Step>;

    /// The routine that those call, if they do.
    fn routine(_: Protection, _: Site) -> Vec<Step> {
        Vec::new()
    }

    /// Gives operation `op` the outcome of a data access, through the TLB. It touches no memory.
    fn rehearse_access(_: &mut Cpu<Self>, _op: u8, _address: u64)
    where
        Self: Isa,
    {
    }
}
