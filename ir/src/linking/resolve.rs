//! Rewrites a module for the way in which it is linked. Every id and every site stays as it is.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Alias, Linking, SectionBound};
use crate::{
    Callee, FunctionDeclaration, FunctionId, Initializer, Linkage, Module, Op, Piece, Storage, StorageId,
    Terminator, TrackedImport, Type, VerifiedModule, VerifyError,
};

/// A module in which no linker has a say.
#[derive(Clone, Debug)]
pub struct SelfContained {
    /// It imports each of the parts.
    pub module: VerifiedModule,
    /// The items that lie in another, whose authority they share.
    pub parts: Vec<Part>,
}

/// A storage item that lies in another.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// An import.
    pub item: StorageId,
    /// A kept item of a section.
    pub whole: StorageId,
    /// At most the size of the whole.
    pub offset: u64,
}

impl VerifiedModule {
    /// The same program for the system's linker. Each weak definition becomes an internal one with a weak alias,
    /// and all that used it imports that alias, so nothing relies on what another object may replace.
    pub fn with_weak_definitions_imported(&self) -> Result<VerifiedModule, VerifyError> {
        self.importing(|function| function.linking.is_weak(), |item| item.linking.is_weak(), demote)
    }

    /// The same program for an engine that may replace the exported functions. Each becomes internal, and all that
    /// used it imports its link name. Gives those names too.
    pub fn with_exports_imported(&self) -> Result<(VerifiedModule, Vec<(String, FunctionId)>), VerifyError> {
        let module = self.importing(
            |function| function.link_name.is_some(),
            |_| false,
            |linkage, link_name, linking| {
                (*linkage, *link_name, linking.exposure) = (Linkage::Internal, None, Default::default());
            },
        )?;
        let demoted = self.declarations.iter().filter(|(id, _)| module.declarations[*id].link_name.is_none());
        let exports = demoted.filter_map(|(id, it)| Some((it.link_name.clone()?, id))).collect();
        Ok((module, exports))
    }

    /// Demotes some definitions, and leads their uses to imports of the link names that they had.
    fn importing(
        &self,
        picks_function: fn(&FunctionDeclaration) -> bool,
        picks_storage: fn(&Storage) -> bool,
        demote: fn(&mut Linkage, &mut Option<String>, &mut Linking),
    ) -> Result<VerifiedModule, VerifyError> {
        // An import of these names would be the runtime's.
        let is_tracked = |name: &Option<String>| name.as_deref().and_then(TrackedImport::from_word).is_some();
        let functions: Vec<_> = (self.declarations.iter())
            .filter(|(id, it)| picks_function(it) && self.body(*id).is_some() && !is_tracked(&it.link_name))
            .collect();
        let storage: Vec<_> = (self.storage.iter())
            .filter(|(_, it)| picks_storage(it) && it.initializer != Initializer::Imported)
            .collect();
        if functions.is_empty() && storage.is_empty() {
            return Ok(self.clone());
        }
        let (mut module, mut uses, mut fresh) =
            (Module::clone(self), Redirection::default(), Fresh::new(self));
        for (id, original) in functions {
            let own = &mut module.declarations[id];
            demote(&mut own.linkage, &mut own.link_name, &mut own.linking);
            let ((number, name), linking) = (fresh.identity(&original.name), Linking::default());
            let import = FunctionDeclaration { number, name, linking, ..original.clone() };
            uses.functions.insert(id, module.declarations.push(import));
        }
        for (id, original) in storage {
            let own = &mut module.storage[id];
            demote(&mut own.linkage, &mut own.link_name, &mut own.linking);
            let ((number, name), linking) = (fresh.identity(&original.name), Linking::default());
            let (initializer, readonly) = (Initializer::Imported, false);
            let import = Storage { number, name, linking, initializer, readonly, ..original.clone() };
            uses.storage.insert(id, module.storage.push(import));
        }
        uses.apply(&mut module);
        module.verify()
    }

    /// The same program for an engine that runs it alone. An import of an alias is the definition, and each section
    /// whose bounds are imported is one allocation.
    pub fn self_contained(&self) -> Result<SelfContained, VerifyError> {
        let (uses, sections) = (Redirection::to_aliased(self), bounded_sections(self));
        if uses.functions.is_empty() && uses.storage.is_empty() && sections.is_empty() {
            return Ok(SelfContained { module: self.clone(), parts: Vec::new() });
        }
        let (mut module, mut parts, mut fresh) = (Module::clone(self), Vec::new(), Fresh::new(self));
        uses.apply(&mut module);
        for (name, section) in sections {
            section.join(name, &mut module, &mut fresh, &mut parts);
        }
        Ok(SelfContained { module: module.verify()?, parts })
    }
}

/// Turns an item's link name into an alias.
fn demote(linkage: &mut Linkage, link_name: &mut Option<String>, linking: &mut Linking) {
    let exposure = std::mem::take(&mut linking.exposure);
    linking.aliases.extend(link_name.take().map(|link_name| Alias { link_name, exposure }));
    *linkage = Linkage::Internal;
}

/// The numbers and names that a module has taken.
struct Fresh {
    numbers: HashSet<u32>,
    names: HashSet<String>,
    next: u32,
}

impl Fresh {
    fn new(module: &Module) -> Self {
        let functions = module.declarations.entries().iter();
        let storage = module.storage.entries().iter();
        let (numbers, mut names): (_, HashSet<_>) =
            (functions.clone().map(|it| (it.number, it.name.clone())))
                .chain(storage.clone().map(|it| (it.number, it.name.clone())))
                .chain(module.globals.entries().iter().map(|it| (it.number, it.name.clone())))
                .unzip();
        let linked = functions.map(|it| (&it.link_name, &it.linking));
        for (link_name, linking) in linked.chain(storage.map(|it| (&it.link_name, &it.linking))) {
            names.extend(link_name.iter().chain(linking.aliases.iter().map(|it| &it.link_name)).cloned());
        }
        Fresh { numbers, names, next: 0 }
    }

