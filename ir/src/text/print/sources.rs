//! Source records.

use std::fmt;

use rustc_hash::FxHashMap;

use super::Printer;
use super::tokens::{Known, Quoted};
use crate::{Block, Location, Mapped, OriginId, Site, Span};

/// A `source_map` line.
struct Line<'m> {
    mapped: Mapped,
    origin: OriginId,
    /// The block of a site.
    block: Option<&'m Block>,
}

impl<'m> Printer<'m> {
    pub(super) fn sources(self, out: &mut fmt::Formatter) -> fmt::Result {
        let sources = &self.module.sources;
        for file in sources.files.entries() {
            writeln!(out, "  source_file @s{} {}", file.number, Quoted(&file.path))?;
        }
        for origin in sources.origins.entries() {
            write!(out, "  original {} ", origin.number)?;
            match origin.span {
                Some(Span { file, start, end }) => {
                    let file = Known("@s", sources.files.get(file).map(|file| file.number));
                    writeln!(out, "{file} {} {} {} {}", start.line, start.column, end.line, end.column)
                }
                None => writeln!(out, "none"),
            }?;
        }
        self.map_lines().iter().try_for_each(|line| self.map_line(out, line))
    }

    fn map_lines(self) -> Vec<Line<'m>> {
        let module = self.module;
        let mut lines = Vec::new();
        let mut add = |mapped, location: Location, block| {
            lines.extend(location.origin.map(|origin| Line { mapped, origin, block }));
        };
        module.globals.iter().for_each(|(id, global)| add(Mapped::Global(id), global.location, None));
        module.storage.iter().for_each(|(id, item)| add(Mapped::Storage(id), item.location, None));
        for function in &module.functions {
            for (id, block) in function.blocks.iter() {
                let locations = block.instructions.iter().map(|instruction| instruction.location);
                for (index, location) in (0..).zip(locations.chain([block.terminator_location])) {
                    let site = Site { function: function.id, block: id, index };
                    add(Mapped::Site(site), location, Some(block));
                }
            }
        }
        let ranks: FxHashMap<Mapped, usize> = module.sources.map_order.iter().copied().zip(0..).collect();
        lines
            .sort_by_cached_key(|line| (ranks.get(&line.mapped).copied().unwrap_or(usize::MAX), line.origin));
        lines
    }

    fn map_line(self, out: &mut fmt::Formatter, line: &Line) -> fmt::Result {
        out.write_str("  source_map ")?;
        match line.mapped {
            Mapped::Global(id) => write!(out, "global @g{}", self.module.globals[id].number),
            Mapped::Storage(id) => write!(out, "global {}", self.storage_id(id)),
            Mapped::Site(Site { function, index, .. }) => {
                let function = self.function_id(function);
                let block = Known("%b", line.block.map(|block| block.number));
                if line.block.is_some_and(|block| block.instructions.len() == index as usize) {
                    write!(out, "terminator {function} {block}")
                } else {
                    write!(out, "instruction {function} {block} {index}")
                }
            }
        }?;
        let origin = self.module.sources.origins.get(line.origin);
        writeln!(out, "{}", Known(" ", origin.map(|origin| origin.number)))
    }
}
