//! A module on its way through the back end: what it can reach, and what stands behind each function.

use ir::library::Method;
use ir::{
    Callee, CallingConvention, FunctionDeclaration, FunctionId, Initializer, LibraryFunction, Op, Piece,
    StorageId, Table, TrackedImport, VerifiedModule,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Options;
use crate::clif::{Symbol, signature_hash};

/// What a call of a function enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Its body.
    Defined,
    /// The runtime.
    Tracked(TrackedImport),
    /// A function of the C library that needs no adapter.
    Direct(LibraryFunction),
    /// The checked C library, unless the linker finds one of our objects that exports it.
    Described(LibraryFunction),
    /// C, unless the linker finds one of our objects that exports it.
    C,
    /// Code in the internal convention, which the loader or linker supplies.
    Linked,
}

impl Binding {
    /// The binding of an import that the host does not provide.
    pub fn of_import(import: &FunctionDeclaration) -> Self {
        let Some(function) = LibraryFunction::of(import) else {
            let is_c = import.signature.convention == CallingConvention::SysV64;
            return if is_c { Binding::C } else { Binding::Linked };
        };
        let signature = &import.signature;
        match function.description().method {
            _ if let Some(tracked) = TrackedImport::of_function(function) => Binding::Tracked(tracked),
            _ if function.is_math() => Binding::Direct(function),
            Method::Location | Method::SetJump | Method::ReturnsTwice => Binding::Direct(function),
            Method::Unchecked => Binding::C,
            _ if signature.params.iter().chain([&signature.ret]).any(ir::Type::is_pointer) => {
                Binding::Described(function)
            }
            _ => Binding::C,
        }
    }
}

/// How far the roots reach a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Never,
    Called,
    /// It is a root.
    Entered,
    /// Its address is taken.
    Pointed,
}

/// The part of a module that is compiled.
pub struct Unit {
    pub module: VerifiedModule,
    pub options: Options,
    /// Whether C can name the external storage items, as in an object file.
    pub is_linked_with_c: bool,
    /// In an object: what tells its runtime from others.
    pub runtime_hash: Option<u64>,
    pub bindings: Table<FunctionId, Binding>,
    pub functions: Table<FunctionId, Reach>,
    /// The functions that a `tail_call` names, here or in code that is loaded later.
    pub tail_called: FxHashSet<FunctionId>,
    /// Whether each storage item is reached.
    pub storage: Table<StorageId, bool>,
    /// In the JIT: the symbols that code takes from the context's table of storage, and the word that holds each.
    pub storage_slots: FxHashMap<Symbol, usize>,
}

fn tail_callees(body: &ir::Function) -> impl Iterator<Item = FunctionId> {
    body.tail_callees().filter_map(|callee| if let Callee::Direct(id) = callee { Some(id) } else { None })
}

enum Item {
    Function(FunctionId, Reach),
    Storage(StorageId),
}

impl Unit {
    /// Finds what the roots and the external storage items reach.
    pub fn new(module: &VerifiedModule, options: Options, roots: &[FunctionId]) -> Self {
        // What the module defines under an alias is not the C library's, whatever its name.
        let aliases = module.declarations.entries().iter().flat_map(|it| &it.linking.aliases);
        let aliases: FxHashSet<_> = aliases.map(|alias| &alias.link_name).collect();
        let mut bindings = module.declarations.map(|it| match &it.link_name {
            Some(name) if aliases.contains(name) => Binding::C,
            _ => Binding::of_import(it),
        });
        module.functions.iter().for_each(|function| bindings[function.id] = Binding::Defined);
        let mut unit = Unit {
            module: module.clone(),
            options,
            is_linked_with_c: false,
            runtime_hash: None,
            bindings,
            functions: module.declarations.map(|_| Reach::Never),
            tail_called: FxHashSet::default(),
            storage: module.storage.map(|_| false),
            storage_slots: FxHashMap::default(),
        };
        let is_root = |item: &ir::Storage| {
            is_exported(item) || item.linking.is_kept || !item.linking.aliases.is_empty()
        };
        let exported =
            module.storage.iter().filter(|(_, item)| is_root(item)).map(|(id, _)| Item::Storage(id));
        let roots = roots.iter().filter(|&&root| module.declarations.get(root).is_some());
        let mut work: Vec<Item> =
            roots.map(|&root| Item::Function(root, Reach::Entered)).chain(exported).collect();
        work.extend(module.hooks().map(|hook| Item::Function(hook, Reach::Pointed)));
        while let Some(item) = work.pop() {
            match item {
                Item::Function(id, reach) => unit.reach_function(id, reach, &mut work),
                Item::Storage(id) => unit.reach_storage(id, &mut work),
            }
        }
        unit
    }

