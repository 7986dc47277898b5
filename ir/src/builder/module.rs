//! Declarations, data and source records.

use std::collections::{HashMap, HashSet};

use crate::verify::{TypeChecker, require, rules};
use crate::{
    BuildError, CallingConvention, ConstNode, ConstTree, DataLayout, Description, FunctionDeclaration,
    FunctionId, FunctionSignature, Global, GlobalId, Initializer, Linkage, Linking, Location, Misuse, Module,
    Origin, OriginId, Position, SourceFile, SourceFileId, SourceType, SourceTypeId, Span, StorageDeclaration,
    StorageId, Table, Type, fold,
};

/// Builds a [`Module`].
///
/// ```
/// use ir::{DataLayout, ModuleBuilder, Type};
///
/// let mut module = ModuleBuilder::new("x86_64-whale-linux", DataLayout::default_64bit_le());
/// let mut square = module.begin_function("square", vec![("x".into(), Type::I64)], Type::I64);
/// square.at("square.wave", 2, 12);
/// let x = square.param(0);
/// let product = square.mul(Type::I64, x, x);
/// square.ret(Some(product));
/// square.finish();
/// let verified = module.finish().verify()?;
/// # Ok::<(), ir::VerifyError>(())
/// ```
#[derive(Debug)]
pub struct ModuleBuilder {
    pub(super) module: Module,
    pub(super) types: TypeChecker,
    pub(super) location: Location,
    /// The function that has been begun and not yet finished.
    pub(super) open_function: Option<FunctionId>,
    pub(super) next_value: u32,
    pub(super) next_block: u32,
    pub(super) has_body: Table<FunctionId, bool>,
    functions: HashMap<String, FunctionId>,
    data_names: HashSet<String>,
    link_names: HashSet<String>,
    files: HashMap<String, SourceFileId>,
    next_origin: u64,
}

/// An empty module for x86-64 Linux.
impl Default for ModuleBuilder {
    fn default() -> Self {
        let target = crate::Target::X86_64_LINUX;
        Self::new(target.name(), target.data_layout())
    }
}

impl ModuleBuilder {
    /// Begins an empty module.
    pub fn new(target: impl Into<String>, data_layout: DataLayout) -> Self {
        ModuleBuilder {
            module: Module::new(target, data_layout),
            types: TypeChecker::new(false),
            location: Location::default(),
            open_function: None,
            next_value: 0,
            next_block: 0,
            has_body: Table::default(),
            functions: HashMap::new(),
            data_names: HashSet::new(),
            link_names: HashSet::new(),
            files: HashMap::new(),
            next_origin: 0,
        }
    }

    /// Allows what only C needs; see [`Module::c_extension`].
    pub fn enable_c_extension(&mut self) {
        self.module.c_extension = true;
        self.types = TypeChecker::new(true);
    }

    /// Allows the same, for a language other than C; see [`Module::native`].
    pub fn enable_native_extension(&mut self) {
        self.enable_c_extension();
        self.module.native = true;
    }

    /// The module so far, without the function that is being built.
    pub fn as_module(&self) -> &Module {
        &self.module
    }

    /// Ends the module. It is not yet verified.
    pub fn finish(mut self) -> Module {
        self.note_unfinished();
        self.module
    }

    /// Declares a function, or finds an identical declaration.
    pub fn declare_function(
        &mut self,
        name: impl Into<String>,
        signature: FunctionSignature,
        linkage: Linkage,
        link_name: Option<String>,
    ) -> Result<FunctionId, BuildError> {
        let name = name.into();
        self.types.signature(&signature)?;
        rules::link_name(linkage, link_name.as_deref())?;
        if let Some(id) = self.find_function(&name) {
            let earlier = &self.module.declarations[id];
            let identical = earlier.signature == signature && earlier.link_name == link_name;
            return require(identical, || BuildError::ConflictingDeclaration(name)).map(|()| id);
        }
        self.claim_link_name(link_name.as_deref())?;
        Ok(self.push_declaration(name, signature, linkage, link_name))
    }

