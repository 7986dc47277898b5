//! Modules, functions and blocks.

use std::borrow::Cow;
use std::ops::Range;

use crate::{
    BlockId, Callee, ConstTree, Constant, DataLayout, Descriptions, FunctionId, FunctionSignature, GlobalId,
    Instruction, Linking, Location, Misuse, SourceTypeId, Sources, StorageId, Table, Terminator, Type,
    ValueId,
};

/// A unit of compilation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The name of a [`crate::Target`].
    pub target: String,
    /// Pointer width and byte order.
    pub data_layout: DataLayout,
    /// Whether the module may use what only C needs. In such a module, loading a pointer from bytes
    /// that were not stored as one acts as [`crate::CastOp::Regain`], since C may copy a pointer byte by byte.
    pub c_extension: bool,
    /// Whether it has that extension as a language other than C does: its source nodes are numbered by its front
    /// end, and its aggregates have their true fields.
    pub native: bool,
    /// Source files and places.
    pub sources: Sources,
    /// The names and types of the source, for debuggers.
    pub descriptions: Descriptions,
    /// Compile-time constants.
    pub globals: Table<GlobalId, Global>,
    /// Variables that last as long as the program.
    pub storage: Table<StorageId, Storage>,
    /// Every function, with or without a body.
    pub declarations: Table<FunctionId, FunctionDeclaration>,
    /// The bodies, in printed order.
    pub functions: Vec<Function>,
    /// The first misuse of the builder that left no other trace. The verifier reports it.
    pub misuse: Option<Box<Misuse>>,
}

/// Whether other modules see an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename = "a linkage")]
pub enum Linkage {
    /// Private to the module; has no link name.
    Internal,
    /// Exported or imported under its link name.
    External,
}

crate::spelled! { impl Linkage { Internal "internal", External "external", } }

/// A function's identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionDeclaration {
    /// The `N` of `@fN`.
    pub number: u32,
    /// Its name inside the module.
    pub name: String,
    /// Its signature.
    pub signature: FunctionSignature,
    /// Whether other modules see it.
    pub linkage: Linkage,
    /// Its symbol; present exactly when it is external.
    pub link_name: Option<String>,
    /// How it is linked and loaded.
    pub linking: Linking,
    /// Where it came from.
    pub location: Location,
}

/// A constant with a name and no address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// The `N` of `@gN`.
    pub number: u32,
    /// Its name.
    pub name: String,
    /// The tree's value.
    pub value: Constant,
    /// The stated alignment.
    pub align: u32,
    /// How it is computed.
    pub tree: ConstTree,
    /// Where it came from.
    pub location: Location,
}

/// Defines [`Storage`] and [`StorageDeclaration`] from the fields that they share.
macro_rules! storage {
    ($($(#[$doc:meta])* $field:ident: $ty:ty,)*) => {
        /// A variable that lasts as long as the program.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Storage {
            /// The `N` of `@gN`.
            pub number: u32,
            $($(#[$doc])* pub $field: $ty,)*
            /// Where it came from.
            pub location: Location,
        }

        /// What [`crate::ModuleBuilder::declare_storage`] needs to know.
        #[derive(Clone, Debug)]
        pub struct StorageDeclaration {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl StorageDeclaration {
            pub(crate) fn into_storage(self, number: u32, location: Location) -> Storage {
                Storage { number, $($field: self.$field,)* location }
            }
        }
    };
}

storage! {
    /// Its name.
    name: String,
    /// A scalar; any storable type with the C extension.
    ty: Type,
    /// What it holds at first.
    initializer: Initializer,
    /// The least alignment.
    align: u32,
    /// Whether writing to it traps.
    readonly: bool,
    /// C: whether each thread has a copy of its own, which `global_addr` gives.
    thread_local: bool,
    /// Whether other modules see it.
    linkage: Linkage,
    /// Its symbol; present exactly when it is external.
    link_name: Option<String>,
    /// How it is linked.
    linking: Linking,
}

/// What a [`Storage`] item holds at first. Those marked "C" need [`Module::c_extension`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Initializer {
    /// No value.
    Uninitialized,
    /// A constant of the item's type.
    Value(Constant),
    /// C: zero bytes, overlaid with pieces at ascending offsets that do not overlap.
    Image(Vec<(u64, Piece)>),
    /// C: the item is defined elsewhere, and has the size that it has there.
    Imported,
}

/// A part of an [`Initializer::Image`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Plain bytes.
    Bytes(Vec<u8>),
    /// A pointer to a storage item, moved by an offset that wraps. Sits on 8 bytes.
    Address(StorageId, u64),
    /// A pointer to a function. Sits on 8 bytes.
    Function(FunctionId),
}

/// A function's body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The declaration that it defines.
    pub id: FunctionId,
    /// Its parameters.
    pub params: Vec<Parameter>,
    /// Its parameters and the results of its instructions.
    pub values: Table<ValueId, ValueDefinition>,
    /// Its blocks, in printed order.
    pub blocks: Table<BlockId, Block>,
    /// Where execution starts.
    pub entry: BlockId,
    /// C: whether its loads read uninitialised bytes as zeros, which then count as a value.
    pub zero_unset: bool,
    /// C: whether each float operation runs where it stands, in the thread's floating-point environment.
    pub fenv_access: bool,
    /// Whether its calls should be replaced by its body.
    pub inlining: Inlining,
    /// The source's variables, for debuggers. Text IR does not hold them.
    pub variables: Vec<Variable>,
    /// Where it came from.
    pub location: Location,
}

/// Advice to an optimiser on the direct calls of a function. It changes no result and no trap.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename = "a kind of inlining")]
pub enum Inlining {
    /// None: the optimiser decides.
    #[default]
    Unstated,
    /// Inline it even if it is somewhat large.
    Preferred,
    /// Inline it wherever the optimiser's bounds allow.
    Always,
    /// Leave its calls alone.
    Never,
}

impl Inlining {
    /// The advice that text IR spells out, with its words.
    pub(crate) const WORDS: [(Inlining, &str); 3] =
        [(Inlining::Preferred, "inline"), (Inlining::Always, "always_inline"), (Inlining::Never, "noinline")];
}

/// A named parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// The value that stands for it.
    pub value: ValueId,
}

