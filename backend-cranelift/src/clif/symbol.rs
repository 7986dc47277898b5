//! What generated code can name.

use std::hash::Hasher;
use std::sync::Arc;

use ir::{FunctionId, FunctionSignature, StorageId, Type};
use runtime::Routine;

use super::{Access, Step};

/// Code or data whose address the linker supplies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// What a call from generated code enters: a function's body, or what stands in for an import.
    Function(FunctionId),
    /// What an image that is loaded on demand calls in its place: the body, or a jump to wherever that is by then.
    Body(FunctionId),
    /// The same for a described import, when the caller reads unset bytes as zero.
    ZeroingUnset(FunctionId),
    /// The outer entry through which C calls a function of ours.
    CEntry(FunctionId),
    /// A function of the `whale` convention as our other objects call it, who know it as a `sysv64` one.
    AsC(FunctionId),
    /// A function under [`crate::abi::attempt::catching_signature`], and the outer entry for that.
    Catching(FunctionId),
    CatchingEntry(FunctionId),
    /// The adapter through which the runtime makes a call of this signature and catches its traps.
    Attempt(Arc<FunctionSignature>),
    /// An imported function as C defines it.
    CFunction(FunctionId),
    /// In an object: the code in our convention that another of our objects offers for a C import, or null.
    Offered(FunctionId),
    /// The entry for C of that code, or null. The offer holds only if the import turns out to lie there.
    OfferedEntry(FunctionId),
    /// The C `main` of an executable that prints this function's result.
    Main(FunctionId),
    /// The authority of pointers to a function.
    FunctionAuthority(FunctionId),
    /// The address of a storage item.
    StorageAddress(StorageId),
    /// The authority of pointers to a storage item.
    StorageAuthority(StorageId),
    /// In an object: an external thread-local item, as the system and C know it.
    ThreadStorage(StorageId),
    /// The function that gives the address of that in the running thread.
    ThreadLocator(StorageId),
    /// The authority of null and of raw pointers.
    NoAuthority,
    /// The authority of what belongs to C.
    ForeignAuthority,
    /// The fields of an aggregate type, as [`runtime::memory::Shape`]s.
    Shape(Type),
    /// A function of the runtime.
    Routine(Routine),
    /// A function of the C library that generated code needs by itself.
    Library(Library),
    /// A check, out of line.
    Helper(Helper),
    /// The adapter that calls the C function at the context's callee, under this signature.
    ForeignCall(Arc<FunctionSignature>),
    /// The adapter for a variadic call. It takes the callee before the arguments.
    VariadicCall(Arc<VariadicCall>),
    /// The adapter that takes a function pointer of this signature and its arguments, and makes the call.
    Callback(Arc<FunctionSignature>),
    /// The same as an outer entry, which gives C the address of the result.
    ThreadStart(Arc<FunctionSignature>),
    /// The outer entry that C is given in place of `free`.
    FreeFromC,
    /// What the loader calls for an object: it hands [`Symbol::ImageHeader`] to this routine.
    Hook(Routine),
    /// The image's [`runtime::ImageHeader`].
    ImageHeader,
    /// The tables of addresses that it leads to.
    Addresses,
    /// In an object: a word for the authority of each storage item and function.
    Authorities,
    /// The image's site records and their text.
    Sites,
    /// In the JIT: a jump to each far address, which also holds that address.
    Stubs,
    /// The first byte of the image's own definition of a symbol.
    Start(Arc<Symbol>),
    /// Where a function's *debug thunk* jumps: to its entry for C if it has one, and else to its body.
    ///
    /// The two have one name. A debugger would stop in both, would not step from C through the entry, and would
    /// call the body as if it were C. So with debug information a thunk goes before each body, which counts as the
    /// start of the function and takes the place of its entry for C.
    ThunkTarget(FunctionId),
    /// The function for which an adapter that serves many is about to be placed.
    Adapted,
    /// The end of the instruction that takes this address. It counts as a return address, and so names a site.
    Here,
}

/// A function of the C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    /// `fmod`
    Fmod,
    /// `fmodf`
    Fmodf,
    /// `free`
    Free,
    /// `__tls_get_addr`
    ThreadAddress,
    /// `memcpy`
    Memcpy,
    /// What Cranelift calls where the processor has no instruction for a float operation.
    Math(&'static str),
}

impl Library {
    /// Its symbol.
    pub fn name(self) -> &'static str {
        match self {
            // libm's other names for them, since a module may define `fmod` itself, and with `frem`.
            Library::Fmod => "fmodf64",
            Library::Fmodf => "fmodf32",
            Library::Free => "free",
            Library::ThreadAddress => "__tls_get_addr",
            Library::Memcpy => "memcpy",
            Library::Math(name) => name,
        }
    }
}

