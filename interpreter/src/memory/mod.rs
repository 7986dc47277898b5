//! Tracked memory: allocations, pointers and the checks on them.

mod bytes;
mod heap;
mod operand;
mod pointer;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use ir::{FunctionId, Site};

pub use bytes::Bytes;
pub use operand::{Operand, size_of};
pub use pointer::{Authority, Pointer};

use crate::stop::Halt;
use crate::{AllocationDetail, Budget, Callback, Limits, Reason};

/// No allocation is this large.
const SIZE_LIMIT: u64 = 1 << 46;
/// What the live `alloca`s may take together. Each is charged [`ALLOCA_OVERHEAD`] on top of its size.
const STACK_LIMIT: u64 = 1 << 32;
const ALLOCA_OVERHEAD: u64 = 256;
/// How many ended allocations a trap can still describe.
const REMEMBERED: usize = 256;
/// The offsets that a `gep` may pass through: 64 bits' worth, wherever the allocation lies.
const OFFSETS: Range<i128> = -(1 << 47)..(1 << 64) - (1 << 47);

/// With the C extension, an address below this that has no authority is taken for a member of null.
const NULL_ZONE: u64 = 1 << 16;

/// What a function pointer leads to.
#[derive(Clone)]
pub enum Code {
    Function(FunctionId),
    Callback(Callback),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Stack,
    Heap,
    /// Storage, or memory that the host lent.
    Preallocated {
        writable: bool,
    },
}

/// An allocation to be made.
#[derive(Clone, Copy)]
pub struct Request {
    pub kind: Kind,
    pub size: u64,
    pub align: u64,
    pub zeroed: bool,
    pub site: Option<Site>,
}

struct Allocation {
    request: Request,
    bytes: Bytes,
}

/// A position in a live allocation, or outside it until an access has been checked.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: u64,
    pub offset: usize,
}

impl Place {
    fn signed_offset(self) -> i128 {
        (self.offset as i64).into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
}

pub struct Memory {
    live: BTreeMap<u64, Allocation>,
    recently_ended: VecDeque<(u64, Request, Option<Site>)>,
    code: BTreeMap<u64, Code>,
    callbacks: Vec<u64>,
    next_address: u64,
    limits: Limits,
    total_bytes: u64,
    heap_bytes: u64,
    stack_bytes: u64,
    /// Whether loaded bytes that were not stored as one pointer regain an authority.
    c_extension: bool,
}

impl Memory {
    pub fn new(limits: Limits, c_extension: bool) -> Self {
        Memory {
            live: BTreeMap::new(),
            recently_ended: VecDeque::new(),
            code: BTreeMap::new(),
            callbacks: Vec::new(),
            // A pointer of C may stray far below its allocation without becoming null.
            next_address: if c_extension { 1 << 46 } else { 0x1000 },
            limits,
            total_bytes: 0,
            heap_bytes: 0,
            stack_bytes: 0,
            c_extension,
        }
    }

    /// Fresh addresses, with a gap after them so that one past the end belongs to nothing else.
    fn reserve(&mut self, size: u64, align: u64) -> Option<u64> {
        let base = self.next_address.checked_next_multiple_of(align.max(16))?;
        self.next_address = base.checked_add(size + 1).filter(|&end| end < 1 << 63)?;
        Some(base)
    }

    /// A new allocation, or `None` if it cannot be had.
    pub fn allocate(&mut self, request: Request) -> Result<Option<Pointer>, Halt> {
        let Request { kind, size, align, zeroed, .. } = request;
        let fits = size < SIZE_LIMIT
            && align < SIZE_LIMIT
            && match kind {
                Kind::Stack => self.stack_bytes + size + ALLOCA_OVERHEAD <= STACK_LIMIT,
                Kind::Heap => self.limits.max_heap.is_none_or(|max| self.heap_bytes + size <= max),
                Kind::Preallocated { .. } => true,
            };
        if let Some(max) = self.limits.max_memory
            && self.total_bytes.saturating_add(size) > max
            && (fits || kind != Kind::Heap)
        {
            return Err(Halt::Budget(Budget::Memory(max)));
        }
        let bytes = fits.then(|| Bytes::try_new(size as usize, zeroed)).flatten();
        let Some((bytes, base)) = bytes.and_then(|bytes| Some((bytes, self.reserve(size, align)?))) else {
            return Ok(None);
        };
        self.account(request, u64::wrapping_add);
        self.live.insert(base, Allocation { request, bytes });
        Ok(Some(Pointer { address: base, authority: Authority::Data(base) }))
    }

