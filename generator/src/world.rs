//! The items of a module: its types, data and functions.

use std::cell::OnceCell;

use ir::{
    CallingConvention, ConstNode, ConstOp, ConstTree, DataLayout, FunctionId, FunctionSignature, GlobalId,
    Initializer, Linkage, ModuleBuilder, Piece, StorageDeclaration, StorageId, Target, TrackedImport, Type,
};

use crate::body::{Body, Role, STATEMENTS};
use crate::dice::Dice;
use crate::peer::{MODEL_PREFIX, Peer, worker_signature};
use crate::{Call, Case, OBSERVE, Options};

/// The module and calls of a seed.
pub fn generate(seed: u64, options: Options) -> Case {
    let mut module = ModuleBuilder::new(Target::X86_64_LINUX.name(), DataLayout::default_64bit_le());
    let mut world = World::new(Dice::new(seed << 1 | u64::from(options.memory)), options, &mut module);
    world.choose_types(&mut module);
    world.declare_data(&mut module);
    world.define_callbacks_and_models(&mut module);
    world.define_functions(&mut module);

    let mut calls = Vec::new();
    for number in 0..world.dice.within(1..=2) {
        let c_type = || Some(world.scalar_type()).filter(|ty| !matches!(ty, Type::I1 | Type::U1 | Type::F80));
        let params = (0..world.dice.pick(&[2, 3, 4, 5, 14])).filter_map(|_| c_type()).chain([Type::U64]);
        let signature = c_signature(params.collect(), c_type().unwrap_or(Type::Void));
        let entry = format!("entry_{seed}_{number}");
        for _ in 0..3 {
            let arguments = signature.params.iter().map(|ty| world.dice.constant(ty)).collect();
            calls.push(Call { entry: entry.clone(), arguments });
        }
        let id = declare_external(&mut module, &entry, signature);
        Body::define(&world, &mut module, id, Role::Entry);
    }
    let report = Call { entry: format!("report_{seed}"), arguments: Vec::new() };
    let id = declare_external(&mut module, &report.entry, c_signature(Vec::new(), Type::Void));
    Body::define(&world, &mut module, id, Role::Report);
    Case { module: module.finish(), calls, report: Some(report) }
}

/// What all function bodies of a module share.
pub struct World {
    pub dice: Dice,
    pub memory: bool,
    pub c_extension: bool,
    /// In how many of a thousand chances an operation is left free to trap.
    pub risk: u64,
    /// A weight for each of [`STATEMENTS`], so that modules differ in character.
    pub weights: Vec<u64>,
    /// Few types, so that values meet again.
    pub types: Vec<Type>,
    /// How many elements lie behind each pointer to a number that is passed around.
    pub span: u64,
    pub globals: Vec<GlobalId>,
    pub data: Vec<Data>,
    /// A `u64` that is always zero, which an optimiser cannot know.
    pub zero: StorageId,
    /// The only functions that pointers lead to. They make no indirect calls, so all calls end.
    pub targets: Vec<(FunctionId, FunctionSignature)>,
    /// The finished functions.
    pub callees: Vec<Callable>,
    pub observe: FunctionId,
    /// Recurses without end.
    pub bottomless: Option<FunctionId>,
    /// Orders records for `qsort`.
    pub comparison: Option<FunctionId>,
    /// What threads run.
    pub worker: Option<FunctionId>,
    /// The model of each of [`Peer::ALL`], or of none.
    pub peers: Vec<FunctionId>,
    /// Where the models keep a pointer from one call to the next.
    pub kept: OnceCell<StorageId>,
}

/// A storage item, as an array.
#[derive(Clone)]
pub struct Data {
    pub id: StorageId,
    pub element: Type,
    pub len: u64,
    pub readonly: bool,
    /// Whether entries must give it its first value.
    pub unset: bool,
}

#[derive(Clone)]
pub struct Callable {
    pub id: FunctionId,
    /// The types of its arguments, variadic ones included.
    pub arguments: Vec<Type>,
    /// About how many instructions a call runs.
    pub cost: u64,
}

