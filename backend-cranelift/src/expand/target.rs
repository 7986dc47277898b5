//! The tests that put some bytes within their allocation, and the way to their planes.

use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Opcode, StackSlot, Type, Value};
use runtime::memory::state::{UNSET, each};
use runtime::memory::{Authority, Header, Intent};

use super::flow::{Miss, define, require, require_clear};
use crate::clif::analysis::inspect::{binary, unary, with_constant};
use crate::clif::{Emitter, HeaderAddress, Pointer, Role};

/// The type and offset of each piece in which so many bytes are stored, none larger than a word.
pub fn pieces(len: u8) -> impl Iterator<Item = (Type, u8)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let bytes = 1 << (len - next).min(8).checked_ilog2()?;
        next += bytes;
        Some((Type::int_with_byte_size(bytes.into())?, next - bytes))
    })
}

/// What is still to be tested of the bounds, as distances from the root.
#[derive(Clone, Copy, PartialEq)]
pub enum Bounds {
    /// Each end that is given is compared with the header's.
    Header { low: Option<i64>, high: Option<i64> },
    /// The root is compared with the words of a [window](super::window); with the limit, after moving `beyond` bytes.
    Window { lowest: Option<StackSlot>, limit: Option<StackSlot>, beyond: i64 },
    /// The allocation is known to be live, and has the bytes if `index`, read as signed, lies from `first` to `last`.
    Sized { index: Value, first: i64, last: i64 },
}

impl Bounds {
    pub const KNOWN: Bounds = Bounds::Header { low: None, high: None };

    /// For the bytes at these distances from a root that lies at `distance` in `size` bytes. `None` if they never fit.
    pub fn sized(func: &Function, distance: Value, bytes: Range<i64>, size: u64) -> Option<Bounds> {
        let (index, stride) = scaled_index(func, distance).unwrap_or((distance, 1));
        let (first, last) = (-bytes.start.div_euclid(stride), (size as i64 - bytes.end).div_euclid(stride));
        let is_narrow = first.abs().max(last.abs()) < 1 << 30;
        let (index, first, last) =
            if is_narrow { (index, first, last) } else { (distance, -bytes.start, size as i64 - bytes.end) };
        (first <= last).then_some(Bounds::Sized { index, first, last })
    }

    pub fn test(self, emit: &mut Emitter, header: HeaderAddress, root: Pointer, miss: Miss) {
        match self {
            Bounds::Header { low, high } => {
                if let Some(low) = low {
                    let holds = emit.is_past_base(header, root.address, low);
                    require(emit, holds, miss);
                }
                if let Some(high) = high {
                    let holds = emit.is_before_end(header, root, high);
                    require(emit, holds, miss);
                }
            }
            Bounds::Window { lowest, limit, beyond } => {
                for (slot, by, holds) in
                    [(lowest, 0, IntCC::SignedGreaterThanOrEqual), (limit, beyond, IntCC::SignedLessThan)]
                {
                    let Some(bound) = slot.map(|slot| emit.slot_word(slot)) else { continue };
                    let address = emit.offset(root.address, by);
                    let holds = emit.ins().icmp(holds, address, bound);
                    require(emit, holds, miss);
                }
            }
            Bounds::Sized { index, first, last } => {
                let moved = emit.offset(index, -first);
                let holds = emit.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, moved, last - first);
                require(emit, holds, miss);
            }
        }
    }
}

/// An offset as a signed index and a stride. If only their wrapped product is in bounds, the cold way finds that out.
fn scaled_index(func: &Function, offset: Value) -> Option<(Value, i64)> {
    let shifted = with_constant(func, offset, Opcode::Ishl).map(|(wide, count)| (wide, 1 << (count & 63)));
    let (wide, stride) = shifted.or(with_constant(func, offset, Opcode::Imul)).unwrap_or((offset, 1));
    let index =
        unary(func, wide, Opcode::Sextend).filter(|&it| func.dfg.value_type(it) == I32).unwrap_or(wide);
    (1..1 << 30).contains(&stride).then_some((index, stride as i64))
}

/// For a cold way. The usual one then has no use for a sum but in its tests and its access, which adds for free.
pub fn summed_anew(emit: &mut Emitter, address: Value) -> Value {
    binary(emit.func, address, Opcode::Iadd).map_or(address, |[left, right]| emit.ins().iadd(left, right))
}

