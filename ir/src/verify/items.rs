//! The rules for everything outside function bodies.

use std::collections::HashSet;

use super::rules::{self, same_type};
use super::{Checked, Place, TypeChecker, VerifyError, VerifyErrorKind as Kind, require, require_distinct};
use crate::{
    ConstNode, ConstTree, Constant, FunctionDeclaration, Global, Initializer, Linkage, Location, Module,
    Piece, Storage, ValueId, fold,
};

pub(super) fn check(module: &Module, types: &mut TypeChecker) -> Result<(), VerifyError> {
    let at = |place, location| move |kind| VerifyError::new(module, kind, place, location);
    check_header(module).map_err(at(Place::Module, Location::default()))?;

    let mut items = Items { module, types, link_names: HashSet::new() };
    let mut data = Namespace::new("@g");
    for (id, global) in module.globals.iter() {
        items.global(global, &mut data).map_err(at(Place::Global(id), global.location))?;
    }
    check_acyclic(module)?;
    for (id, storage) in module.storage.iter() {
        items.storage(storage, &mut data).map_err(at(Place::Storage(id), storage.location))?;
    }
    for (id, storage) in module.storage.iter() {
        check_initializer(module, storage).map_err(at(Place::Storage(id), storage.location))?;
    }

    let mut defined = module.declarations.map(|_| false);
    for function in &module.functions {
        let first = match defined.get_mut(function.id) {
            Some(defined) => require(!std::mem::replace(defined, true), || Kind::DuplicateBody),
            None => Err(Kind::UnknownItem("a function")),
        };
        first.map_err(at(Place::Function(function.id), function.location))?;
    }
    let mut functions = Namespace::new("@f");
    for (id, declared) in module.declarations.iter() {
        let checked = items.declaration(declared, defined[id], &mut functions);
        checked.map_err(at(Place::Function(id), declared.location))?;
    }
    super::linking::check(module, &defined)
}

fn check_header(module: &Module) -> Checked {
    rules::target(&module.target)?;
    rules::data_layout(module.data_layout)?;
    let (files, origins) = (&module.sources.files, module.sources.origins.entries());
    require_distinct("@s", files.entries().iter().map(|file| file.number.into()))?;
    require_distinct("@n", origins.iter().map(|origin| origin.number))?;
    files.entries().iter().try_for_each(|file| rules::source_path(&file.path))?;
    for origin in origins {
        let Some(span) = origin.span else { continue };
        require(files.get(span.file).is_some(), || Kind::UnknownItem("a source file"))?;
        rules::span(origin.number, span)?;
    }
    Ok(())
}

#[inline]
pub(super) fn check_location(module: &Module, location: Location) -> Checked {
    let known = location.origin.is_none_or(|origin| module.sources.origins.get(origin).is_some());
    require(known, || Kind::UnknownItem("an origin"))
}

pub(super) fn check_align(align: u32) -> Checked {
    require(align.is_power_of_two(), || Kind::InvalidAlignment(align))
}

/// Each named constant is checked on its own, so its stated value can stand for it here.
pub(super) fn check_tree<'m>(
    module: &'m Module,
    tree: &ConstTree,
    stated: &Constant,
    local: impl Fn(ValueId) -> Option<&'m Constant>,
) -> Checked {
    let computed = fold::evaluate(tree, |leaf| match *leaf {
        ConstNode::Global(id) => module.globals.get(id).map(|global| global.value.clone()),
        ConstNode::Value(value) => local(value).cloned(),
        ConstNode::Literal(_) | ConstNode::Op(_) => None,
    })?;
    same_type(stated.ty(), computed.ty())?;
    require(computed == *stated, || Kind::WrongConstant {
        stated: stated.to_string(),
        computed: computed.to_string(),
    })
}

fn check_acyclic(module: &Module) -> Result<(), VerifyError> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = module.globals.map(|_| Visit::New);
    let mut path = Vec::new();
    for (root, global) in module.globals.iter() {
        path.push((root, global.tree.nodes.iter()));
        while let Some((id, nodes)) = path.last_mut() {
            visits[*id] = Visit::Open;
            match nodes.next() {
                Some(&ConstNode::Global(next)) if visits[next] != Visit::Done => {
                    let global = &module.globals[next];
                    if visits[next] == Visit::Open {
                        let place = Place::Global(next);
                        return Err(VerifyError::new(module, Kind::ConstantCycle, place, global.location));
                    }
                    path.push((next, global.tree.nodes.iter()));
                }
                Some(_) => {}
                None => {
                    visits[*id] = Visit::Done;
                    path.pop();
                }
            }
        }
    }
    Ok(())
}

