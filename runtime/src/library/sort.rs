//! `qsort` and `bsearch`, which give their comparison pointers with authority.
//!
//! The sort is stable, and makes the comparisons that glibc's merge sort makes. It orders the positions of the
//! items, since moving an item with its state costs more than comparing it.

use core::hint::select_unpredictable;
use core::mem::MaybeUninit;

use super::Call;
use super::memory::{self, Access, number};
use crate::arch::Callback;
use crate::memory::Pointer;
use crate::trap::{Fault, Outcome};

/// Runs of up to this many items are put in order in memory, so that merging them reads each from front to back.
const RUN: usize = 4096;

/// A merge of up to this many items finds them in the nearest cache.
const CACHED: usize = 128;

/// How many items ahead a longer one asks for what they point to. It asks for the items twice as far ahead.
const AHEAD: usize = 8;

/// A comparison of the program's.
struct Comparator(Callback);

impl Comparator {
    fn new(call: &Call, function: usize) -> Self {
        let extra = if call.count() > function + 1 { call.pointer(function + 1) } else { number(0) };
        Comparator(Callback {
            pointers: [call.pointer(function), extra, extra, extra],
            code: call.callback,
            context: &raw const *call.context as usize,
            frame: call.frame,
        })
    }

    #[inline(always)]
    fn compare(&mut self, left: Pointer, right: Pointer) -> i32 {
        (self.0.pointers[1], self.0.pointers[2]) = (left, right);
        // SAFETY: the adapter gave code that checks the function pointer, and calls it with those that follow.
        unsafe { self.0.call() }
    }
}

struct Sorter<'a> {
    call: &'a Call<'a>,
    comparator: Comparator,
    items: Pointer,
    size: usize,
    /// Holds one item.
    spare: Pointer,
}

impl Sorter<'_> {
    #[inline(always)]
    fn item(&self, position: usize) -> Pointer {
        self.items.plus(position * self.size)
    }

    /// Sorts the positions of the items from `first` on. With `permutes`, it also moves the items there.
    fn sort(
        &mut self,
        first: usize,
        positions: &mut [u32],
        room: &mut [MaybeUninit<u32>],
        permutes: bool,
    ) -> Outcome {
        let len = positions.len();
        if len > 1 {
            let (left, right) = positions.split_at_mut(len / 2);
            for (first, half) in [(first, left), (first + len / 2, right)] {
                let is_run = len > RUN && half.len() <= RUN;
                self.sort(first, half, room, is_run)?;
            }
            self.merge(positions, room);
        }
        if permutes { self.permute(first, positions) } else { Ok(()) }
    }

    fn merge(&mut self, positions: &mut [u32], room: &mut [MaybeUninit<u32>]) {
        let (len, half) = (positions.len(), positions.len() / 2);
        let left = &*room[..half].write_copy_of_slice(&positions[..half]);
        let (mut taken, mut next) = (0, half);
        let is_long = len > CACHED;
        while taken < half && next < len {
            let (one, other) = (left[taken], positions[next]);
            let is_left = self.comparator.compare(self.item(one as usize), self.item(other as usize)) <= 0;
            positions[taken + next - half] = if is_left { one } else { other };
            (taken, next) = (taken + usize::from(is_left), next + usize::from(!is_left));
            if is_long {
                self.prefetch(select_unpredictable(is_left, &left[taken..], &positions[next..]));
            }
        }
        positions[taken + next - half..next].copy_from_slice(&left[taken..]);
    }

    /// Items often start with a pointer that the comparison follows, and each comparison waits for the one before.
    #[inline(always)]
    fn prefetch(&self, coming: &[u32]) {
        if let Some(&position) = coming.get(2 * AHEAD) {
            self.item(position as usize).prefetch();
        }
        if let Some(&position) = coming.get(AHEAD) {
            self.item(position as usize).prefetch_target();
        }
    }

    /// Moves each item to its place, one cycle of the permutation at a time.
    fn permute(&self, first: usize, positions: &mut [u32]) -> Outcome {
        let copy = |to, from| memory::copy(self.call.context, to, from, self.size);
        for start in first..first + positions.len() {
            if positions[start - first] as usize == start {
                continue;
            }
            copy(self.spare, self.item(start))?;
            let mut hole = start;
            loop {
                let source = core::mem::replace(&mut positions[hole - first], hole as u32) as usize;
                copy(self.item(hole), if source == start { self.spare } else { self.item(source) })?;
                if source == start {
                    break;
                }
                hole = source;
            }
        }
        Ok(())
    }
}

/// Also `qsort_r`.
pub fn qsort(call: &Call) -> Outcome<Pointer> {
    let (items, count, size) = (call.pointer(0), call.word(1), call.word(2));
    if count < 2 || size == 0 {
        return Ok(number(0));
    }
    memory::check_bounds(items, count.saturating_mul(size), Access::Write)?;
    u32::try_from(count).map_err(|_| Fault::OUT_OF_MEMORY)?;
    call.in_frame(|| {
        let mut near = [MaybeUninit::uninit(); 96];
        let (positions, room) = call.room(&mut near, count + count / 2)?.split_at_mut(count);
        positions.iter_mut().zip(0..).for_each(|(position, own)| _ = position.write(own));
        // SAFETY: each was just written.
        let positions = unsafe { positions.assume_init_mut() };
        let spare = memory::local(call.context, size)?;
        let mut sorter = Sorter { call, comparator: Comparator::new(call, 3), items, size, spare };
        sorter.sort(0, positions, room, true).map(|()| number(0))
    })
}

pub fn bsearch(call: &Call) -> Outcome<Pointer> {
    let (mut comparator, mut low, mut high) = (Comparator::new(call, 4), 0, call.word(2));
    memory::check_bounds(call.pointer(1), high.saturating_mul(call.word(3)), Access::Read)?;
    while low < high {
        let middle = low.midpoint(high);
        let item = call.pointer(1).plus(middle * call.word(3));
        match comparator.compare(call.pointer(0), item) {
            0 => return Ok(item),
            ..0 => high = middle,
            1.. => low = middle + 1,
        }
    }
    Ok(number(0))
}