/// Without the mask, memory that has no planes gives an address that means nothing, which does no harm here.
pub fn prefetch(emit: &mut Emitter, at: Pointer, bias: Value) {
    let states = emit.ins().iadd(bias, at.address);
    for address in [at.address, states] {
        emit.ins().uload8(I32, Role::Hint.flags(), address, 0);
    }
    define(emit, &[]);
}

/// Where an address lies in the planes. It means something only once the bounds are tested.
#[derive(Clone, Copy)]
pub enum Place {
    /// The address of its state. The way from there is in the header, or else in a slot of a window.
    Header(Value, Option<StackSlot>),
    /// Each plane lies so far past the one before it.
    Local { address: Value, capacity: i64 },
    /// Its state lies a bias past it, without a mask. Memory without planes has no bias, and so stands in for its own states: a load
    /// of them counts only the `watched` bits, which are none there, and a store of them comes right before that of the bytes.
    /// Only a race can see these added accesses, unless the program's own is volatile or atomic.
    Direct { address: Value, bias: StackSlot, watched: Option<StackSlot> },
}

impl Place {
    /// Without `may_lack_planes`, the allocation is known to have its own.
    pub fn of(emit: &mut Emitter, header: HeaderAddress, address: Value, may_lack_planes: bool) -> Self {
        let masked = if may_lack_planes { emit.masked(header, address) } else { address };
        let bias = emit.header_word(header, Header::STATE);
        Place::at(emit, masked, bias)
    }

    pub fn at(emit: &mut Emitter, masked: Value, bias: Value) -> Self {
        // Cranelift would make an `iadd` anew in each address, and so keep both its operands in registers.
        Place::Header(emit.ins().uadd_overflow(masked, bias).0, None)
    }
}

/// The bytes that an access touches, and what is left to test of them.
#[derive(Clone, Copy)]
pub struct Target {
    /// The pointer that they lie a constant distance from, which neighbouring checks share.
    pub root: Pointer,
    pub header: HeaderAddress,
    pub bounds: Bounds,
    /// Whether the allocation may be read-only, and is about to be written.
    pub tests_permission: bool,
    /// What their address must be a multiple of, as far as that is not known.
    pub align: u32,
    /// A value whose alignment stands for theirs, and which a window tests with their upper bound.
    pub aligned: Option<(Value, u32)>,
    /// Whether it is known, or tested, to be a multiple of 8.
    pub is_word_aligned: bool,
    pub address: Value,
    /// How far that lies from the root.
    pub offset: i64,
    /// A place, and their distance from it. Absent if their states are not needed, as those of plain storage never are.
    pub place: Option<(Place, i64)>,
}

impl Target {
    /// With nothing known.
    pub fn without_facts(emit: &mut Emitter, at: Pointer, len: u8, align: u32, intent: Intent) -> Self {
        let header = emit.header(at.authority);
        Target {
            root: at,
            header,
            bounds: Bounds::Header { low: Some(0), high: Some(len.into()) },
            tests_permission: intent == Intent::Write,
            align,
            aligned: None,
            is_word_aligned: align >= 8,
            address: at.address,
            offset: 0,
            place: Some((Place::of(emit, header, at.address, true), 0)),
        }
    }

    pub fn test(&self, emit: &mut Emitter, miss: Miss) {
        self.bounds.test(emit, self.header, self.root, miss);
        if self.tests_permission {
            require_clear(emit, self.root.authority, Authority::READ_ONLY as u64, miss);
        }
        self.test_alignment(emit, self.align, miss);
    }

    pub fn test_alignment(&self, emit: &mut Emitter, align: u32, miss: Miss) {
        if align > 1 {
            // The mask of foreign memory lets every address pass, so nothing may be added after it.
            let address = match self.place {
                _ if align > Header::MASKED_ALIGN => self.address,
                Some((Place::Header(states, _), distance))
                    if align <= Header::STATE_ALIGN && distance % i64::from(align) == 0 =>
                {
                    states
                }
                Some((Place::Header(..), _)) => emit.masked(self.header, self.address),
                Some((Place::Local { .. } | Place::Direct { .. }, _)) | None => self.address,
            };
            require_clear(emit, address, (align - 1).into(), miss);
        }
    }

