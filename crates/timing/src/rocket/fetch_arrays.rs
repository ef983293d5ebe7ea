//! The instruction cache's tags and the instruction TLB.

use mmu::{Access, Fence, PAGE_BITS, Page, Permit, Privilege, Tlb, Touch, Victims, sv39};
use saved::{Bytes, Exchange};

use super::Parameters;
use super::lines::Lines;
use super::query::{Fetched, Reading};
use super::uop::Uops;
use crate::cache::{Cache, Way};
use crate::{Code, FetchContext, LINE_SIZE};

const RECENT_PAGES: usize = 64;
const NO_LINE: u64 = u64::MAX;

/// An answer of the TLB that allowed a fetch.
#[derive(Clone, Copy)]
struct RecentPage {
    page: u64,
    offset: u64,
    touch: Touch,
}

const NO_PAGE: RecentPage = RecentPage { page: u64::MAX, offset: 0, touch: Touch::NONE };

/// A fetch that faults still reads the cache, and pre-decode acts on what it finds. So a refusal has an address too.
type Translated = Result<u64, (Fetched, Option<u64>)>;

#[derive(Clone)]
pub(super) struct FetchArrays {
    /// Each way's payload is the answer for a hit on it, but for the BTB's entries.
    cache: Cache<u64>,
    pub lines: Lines,
    /// The virtual line that [`FetchArrays::read`] hit last, as long as doing that again would change nothing.
    last_line: u64,
    last_number: u32,
    /// The physical line that the cache is waiting for.
    pub refill: u64,
    pub context: FetchContext,
    /// All ones if the context translates, else zero.
    paged: u64,
    tlb: Tlb,
    /// The page that was used last, so that using it again changes nothing.
    last_page: RecentPage,
    recent_pages: [RecentPage; RECENT_PAGES],
    /// The address that missed the TLB, and where its page will go.
    pub miss: (u64, Victims),
}

impl FetchArrays {
    pub fn new(parameters: &Parameters) -> Self {
        FetchArrays {
            cache: Cache::new(parameters.icache),
            lines: Lines::new(),
            last_line: NO_LINE,
            last_number: Lines::BLANK,
            refill: 0,
            context: FetchContext { privilege: Privilege::Machine, root: None },
            paged: 0,
            tlb: Tlb::new(parameters.itlb_entries),
            last_page: NO_PAGE,
            recent_pages: [NO_PAGE; RECENT_PAGES],
            miss: (0, Victims::default()),
        }
    }

    /// Looks up the TLB and the cache, and gives the number of the line too.
    #[inline(always)]
    pub fn read(&mut self, pc: u64, touch: bool, code: &dyn Code) -> (Reading, u32) {
        if pc / LINE_SIZE == self.last_line {
            return (Reading::Hit, self.last_number);
        }
        let read = match self.hit(pc, touch) {
            Some(hit) => (Reading::Hit, Fetched::contents(hit)),
            None => self.search_cache(pc, touch, code).reading(),
        };
        if touch && read.0 == Reading::Hit {
            (self.last_line, self.last_number) = (pc / LINE_SIZE, read.1);
        }
        read
    }

    /// Gives an encoded [`Fetched`], with more `lookups` if it is a hit.
    #[inline(always)]
    pub fn fetch(&mut self, pc: u64, touch: bool, lookups: u16, code: &dyn Code) -> u64 {
        if let Some(hit) = self.hit(pc, touch) {
            return Fetched::with_lookups(hit, lookups);
        }
        std::hint::cold_path();
        match self.search_cache(pc, touch, code) {
            hit @ Fetched::Hit { .. } => Fetched::with_lookups(hit.encode(), lookups),
            other => other.encode(),
        }
    }

    #[inline(always)]
    fn hit(&mut self, pc: u64, touch: bool) -> Option<u64> {
        // Without translation the last page's offset is zero. This is one test, which seldom jumps.
        if ((pc >> PAGE_BITS) ^ self.last_page.page) & self.paged != 0 {
            std::hint::cold_path();
            let recent = self.recent_pages[(pc >> PAGE_BITS) as usize % RECENT_PAGES];
            (touch && recent.page == pc >> PAGE_BITS).then(|| self.use_page(recent))?;
        }
        self.cache.hinted(pc.wrapping_add(self.last_page.offset) / LINE_SIZE)
    }

    #[inline(always)]
    fn use_page(&mut self, recent: RecentPage) {
        self.tlb.touch(recent.touch);
        (self.last_page, self.last_line) = (recent, NO_LINE);
    }

    #[inline(never)]
    fn search_cache(&mut self, pc: u64, touch: bool, code: &dyn Code) -> Fetched {
        let (address, mut faults) = match self.translate(pc, touch) {
            Ok(address) => (address, false),
            Err((_, Some(address))) => (address, true),
            Err((refusal, None)) => return refusal,
        };
        let found = match self.cache.get(address / LINE_SIZE) {
            None if !faults && code.line(address & !(LINE_SIZE - 1)).is_some() => return Fetched::Miss,
            // The cache is given only the low 32 bits of an address that is too large.
            None => {
                faults = true;
                self.cache.get(u64::from(address as u32) / LINE_SIZE)
            }
            found => found,
        };
        match found.map(Fetched::decode) {
            Some(Fetched::Hit { contents, lookups, .. }) => Fetched::Hit { contents, lookups, faults },
            _ => Fetched::Fault,
        }
    }

    /// Uses the TLB alone.
    #[inline(always)]
    pub fn misses_tlb(&mut self, pc: u64) -> bool {
        self.context.root.is_some()
            && pc >> PAGE_BITS != self.last_page.page
            && self.translate(pc, true) == Err((Fetched::TlbMiss, None))
    }

