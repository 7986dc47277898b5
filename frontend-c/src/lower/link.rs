//! Builds the module: joins the units' external names, and declares what their code uses.

use ir::library::Scope;
use ir::{FunctionId, Id, LibraryFunction, Linkage, Location, StorageId, TrackedImport};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::IrTypes;
use super::describe::Describer;
use super::function::Lowering;
use crate::error::Fault;
use crate::preprocess::Locator;
use crate::tacky::{Data, Function, Program, Scalar, StaticInit, Symbol, SymbolId, SymbolKind};
use crate::{Error, Pos};

/// A unit's position and one of its symbols.
type Key = (usize, SymbolId);

pub(super) fn link(programs: &[Program]) -> Result<ir::Module, Error> {
    let (types, target) = (IrTypes::new(), ir::Target::X86_64_LINUX);
    let mut builder = ir::ModuleBuilder::new(target.name(), target.data_layout());
    builder.enable_c_extension();
    let mut linker = Linker {
        programs,
        types: &types,
        module: builder.finish(),
        externals: join_externals(programs)?,
        functions: FxHashMap::default(),
        storage: FxHashMap::default(),
        library: FxHashMap::default(),
        names: FxHashSet::default(),
        locators: programs.iter().map(|program| Locator::new(&program.unit)).collect(),
        describers: programs.iter().map(Describer::new).collect(),
        files: FxHashMap::default(),
        origins: FxHashMap::default(),
    };
    for (key, symbol) in all_symbols(programs) {
        match &symbol.kind {
            _ if linker.resolve(key) != key => {}
            SymbolKind::Function(function @ Function { body: Some(body), .. }) => {
                linker.origins =
                    FxHashMap::with_capacity_and_hasher(body.instructions.len() * 2, FxBuildHasher);
                let id = linker.function(key);
                linker.describers[key.0].function(&mut linker.module, id, symbol);
                let lowered = Lowering::run(&mut linker, key.0, id, function, body, symbol.pos);
                linker.module.functions.push(lowered.map_err(|fault| programs[key.0].unit.explain(fault))?);
            }
            SymbolKind::Data(Data { initializers: Some(initializers), .. }) => {
                linker.define_storage(key, initializers)
            }
            _ => {}
        }
    }
    Ok(linker.module)
}

fn all_symbols(programs: &[Program]) -> impl Iterator<Item = (Key, &Symbol)> {
    let units = programs.iter().enumerate();
    units.flat_map(|(unit, program)| program.symbols.iter().map(move |(id, symbol)| ((unit, id), symbol)))
}

/// How much a symbol says of the thing that it names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    UnknownParameters,
    Declared,
    Tentative { size: u64 },
    Defined,
}

fn strength(symbol: &Symbol) -> Strength {
    match &symbol.kind {
        SymbolKind::Data(Data { is_tentative: true, layout, .. }) => {
            Strength::Tentative { size: layout.layout().map_or(0, |layout| layout.size) }
        }
        SymbolKind::Data(Data { initializers: Some(_), .. })
        | SymbolKind::Function(Function { body: Some(_), .. }) => Strength::Defined,
        SymbolKind::Function(function) if function.is_variadic && function.parameters.is_empty() => {
            Strength::UnknownParameters
        }
        _ => Strength::Declared,
    }
}

/// For each link name, the symbol that says most.
fn join_externals(programs: &[Program]) -> Result<FxHashMap<&str, Key>, Error> {
    let mut externals = FxHashMap::default();
    for (key, symbol) in all_symbols(programs) {
        let Some(name) = symbol.link_name.as_deref() else { continue };
        let chosen: &mut Key = externals.entry(name).or_insert(key);
        let (earlier, earlier_unit) = (&programs[chosen.0].symbols[chosen.1], &programs[chosen.0].unit);
        let clash = if std::mem::discriminant(&earlier.kind) != std::mem::discriminant(&symbol.kind) {
            "is both a function and a variable; the other is at"
        } else if *chosen != key && strength(earlier).min(strength(symbol)) == Strength::Defined {
            "is defined twice; the first is at"
        } else {
            *chosen = if strength(symbol) > strength(earlier) { key } else { *chosen };
            continue;
        };
        let Error { file, line, .. } = earlier_unit.explain(Fault::new(earlier.pos, ""));
        return Err(programs[key.0]
            .unit
            .explain(Fault::new(symbol.pos, format!("`{name}` {clash} {file}:{line}"))));
    }
    Ok(externals)
}

