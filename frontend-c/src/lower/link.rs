//! Builds the module: joins the units' external names, and declares what their code uses.

use ir::library::Scope;
use ir::{
    BuildError, FunctionId, LibraryFunction, Linkage, Location, ModuleBuilder, StorageId, TrackedImport,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::IrTypes;
use super::describe::Describer;
use super::function::Lowering;
use crate::error::{self, Fault};
use crate::preprocess::Locator;
use crate::tacky::{Body, Data, Function, Program, Scalar, StaticInit, Symbol, SymbolId, SymbolKind};
use crate::{Error, Pos};

/// A unit's position and one of its symbols.
type Key = (usize, SymbolId);

/// Joins translation units into one module, which is not verified yet.
pub fn lower(programs: &[Program]) -> Result<ir::Module, Error> {
    let (types, mut module) = (IrTypes::new(), ModuleBuilder::default());
    module.enable_c_extension();
    let mut linker = Linker {
        programs,
        types: &types,
        externals: join_externals(programs)?,
        functions: FxHashMap::default(),
        storage: FxHashMap::default(),
        names: FxHashSet::default(),
        locators: programs.iter().map(|program| Locator::new(&program.unit)).collect(),
        describers: programs.iter().map(Describer::new).collect(),
        files: programs.iter().map(|program| vec![None; program.unit.files().len()]).collect(),
        origins: FxHashMap::default(),
    };
    for (key, symbol) in all_symbols(programs) {
        let defined = match &symbol.kind {
            _ if linker.resolve(key) != key => Ok(()),
            SymbolKind::Function(Function { body: Some(body), .. }) => {
                linker.define_function(&mut module, key, body)
            }
            SymbolKind::Data(Data { initializers: Some(initializers), .. }) => {
                linker.define_storage(&mut module, key, initializers)
            }
            SymbolKind::Function(_) | SymbolKind::Data(_) => Ok(()),
        };
        defined.map_err(|fault| programs[key.0].unit.explain(fault))?;
    }
    Ok(module.finish())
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
        let fault = Fault::new(symbol.pos, format!("`{name}` {clash} {file}:{line}"));
        return Err(programs[key.0].unit.explain(fault));
    }
    Ok(externals)
}

