//! Turns the numbers by which the text names items into ids, once all items are known.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::error::{ParseError, ParseErrorKind as Kind, Read, error_at};
use super::interner::{TypeKey, Types};
use crate::verify::rules;
use crate::{
    BlockId, Callee, CallingConvention, ConstNode, ConstTree, Function, FunctionId, GlobalId, Id,
    Initializer, Location, Mapped, Module, Op, OriginId, Piece, Position, Site, SourceFileId, StorageId,
    Terminator, VerifyErrorKind,
};

/// What the numbers after one sigil stand for.
pub(super) struct Numbering<N, T> {
    what: &'static str,
    sigil: &'static str,
    known: FxHashMap<N, T>,
}

impl<N: Copy + Eq + Hash + Into<u64>, T: Copy> Numbering<N, T> {
    pub(super) fn new(what: &'static str, sigil: &'static str) -> Self {
        Numbering { what, sigil, known: FxHashMap::default() }
    }

    pub(super) fn define(&mut self, number: N, meaning: T, position: Position) -> Read {
        match self.known.insert(number, meaning) {
            None => Ok(()),
            Some(_) => Err(error_at(position, VerifyErrorKind::DuplicateId(self.sigil, number.into()))),
        }
    }

    pub(super) fn get(&self, number: N, position: Position) -> Read<T> {
        self.known.get(&number).copied().ok_or_else(|| undefined(self.what, self.sigil, number, position))
    }
}

pub(super) fn undefined(
    what: &'static str,
    sigil: &'static str,
    number: impl Into<u64>,
    position: Position,
) -> Box<ParseError> {
    error_at(position, Kind::Undefined { what, sigil, number: number.into() })
}

pub(super) fn same_convention(
    actual: CallingConvention,
    stated: CallingConvention,
    position: Position,
) -> Read {
    if actual == stated { Ok(()) } else { Err(error_at(position, Kind::WrongConvention { actual, stated })) }
}

/// A `source_map` line.
pub(super) struct MapLine {
    pub(super) target: MapTarget,
    pub(super) origin: u64,
    pub(super) position: Position,
}

pub(super) enum MapTarget {
    Data(u32),
    /// A terminator has no index.
    Code {
        function: u32,
        block: u32,
        index: Option<u32>,
    },
}

/// The items by number, and what the text says twice and a module holds once.
pub(super) struct Links {
    pub(super) functions: Numbering<u32, FunctionId>,
    pub(super) data: Numbering<u32, Mapped>,
    pub(super) files: Numbering<u32, SourceFileId>,
    pub(super) origins: Numbering<u64, OriginId>,
    pub(super) origin_positions: Vec<Position>,
    pub(super) map_lines: Vec<MapLine>,
    /// The name and result type at the head of each body.
    pub(super) heads: Vec<(String, TypeKey)>,
    /// The convention that each direct call states.
    pub(super) conventions: Vec<(u32, CallingConvention, Position)>,
    /// The type that each leaf of a tree states for a global.
    pub(super) global_types: Vec<(u32, TypeKey, Position)>,
}

impl Default for Links {
    fn default() -> Self {
        Links {
            functions: Numbering::new("function", "@f"),
            data: Numbering::new("global", "@g"),
            files: Numbering::new("source file", "@s"),
            origins: Numbering::new("original", "@n"),
            origin_positions: Vec::new(),
            map_lines: Vec::new(),
            heads: Vec::new(),
            conventions: Vec::new(),
            global_types: Vec::new(),
        }
    }
}

impl Links {
    pub(super) fn resolve(&self, module: &mut Module, types: &Types) -> Read {
        for &(number, ty, position) in &self.global_types {
            let global = &module.globals[self.global(number, position)?];
            rules::same_type(global.value.ty(), &types[ty]).map_err(|kind| error_at(position, kind))?;
        }
        for &(number, stated, position) in &self.conventions {
            let declared = &module.declarations[self.functions.get(number, position)?];
            same_convention(declared.signature.convention, stated, position)?;
        }
        for (function, (name, ret)) in module.functions.iter_mut().zip(&self.heads) {
            let position = function.location.position;
            self.function(&mut function.id, position)?;
            let declared = &module.declarations[function.id];
            if declared.name != *name {
                return Err(error_at(position, Kind::WrongFunctionName(declared.name.clone())));
            }
            rules::same_type(&declared.signature.ret, &types[*ret])
                .map_err(|kind| error_at(position, kind))?;
            self.body(function)?;
        }
        self.data_items(module)?;
        self.sources(module)
    }

    fn global(&self, number: u32, position: Position) -> Read<GlobalId> {
        match self.data.get(number, position)? {
            Mapped::Global(id) => Ok(id),
            _ => Err(undefined("global constant", "@g", number, position)),
        }
    }

    fn storage(&self, id: &mut StorageId, position: Position) -> Read {
        let Ok(Mapped::Storage(found)) = self.data.get(id.raw(), position) else {
            return Err(undefined("storage item", "@g", id.raw(), position));
        };
        *id = found;
        Ok(())
    }

    fn function(&self, id: &mut FunctionId, position: Position) -> Read {
        *id = self.functions.get(id.raw(), position)?;
        Ok(())
    }