    /// Ends the allocation that starts at `base`, and gives what it held.
    pub fn end(&mut self, base: u64) -> Option<Bytes> {
        let Allocation { request, bytes } = self.live.remove(&base)?;
        self.account(request, u64::wrapping_sub);
        self.recently_ended.truncate(REMEMBERED - 1);
        self.recently_ended.push_front((base, request, None));
        Some(bytes)
    }

    fn account(&mut self, Request { kind, size, .. }: Request, change: fn(u64, u64) -> u64) {
        self.total_bytes = change(self.total_bytes, size);
        match kind {
            Kind::Stack => self.stack_bytes = change(self.stack_bytes, size + ALLOCA_OVERHEAD),
            Kind::Heap => self.heap_bytes = change(self.heap_bytes, size),
            Kind::Preallocated { .. } => {}
        }
    }

    /// The contents of the live allocation that starts at `base`.
    pub fn bytes(&self, base: u64) -> &Bytes {
        &self.live[&base].bytes
    }

    /// The contents of the live allocation that starts at `base`.
    pub fn bytes_mut(&mut self, base: u64) -> &mut Bytes {
        &mut self.live.get_mut(&base).expect("the allocation was checked to be live").bytes
    }

    /// Gives a function an address. A callback keeps the address that it has.
    pub fn define(&mut self, code: Code) -> Pointer {
        let pointer = |address| Pointer { address, authority: Authority::Code(address) };
        let address = self.next_address.next_multiple_of(16);
        if let Code::Callback(new) = &code {
            let mut known = None;
            self.callbacks.retain(|address| match &self.code[address] {
                Code::Callback(old) if old.closure.strong_count() > 0 => {
                    if old.closure.ptr_eq(&new.closure) && old.signature == new.signature {
                        known = Some(*address);
                    }
                    true
                }
                _ => self.code.remove(address).is_none(),
            });
            if let Some(address) = known {
                return pointer(address);
            }
            self.callbacks.push(address);
        }
        self.next_address = address + 1;
        self.code.insert(address, code);
        pointer(address)
    }

    /// What a call through the pointer enters.
    pub fn callee(&self, pointer: Pointer) -> Result<Code, Reason> {
        match pointer.authority {
            _ if pointer.is_null() => Err(Reason::NullFunction),
            Authority::None | Authority::Data(_) => Err(Reason::NotCallable),
            Authority::Code(start) => {
                let code = self.code.get(&start).ok_or(Reason::ExpiredFunction)?;
                (start == pointer.address).then(|| code.clone()).ok_or(Reason::NotCallable)
            }
        }
    }

    /// The address with the authority of the live allocation or function there.
    pub fn regain(&self, address: u64) -> Pointer {
        let authority = match self.live.range(..=address).next_back() {
            Some((&base, allocation)) if address - base <= allocation.request.size => Authority::Data(base),
            _ if self.code.contains_key(&address) => Authority::Code(address),
            _ => Authority::None,
        };
        Pointer { address, authority }
    }

    /// A trap that describes the allocation at `base`.
    fn fault(&self, reason: Reason, base: u64, offset: i128) -> Halt {
        let ended = self.recently_ended.iter().find(|ended| ended.0 == base);
        let request =
            self.live.get(&base).map(|allocation| allocation.request).or(ended.map(|ended| ended.1));
        let freed_at = ended.and_then(|ended| ended.2);
        let detail =
            |Request { size, site, .. }| AllocationDetail { size, offset, allocated_at: site, freed_at };
        Halt::Trap(reason, request.map(detail))
    }

    /// A trap that describes the allocation of `place`.
    pub fn fault_at(&self, reason: Reason, place: Place) -> Halt {
        self.fault(reason, place.base, place.signed_offset())
    }