/// The numbers and names that one kind of item has taken.
struct Namespace<'m> {
    sigil: &'static str,
    numbers: HashSet<u32>,
    names: HashSet<&'m str>,
}

impl<'m> Namespace<'m> {
    fn new(sigil: &'static str) -> Self {
        Namespace { sigil, numbers: HashSet::new(), names: HashSet::new() }
    }

    fn claim(&mut self, number: u32, name: &'m str) -> Checked {
        require(self.numbers.insert(number), || Kind::DuplicateId(self.sigil, number.into()))?;
        require(self.names.insert(name), || Kind::DuplicateName(name.to_owned()))
    }
}

struct Items<'m, 't> {
    module: &'m Module,
    types: &'t mut TypeChecker,
    link_names: HashSet<&'m str>,
}

impl<'m> Items<'m, '_> {
    fn global(&mut self, global: &'m Global, namespace: &mut Namespace<'m>) -> Checked {
        namespace.claim(global.number, &global.name)?;
        check_location(self.module, global.location)?;
        check_align(global.align)?;
        self.types.storable(global.value.ty())?;
        check_tree(self.module, &global.tree, &global.value, |_| None)
    }

    fn storage(&mut self, storage: &'m Storage, namespace: &mut Namespace<'m>) -> Checked {
        namespace.claim(storage.number, &storage.name)?;
        check_location(self.module, storage.location)?;
        check_align(storage.align)?;
        self.types.storable(&storage.ty)?;
        require(self.module.c_extension || !storage.thread_local, || Kind::NeedsCExtension("thread_local"))?;
        require(self.module.c_extension || !storage.ty.is_aggregate(), || {
            Kind::NeedsCExtension("storage that is not a scalar")
        })?;
        self.link(storage.linkage, storage.link_name.as_deref())
    }

    fn declaration(
        &mut self,
        declared: &'m FunctionDeclaration,
        has_body: bool,
        namespace: &mut Namespace<'m>,
    ) -> Checked {
        namespace.claim(declared.number, &declared.name)?;
        check_location(self.module, declared.location)?;
        self.types.signature(&declared.signature)?;
        self.link(declared.linkage, declared.link_name.as_deref())?;
        require(has_body || declared.linkage == Linkage::External, || Kind::MissingBody)
    }

    fn link(&mut self, linkage: Linkage, link_name: Option<&'m str>) -> Checked {
        rules::link_name(linkage, link_name)?;
        let Some(name) = link_name else { return Ok(()) };
        require(self.link_names.insert(name), || Kind::DuplicateLinkName(name.to_owned()))
    }
}

fn check_initializer(module: &Module, storage: &Storage) -> Checked {
    match &storage.initializer {
        Initializer::Uninitialized => require(!storage.readonly, || Kind::ReadonlyWithoutValue),
        Initializer::Value(value) => same_type(&storage.ty, value.ty()),
        Initializer::Imported => {
            require(module.c_extension, || Kind::NeedsCExtension("imported storage"))?;
            require(storage.linkage == Linkage::External, || Kind::InternalImport)
        }
        Initializer::Image(pieces) => {
            require(module.c_extension, || Kind::NeedsCExtension("an image"))?;
            check_image(module, storage, pieces)
        }
    }
}

fn check_image(module: &Module, storage: &Storage, pieces: &[(u64, Piece)]) -> Checked {
    let size = storage.ty.layout().map_or(0, |layout| layout.size);
    let align = storage.align.max(storage.ty.placement_align().unwrap_or(1));
    let mut free_from = 0;
    for &(offset, ref piece) in pieces {
        let rule = |holds, fault| require(holds, || Kind::InvalidPiece(offset, fault));
        rule(offset >= free_from, "overlaps or precedes the one before it")?;
        rule(offset.checked_add(piece.size()).is_some_and(|end| end <= size), "ends outside the item")?;
        free_from = offset + piece.size();
        match *piece {
            Piece::Bytes(_) => continue,
            Piece::Function(id) => rules::declared_signature(module, id).map(drop)?,
            Piece::Address(id, _) => {
                let target = module.storage.get(id).ok_or(Kind::UnknownItem("a storage item"))?;
                rule(!target.thread_local, "points to thread-local storage")?
            }
        }
        rule(offset % 8 == 0 && align >= 8, "is a pointer that is not aligned to 8 bytes")?;
    }
    Ok(())
}
