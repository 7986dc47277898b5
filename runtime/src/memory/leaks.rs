//! The heap blocks that nothing leads to when the process ends.
//!
//! A block counts as reached if a word may be its address, if it has been an integer, or if C has seen it.

use super::Header;
use super::header::{Kind, flag};
use super::state::{self, Bytes};
use crate::list::List;
use crate::trap::Outcome;
use crate::{Context, Domain, arch};

struct Marker(List<&'static Header>);

impl Marker {
    fn mark(&self, found: &'static Header) -> Outcome {
        let is_new = found.kind() == Kind::Heap && found.set(flag::MARKED);
        // C may have freed what it has seen, and all that this leads to is exposed too.
        if is_new && !found.has(flag::EXPOSED) { self.0.push(found) } else { Ok(()) }
    }

    fn mark_address(&self, address: usize) -> Outcome {
        Domain::process().index.find(address).map_or(Ok(()), |found| self.mark(found.header()))
    }

    /// # Safety
    /// The bytes are readable.
    unsafe fn scan(&self, start: usize, end: usize) -> Outcome {
        let mut words = (start.next_multiple_of(8)..end.saturating_sub(7)).step_by(8);
        // SAFETY: as promised by the caller.
        words.try_for_each(|at| self.mark_address(unsafe { state::load(at) } as usize))
    }

    fn scan_allocation(&self, header: &'static Header) -> Outcome {
        Bytes::whole(header)
            .each_pointer(|_, held| held.allocation().map_or(Ok(()), |found| self.mark(found)))?;
        header.possible_addresses().try_for_each(|address| self.mark_address(address))
    }
}

/// Visits the site and size of each. `roots` are all outermost contexts of the process, and `frames` is where the
/// oldest call of ours on this stack began. No other stack has such calls.
pub fn each_leak<'a>(
    roots: impl Iterator<Item = &'a Context> + Clone,
    frames: Option<usize>,
    mut visit: impl FnMut(u32, usize) -> Outcome,
) -> Outcome {
    let contexts = roots.flat_map(Context::chain);
    let headers = || contexts.clone().flat_map(|context| context.pool.headers());
    let marker = Marker(List::new());
    if let Some(oldest) = frames {
        arch::kept_registers().into_iter().try_for_each(|word| marker.mark_address(word))?;
        // SAFETY: it is a part of this stack.
        unsafe { marker.scan(arch::stack_pointer(), oldest)? };
    }
    contexts
        .clone()
        .flat_map(|context| context.locals.live())
        .try_for_each(|local| marker.scan_allocation(local))?;
    for header in headers() {
        match header.kind() {
            Kind::Storage if !header.has(flag::EXPOSED | flag::READ_ONLY) => {
                marker.scan_allocation(header)?
            }
            Kind::Heap if header.has(flag::ESCAPED | flag::EXPOSED) => marker.mark(header)?,
            _ => {}
        }
    }
    core::iter::from_fn(|| marker.0.pop()).try_for_each(|block| marker.scan_allocation(block))?;
    let mut lost = headers().filter(|header| header.kind() == Kind::Heap && !header.has(flag::MARKED));
    lost.try_for_each(|block| visit(block.site.load(core::sync::atomic::Ordering::Relaxed), block.size()))
}
