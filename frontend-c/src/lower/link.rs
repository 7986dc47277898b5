//! Builds the module: declares and defines what the units' code uses.

use ir::library::Scope;
use ir::{
    BuildError, FunctionId, LibraryFunction, Linkage, Location, ModuleBuilder, StorageId, TrackedImport,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::IrTypes;
use super::describe::Describer;
use super::function::Lowering;
use super::join::{Joined, Key, Strength, all_symbols, strength};
use crate::error::{self, Fault};
use crate::preprocess::Locator;
use crate::tacky::{Body, Data, Function, Program, Scalar, StaticInit, Symbol, SymbolKind};
use crate::{Error, Pos};

/// Joins translation units into one module, which is not verified yet.
pub fn lower(programs: &[Program]) -> Result<ir::Module, Error> {
    let (types, mut module) = (IrTypes::new(), ModuleBuilder::default());
    module.enable_c_extension();
    let mut linker = Linker {
        programs,
        types: &types,
        joined: Joined::new(programs)?,
        functions: FxHashMap::default(),
        storage: FxHashMap::default(),
        names: FxHashSet::default(),
        locators: programs.iter().map(|program| Locator::new(&program.unit)).collect(),
        describers: programs.iter().map(Describer::new).collect(),
        files: programs.iter().map(|program| vec![None; program.unit.files().len()]).collect(),
        origins: FxHashMap::default(),
    };
    // The items of a section lie in the order of their declarations.
    for (key, symbol) in all_symbols(programs) {
        if symbol.linking.section.is_some() && linker.joined.is_needed(key) {
            linker
                .declare_storage(&mut module, key, key)
                .map_err(|fault| programs[key.0].unit.explain(fault))?;
        }
    }
    for (key, symbol) in all_symbols(programs) {
        let defined = match &symbol.kind {
            _ if !linker.joined.is_needed(key) => Ok(()),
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

pub(super) struct Linker<'a> {
    programs: &'a [Program],
    pub types: &'a IrTypes,
    joined: Joined<'a>,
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
    fn symbol(&self, key: Key) -> &'a Symbol {
        self.joined.symbol(key)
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
        key: Key,
        used: Key,
        declare: impl FnOnce(&mut Self, &mut ModuleBuilder) -> Result<T, BuildError>,
    ) -> error::Result<T> {
        let (outer, location) = (module.location(), self.location(module, key.0, self.symbol(key).pos));
        module.set_location(location);
        let declared = declare(self, module);
        module.set_location(outer);
        declared.map_err(|cause| Fault::new(self.symbol(used).pos, cause.to_string()))
    }

    /// A name that is unique in the module. External things have the first claim on theirs.
    fn unique_name(&mut self, name: Option<&str>, link_name: Option<&str>) -> String {
        let is_free = |name: &&str| {
            !self.names.contains(*name)
                && (link_name == Some(name) || !self.joined.externals.contains_key(name))
        };
        let numbered = || format!("{}.{}", name.unwrap_or("literal"), self.names.len());
        let claimed = name.filter(is_free).map_or_else(numbered, String::from);
        self.names.insert(claimed.clone());
        claimed
    }

    pub fn function(&mut self, module: &mut ModuleBuilder, used: Key) -> error::Result<FunctionId> {
        self.declare_function(module, self.joined.resolve(used), used)
    }

    fn declare_function(
        &mut self,
        module: &mut ModuleBuilder,
        key: Key,
        used: Key,
    ) -> error::Result<FunctionId> {
        if let Some(&known) = self.functions.get(&key) {
            return Ok(known);
        }
        let symbol @ Symbol { name, alias_of, .. } = self.symbol(key);
        let SymbolKind::Function(function) = &self.symbol((key.0, alias_of.unwrap_or(key.1))).kind else {
            unreachable!("`join_externals` keeps functions and variables apart");
        };
        let link_name = self.joined.link_name(key);
        let id = self.declare(module, key, used, |linker, module| {
            if let Some((name, function)) = link_name.zip(library_import(symbol)) {
                return linker.declare_library(module, name, function);
            }
            let Function { parameters, result, is_variadic, .. } = function;
            let signature = linker.types.signature(parameters, result.as_ref(), *is_variadic);
            let name = linker.unique_name(name.as_deref(), link_name);
            module.declare_function(name, signature, linkage(link_name), link_name.map(String::from))
        })?;
        module.set_linking(id, self.joined.linking(key));
        self.functions.insert(key, id);
        Ok(id)
    }

    /// The library's `memmove`, unless the program has given that name to something of its own.
    pub fn memmove(&mut self, module: &mut ModuleBuilder) -> Option<FunctionId> {
        let name = TrackedImport::Memmove.word();
        let own = self.joined.externals.get(name).map(|&key| &self.symbol(key).kind);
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

    pub fn storage(&mut self, module: &mut ModuleBuilder, used: Key) -> error::Result<StorageId> {
        self.declare_storage(module, self.joined.resolve(used), used)
    }

    /// Declares an item as imported, which it stays unless [`Self::define_storage`] comes to it.
    fn declare_storage(
        &mut self,
        module: &mut ModuleBuilder,
        key: Key,
        used: Key,
    ) -> error::Result<StorageId> {
        if let Some(&known) = self.storage.get(&key) {
            return Ok(known);
        }
        let Symbol { name, kind: SymbolKind::Data(data), .. } = self.symbol(key) else {
            unreachable!("`join_externals` keeps functions and variables apart");
        };
        let link_name = self.joined.link_name(key);
        let item = ir::StorageDeclaration {
            name: self.unique_name(name.as_deref(), link_name),
            ty: data.layout.clone(),
            initializer: ir::Initializer::Imported,
            align: data.align,
            readonly: data.is_readonly,
            thread_local: data.is_thread_local,
            linkage: linkage(link_name),
            link_name: link_name.map(String::from),
            linking: self.joined.linking(key),
        };
        let id = self.declare(module, key, used, |_, module| module.declare_storage(item))?;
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
        let (id, symbol) = (self.declare_function(module, key, key)?, self.symbol(key));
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
        let id = self.declare_storage(module, key, key)?;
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
    LibraryFunction::named(symbol.link_name.as_deref().filter(|_| symbol.alias_of.is_none())?).filter(
        |&function| {
            let lacks_prototype = strength(symbol) == Strength::UnknownParameters;
            TrackedImport::of_function(function).is_some()
                || (lacks_prototype
                    && (function.description().scope == Scope::Memory || function.returns_twice()))
        },
    )
}

fn linkage(link_name: Option<&str>) -> Linkage {
    if link_name.is_some() { Linkage::External } else { Linkage::Internal }
}