    /// Declares a C function, or a host's closure, that is linked by this name. An identical declaration is reused.
    pub fn import_function(
        &mut self,
        name: &str,
        params: Vec<Type>,
        ret: Type,
    ) -> Result<FunctionId, BuildError> {
        let signature =
            FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic: false };
        self.declare_function(name, signature, Linkage::External, Some(name.into()))
    }

    /// Sets how a function is linked and loaded.
    pub fn set_linking(&mut self, id: FunctionId, linking: Linking) {
        match self.module.declarations.get_mut(id) {
            Some(declaration) => declaration.linking = linking,
            None => self.note_misuse(BuildError::UnknownItem("a function"), None),
        }
    }

    /// The function of that name.
    pub fn find_function(&self, name: &str) -> Option<FunctionId> {
        self.functions.get(name).copied()
    }

    /// Adds a compile-time constant with the value of `tree`, which may name earlier ones.
    pub fn add_global(
        &mut self,
        name: impl Into<String>,
        tree: impl Into<ConstTree>,
    ) -> Result<GlobalId, BuildError> {
        let (name, tree) = (name.into(), tree.into());
        let value = fold::evaluate(&tree, |leaf| match *leaf {
            ConstNode::Global(id) => self.module.globals.get(id).map(|global| global.value.clone()),
            _ => None,
        })?;
        self.require_new_data_name(&name)?;
        let (number, align) = (self.claim_data_name(&name), value.ty().placement_align().unwrap_or(1));
        Ok(self.module.globals.push(Global { number, name, value, align, tree, location: self.location }))
    }

    /// Adds a variable that lasts as long as the program.
    pub fn declare_storage(&mut self, declared: StorageDeclaration) -> Result<StorageId, BuildError> {
        self.types.storable(&declared.ty)?;
        rules::link_name(declared.linkage, declared.link_name.as_deref())?;
        self.require_new_data_name(&declared.name)?;
        self.claim_link_name(declared.link_name.as_deref())?;
        let number = self.claim_data_name(&declared.name);
        Ok(self.module.storage.push(declared.into_storage(number, self.location)))
    }

    /// Replaces what a storage item holds at first, which may so refer to items declared after it.
    pub fn set_initializer(&mut self, id: StorageId, initializer: Initializer) {
        match self.module.storage.get_mut(id) {
            Some(storage) => storage.initializer = initializer,
            None => self.note_misuse(BuildError::UnknownItem("a storage item"), None),
        }
    }

    /// Names the file to which each [`Location::position`] refers.
    pub fn set_input_name(&mut self, name: impl Into<String>) {
        self.module.sources.input = Some(name.into());
    }

    /// The source file of that path, added if it is new.
    pub fn source_file(&mut self, path: &str) -> SourceFileId {
        if let Some(&id) = self.files.get(path) {
            return id;
        }
        let files = &mut self.module.sources.files;
        let id = files.push(SourceFile { number: files.len() as u32, path: path.to_owned() });
        self.files.insert(path.to_owned(), id);
        id
    }

    /// Records a node of the source program under the front end's own number.
    pub fn add_origin(&mut self, number: u64, span: Option<Span>) -> OriginId {
        self.next_origin = self.next_origin.max(number.saturating_add(1));
        self.module.sources.origins.push(Origin { number, span })
    }

    /// Records a node of the source program under a number above all so far.
    pub fn new_origin(&mut self, span: Span) -> OriginId {
        self.add_origin(self.next_origin, Some(span))
    }

    /// The location that new items and instructions get.
    pub fn location(&self) -> Location {
        self.location
    }

    /// Sets the location of all that is added from now on. Finishing a function clears it.
    pub fn set_location(&mut self, location: Location) {
        self.location = location;
    }

    /// Adds a type of the source language, for debuggers.
    pub fn add_source_type(&mut self, ty: SourceType) -> SourceTypeId {
        self.module.descriptions.types.push(ty)
    }

    /// Replaces a type of the source language, which may so refer to itself or to types added after it.
    pub fn set_source_type(&mut self, id: SourceTypeId, ty: SourceType) {
        match self.module.descriptions.types.get_mut(id) {
            Some(earlier) => *earlier = ty,
            None => self.note_misuse(BuildError::UnknownItem("a source type"), None),
        }
    }

    /// Tells debuggers a function's name in the source, and the type of its result.
    pub fn describe_function(&mut self, id: FunctionId, description: Description) {
        self.module.descriptions.functions.push((id, description));
    }

    /// Tells debuggers a storage item's name and type in the source. Once any is described, they see no others.
    pub fn describe_storage(&mut self, id: StorageId, description: Description) {
        self.module.descriptions.storage.push((id, description));
    }

    /// Sets the location to a line and column, both from 1, of a source file.
    pub fn at(&mut self, file: &str, line: u32, column: u32) {
        let (file, start) = (self.source_file(file), Position { line, column });
        self.location.origin = Some(self.new_origin(Span { file, start, end: start }));
    }

    /// Keeps the first misuse for the verifier.
    #[cold]
    pub(super) fn note_misuse(&mut self, kind: BuildError, function: Option<FunctionId>) {
        let location = self.location;
        self.module.misuse.get_or_insert_with(|| Box::new(Misuse { kind, function, location }));
    }

    pub(super) fn note_unfinished(&mut self) {
        if let Some(id) = self.open_function.take() {
            self.note_misuse(BuildError::UnfinishedFunction, Some(id));
        }
    }

    pub(super) fn push_declaration(
        &mut self,
        name: String,
        signature: FunctionSignature,
        linkage: Linkage,
        link_name: Option<String>,
    ) -> FunctionId {
        let (number, location) = (self.module.declarations.len() as u32, self.location);
        let id = self.has_body.push(false);
        self.functions.entry(name.clone()).or_insert(id);
        let linking = Linking::default();
        let declaration =
            FunctionDeclaration { number, name, signature, linkage, link_name, linking, location };
        self.module.declarations.push(declaration)
    }

    fn claim_link_name(&mut self, link_name: Option<&str>) -> Result<(), BuildError> {
        let Some(name) = link_name else { return Ok(()) };
        require(self.link_names.insert(name.to_owned()), || BuildError::DuplicateLinkName(name.to_owned()))
    }

    fn require_new_data_name(&self, name: &str) -> Result<(), BuildError> {
        require(!self.data_names.contains(name), || BuildError::DuplicateName(name.to_owned()))
    }

    /// Returns the next `@gN`, which globals and storage share.
    fn claim_data_name(&mut self, name: &str) -> u32 {
        self.data_names.insert(name.to_owned());
        self.data_names.len() as u32 - 1
    }
}