impl World {
    fn new(dice: Dice, Options { memory }: Options, module: &mut ModuleBuilder) -> Self {
        let c_extension = memory && dice.percent(50);
        if c_extension {
            module.enable_c_extension();
        }
        let enabled = |statement: &crate::body::Statement| statement.needs.met(memory, c_extension);
        let weights =
            STATEMENTS.iter().map(|it| u64::from(enabled(it)) * it.weight * dice.pick(&[0, 1, 1, 1, 4]));
        World {
            memory,
            c_extension,
            risk: if memory { dice.pick(&[0, 5, 15, 40]) } else { dice.pick(&[0, 150, 400, 800]) },
            weights: weights.collect(),
            types: Vec::new(),
            span: dice.pick(&[1, 4, 9, 20, 37, 70]),
            globals: Vec::new(),
            data: Vec::new(),
            zero: declare_storage(module, Type::U64, Initializer::Value(0u64.into()), false, 8),
            targets: Vec::new(),
            callees: Vec::new(),
            observe: declare_external(module, OBSERVE, c_signature(vec![Type::U64], Type::Void)),
            bottomless: None,
            comparison: None,
            worker: None,
            peers: Vec::new(),
            kept: OnceCell::new(),
            dice,
        }
    }

    pub fn any_type(&self) -> Type {
        self.dice.pick(&self.types)
    }

    /// One of the module's types that meets the condition, if there is one.
    pub fn type_where(&self, condition: impl Fn(&Type) -> bool) -> Option<Type> {
        self.dice.among(self.types.iter().filter(|ty| condition(ty))).cloned()
    }

    pub fn number_type(&self) -> Type {
        let usual = self.type_where(|ty| ty.is_integer() || ty.is_float()).filter(|_| self.dice.percent(90));
        usual.unwrap_or_else(|| self.dice.number_type())
    }

    pub fn integer_type(&self) -> Type {
        Some(self.number_type()).filter(Type::is_integer).unwrap_or_else(|| self.dice.pick(&Type::INTEGERS))
    }

    pub fn scalar_type(&self) -> Type {
        if self.dice.percent(10) { Type::Bool } else { self.number_type() }
    }

    fn choose_types(&mut self, module: &mut ModuleBuilder) {
        self.types = (0..self.dice.within(2..=5)).map(|_| self.dice.number_type()).collect();
        if self.c_extension && self.dice.percent(25) {
            self.types[0] = Type::F80;
        }
        self.types.push(Type::Bool);
        if self.memory {
            self.types.push(Type::ptr(self.types[0].clone()));
        }
        for _ in 0..self.dice.within(1..=6) {
            let small = || self.type_where(|ty| size_of(ty) <= 24).unwrap_or(Type::U8);
            let fields = || (0..self.dice.pick(&[0, 1, 2, 2, 3, 3, 4])).map(|_| small()).collect();
            let ty = match self.dice.below(if self.memory { 7 } else { 5 }) {
                0 => Type::structure(fields()),
                1 => Type::tuple(fields()),
                2 if self.dice.percent(20) => Type::array(self.number_type(), self.dice.within(5..=40)),
                2 => {
                    Type::array(self.type_where(|ty| size_of(ty) > 0).unwrap_or(Type::U8), self.dice.below(4))
                }
                3 => Type::tuple(vec![self.integer_type(), Type::Bool]),
                4 => {
                    let signature = self.signature();
                    for _ in 0..self.dice.within(1..=2) {
                        self.targets.push((declare_internal(module, signature.clone()), signature.clone()));
                    }
                    Type::fn_ptr(signature)
                }
                _ => Type::ptr(self.type_where(|ty| size_of(ty) > 0).unwrap_or(Type::U8)),
            };
            self.types.push(ty);
        }
    }

