//! The report of leaks at exit.

use core::fmt::Write;

use crate::libc::{self, Output};
use crate::list::List;
use crate::memory::each_leak;
use crate::trap::with_place;
use crate::{Stack, arch, thread};

/// LeakSanitizer's.
const STATUS: i32 = 23;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Leak {
    /// What the copies of one call share, which inlining and the like have made.
    instruction: (usize, u32, u32),
    site: u32,
    size: usize,
}

/// Scripts that were written for the sanitizers turn the report off so.
fn is_turned_off() -> bool {
    let says_so = |options: &[u8]| options.windows(14).any(|option| option == b"detect_leaks=0");
    [c"ASAN_OPTIONS", c"LSAN_OPTIONS"].into_iter().filter_map(libc::variable).any(says_so)
}

/// See [`crate::Routine::ReportLeaks`].
pub extern "C" fn report() {
    let entries = thread::roots().flat_map(|root| root.chain().skip(1)).map(|it| it.boundary.get());
    let mut entries = entries.filter(|&boundary| boundary != 0);
    let (stack, here, oldest) = (Stack::of_thread(), arch::stack_pointer(), entries.clone().max());
    // Another thread, or a coroutine, holds pointers where they cannot be seen.
    if is_turned_off() || !entries.all(|entry| stack.holds(entry) && stack.holds(here)) {
        return;
    }
    let mut leaks = List::new();
    if each_leak(thread::roots(), oldest, |site, size| {
        leaks.push(Leak { instruction: (0, 0, site), site, size })
    })
    .is_err()
    {
        return;
    }
    let leaks = leaks.as_mut_slice();
    if leaks.is_empty() {
        return;
    }
    libc::flush_streams();
    leaks.sort_unstable();
    for blocks in leaks.chunk_by_mut(|one, other| one.site == other.site) {
        with_place(blocks[0].site, |place| {
            let instruction = (place.name.as_ptr() as usize, place.block, place.index);
            blocks.iter_mut().for_each(|block| block.instruction = instruction);
        });
    }
    leaks.sort_unstable();
    let plural = |count| if count == 1 { "" } else { "s" };
    for blocks in leaks.chunk_by(|one, other| one.instruction == other.instruction) {
        let (count, bytes) = (blocks.len(), blocks.iter().map(|block| block.size).sum());
        let _ = write!(Output(2), "leak: {bytes} byte{} in {count} block{}", plural(bytes), plural(count));
        with_place(blocks[0].site, |place| {
            let source = core::fmt::from_fn(|out| place.write_source(out));
            let _ = write!(Output(2), ", allocated by {source}");
        });
        let _ = writeln!(Output(2));
    }
    libc::_exit(STATUS)
}