    fn reach_function(&mut self, id: FunctionId, reach: Reach, work: &mut Vec<Item>) {
        let before = self.functions[id];
        self.functions[id] = before.max(reach);
        let Some(body) = self.module.body(id).filter(|_| before == Reach::Never) else { return };
        self.tail_called.extend(tail_callees(body));
        work.extend(self.named_by(body));
    }

    /// Whether a function calls one of these, or takes its address.
    pub fn names_any(&self, body: &ir::Function, ids: &[FunctionId]) -> bool {
        self.named_by(body).any(|item| matches!(item, Item::Function(id, _) if ids.contains(&id)))
    }

    fn named_by(&self, body: &ir::Function) -> impl Iterator<Item = Item> {
        let named = body.instructions().filter_map(|instruction| match instruction.op {
            Op::Call(Callee::Direct(callee), _) | Op::TryCall(Callee::Direct(callee), _)
                if !self.module.declarations[callee].signature.variadic && !self.may_be_null(callee) =>
            {
                Some(Item::Function(callee, Reach::Called))
            }
            // The other calls go through a function pointer.
            Op::FunctionAddr(callee)
            | Op::Call(Callee::Direct(callee), _)
            | Op::TryCall(Callee::Direct(callee), _) => Some(Item::Function(callee, Reach::Pointed)),
            Op::GlobalAddr(item) => Some(Item::Storage(item)),
            Op::Call(Callee::Indirect(_), _) | Op::TryCall(Callee::Indirect(_), _) => None,
            Op::Fma(..) | Op::Null => None,
            Op::Const(_) | Op::ConstDecl(_) | Op::Undef | Op::Unary(..) | Op::Binary(..) => None,
            Op::Checked(..) | Op::Extract(..) | Op::Compare(..) | Op::Select(..) | Op::Cast(..) => None,
            Op::Phi(_) | Op::Alloca { .. } | Op::AllocaBytes { .. } | Op::Load { .. } => None,
            Op::LoadPartial(_) | Op::AtomicLoad(..) | Op::AtomicStore { .. } | Op::Fence(_) => None,
            Op::AtomicRmw { .. } | Op::AtomicCas { .. } | Op::CallAddress(_) => None,
            Op::Store { .. } | Op::Uninit(_) | Op::Settle(_) | Op::Gep(..) | Op::Offset(..) => None,
            Op::Memcpy { .. } | Op::Memset { .. } | Op::LifetimeEnd(_) | Op::PtrDiff(..) => None,
            Op::SameAddress(..) | Op::NullFunction | Op::VaStart(_) | Op::TrapIf(..) => None,
            Op::Prefetch(_) => None,
        });
        tail_callees(body).map(|callee| Item::Function(callee, Reach::Called)).chain(named)
    }

    fn reach_storage(&mut self, id: StorageId, work: &mut Vec<Item>) {
        if !std::mem::replace(&mut self.storage[id], true)
            && let Initializer::Image(pieces) = &self.module.storage[id].initializer
        {
            work.extend(pieces.iter().filter_map(|(_, piece)| match piece {
                Piece::Address(item, _) => Some(Item::Storage(*item)),
                Piece::Function(function) => Some(Item::Function(*function, Reach::Pointed)),
                Piece::Bytes(_) => None,
            }));
        }
    }

    /// The functions that are reached at least that far.
    pub fn functions(&self, least: Reach) -> impl Iterator<Item = FunctionId> {
        self.functions.iter().filter(move |(_, reach)| **reach >= least).map(|(id, _)| id)
    }

    /// The storage items that are reached.
    pub fn storage(&self) -> impl Iterator<Item = (StorageId, &ir::Storage)> {
        self.module.storage.iter().filter(|(id, _)| self.storage[*id])
    }

    /// How code reaches a storage item, if that is thread-local.
    pub fn thread_item(&self, id: StorageId) -> Option<crate::clif::ThreadItem> {
        let item = Some(&self.module.storage[id]).filter(|item| item.thread_local)?;
        let is_shared =
            self.is_linked_with_c && (item.link_name.is_some() || !item.linking.aliases.is_empty());
        let is_imported = is_shared && item.initializer == Initializer::Imported;
        Some(crate::clif::ThreadItem { id, is_shared, is_imported })
    }

    /// The entries for C through which a debugger calls the functions of unoptimised code.
    pub fn debug_entries(&self) -> impl Iterator<Item = Symbol> {
        let is_wanted = self.options.debug && !self.options.optimize;
        let is_callable = move |&id: &ir::FunctionId| {
            let signature = &self.declaration(id).signature;
            is_wanted
                && self.module.body(id).is_some()
                && !signature.params.iter().chain([&signature.ret]).any(ir::Type::is_aggregate)
        };
        self.functions(Reach::Called).filter(is_callable).map(Symbol::CEntry)
    }

