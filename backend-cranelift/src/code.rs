//! Machine code and data, with what linkers and debuggers need to know of them.

use std::ops::Range;

use cranelift_codegen::entity::PrimaryMap;
use cranelift_codegen::gimli::write::CallFrameInstruction;
use rustc_hash::FxHashMap;

use crate::clif::{DebugVariable, Mark, MarkId, Symbol};

/// What is done with a field that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// An instruction calls or jumps to the target.
    Branch,
    /// An instruction gives the target's address.
    Address,
    /// An instruction loads the word at the target.
    Load,
    /// An instruction gives what the system needs to find the target, which is thread-local.
    ThreadLocal,
    /// The field is a word that holds the target's address.
    Absolute,
}

#[derive(Clone, Debug)]
pub struct Relocation {
    /// Where the field lies.
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Symbol,
    pub addend: i64,
}

impl Relocation {
    pub fn new(offset: u32, kind: RelocationKind, target: Symbol) -> Self {
        Relocation { offset, kind, target, addend: 0 }
    }
}

/// One function. All offsets count from its first byte.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub align: u32,
    /// Where our own calls enter. Only a debug thunk lies before that.
    pub entry: u32,
    /// What Cranelift compiled. A stack check may precede it, and that check's cold path follow it.
    pub body: Range<u32>,
    /// Ascending.
    pub relocations: Vec<Relocation>,
    /// The return address of each call that has a site, ascending.
    pub calls: Vec<(u32, MarkId)>,
    pub marks: PrimaryMap<MarkId, Mark>,
    /// See [`crate::clif::Tables::entry_marks`].
    pub entry_marks: usize,
    /// The bytes that the body takes below its frame pointer.
    pub frame_size: u32,
    pub calls_indirectly: bool,
    /// The rules for finding the caller, with the offsets from which they hold, ascending.
    pub unwind: Vec<(u32, CallFrameInstruction)>,
    /// Each jump that closes a loop, from its target to its end, ascending by that.
    pub loops: Vec<Range<u32>>,
    /// With debug information: the site of each stretch of code, ascending.
    pub lines: Vec<(Range<u32>, MarkId)>,
    /// With debug information: each variable's distance from the frame pointer.
    pub variables: Vec<(DebugVariable, i32)>,
}

impl Code {
    /// Every function starts on a multiple of this.
    pub const ALIGN: u32 = 16;

    pub fn raw(bytes: Vec<u8>) -> Self {
        Code { body: 0..bytes.len() as u32, bytes, align: 1, ..Code::default() }
    }

    pub fn end(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Adds code at the start.
    pub fn prepend(&mut self, bytes: &[u8]) {
        let shift = bytes.len() as u32;
        self.bytes.splice(0..0, bytes.iter().copied());
        let spans =
            self.lines.iter_mut().map(|(span, _)| span).chain(&mut self.loops).chain([&mut self.body]);
        (spans.flat_map(|span| [&mut span.start, &mut span.end]))
            .chain(self.relocations.iter_mut().map(|relocation| &mut relocation.offset))
            .chain(self.calls.iter_mut().map(|(offset, _)| offset))
            .chain(self.unwind.iter_mut().map(|(offset, _)| offset))
            .for_each(|offset| *offset += shift);
    }

    /// Puts a function in the place of [`Symbol::Adapted`].
    pub fn adapted_to(mut self, function: Symbol) -> Self {
        let open = self.relocations.iter_mut().filter(|it| it.target == Symbol::Adapted);
        open.for_each(|it| it.target = function.clone());
        self
    }
}

/// One piece of data.
#[derive(Default)]
pub struct Data {
    /// Empty if all are zeros.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub align: u64,
    pub is_writable: bool,
    pub is_thread_local: bool,
    /// In an object: where it goes, if not among its kind. It then has all its bytes.
    pub section: Option<String>,
    pub relocations: Vec<Relocation>,
}

impl Data {
    pub fn constant(bytes: Vec<u8>) -> Self {
        Data { size: bytes.len() as u64, bytes, align: 8, ..Data::default() }
    }
}

/// All that an object file or a loaded program defines.
#[derive(Default)]
pub struct Image {
    pub functions: Vec<(Symbol, Code)>,
    pub data: Vec<(Symbol, Data)>,
    /// The symbols that do not stand for the start of their own definition: whose they lie in, and how far.
    pub aliases: FxHashMap<Symbol, (Symbol, u32)>,
}

impl Image {
    /// The definition in which a symbol would lie, and its offset there.
    pub fn place<'a>(&'a self, symbol: &'a Symbol) -> (&'a Symbol, u32) {
        self.aliases.get(symbol).map_or((symbol, 0), |(definition, offset)| (definition, *offset))
    }
}