    fn signature(&self) -> FunctionSignature {
        let count = if self.dice.percent(12) { self.dice.within(7..=20) } else { self.dice.below(5) };
        let params: Vec<_> = (0..count).map(|_| self.any_type()).collect();
        let ret = if self.dice.percent(12) { Type::Void } else { self.any_type() };
        let suits_c = self.c_extension || !params.iter().chain([&ret]).any(Type::is_aggregate);
        let convention = if suits_c && self.dice.percent(40) {
            CallingConvention::SysV64
        } else {
            CallingConvention::Whale
        };
        FunctionSignature { params, ret, convention, variadic: false }
    }

    fn declare_data(&mut self, module: &mut ModuleBuilder) {
        for number in 0..self.dice.below(3) {
            let ty = self.number_type();
            let leaf = || ConstNode::Literal(self.dice.constant(&ty));
            let tree = ConstTree { nodes: vec![leaf(), leaf(), ConstNode::Op(self.dice.pick(ConstOp::ALL))] };
            self.globals.extend(module.add_global(format!("constant{number}"), tree));
        }
        let mut types: Vec<_> = (0..self.dice.within(1..=4)).map(|_| self.any_type()).collect();
        // What a trap leaves in an array can be seen only if storage leads to it.
        types.extend(self.type_where(|ty| ty.pointee().is_some_and(|element| element.bits().is_some())));
        types.retain(|ty| !ty.is_aggregate() || (self.c_extension && size_of(ty) > 0));
        for element in types {
            let (initializer, len) = self.initializer(&element);
            let unset = initializer == Initializer::Uninitialized;
            let readonly = !unset && self.dice.percent(25);
            let ty = if len == 1 { element.clone() } else { Type::array(element.clone(), len) };
            let id = declare_storage(module, ty, initializer, readonly, self.dice.pick(&[8, 16, 64]));
            self.data.push(Data { id, element, len, readonly, unset });
        }
    }

    /// The first contents of storage, and how many elements that is.
    fn initializer(&self, element: &Type) -> (Initializer, u64) {
        let array = |data: &&Data| {
            Some(&data.element) == element.pointee() && data.len >= self.span && !data.readonly
        };
        match element {
            _ if self.dice.percent(10) => (Initializer::Uninitialized, 1),
            Type::Ptr(_) if self.c_extension => match self.dice.among(self.data.iter().filter(array)) {
                Some(data) => {
                    let offset = (data.len - self.span) * size_of(&data.element);
                    (Initializer::Image(vec![(0, Piece::Address(data.id, offset))]), 1)
                }
                None => (Initializer::Uninitialized, 1),
            },
            Type::FnPtr(signature) if self.c_extension => {
                let table = (0..3).map(|slot| (8 * slot, Piece::Function(self.target(signature))));
                (Initializer::Image(table.collect()), 3)
            }
            _ if element.bits().is_none() => (Initializer::Uninitialized, 1),
            _ if self.c_extension && self.dice.percent(70) => {
                let len = self.span + self.dice.below(4);
                let bytes = |_| {
                    self.dice
                        .constant(element)
                        .bits()
                        .to_le_bytes()
                        .into_iter()
                        .take(size_of(element) as usize)
                };
                let given = (0..self.dice.within(1..=len)).flat_map(bytes);
                (Initializer::Image(vec![(0, Piece::Bytes(given.collect()))]), len)
            }
            _ => (Initializer::Value(self.dice.constant(element)), 1),
        }
    }

    /// A function that a pointer of this signature may lead to.
    pub fn target(&self, signature: &FunctionSignature) -> FunctionId {
        let fitting = self.targets.iter().filter(|target| target.1 == *signature);
        self.dice.among(fitting).expect("each function pointer type has a target").0
    }

    pub fn peer(&self, peer: Peer) -> FunctionId {
        self.peers[peer as usize]
    }