pub(super) struct Linker<'a> {
    programs: &'a [Program],
    pub types: &'a IrTypes,
    externals: FxHashMap<&'a str, Key>,
    functions: FxHashMap<Key, FunctionId>,
    storage: FxHashMap<Key, StorageId>,
    names: FxHashSet<String>,
    locators: Vec<Locator<'a>>,
    pub describers: Vec<Describer<'a>>,
    /// By unit, and by its number for the file.
    files: Vec<Vec<Option<ir::SourceFileId>>>,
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

    pub fn location(&mut self, module: &mut ModuleBuilder, unit: usize, pos: Pos) -> Location {
        let origin = *self.origins.entry((unit, pos)).or_insert_with(|| {
            let (file, start) = self.locators[unit].locate(pos);
            let file = *self.files[unit][file].get_or_insert_with(|| {
                let path = self.programs[unit].unit.files()[file].replace('\0', "");
                module.source_file(if path.is_empty() { "<input>" } else { &path })
            });
            let end = ir::Position { column: start.column + 1, ..start };
            module.new_origin(ir::Span { file, start, end })
        });
        Location { origin: Some(origin), ..Location::default() }
    }

    /// Declares a symbol at the place where it is defined. The code that uses it keeps its own location.
    fn declare<T>(
        &mut self,
        module: &mut ModuleBuilder,
        used: Key,
        declare: impl FnOnce(&mut Self, &mut ModuleBuilder) -> Result<T, BuildError>,
    ) -> error::Result<T> {
        let key = self.resolve(used);
        let (outer, location) = (module.location(), self.location(module, key.0, self.symbol(key).pos));
        module.set_location(location);
        let declared = declare(self, module);
        module.set_location(outer);
        declared.map_err(|cause| Fault::new(self.symbol(used).pos, cause.to_string()))
    }

    /// A name that is unique in the module. External things have the first claim on theirs.
    fn unique_name(&mut self, name: Option<&str>, link_name: Option<&str>) -> String {
        let is_free = |name: &&str| {
            !self.names.contains(*name) && (link_name == Some(name) || !self.externals.contains_key(name))
        };
        let numbered = || format!("{}.{}", name.unwrap_or("literal"), self.names.len());
        let claimed = name.filter(is_free).map_or_else(numbered, String::from);
        self.names.insert(claimed.clone());
        claimed
    }

    pub fn function(&mut self, module: &mut ModuleBuilder, used: Key) -> error::Result<FunctionId> {
        let key = self.resolve(used);
        if let Some(&known) = self.functions.get(&key) {
            return Ok(known);
        }
        let symbol @ Symbol { name, link_name, kind: SymbolKind::Function(function), .. } = self.symbol(key)
        else {
            unreachable!("`join_externals` keeps functions and variables apart");
        };
        let link_name = link_name.as_deref();
        let id = self.declare(module, used, |linker, module| {
            if let Some((name, function)) = link_name.zip(library_import(symbol)) {
                return linker.declare_library(module, name, function);
            }
            let Function { parameters, result, is_variadic, .. } = function;
            let signature = linker.types.signature(parameters, result.as_ref(), *is_variadic);
            let name = linker.unique_name(name.as_deref(), link_name);
            module.declare_function(name, signature, linkage(link_name), link_name.map(String::from))
        })?;
        self.functions.insert(key, id);
        Ok(id)
    }

    /// The library's `memmove`, unless the program has given that name to something of its own.
    pub fn memmove(&mut self, module: &mut ModuleBuilder) -> Option<FunctionId> {
        let name = TrackedImport::Memmove.word();
        let own = self.externals.get(name).map(|&key| &self.symbol(key).kind);
        let is_import = matches!(own, None | Some(SymbolKind::Function(Function { body: None, .. })));
        self.declare_library(module, name, LibraryFunction::named(name).filter(|_| is_import)?).ok()
    }

    /// Declares an import with its true signature, whatever the program says, so that engines know it.
    fn declare_library(
        &mut self,
        module: &mut ModuleBuilder,
        name: &str,
        function: LibraryFunction,
    ) -> Result<FunctionId, BuildError> {
        let [data, code] = [Scalar::DataPointer, Scalar::FunctionPointer].map(|it| self.types.scalar(it));
        self.names.insert(name.into());
        module.declare_function(name, function.signature(data, code), Linkage::External, Some(name.into()))
    }

    /// Declares an item as imported, which it stays unless [`Self::define_storage`] comes to it.
    pub fn storage(&mut self, module: &mut ModuleBuilder, used: Key) -> error::Result<StorageId> {
        let key = self.resolve(used);
        if let Some(&known) = self.storage.get(&key) {
            return Ok(known);
        }
        let Symbol { name, link_name, kind: SymbolKind::Data(data), .. } = self.symbol(key) else {
            unreachable!("`join_externals` keeps functions and variables apart");
        };
        let item = ir::StorageDeclaration {
            name: self.unique_name(name.as_deref(), link_name.as_deref()),
            ty: data.layout.clone(),
            initializer: ir::Initializer::Imported,
            align: data.align,
            readonly: data.is_readonly,
            linkage: linkage(link_name.as_deref()),
            link_name: link_name.as_deref().map(String::from),
        };
        let id = self.declare(module, used, |_, module| module.declare_storage(item))?;
        self.storage.insert(key, id);
        Ok(id)
    }

    /// Describes a variable that is declared in `owner`, or else at file scope.
    pub fn describe_storage(&mut self, module: &mut ModuleBuilder, key: Key, owner: Option<FunctionId>) {
        let symbol = self.symbol(key);
        if let Some(&id) = self.storage.get(&key).filter(|_| symbol.is_local == owner.is_some())
            && let Some(description) = self.describers[key.0].symbol(module, symbol)
        {
            module.describe_storage(id, ir::Description { owner, ..description });
        }
    }

    fn define_function(&mut self, module: &mut ModuleBuilder, key: Key, body: &'a Body) -> error::Result<()> {
        self.origins = FxHashMap::with_capacity_and_hasher(body.instructions.len() * 2, FxBuildHasher);
        let (id, symbol) = (self.function(module, key)?, self.symbol(key));
        if let Some(description) = self.describers[key.0].symbol(module, symbol) {
            module.describe_function(id, description);
        }
        Lowering::run(self, module, key.0, id, body, symbol.pos)
    }

    fn define_storage(
        &mut self,
        module: &mut ModuleBuilder,
        key: Key,
        initializers: &[(u64, StaticInit)],
    ) -> error::Result<()> {
        let id = self.storage(module, key)?;
        self.describe_storage(module, key, None);
        let mut pieces = Vec::with_capacity(initializers.len());
        for (offset, part) in initializers {
            let piece = match *part {
                StaticInit::Bytes(ref bytes) => ir::Piece::Bytes(bytes.clone()),
                StaticInit::Address(target, moved) => match self.symbol((key.0, target)).kind {
                    SymbolKind::Function(_) => ir::Piece::Function(self.function(module, (key.0, target))?),
                    SymbolKind::Data(_) => ir::Piece::Address(self.storage(module, (key.0, target))?, moved),
                },
            };
            pieces.push((*offset, piece));
        }
        module.set_initializer(id, ir::Initializer::Image(pieces));
        Ok(())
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