/// A whole check as a function that preserves every register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// The check of a load or store.
    Access(Access),
    /// The check of a `gep`.
    Step(Step),
    /// The check of a use of a value with the given states.
    Use,
    /// The check of a use of the pointer that the helper before it loaded.
    UseLoaded,
}

/// The callee's signature and the types of the further arguments at a variadic call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VariadicCall {
    /// The callee's signature.
    pub signature: FunctionSignature,
    /// The types of the arguments after the fixed ones.
    pub extra: Vec<Type>,
    /// Whether the callee is the address of code in the internal convention, and not a function pointer.
    pub is_resolved: bool,
}

/// Stands for a signature at run time and in symbols; equal in every build.
pub fn signature_hash(signature: &FunctionSignature) -> u64 {
    let mut hasher = siphasher::sip::SipHasher::new();
    hasher.write(signature.to_string().as_bytes());
    hasher.finish()
}

impl Symbol {
    /// What listings, profilers and debuggers call it. Two symbols may have one name.
    pub fn name(&self, module: &ir::Module) -> String {
        let function = |id: &FunctionId| &module.declarations[*id].name;
        match self {
            Symbol::Function(id) | Symbol::Body(id) | Symbol::ThunkTarget(id) => function(id).clone(),
            Symbol::ZeroingUnset(id) => format!("{}.zero_unset", function(id)),
            Symbol::CEntry(id) => format!("{}.from_c", function(id)),
            Symbol::AsC(id) => format!("{}.as_c", function(id)),
            Symbol::Catching(id) => format!("{}.catching", function(id)),
            Symbol::CatchingEntry(id) => format!("{}.catching.from_c", function(id)),
            Symbol::Attempt(_) => "whale.attempt".into(),
            Symbol::CFunction(id) => module.declarations[*id].link_name.clone().unwrap_or_default(),
            Symbol::Offered(id) => format!("{}.offered", function(id)),
            Symbol::OfferedEntry(id) => format!("{}.offered_entry", function(id)),
            Symbol::Main(_) => "whale.main".into(),
            Symbol::FunctionAuthority(id) => format!("{}.authority", function(id)),
            Symbol::StorageAddress(id) if module.storage[*id].thread_local => {
                format!("{}.template", module.storage[*id].name)
            }
            Symbol::StorageAddress(id) => module.storage[*id].name.clone(),
            Symbol::StorageAuthority(id) => format!("{}.authority", module.storage[*id].name),
            Symbol::ThreadStorage(id) => module.storage[*id].name.clone(),
            Symbol::ThreadLocator(id) => format!("{}.locate", module.storage[*id].name),
            Symbol::NoAuthority => "whale.no_authority".into(),
            Symbol::ForeignAuthority => "whale.foreign_authority".into(),
            Symbol::Shape(_) => "whale.shape".into(),
            Symbol::Routine(routine) => routine.symbol().into(),
            Symbol::Library(library) => library.name().into(),
            Symbol::Helper(Helper::Access(access)) => {
                let what = if access.kind.is_pointer() { "pointer".into() } else { access.size.to_string() };
                format!("whale.check_{:?}_{what}", access.kind.intent()).to_lowercase()
            }
            Symbol::Helper(Helper::Step(_)) => "whale.check_gep".into(),
            Symbol::Helper(Helper::Use) => "whale.check_use".into(),
            Symbol::Helper(Helper::UseLoaded) => "whale.check_use_loaded".into(),
            Symbol::ForeignCall(_) => "whale.call_c".into(),
            Symbol::VariadicCall(_) => "whale.call_variadic".into(),
            Symbol::Callback(_) => "whale.call_back".into(),
            Symbol::ThreadStart(_) => "whale.start_thread".into(),
            Symbol::FreeFromC => "whale.free".into(),
            Symbol::Hook(routine) => format!("{}.hook", routine.symbol()),
            Symbol::ImageHeader => "whale.image".into(),
            Symbol::Addresses => "whale.addresses".into(),
            Symbol::Authorities => "whale.authorities".into(),
            Symbol::Sites => "whale.sites".into(),
            Symbol::Stubs => "whale.stubs".into(),
            Symbol::Start(symbol) => symbol.name(module),
            Symbol::Adapted => "whale.adapted".into(),
            Symbol::Here => "whale.here".into(),
        }
    }

    /// Whether it stands for an authority.
    pub fn is_authority(&self) -> bool {
        use Symbol::*;
        matches!(self, FunctionAuthority(_) | StorageAuthority(_) | NoAuthority | ForeignAuthority)
    }

    /// Every storage item lies on a multiple of this, whatever it asks for.
    pub const STORAGE_ALIGN: u32 = 16;
}