    /// A number, and a name that can also be a link name.
    fn identity(&mut self, stem: &str) -> (u32, String) {
        loop {
            self.next += 1;
            let name = format!("{}.{}", stem.replace('\0', ""), self.next);
            if !self.numbers.contains(&self.next) && !self.names.contains(&name) {
                return (self.next, name);
            }
        }
    }
}

/// What code and initial values are to use in place of some items.
#[derive(Default)]
struct Redirection {
    functions: HashMap<FunctionId, FunctionId>,
    storage: HashMap<StorageId, StorageId>,
}

impl Redirection {
    /// From each import of an alias to the definition.
    fn to_aliased(module: &Module) -> Self {
        fn pairs<'a, Id: Copy + Eq + std::hash::Hash>(
            items: Vec<(Id, &'a Option<String>, &'a Linking)>,
        ) -> HashMap<Id, Id> {
            let aliases =
                items.iter().flat_map(|&(id, _, it)| it.aliases.iter().map(move |alias| (alias, id)));
            let owners: HashMap<_, _> = aliases.map(|(alias, id)| (&alias.link_name, id)).collect();
            items.iter().filter_map(|&(id, name, _)| Some((id, *owners.get(name.as_ref()?)?))).collect()
        }
        Redirection {
            functions: pairs(
                module.declarations.iter().map(|(id, it)| (id, &it.link_name, &it.linking)).collect(),
            ),
            storage: pairs(module.storage.iter().map(|(id, it)| (id, &it.link_name, &it.linking)).collect()),
        }
    }

    fn apply(&self, module: &mut Module) {
        let function = |id: &mut FunctionId| *id = self.functions.get(id).copied().unwrap_or(*id);
        let storage = |id: &mut StorageId| *id = self.storage.get(id).copied().unwrap_or(*id);
        for block in module.functions.iter_mut().flat_map(|body| body.blocks.entries_mut()) {
            for instruction in &mut block.instructions {
                match &mut instruction.op {
                    Op::Call(Callee::Direct(id), _)
                    | Op::TryCall(Callee::Direct(id), _)
                    | Op::FunctionAddr(id) => function(id),
                    Op::GlobalAddr(id) => storage(id),
                    _ => {}
                }
            }
            if let Some(Terminator::TailCall(Callee::Direct(id), _)) = &mut block.terminator {
                function(id);
            }
        }
        for item in module.storage.entries_mut() {
            let Initializer::Image(pieces) = &mut item.initializer else { continue };
            for (_, piece) in pieces {
                match piece {
                    Piece::Function(id) => function(id),
                    Piece::Address(id, _) => storage(id),
                    Piece::Bytes(_) => {}
                }
            }
        }
    }
}

#[derive(Default)]
struct Section {
    members: Vec<StorageId>,
    start: Option<StorageId>,
    stop: Option<StorageId>,
}

/// The sections that have members, and of which the module imports a bound.
fn bounded_sections(module: &Module) -> BTreeMap<&str, Section> {
    let mut sections: BTreeMap<&str, Section> = BTreeMap::new();
    for (id, item) in module.storage.iter() {
        match (&item.linking.section, item.section_bound()) {
            (Some(name), _) => sections.entry(name).or_default().members.push(id),
            (None, Some((name, SectionBound::Start))) => sections.entry(name).or_default().start = Some(id),
            (None, Some((name, SectionBound::Stop))) => sections.entry(name).or_default().stop = Some(id),
            (None, None) => {}
        }
    }
    sections.retain(|_, it| !it.members.is_empty() && it.start.or(it.stop).is_some());
    sections
}

impl Section {
    /// Moves the members' initial values into one new item.
    fn join(&self, name: &str, module: &mut Module, fresh: &mut Fresh, parts: &mut Vec<Part>) {
        let (whole, first) = (module.storage.next_id(), module.storage[self.members[0]].clone());
        let (mut size, mut align, mut readonly, mut image) = (0u64, 8, true, Vec::new());
        for &id in &self.members {
            let item = &mut module.storage[id];
            // The verifier refuses a whole that is too large.
            let offset = size.checked_next_multiple_of(item.align.into()).unwrap_or(u64::MAX);
            size = offset.saturating_add(item.ty.layout().map_or(0, |layout| layout.size));
            (align, readonly) = (align.max(item.align), readonly && item.readonly);
            if let Initializer::Image(pieces) =
                std::mem::replace(&mut item.initializer, Initializer::Imported)
            {
                image.extend(pieces.into_iter().map(|(at, piece)| (offset.saturating_add(at), piece)));
            }
            (item.linkage, item.linking) = (Linkage::External, Linking::default());
            item.link_name.get_or_insert_with(|| fresh.identity(name).1);
            parts.push(Part { item: id, whole, offset });
        }
        parts.extend(self.start.map(|item| Part { item, whole, offset: 0 }));
        parts.extend(self.stop.map(|item| Part { item, whole, offset: size }));
        let linking = Linking { is_kept: true, section: Some(name.into()), ..Linking::default() };
        let (number, name) = fresh.identity(name);
        let (ty, initializer) = (Type::array(Type::U8, size), Initializer::Image(image));
        let (linkage, link_name) = (Linkage::Internal, None);
        let joined =
            Storage { number, name, ty, initializer, align, readonly, linkage, link_name, linking, ..first };
        module.storage.push(joined);
    }
}
