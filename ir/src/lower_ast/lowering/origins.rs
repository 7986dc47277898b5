//! The `original` records of `Located` nodes.
//!
//! A record is added when its wrapper is finished, but the instructions inside need its id before that. So
//! they get a provisional one, which is replaced when the module is complete.

use crate::lower_ast::ast::Annotation;
use crate::lower_ast::well_formed::{Annotations, Malformed};
use crate::{Location, Module, ModuleBuilder, OriginId, Position, Span, Table};

/// A `Located` node that is being lowered.
#[derive(Clone, Copy)]
pub(super) struct Wrapper<'a> {
    pub annotation: &'a Annotation,
    pub provisional: OriginId,
}

#[derive(Default)]
pub(super) struct Origins {
    seen: Annotations,
    /// By provisional id.
    records: Table<OriginId, Option<OriginId>>,
}

impl Origins {
    pub fn begin<'a>(&mut self, annotation: &'a Annotation) -> Result<Wrapper<'a>, Malformed> {
        self.seen.admit(annotation)?;
        Ok(Wrapper { annotation, provisional: self.records.push(None) })
    }

    pub fn record(&mut self, wrapper: Wrapper, module: &mut ModuleBuilder) {
        let span = wrapper.annotation.source.as_ref().map(|source| Span {
            file: module.source_file(&source.file),
            start: Position { line: source.line, column: source.column },
            end: Position { line: source.end_line, column: source.end_column },
        });
        self.records[wrapper.provisional] = Some(module.add_origin(wrapper.annotation.id, span));
    }

    pub fn replace_provisional_ids(&self, module: &mut Module) {
        if self.records.is_empty() {
            return;
        }
        let replace =
            |location: &mut Location| location.origin = location.origin.and_then(|id| self.records[id]);
        module.globals.entries_mut().iter_mut().for_each(|global| replace(&mut global.location));
        module.storage.entries_mut().iter_mut().for_each(|item| replace(&mut item.location));
        for block in module.functions.iter_mut().flat_map(|function| function.blocks.entries_mut()) {
            block.instructions.iter_mut().for_each(|instruction| replace(&mut instruction.location));
            replace(&mut block.terminator_location);
        }
    }
}