    pub fn declaration(&self, id: FunctionId) -> &FunctionDeclaration {
        &self.module.declarations[id]
    }

    /// Roughly how many instructions a function has.
    pub fn size_of(&self, id: FunctionId) -> usize {
        self.module.body(id).map_or(0, |function| function.values.len() + function.blocks.len())
    }

    /// Whether a tail call may enter the function. Its aggregates then lie where the next such call puts its own.
    pub fn may_be_tail_called(&self, id: FunctionId) -> bool {
        let FunctionDeclaration { signature, link_name, .. } = self.declaration(id);
        signature.convention == CallingConvention::Whale
            && (link_name.is_some() || self.functions[id] == Reach::Pointed || self.tail_called.contains(&id))
    }

    /// Whether a function is a weak import.
    pub fn may_be_null(&self, id: FunctionId) -> bool {
        self.declaration(id).linking.is_weak()
            && !matches!(self.bindings[id], Binding::Defined | Binding::Tracked(_))
    }

    /// Whether another of our objects may provide an import with [`Symbol::Offered`].
    pub fn takes_offer(&self, id: FunctionId) -> bool {
        self.is_linked_with_c && (self.bindings[id] == Binding::C || self.is_variadic_c(id))
    }

    /// Whether the system's linker chooses an item's place, and leaves no room around it.
    pub fn is_crowded(&self, item: &ir::Storage) -> bool {
        self.is_linked_with_c
            && (item.linking.section.is_some() || item.section_bound().is_some() || is_common(item))
    }

    /// Whether an import is a variadic function that no adapter stands in for, and that may be C's.
    pub fn is_variadic_c(&self, id: FunctionId) -> bool {
        matches!(self.bindings[id], Binding::C | Binding::Direct(_))
            && self.declaration(id).signature.variadic
    }

    /// In an object: what an entry for C of this signature holds, if its function can be called with authority.
    /// Numbers alone need none.
    pub fn tag(&self, signature: &ir::FunctionSignature) -> Option<u64> {
        let needs_authority =
            signature.params.iter().chain([&signature.ret]).any(|ty| ty.is_pointer() || ty.is_aggregate());
        let as_c = || ir::FunctionSignature { convention: CallingConvention::SysV64, ..signature.clone() };
        self.runtime_hash
            .filter(|_| needs_authority && !signature.variadic)
            .map(|hash| hash ^ signature_hash(&as_c()))
    }

    /// Whether a function calls one that returns twice.
    pub fn calls_setjmp(&self, function: &ir::Function) -> bool {
        let returns_twice =
            |id| matches!(self.bindings[id], Binding::Direct(callee) if callee.returns_twice());
        function
            .instructions()
            .any(|it| matches!(it.op, Op::Call(Callee::Direct(id), _) if returns_twice(id)))
    }

    /// The address that pointers to a function hold; C can call it if the function is `sysv64`.
    pub fn address_of(&self, id: FunctionId) -> Symbol {
        let is_ours = matches!(self.bindings[id], Binding::Defined | Binding::Linked)
            || self.declaration(id).signature.convention == CallingConvention::Whale;
        if is_ours { address_of_ours(&self.module, id) } else { Symbol::CFunction(id) }
    }
}

/// The code that those of our objects call who know a function by its symbol for C.
pub fn as_c(module: &ir::Module, id: FunctionId) -> Symbol {
    match module.declarations[id].signature.convention {
        CallingConvention::Whale => Symbol::AsC(id),
        CallingConvention::SysV64 => Symbol::Function(id),
    }
}

/// [`Unit::address_of`] a function that is not C's.
pub fn address_of_ours(module: &ir::Module, id: FunctionId) -> Symbol {
    match module.declarations[id].signature.convention {
        CallingConvention::Whale => Symbol::Function(id),
        CallingConvention::SysV64 => Symbol::CEntry(id),
    }
}

/// Whether the module defines the item for others to see.
pub fn is_exported(item: &ir::Storage) -> bool {
    item.link_name.is_some() && item.initializer != Initializer::Imported
}

/// Whether the system's linker makes room for the item.
pub fn is_common(item: &ir::Storage) -> bool {
    item.linking.exposure.precedence == ir::Precedence::Common
}

/// The functions and storage items that the roots and the external storage items reach.
pub fn reachable(module: &VerifiedModule, roots: &[FunctionId]) -> (Vec<FunctionId>, Vec<StorageId>) {
    let unit = Unit::new(module, Options::default(), roots);
    (unit.functions(Reach::Called).collect(), unit.storage().map(|(id, _)| id).collect())
}