    #[inline(always)]
    fn translate(&mut self, pc: u64, touch: bool) -> Translated {
        if self.context.root.is_some() { self.translate_paged(pc, touch) } else { Ok(pc) }
    }

    #[inline(never)]
    fn translate_paged(&mut self, pc: u64, touch: bool) -> Translated {
        let slot = (pc >> PAGE_BITS) as usize % RECENT_PAGES;
        if self.recent_pages[slot].page != pc >> PAGE_BITS {
            let (address, touch) = self.search(pc, touch)?;
            self.recent_pages[slot] = RecentPage { page: pc >> PAGE_BITS, offset: address.wrapping_sub(pc), touch };
        }
        let recent = self.recent_pages[slot];
        if touch {
            self.use_page(recent);
        }
        Ok(pc.wrapping_add(recent.offset))
    }

    fn search(&mut self, pc: u64, touch: bool) -> Result<(u64, Touch), (Fetched, Option<u64>)> {
        let (page, used) = self.tlb.peek(sv39::canonical(pc));
        if touch {
            self.use_page(RecentPage { touch: used, ..NO_PAGE });
        }
        let page = page.ok_or((if sv39::is_canonical(pc) { Fetched::TlbMiss } else { Fetched::Fault }, None))?;
        let address = page.pte.address() | pc & (page.size() - 1);
        let allowed =
            sv39::is_canonical(pc) && page.translate(pc, Access::Fetch, Permit::new(self.context.privilege)).is_ok();
        if allowed { Ok((address, used)) } else { Err((Fetched::Fault, Some(address))) }
    }

    fn forget_pages(&mut self) {
        (self.last_page, self.recent_pages, self.last_line) = (NO_PAGE, [NO_PAGE; RECENT_PAGES], NO_LINE);
    }

    pub fn start_refill(&mut self, pc: u64) {
        self.refill = self.translate(pc, false).unwrap_or(0) / LINE_SIZE;
        self.cache.step();
    }

    pub fn finish_refill(&mut self, line: Option<&[u8; LINE_SIZE as usize]>, uops: &mut Uops, code: &dyn Code) {
        let way = line.map_or(Way::empty(), |bytes| {
            let (contents, lookups) = self.lines.number(self.refill * LINE_SIZE, bytes, uops, code);
            Way { line: self.refill, payload: Fetched::Hit { contents, lookups, faults: false }.encode() }
        });
        self.cache.replace(self.cache.victim(self.refill), way);
        self.last_line = NO_LINE;
    }

    pub fn flush(&mut self) {
        self.cache.retain(|_| None);
        self.last_line = NO_LINE;
    }

    /// Drops the contents of lines that are not in the cache, and renumbers the rest. Gives the old table.
    pub fn forget_lines(&mut self) -> Lines {
        let (old, mut new) = (std::mem::take(&mut self.lines), Lines::new());
        self.renumber(&mut new, &old);
        self.lines = new;
        old
    }

    /// Gives the cache's lines their numbers in another table.
    pub fn renumber(&mut self, lines: &mut Lines, old: &Lines) {
        self.last_line = NO_LINE;
        self.cache.retain(|payload| {
            let mut fetched = Fetched::decode(payload);
            if let Fetched::Hit { contents, .. } = &mut fetched {
                *contents = lines.adopt(old, *contents);
            }
            Some(fetched.encode())
        });
    }

    pub fn switch_context(&mut self, context: FetchContext) {
        if (context.privilege, context.root.is_some()) != (self.context.privilege, self.context.root.is_some()) {
            self.forget_pages();
        }
        (self.context, self.paged) = (context, if context.root.is_some() { u64::MAX } else { 0 });
    }

    pub fn fence(&mut self, fence: Fence) {
        self.tlb.fence(fence);
        self.forget_pages();
    }

    pub fn miss_tlb(&mut self, pc: u64) {
        self.miss = (pc, self.tlb.victims(pc));
    }

    pub fn refill_tlb(&mut self, page: Page, keep: bool) {
        let (pc, victims) = self.miss;
        self.tlb.refill(victims, pc, page);
        if !keep {
            self.tlb.fence(Fence::Address(pc));
        }
        self.forget_pages();
    }
}

/// For checkpoints.
impl FetchArrays {
    /// The cache keeps its bytes, which memory may no longer have.
    pub fn exchange_cache(&mut self, x: &mut Exchange, uops: &mut Uops, code: &dyn Code) {
        let lines = std::cell::RefCell::new(&mut self.lines);
        let describe = |payload| Bytes(lines.borrow().get(Fetched::contents(payload)).bytes.into());
        self.cache.exchange(x, describe, |line, Bytes(bytes)| {
            let bytes = bytes.try_into().unwrap_or([0; _]);
            let (contents, lookups) = lines.borrow_mut().number(line.wrapping_mul(LINE_SIZE), &bytes, uops, code);
            Fetched::Hit { contents, lookups, faults: false }.encode()
        });
        self.last_line = NO_LINE;
    }

    pub fn exchange_tlb(&mut self, x: &mut Exchange) {
        self.tlb.exchange(x);
        self.forget_pages();
    }

    pub fn exchange_misses(&mut self, x: &mut Exchange) {
        x.field("icache.refill_line", &mut self.refill);
        x.field("itlb.missed_address", &mut self.miss.0);
        x.group("itlb", |x| self.tlb.exchange_victims(x, &mut self.miss.1));
        if let Some((mode, root)) = x.swap("fetch_context", || (self.context.privilege as u8, self.context.root)) {
            let privilege = [Privilege::User, Privilege::Supervisor].get(usize::from(mode)).copied();
            self.switch_context(FetchContext { privilege: privilege.unwrap_or(Privilege::Machine), root });
        }
    }
}