    fn tree(&self, tree: &mut ConstTree, position: Position) -> Read {
        for node in &mut tree.nodes {
            if let ConstNode::Global(id) = node {
                *id = self.global(id.raw(), position)?;
            }
        }
        Ok(())
    }

    fn body(&self, function: &mut Function) -> Read {
        for block in function.blocks.entries_mut() {
            if let Some(Terminator::TailCall(Callee::Direct(id), _)) = &mut block.terminator {
                self.function(id, block.terminator_location.position)?;
            }
        }
        for instruction in function.blocks.entries_mut().iter_mut().flat_map(|block| &mut block.instructions)
        {
            let position = instruction.location.position;
            match &mut instruction.op {
                Op::Call(Callee::Direct(id), _)
                | Op::TryCall(Callee::Direct(id), _)
                | Op::FunctionAddr(id) => self.function(id, position)?,
                Op::GlobalAddr(id) => self.storage(id, position)?,
                Op::ConstDecl(declared) => self.tree(&mut declared.tree, position)?,
                Op::Const(_)
                | Op::Undef
                | Op::Unary(..)
                | Op::Binary(..)
                | Op::Call(Callee::Indirect(_), _) => {}
                Op::Checked(..) | Op::Extract(..) | Op::Compare(..) | Op::Select(..) | Op::Cast(..) => {}
                Op::Phi(_) | Op::Alloca { .. } | Op::AllocaBytes { .. } | Op::Load { .. } => {}
                Op::LoadPartial(_) | Op::AtomicLoad(..) | Op::Offset(..) | Op::Gep(..) | Op::PtrDiff(..) => {}
                Op::AtomicRmw { .. } | Op::AtomicCas { .. } | Op::CallAddress(_) => {}
                Op::SameAddress(..) | Op::Null | Op::NullFunction | Op::Fma(..) => {}
                Op::TryCall(Callee::Indirect(_), _) => {}
                Op::Store { .. } | Op::AtomicStore { .. } | Op::Fence(_) | Op::Uninit(_) | Op::Settle(_) => {}
                Op::Memcpy { .. }
                | Op::Memset { .. }
                | Op::LifetimeEnd(_)
                | Op::Prefetch(_)
                | Op::VaStart(_)
                | Op::TrapIf(..) => {}
            }
        }
        Ok(())
    }

    fn data_items(&self, module: &mut Module) -> Read {
        for global in module.globals.entries_mut() {
            self.tree(&mut global.tree, global.location.position)?;
        }
        for item in module.storage.entries_mut() {
            let Initializer::Image(pieces) = &mut item.initializer else { continue };
            for (_, piece) in pieces {
                match piece {
                    Piece::Bytes(_) => {}
                    Piece::Address(id, _) => self.storage(id, item.location.position)?,
                    Piece::Function(id) => self.function(id, item.location.position)?,
                }
            }
        }
        Ok(())
    }

    fn sources(&self, module: &mut Module) -> Read {
        for (origin, &position) in module.sources.origins.entries_mut().iter_mut().zip(&self.origin_positions)
        {
            if let Some(span) = &mut origin.span {
                span.file = self.files.get(span.file.raw(), position)?;
            }
        }
        if self.map_lines.is_empty() {
            return Ok(());
        }
        let mut blocks = BlockIndex::default();
        for (body, function) in module.functions.iter().enumerate() {
            blocks
                .extend(function.blocks.iter().map(|(id, block)| ((function.id, block.number), (body, id))));
        }
        for line in &self.map_lines {
            let origin = self.origins.get(line.origin, line.position)?;
            let (mapped, location) = self.mapped(module, &blocks, line)?;
            if location.origin.replace(origin).is_some() {
                return Err(error_at(line.position, Kind::MappedTwice));
            }
            module.sources.map_order.push(mapped);
        }
        Ok(())
    }

    fn mapped<'m>(
        &self,
        module: &'m mut Module,
        blocks: &BlockIndex,
        &MapLine { ref target, position, .. }: &MapLine,
    ) -> Read<(Mapped, &'m mut Location)> {
        match *target {
            MapTarget::Data(number) => Ok(match self.data.get(number, position)? {
                Mapped::Storage(id) => (Mapped::Storage(id), &mut module.storage[id].location),
                other => (other, &mut module.globals[self.global(number, position)?].location),
            }),
            MapTarget::Code { function, block: number, index } => {
                let function = self.functions.get(function, position)?;
                let found = blocks.get(&(function, number));
                let &(body, id) = found.ok_or_else(|| undefined("block", "%b", number, position))?;
                let block = &mut module.functions[body].blocks[id];
                let site =
                    Site { function, block: id, index: index.unwrap_or(block.instructions.len() as u32) };
                let location = match index {
                    None => &mut block.terminator_location,
                    Some(index) => {
                        let instruction = block.instructions.get_mut(index as usize);
                        &mut instruction
                            .ok_or_else(|| undefined("instruction", "", index, position))?
                            .location
                    }
                };
                Ok((Mapped::Site(site), location))
            }
        }
    }
}

/// From a function and a block's number to the position of the body and the block's id.
type BlockIndex = FxHashMap<(FunctionId, u32), (usize, BlockId)>;