pub(super) struct Linker<'a> {
    programs: &'a [Program],
    pub types: &'a IrTypes,
    pub module: ir::Module,
    externals: FxHashMap<&'a str, Key>,
    functions: FxHashMap<Key, FunctionId>,
    storage: FxHashMap<Key, StorageId>,
    library: FxHashMap<&'a str, FunctionId>,
    names: FxHashSet<String>,
    locators: Vec<Locator<'a>>,
    pub describers: Vec<Describer<'a>>,
    files: FxHashMap<(usize, usize), ir::SourceFileId>,
    /// Those of the function at hand.
    origins: FxHashMap<(usize, Pos), ir::OriginId>,
}

impl<'a> Linker<'a> {
    fn symbol(&self, (unit, id): Key) -> &'a Symbol {
        &self.programs[unit].symbols[id]
    }

    fn resolve(&self, key: Key) -> Key {
        self.symbol(key).link_name.as_deref().map_or(key, |name| self.externals[name])
    }

    pub fn location(&mut self, unit: usize, pos: Pos) -> Location {
        let sources = &mut self.module.sources;
        let origin = *self.origins.entry((unit, pos)).or_insert_with(|| {
            let (file, start) = self.locators[unit].locate(pos);
            let file = *self.files.entry((unit, file)).or_insert_with(|| {
                let path = self.programs[unit].unit.file_name(file);
                let path = if path.is_empty() { "<input>".into() } else { path.replace('\0', "") };
                sources.files.push(ir::SourceFile { number: sources.files.len() as u32, path })
            });
            let end = ir::Position { column: start.column + 1, ..start };
            sources.origins.push(ir::Origin {
                number: sources.origins.len() as u64,
                span: Some(ir::Span { file, start, end }),
            })
        });
        Location { origin: Some(origin), ..Location::default() }
    }

    /// A name that is unique in the module. External things have the first claim on theirs.
    fn claim(&mut self, name: Option<&str>, link_name: Option<&str>) -> String {
        let is_free = |name: &&str| {
            !self.names.contains(*name) && (link_name == Some(name) || !self.externals.contains_key(name))
        };
        let numbered = || format!("{}.{}", name.unwrap_or("literal"), self.names.len());
        let claimed = name.filter(is_free).map_or_else(numbered, String::from);
        self.names.insert(claimed.clone());
        claimed
    }

    pub fn function(&mut self, key: Key) -> FunctionId {
        let key = self.resolve(key);
        if let Some(&known) = self.functions.get(&key) {
            return known;
        }
        let symbol = self.symbol(key);
        let (link_name, location) = (symbol.link_name.as_deref(), self.location(key.0, symbol.pos));
        let id = match (link_name.zip(library_import(symbol)), &symbol.kind) {
            (Some((name, function)), _) => self.declare_library(name, function, location),
            (_, SymbolKind::Function(function)) => {
                let signature = self.types.signature(
                    &function.parameters,
                    function.result.as_ref(),
                    function.is_variadic,
                );
                self.declare(symbol.name.as_deref(), link_name, signature, location)
            }
            _ => unreachable!("`join_externals` keeps functions and variables apart"),
        };
        self.functions.insert(key, id);
        id
    }

    fn declare(
        &mut self,
        name: Option<&str>,
        link_name: Option<&str>,
        signature: ir::FunctionSignature,
        location: Location,
    ) -> FunctionId {
        let (name, number) = (self.claim(name, link_name), self.module.declarations.next_id().raw());
        let (linkage, link_name) = (linkage(link_name), link_name.map(String::from));
        self.module.declarations.push(ir::FunctionDeclaration {
            number,
            name,
            signature,
            linkage,
            link_name,
            location,
        })
    }

    /// The library's `memmove`, unless the program has given that name to something of its own.
    pub fn memmove(&mut self, location: Location) -> Option<FunctionId> {
        let name = TrackedImport::Memmove.word();
        let own = self.externals.get(name).map(|&key| &self.symbol(key).kind);
        let is_import = matches!(own, None | Some(SymbolKind::Function(Function { body: None, .. })));
        LibraryFunction::named(name).filter(|_| is_import).map(|it| self.declare_library(name, it, location))
    }

    /// Declares an import with its true signature, whatever the program says, so that engines know it.
    fn declare_library(
        &mut self,
        name: &'a str,
        function: LibraryFunction,
        location: Location,
    ) -> FunctionId {
        if let Some(&known) = self.library.get(name) {
            return known;
        }
        let [data, code] = [Scalar::DataPointer, Scalar::FunctionPointer].map(|it| self.types.scalar(it));
        let id = self.declare(Some(name), Some(name), function.signature(data, code), location);
        self.library.insert(name, id);
        id
    }

    /// Declares an item as imported, which it stays unless [`Self::define_storage`] comes to it.
    pub fn storage(&mut self, key: Key) -> StorageId {
        let key = self.resolve(key);
        if let Some(&known) = self.storage.get(&key) {
            return known;
        }
        let Symbol { name, link_name, pos, kind: SymbolKind::Data(data), .. } = self.symbol(key) else {
            unreachable!("`join_externals` keeps functions and variables apart");
        };
        let item = ir::Storage {
            number: self.module.storage.next_id().raw(),
            name: self.claim(name.as_deref(), link_name.as_deref()),
            ty: data.layout.clone(),
            initializer: ir::Initializer::Imported,
            align: data.align,
            readonly: data.is_readonly,
            linkage: linkage(link_name.as_deref()),
            link_name: link_name.as_deref().map(String::from),
            location: self.location(key.0, *pos),
        };
        let id = self.module.storage.push(item);
        self.storage.insert(key, id);
        id
    }

    /// Describes a variable that a function uses, if it is one of that function's own.
    pub fn describe_local_storage(&mut self, key: Key, owner: FunctionId) {
        let symbol = self.symbol(key);
        if let Some(&id) = self.storage.get(&key).filter(|_| symbol.is_local) {
            self.describers[key.0].storage(&mut self.module, id, symbol, Some(owner));
        }
    }

    fn define_storage(&mut self, key: Key, initializers: &[(u64, StaticInit)]) {
        let (id, symbol) = (self.storage(key), self.symbol(key));
        if !symbol.is_local {
            self.describers[key.0].storage(&mut self.module, id, symbol, None);
        }
        let pieces = initializers.iter().map(|(offset, part)| {
            let piece = match *part {
                StaticInit::Bytes(ref bytes) => ir::Piece::Bytes(bytes.clone()),
                StaticInit::Address(target, moved) => match self.symbol((key.0, target)).kind {
                    SymbolKind::Function(_) => ir::Piece::Function(self.function((key.0, target))),
                    SymbolKind::Data(_) => ir::Piece::Address(self.storage((key.0, target)), moved),
                },
            };
            (*offset, piece)
        });
        self.module.storage[id].initializer = ir::Initializer::Image(pieces.collect());
    }
}

/// The function of the C library that an import is, whatever its declaration says.
///
/// Another file may well define a `getline` or a `link` of its own, so those go by their declaration alone.
fn library_import(symbol: &Symbol) -> Option<LibraryFunction> {
    let SymbolKind::Function(Function { body: None, .. }) = symbol.kind else { return None };
    LibraryFunction::named(symbol.link_name.as_deref()?).filter(|&function| {
        let lacks_prototype = strength(symbol) == Strength::UnknownParameters;
        TrackedImport::of_function(function).is_some()
            || (lacks_prototype
                && (function.description().scope == Scope::Memory || function.returns_twice()))
    })
}

fn linkage(link_name: Option<&str>) -> Linkage {
    if link_name.is_some() { Linkage::External } else { Linkage::Internal }
}