    /// Checks that the pointer is not null, not raw, and live.
    pub fn locate(&self, pointer: Pointer) -> Result<Place, Halt> {
        let base = match pointer.authority {
            _ if pointer.is_null() => return Err(Reason::NullPointer.into()),
            Authority::None if self.c_extension && pointer.address < NULL_ZONE => {
                return Err(Reason::NullPointer.into());
            }
            Authority::None | Authority::Code(_) => return Err(Reason::RawPointer.into()),
            Authority::Data(base) => base,
        };
        let place = Place { base, offset: pointer.address.wrapping_sub(base) as usize };
        if self.live.contains_key(&base) { Ok(place) } else { Err(self.fault_at(Reason::Ended, place)) }
    }

    /// The checks that precede every read and write.
    pub fn access(&self, pointer: Pointer, len: u64, align: u32, purpose: Use) -> Result<Place, Halt> {
        let place = self.locate(pointer)?;
        let Request { size, kind, .. } = self.live[&place.base].request;
        let reason = if size.checked_sub(place.offset as u64).is_none_or(|room| len > room) {
            Reason::OutOfBounds
        } else if purpose == Use::Write && kind == (Kind::Preallocated { writable: false }) {
            Reason::ReadOnly
        } else if !pointer.address.is_multiple_of(align.into()) {
            Reason::Misaligned { address: pointer.address, align }
        } else {
            return Ok(place);
        };
        Err(self.fault_at(reason, place))
    }

    /// `gep`: moves the pointer by each step in turn. A step of `None` exceeds 128 bits.
    pub fn advance(
        &self,
        pointer: Pointer,
        mut steps: impl Iterator<Item = Option<i128>>,
    ) -> Result<Pointer, Halt> {
        if self.c_extension && pointer.is_null() && steps.all(|step| step == Some(0)) {
            return Ok(pointer);
        }
        let place = self.locate(pointer)?;
        let mut offset = place.signed_offset();
        for step in steps {
            let next = step.and_then(|step| offset.checked_add(step)).filter(|next| OFFSETS.contains(next));
            offset = next.ok_or_else(|| self.fault_at(Reason::AddressOverflow, place))?;
        }
        if offset < 0 || offset > self.live[&place.base].request.size.into() {
            return Err(self.fault(Reason::OutOfBounds, place.base, offset));
        }
        Ok(Pointer { address: place.base + offset as u64, ..pointer })
    }

    /// `eq` on data pointers.
    pub fn equal(&self, left: Pointer, right: Pointer) -> Result<bool, Halt> {
        for pointer in [left, right].into_iter().filter(|pointer| !pointer.is_null()) {
            self.locate(pointer)?;
        }
        Ok(left.address == right.address)
    }

    /// Left minus right, in bytes.
    pub fn difference(&self, left: Pointer, right: Pointer) -> Result<i128, Halt> {
        if self.c_extension && left.is_null() && right.is_null() {
            return Ok(0);
        }
        let (left, right) = (self.locate(left)?, self.locate(right)?);
        if left.base != right.base {
            return Err(Reason::DifferentAllocations.into());
        }
        Ok(left.signed_offset() - right.signed_offset())
    }

    /// `memcpy`, or `memmove` if the ranges `may_overlap`.
    pub fn copy(
        &mut self,
        to: Pointer,
        from: Pointer,
        len: u64,
        align: u32,
        may_overlap: bool,
    ) -> Result<(), Halt> {
        if len == 0 {
            return Ok(());
        }
        let source = self.access(from, len, align, Use::Read)?;
        let target = self.access(to, len, align, Use::Write)?;
        let len = len as usize;
        if !may_overlap && source.base == target.base && source.offset.abs_diff(target.offset) < len {
            return Err(self.fault_at(Reason::Overlap, target));
        }
        let copied = self.bytes(source.base).slice(source.offset..source.offset + len);
        self.bytes_mut(target.base).copy(target.offset, &copied, 0..len);
        Ok(())
    }

    /// `memset`
    pub fn fill(&mut self, to: Pointer, byte: u8, len: u64, align: u32) -> Result<(), Halt> {
        if len != 0 {
            let Place { base, offset } = self.access(to, len, align, Use::Write)?;
            self.bytes_mut(base).fill(offset..offset + len as usize, byte);
        }
        Ok(())
    }
}