    fn define_callbacks_and_models(&mut self, module: &mut ModuleBuilder) {
        if self.memory && self.dice.flip() {
            let id = declare_internal(module, c_signature(vec![Type::ptr(Type::U8); 2], Type::I32));
            Body::define(self, module, id, Role::Comparison);
            self.comparison = Some(id);
        }
        if !self.memory || self.dice.flip() {
            return;
        }
        for peer in Peer::ALL {
            let name = format!("{MODEL_PREFIX}{}", peer.symbol());
            let id = module
                .declare_function(name, peer.signature(), Linkage::Internal, None)
                .expect("a valid declaration");
            Body::define(self, module, id, Role::Model(peer));
            self.peers.push(id);
        }
        let id = declare_internal(module, worker_signature());
        Body::define(self, module, id, Role::Worker);
        self.worker = Some(id);
    }

    fn define_functions(&mut self, module: &mut ModuleBuilder) {
        if self.risk > 0 && self.dice.percent(20) {
            let id = declare_internal(module, c_signature(vec![Type::U64], Type::U64));
            Body::define(self, module, id, Role::Bottomless);
            self.bottomless = Some(id);
        }
        for (id, signature) in self.targets.clone() {
            let cost = Body::define(self, module, id, Role::Target);
            self.callees.push(Callable { id, arguments: signature.params, cost });
        }
        for _ in 0..self.dice.below(5) {
            let mut signature = self.signature();
            let mut extra = Vec::new();
            let role = match self.dice.below(8) {
                0 | 1 => Role::Small,
                2 | 3 => {
                    signature.params.insert(0, Type::U32);
                    Role::Recursive { relay: declare_internal(module, signature.clone()) }
                }
                4 | 5 if self.c_extension => {
                    signature =
                        FunctionSignature { variadic: true, ..c_signature(signature.params, signature.ret) };
                    extra = (0..self.dice.below(10))
                        .map(|_| self.any_type())
                        .filter(|ty| size_of(ty) > 0)
                        .collect();
                    Role::Variadic(extra.clone())
                }
                _ => Role::Plain,
            };
            let id = declare_internal(module, signature.clone());
            if let Role::Recursive { relay } = role {
                Body::define(self, module, relay, Role::Relay(id));
            }
            let cost = Body::define(self, module, id, role);
            self.callees.push(Callable { id, arguments: [signature.params, extra].concat(), cost });
        }
    }
}

pub fn size_of(ty: &Type) -> u64 {
    ty.layout().map_or(0, |layout| layout.size)
}

pub fn align_of(ty: &Type) -> u32 {
    ty.layout().map_or(1, |layout| layout.align)
}

/// Declares the import, or finds it.
pub fn declare_tracked(module: &mut ModuleBuilder, import: TrackedImport) -> FunctionId {
    use TrackedImport::*;
    let bytes = || Type::ptr(Type::U8);
    let params = match import {
        Malloc => vec![Type::U64],
        Calloc | AlignedAlloc => vec![Type::U64, Type::U64],
        Realloc => vec![bytes(), Type::U64],
        Free => vec![bytes()],
        Memcpy | Memmove => vec![bytes(), bytes(), Type::U64],
        Memset => vec![bytes(), Type::I32, Type::U64],
    };
    declare_external(
        module,
        import.word(),
        c_signature(params, if import == Free { Type::Void } else { bytes() }),
    )
}

pub fn c_signature(params: Vec<Type>, ret: Type) -> FunctionSignature {
    FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic: false }
}

pub fn declare_external(module: &mut ModuleBuilder, name: &str, signature: FunctionSignature) -> FunctionId {
    module
        .declare_function(name, signature, Linkage::External, Some(name.into()))
        .expect("a valid declaration")
}

fn declare_internal(module: &mut ModuleBuilder, signature: FunctionSignature) -> FunctionId {
    let name = format!("function{}", module.as_module().declarations.len());
    module.declare_function(name, signature, Linkage::Internal, None).expect("a valid declaration")
}

pub fn declare_storage(
    module: &mut ModuleBuilder,
    ty: Type,
    initializer: Initializer,
    readonly: bool,
    align: u32,
) -> StorageId {
    let item = StorageDeclaration::new(format!("data{}", module.as_module().storage.len()), ty, initializer);
    module.declare_storage(StorageDeclaration { readonly, align, ..item }).expect("a valid declaration")
}
