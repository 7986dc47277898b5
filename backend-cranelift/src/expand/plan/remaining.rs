//! What remains to be tested of some bytes, after all that is known of their allocation and from earlier checks.

use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Opcode, Value};
use ir::Initializer;
use runtime::Routine;
use runtime::memory::{Header, Intent};

use super::{Fact, Local, Planner, Span, window};
use crate::clif::analysis::inspect::{binary, constant, definition, producer};
use crate::clif::{Callee, Pointer, Symbol, size_of};
use crate::expand::target::{Bounds, Place, Target};
use crate::expand::window::Provisos;

/// Up to this distance, what follows a root is taken for a field.
const NEAR_ROOT: i64 = 512;
/// Every local and heap block lies on a multiple of this.
const BLOCK_ALIGN: u32 = 16;

/// An allocation that is known to live, and whose size is a constant.
#[derive(Clone, Copy)]
pub(super) struct Known {
    base: Base,
    size: u64,
    is_writable: bool,
    /// Whether its bytes can never be without a value.
    pub is_constant: bool,
    /// Whether they are always numbers, so that a store of one changes no state.
    pub is_plain: bool,
}

#[derive(Clone, Copy)]
enum Base {
    Local(Value),
    Storage(ir::StorageId),
}

impl Planner<'_> {
    /// With `is_copy`, the usual way takes only numbers, and a store of the bytes follows that of their states at once.
    pub(super) fn placed_target(
        &mut self,
        inst: Inst,
        at: Pointer,
        len: u8,
        align: u32,
        intent: Intent,
        is_copy: bool,
    ) -> Target {
        let bounds = self.bounds(inst, self.span(at, len), true);
        let target = self.target(inst, at, bounds, align, intent);
        let watched = (intent == Intent::Read).then_some(u64::MAX);
        let direct = is_copy.then(|| self.direct_place(inst, at, len, watched)).flatten();
        Target { place: Some(direct.unwrap_or_else(|| self.place(inst, at))), ..target }
    }

    /// What is left to test of the bytes at a pointer. From here on all that is known.
    pub(super) fn target(
        &mut self,
        inst: Inst,
        at: Pointer,
        bounds: Bounds,
        align: u32,
        intent: Intent,
    ) -> Target {
        let (known_align, span @ Span { low: offset, .. }) = (self.alignment(at), self.span(at, 0));
        if known_align < align {
            let aligned = if offset % i64::from(align) == 0 { span.root } else { at };
            self.facts.insert(Fact::Aligned(aligned), align.into());
        }
        let tests_permission = intent == Intent::Write && !self.is_writable(at.authority);
        if tests_permission {
            self.facts.insert(Fact::Writable(at.authority), 0);
        }
        let aligned =
            (known_align < align).then(|| self.steady_part(inst, at, align)).flatten().map(|it| (it, align));
        let bounds = self.through_window(
            inst,
            span.root,
            bounds,
            Provisos { writes: tests_permission, aligned, floor: None },
        );
        let is_in_window = matches!(bounds, Bounds::Window { limit: Some(_), .. });
        Target {
            root: span.root,
            header: self.header(inst, at.authority),
            offset,
            bounds,
            tests_permission: tests_permission && !is_in_window,
            align: if known_align < align && !(is_in_window && aligned.is_some()) { align } else { 1 },
            aligned,
            is_word_aligned: known_align.max(align) >= 8,
            address: at.address,
            place: None,
        }
    }

    /// Like the bounds of a target, with other ends.
    pub(super) fn with_ends(&mut self, inst: Inst, target: &Target, [low, high]: [Option<i64>; 2]) -> Bounds {
        self.through_window(
            inst,
            target.root,
            Bounds::Header { low, high },
            Provisos { aligned: target.aligned, ..Provisos::default() },
        )
    }

    /// A value from before the window's loop, from which the address lies a multiple of `align` away.
    fn steady_part(&self, inst: Inst, at: Pointer, align: u32) -> Option<Value> {
        let windows = self.windows.as_ref()?;
        let window = windows.around(self.body, inst, at.authority)?;
        let is_aligned = |address| self.multiple_of(address, 4, &|_| 1) >= align;
        let rest = |&address: &Value| match binary(&self.body.func, address, Opcode::Iadd)? {
            [rest, step] | [step, rest] if is_aligned(step) => Some(rest),
            _ => None,
        };
        std::iter::successors(Some(at.address), rest)
            .take(4)
            .find(|&it| windows.is_steady(self.body, window, it))
    }

    /// The distance at which to test the upper bound, unless that is known to hold.
    pub(super) fn untested_high(&mut self, root: Pointer, high: i64, learns: bool) -> Option<i64> {
        let lasts = self.known(root.authority).is_some();
        let facts =
            [Fact::High(root, if lasts { self.always } else { self.now.lifetime }), Fact::OnceHigh(root)];
        self.facts.get(&facts[0]).is_none_or(|&known| high > known).then_some(())?;
        // What was in bounds once fails now only if the allocation has ended, so the test may as well reach that far.
        let high = self.facts.get(&facts[1]).map_or(high, |&known| known.max(high));
        facts.into_iter().filter(|_| learns).for_each(|fact| self.facts.insert(fact, high));
        Some(high)
    }

    pub(super) fn bounds(&mut self, inst: Inst, Span { root, low, high }: Span, learns: bool) -> Bounds {
        let new_low = self.facts.get(&Fact::Low(root)).is_none_or(|&known| low < known).then_some(low);
        if learns && new_low.is_some() {
            self.facts.insert(Fact::Low(root), low);
        }
        let new_high = self.untested_high(root, high, learns);
        // A root seldom lies below its allocation, and is tested sooner itself. If it does, the cold way decides.
        let tested_low = new_low
            .filter(|&low| !self.is_above_tested(root, low))
            .map(|low| if (0..=NEAR_ROOT).contains(&low) { 0 } else { low });
        let general = Bounds::Header { low: tested_low, high: new_high };
        let known = self.known(root.authority).filter(|known| (high - low) as u64 <= known.size);
        let Some(Known { base, size, .. }) = known.filter(|_| new_low.or(new_high).is_some()) else {
            return general;
        };
        if self.is_base(root.address, base) {
            return if low >= 0 && high as u64 <= size { Bounds::KNOWN } else { general };
        }
        let sum = binary(&self.body.func, root.address, Opcode::Iadd);
        let distance = match sum {
            Some([left, right]) if self.is_base(left, base) => right,
            Some([left, right]) if self.is_base(right, base) => left,
            _ => {
                let mut emit = self.before(inst);
                let start = match base {
                    Base::Local(address) => address,
                    Base::Storage(id) => emit.symbol(Symbol::StorageAddress(id)),
                };
                emit.ins().isub(root.address, start)
            }
        };
        let is_within = low >= 0 && self.greatest(distance).saturating_add(high as u64) <= size;
        if is_within {
            Bounds::KNOWN
        } else {
            Bounds::sized(&self.body.func, distance, low..high, size).unwrap_or(general)
        }
    }

    /// The same tests by way of a window, if there is one.
    pub(super) fn through_window(
        &mut self,
        inst: Inst,
        root: Pointer,
        bounds: Bounds,
        mut provisos: Provisos,
    ) -> Bounds {
        let Bounds::Header { mut low, high } = bounds else { return bounds };
        let is_indexed = low.is_none() && self.is_above_tested(root, i64::MAX);
        if let (Some(distance @ 0..), Some(_)) = (low, high)
            && let Some(floor) = self.floor(inst, root)
        {
            (low, provisos.floor) = (None, Some((floor, distance)));
        }
        let Some((windows, window)) = window(&mut self.windows, self.body, inst, root.authority) else {
            return bounds;
        };
        // As in the later bytes of a varint, or of a comparison that is unrolled.
        let goes_further = bounds == Bounds::Header { low: None, high } && provisos == Provisos::default();
        let is_rare = goes_further && !is_indexed && !windows.always_runs(self.body, inst);
        windows.bounds(self.body, window, [low, high], provisos, is_rare)
    }

    fn is_base(&self, address: Value, base: Base) -> bool {
        match base {
            Base::Local(own) => address == own,
            Base::Storage(id) => self.body.symbol_of(address) == Some(&Symbol::StorageAddress(id)),
        }
    }

    pub(super) fn known(&self, authority: Value) -> Option<Known> {
        if let Some(&Local { address, size, .. }) = self.locals.get(&authority) {
            let base = Base::Local(address);
            return Some(Known { base, size, is_writable: true, is_constant: false, is_plain: false });
        }
        let &Symbol::StorageAuthority(id) = self.body.symbol_of(authority)? else { return None };
        let item = &self.unit.module.storage[id];
        let (size, is_constant) =
            (size_of(&item.ty), item.readonly && item.initializer != Initializer::Uninitialized);
        self.is_ours(id).then_some(Known {
            base: Base::Storage(id),
            size,
            is_writable: !item.readonly,
            is_constant,
            is_plain: self.body.plain_storage.contains(&id),
        })
    }

    fn is_ours(&self, id: ir::StorageId) -> bool {
        self.unit.module.storage[id].stands_alone()
    }

    /// Whether a value is a result of one of the routines that make an allocation.
    fn is_fresh(&self, value: Value) -> bool {
        use Routine::{Calloc, Malloc, Realloc};
        producer(self.body, value)
            .is_some_and(|it| it.starts_local() || matches!(it, Callee::Routine(Malloc | Calloc | Realloc)))
    }

    fn is_writable(&self, authority: Value) -> bool {
        self.facts.get(&Fact::Writable(authority)).is_some()
            || self.is_fresh(authority)
            || self.known(authority).is_some_and(|known| known.is_writable)
    }

    /// A [`Place::Direct`] for so many bytes, of whose states these bits count, unless there is a better one.
    pub(super) fn direct_place(
        &mut self,
        inst: Inst,
        at: Pointer,
        len: u8,
        bits: Option<u64>,
    ) -> Option<(Place, i64)> {
        let Span { root, low, .. } = self.span(at, 0);
        // The states of other lengths are read beyond their end.
        let is_whole = len.is_power_of_two() || len.is_multiple_of(8);
        let is_placed = self.locals.contains_key(&at.authority) || self.places.get(&root).is_some();
        let (windows, window) =
            window(&mut self.windows, self.body, inst, at.authority).filter(|_| is_whole && !is_placed)?;
        Some((windows.direct_place(self.body, window, root.address, bits)?, low))
    }

    /// Where the bytes at a pointer lie in the planes.
    pub(super) fn place(&mut self, inst: Inst, at: Pointer) -> (Place, i64) {
        if let Some(&Local { capacity, .. }) = self.locals.get(&at.authority) {
            let Span { root, low, .. } = self.span(at, 0);
            return (Place::Local { address: root.address, capacity: capacity as i64 }, low);
        }
        let (from, distance) = match self.span(at, 0) {
            Span { root, low, .. } if low.unsigned_abs() <= Header::REACH as u64 => (root, low),
            _ => (at, 0),
        };
        let place = self.places.get(&from).copied().unwrap_or_else(|| {
            // Only `realloc` may give a block of C's.
            let is_new = self.is_fresh(at.authority)
                && producer(self.body, at.authority) != Some(&Callee::Routine(Routine::Realloc));
            let has_planes = is_new || self.known(at.authority).is_some_and(|known| known.is_writable);
            let place =
                if let Some((windows, window)) = window(&mut self.windows, self.body, inst, at.authority) {
                    windows.place(self.body, window, inst, from.address, !has_planes)
                } else {
                    let header = self.header(inst, at.authority);
                    Place::of(&mut self.before(inst), header, from.address, !has_planes)
                };
            self.places.insert(from, place);
            place
        });
        (place, distance)
    }

    /// What a pointer's address is known to be a multiple of, unless it belongs to C.
    fn alignment(&self, pointer: Pointer) -> u32 {
        self.multiple_of(pointer.address, 4, &|address| {
            let checked = self.facts.get(&Fact::Aligned(Pointer { address, ..pointer }));
            checked.map_or(1, |&align| align as u32).max(match self.body.symbol_of(address) {
                Some(&Symbol::StorageAddress(id)) if self.is_ours(id) => Symbol::STORAGE_ALIGN,
                _ if self.is_fresh(address) => BLOCK_ALIGN,
                _ => 1,
            })
        })
    }

    /// What a number is a multiple of, by its last few operations and by what `known` says of its parts.
    pub(super) fn multiple_of(&self, number: Value, depth: u32, known: &dyn Fn(Value) -> u32) -> u32 {
        let (func, of) = (&self.body.func, |part| self.multiple_of(part, depth - 1, known));
        known(number).max(match definition(func, number).filter(|_| depth != 0) {
            Some(InstructionData::UnaryImm { imm, .. }) => 1 << imm.bits().trailing_zeros().min(31),
            Some(InstructionData::Binary { opcode: Opcode::Iadd | Opcode::Isub, args: [a, b] }) => {
                of(a).min(of(b))
            }
            Some(InstructionData::Binary { opcode: Opcode::Imul, args: [a, b] }) => of(a).max(of(b)),
            Some(InstructionData::Binary { opcode: Opcode::Ishl, args: [a, count] }) => {
                constant(func, count).map_or_else(|| of(a), |count| 1 << (count & 63).min(31))
            }
            _ => 1,
        })
    }
}