/// What a function knows of one of its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueDefinition {
    /// The `N` of `%vN`.
    pub number: u32,
    /// Its type.
    pub ty: Type,
}

/// A variable of the source program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// The `alloca` that holds it.
    pub slot: ValueId,
    /// Whether the slot is the home of a parameter.
    pub is_parameter: bool,
    /// Its type in the source, if that says more than the slot's.
    pub ty: Option<SourceTypeId>,
    /// The results of the instructions at which its name means it; `None` for the whole function.
    pub scope: Option<Range<ValueId>>,
}

/// Instructions that run in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The `N` of `%bN`.
    pub number: u32,
    /// A label for readers; need not be unique.
    pub name: Cow<'static, str>,
    /// Phis first.
    pub instructions: Vec<Instruction>,
    /// Present in every verified module.
    pub terminator: Option<Terminator>,
    /// Where the terminator came from.
    pub terminator_location: Location,
}

impl Module {
    /// A module without items.
    pub fn new(target: impl Into<String>, data_layout: DataLayout) -> Self {
        Module {
            target: target.into(),
            data_layout,
            c_extension: false,
            native: false,
            sources: Sources::default(),
            descriptions: Descriptions::default(),
            globals: Table::default(),
            storage: Table::default(),
            declarations: Table::default(),
            functions: Vec::new(),
            misuse: None,
        }
    }

    /// Whether it stems from C, or from a front end that speaks as C's does.
    pub fn is_c(&self) -> bool {
        self.c_extension && !self.native
    }
}

impl StorageDeclaration {
    /// An internal, writable item that demands no more than its type's alignment.
    pub fn new(name: impl Into<String>, ty: Type, initializer: Initializer) -> Self {
        let align = ty.placement_align().unwrap_or(1);
        let (name, linkage) = (name.into(), Linkage::Internal);
        StorageDeclaration {
            name,
            ty,
            initializer,
            align,
            readonly: false,
            thread_local: false,
            linkage,
            link_name: None,
            linking: Linking::default(),
        }
    }
}

impl Piece {
    /// The number of bytes that it covers.
    pub fn size(&self) -> u64 {
        match self {
            Piece::Bytes(bytes) => bytes.len() as u64,
            Piece::Address(..) | Piece::Function(_) => 8,
        }
    }
}

impl Block {
    /// A block with no instruction and no terminator.
    pub fn new(number: u32, name: impl Into<Cow<'static, str>>) -> Self {
        Block {
            number,
            name: name.into(),
            instructions: Vec::new(),
            terminator: None,
            terminator_location: Location::default(),
        }
    }
}

impl Function {
    /// The type of one of this function's values.
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.values[value].ty
    }

    /// The instructions of all its blocks.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.entries().iter().flat_map(|block| &block.instructions)
    }

    /// What each of its `tail_call`s enters.
    pub fn tail_callees(&self) -> impl Iterator<Item = Callee> {
        self.blocks.entries().iter().filter_map(|block| match block.terminator {
            Some(Terminator::TailCall(callee, _)) => Some(callee),
            _ => None,
        })
    }
}