    /// Only an aligned word has its authority in the plane.
    pub fn test_word_alignment(&self, emit: &mut Emitter, miss: Miss) {
        if !self.is_word_aligned {
            self.test_alignment(emit, 8, miss);
        }
    }

    fn place(&self) -> (Place, i64) {
        self.place.expect("the planner gives a place to what needs states")
    }

    /// See [`summed_anew`].
    pub fn address_anew(&self, emit: &mut Emitter) -> Value {
        let root = summed_anew(emit, self.root.address);
        emit.offset(root, self.offset)
    }

    /// The same with a place that is not [`Place::Direct`].
    pub fn exact(&self, emit: &mut Emitter) -> Self {
        match self.place() {
            (Place::Direct { .. }, _) => {
                let address = self.address_anew(emit);
                Target { address, place: Some((Place::of(emit, self.header, address, true), 0)), ..*self }
            }
            _ => *self,
        }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.place, Some((Place::Direct { .. }, _)))
    }

    /// The [`UNSET`] bits of the states of each eight of so many.
    pub fn unset_words(&self, emit: &mut Emitter, len: u8) -> Vec<Value> {
        let words = self.state_words(emit, len).into_iter().zip((0..len).step_by(8));
        words
            .map(|(word, offset)| self.watched(emit, word, each(UNSET) >> (64 - 8 * (len - offset).min(8))))
            .collect()
    }

    /// Those bits of a state, or of several in a word, that count among the given ones.
    pub fn watched(&self, emit: &mut Emitter, states: Value, bits: u64) -> Value {
        match self.place() {
            (Place::Direct { watched: Some(slot), .. }, _) => {
                let watched = emit.slot_word(slot);
                emit.ins().band(states, watched)
            }
            _ if bits == u64::MAX => states,
            _ => emit.bits_of(states, bits),
        }
    }

    /// The address of their states.
    pub fn states(&self, emit: &mut Emitter) -> Value {
        match self.place() {
            (Place::Header(states, _), distance) => emit.offset(states, distance),
            (Place::Local { address, capacity }, distance) => emit.offset(address, capacity + distance),
            (Place::Direct { address, bias, .. }, distance) => {
                let bias = emit.slot_word(bias);
                let states = emit.ins().iadd(bias, address);
                emit.offset(states, distance)
            }
        }
    }

    /// The address of their authorities.
    pub fn authorities(&self, emit: &mut Emitter) -> Value {
        match self.place() {
            (Place::Header(states, slot), distance) => {
                let between = slot.map(|slot| emit.slot_word(slot));
                let between = between.unwrap_or_else(|| emit.header_word(self.header, Header::AUTHORITIES));
                let start = emit.ins().iadd(states, between);
                emit.offset(start, distance)
            }
            (Place::Local { address, capacity }, distance) => emit.offset(address, 2 * capacity + distance),
            (Place::Direct { .. }, _) => self.exact(emit).authorities(emit),
        }
    }

    /// Records that so many of them are numbers.
    pub fn set_numbers(&self, emit: &mut Emitter, len: u8) {
        let states = self.states(emit);
        for (ty, offset) in pieces(len) {
            let number = emit.constant(ty, 0);
            emit.store(number, states, offset.into());
        }
    }

    /// The states of each eight of so many, as `i64`s. Only their [watched](Self::watched) bits count.
    pub fn state_words(&self, emit: &mut Emitter, len: u8) -> Vec<Value> {
        let states = self.states(emit);
        let word = |offset: u8| {
            let bytes = (len - offset).min(8);
            match Type::int_with_byte_size(bytes.into()) {
                Some(ty) => {
                    let flags = MemFlagsData::new().with_notrap();
                    match bytes {
                        1 => emit.ins().uload8(I64, flags, states, i32::from(offset)),
                        2 => emit.ins().uload16(I64, flags, states, i32::from(offset)),
                        4 => emit.ins().uload32(flags, states, i32::from(offset)),
                        _ => emit.load(ty, states, offset.into()),
                    }
                }
                // Something follows every plane of states.
                None => {
                    let word = emit.load(I64, states, offset.into());
                    emit.bits_of(word, u64::MAX >> (64 - 8 * bytes))
                }
            }
        };
        (0..len).step_by(8).map(word).collect()
    }
}
