//! Lays the compiled functions out as one image, for the JIT and object files alike.

mod door;
mod shape;
mod sites;
mod statics;

use rustc_hash::FxHashMap;

pub use self::door::Door;
pub use self::sites::{Sites, place};
pub use self::statics::{Detail, Statics, initial_bytes, storage_layout};
use crate::Error;
use crate::clif::Symbol;
use crate::compile::{Code, Reference};
use crate::unit::Unit;

/// `int3`
const PADDING: u8 = 0xcc;
const FUNCTION_ALIGN: u32 = 16;
/// Distances must fit 32 bits, with room to spare for whatever else is linked.
const LARGEST: usize = 1 << 30;

/// A function in the image. Its code's bytes are in the image's text.
pub struct Piece {
    pub symbol: Symbol,
    pub offset: u32,
    pub code: Code,
    pub door: Option<Door>,
}

impl Piece {
    /// Where it starts for debuggers and profilers.
    pub fn start(&self) -> u32 {
        self.door.map_or(self.offset, |door| door.offset)
    }

    pub fn end(&self) -> u32 {
        self.offset + self.code.len
    }
}

pub struct Image {
    /// Code and constant tables, whose references are not yet filled in.
    pub text: Vec<u8>,
    pub pieces: Vec<Piece>,
    /// Where in the text each symbol that it defines lies.
    pub offsets: FxHashMap<Symbol, u32>,
    pub sites: Sites,
}

impl Image {
    /// What the start of the text must be a multiple of.
    pub const ALIGN: u32 = 64;

    pub fn link(unit: &Unit, functions: Vec<(Symbol, Code)>) -> Result<Image, Error> {
        let len: usize = functions.iter().map(|(_, code)| (code.len + Self::ALIGN) as usize).sum();
        if len > LARGEST {
            return Err(Error::Limit {
                name: "the module".into(),
                what: "the size of code (1 GiB)",
                location: Default::default(),
            });
        }
        let mut image = Image {
            text: Vec::with_capacity(len),
            pieces: Vec::new(),
            offsets: FxHashMap::default(),
            sites: Sites::new(unit),
        };
        let mut shapes = Vec::new();
        for (symbol, mut code) in functions {
            let door = Door::before(&symbol, unit, &mut image);
            let align = code.align.max(FUNCTION_ALIGN);
            let offset =
                image.append(symbol.clone(), &std::mem::take(&mut code.bytes), align, code.aligned_offset);
            image.sites.add_calls(&unit.module, offset, &code);
            shapes.extend(
                code.references
                    .iter()
                    .filter(|it| matches!(it.target, Symbol::Shape(_)))
                    .map(|it| it.target.clone()),
            );
            image.pieces.push(Piece { symbol, offset, code, door });
        }
        door::connect(unit, &mut image);
        for symbol in shapes {
            if let (Symbol::Shape(ty), false) = (&symbol, image.offsets.contains_key(&symbol)) {
                image.append(symbol.clone(), &shape::encode(ty), 8, 0);
            }
        }
        Ok(image)
    }

    /// Where the last piece ends.
    pub fn code_end(&self) -> u32 {
        self.pieces.last().map_or(0, Piece::end)
    }

    /// Defines a symbol at the end of the text, with the byte at `aligned_offset` on a multiple of `align`.
    pub fn append(&mut self, symbol: Symbol, bytes: &[u8], align: u32, aligned_offset: u32) -> u32 {
        let offset = (self.text.len() as u32 + aligned_offset).next_multiple_of(align) - aligned_offset;
        self.text.resize(offset as usize, PADDING);
        self.text.extend_from_slice(bytes);
        self.offsets.insert(symbol, offset);
        offset
    }

    /// Every reference, with its offset in the text.
    pub fn references(&self) -> Vec<Reference> {
        let moved = |piece: &Piece, reference: &Reference| Reference {
            offset: piece.offset + reference.offset,
            ..reference.clone()
        };
        self.pieces
            .iter()
            .flat_map(|piece| piece.code.references.iter().map(move |it| moved(piece, it)))
            .collect()
    }

    /// Fills in a reference's distance to an offset in the text.
    pub fn point(&mut self, reference: &Reference, target: u32) {
        let end = reference.offset + 4;
        self.text[reference.offset as usize..end as usize]
            .copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
    }
}
