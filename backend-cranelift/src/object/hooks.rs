//! The lists of functions that the loader calls.

use cranelift_object::object::write::Relocation;
use cranelift_object::object::{RelocationFlags, SectionFlags, SectionKind, elf};
use ir::Linking;
use runtime::Routine;

use super::symbols::Linked;
use crate::clif::Symbol;
use crate::code::Image;
use crate::unit::Unit;
use crate::{Error, Options, arch};

/// What runs before every constructor, and after every destructor.
pub fn entries(options: &Options) -> [Vec<Symbol>; 2] {
    let last = [Routine::Unload].into_iter().chain(options.reports_leaks.then_some(Routine::ReportLeaks));
    [vec![Symbol::Hook(Routine::Load)], last.map(Symbol::Hook).collect()]
}

pub fn add(unit: &Unit, image: &Image, linked: &mut Linked) -> Result<(), Error> {
    let lists = [
        (".init_array", elf::SHT_INIT_ARRAY, unit.module.constructors()),
        (".fini_array", elf::SHT_FINI_ARRAY, unit.module.destructors()),
    ];
    for ((stem, kind, functions), own) in lists.into_iter().zip(entries(&unit.options)) {
        // The lowest priority is the runtime's alone.
        let functions = functions.into_iter().map(|(id, priority)| (Symbol::CEntry(id), priority.max(1)));
        let entries: Vec<_> = own.into_iter().map(|hook| (hook, 0)).chain(functions).collect();
        for equals in entries.chunk_by(|a, b| a.1 == b.1) {
            let name = match equals[0].1 {
                Linking::LAST_PRIORITY => stem.into(),
                priority => format!("{stem}.{priority:05}"),
            };
            let list = linked.product.object.add_section(Vec::new(), name.into(), SectionKind::Elf(kind));
            linked.product.object.section_mut(list).flags =
                SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_WRITE).into() };
            for (entry, _) in equals {
                let (definition, inside) = image.place(entry);
                let (symbol, object) = (linked.symbol(definition)?, &mut linked.product.object);
                let offset = object.append_section_data(list, &[0; 8], 8);
                let flags = RelocationFlags::Elf { r_type: arch::elf::table_type(8, false) };
                let relocation = Relocation { offset, symbol, addend: inside.into(), flags };
                object.add_relocation(list, relocation).map_err(Error::internal)?;
            }
        }
    }
    Ok(())
}
