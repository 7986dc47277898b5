//! Function bodies, as nested statements over a pool of the values in scope.
//!
//! Code is right by construction, except where [`Body::risky`] lets it go wrong. Three rules keep even
//! wrong code independent of addresses. A pooled pointer to a type without pointers leads into an allocation
//! without pointers. Any other pooled pointer leads into an array of its pointee. And the allocation is
//! aligned at least as its pointee is.

mod arithmetic;
mod arrays;
mod bytes;
mod c;
mod calls;
mod control;
mod emit;
mod faults;
mod lenient;
mod library;
mod loops;
mod memory;
mod neighbours;
mod peers;
mod threads;
mod values;

use std::cell::{Cell, RefCell};

use ir::{FunctionBuilder, FunctionId, FunctionSignature, ModuleBuilder, Terminator, Type, ValueId};

use crate::dice::Dice;
use crate::peer::Peer;
use crate::world::{Data, World};

/// What a function is for.
#[derive(Clone, PartialEq)]
pub enum Role {
    Entry,
    /// Observes all storage.
    Report,
    /// May be called through a pointer.
    Target,
    /// A few operations and no side effect.
    Small,
    Plain,
    /// Calls itself, perhaps through `relay`, while its first parameter counts down.
    Recursive {
        relay: FunctionId,
    },
    /// Passes its arguments on.
    Relay(FunctionId),
    /// Reads further arguments of these types.
    Variadic(Vec<Type>),
    Bottomless,
    /// Compares the keys of two records.
    Comparison,
    /// Stands for a function of C.
    Model(Peer),
    /// Runs on several threads at once, or under a C frame.
    Worker,
}

#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    Memory,
    C,
}

impl Needs {
    pub fn met(self, memory: bool, c_extension: bool) -> bool {
        match self {
            Needs::Nothing => true,
            Needs::Memory => memory,
            Needs::C => c_extension,
        }
    }
}

pub struct Statement {
    pub needs: Needs,
    pub weight: u64,
    emit: fn(&Body),
}

macro_rules! statements {
    ($($needs:ident { $($method:ident $weight:literal,)* })*) => {
        &[$($(Statement { needs: Needs::$needs, weight: $weight, emit: |body| body.$method() },)*)*]
    };
}

pub const STATEMENTS: &[Statement] = statements! {
    Nothing {
        computation 30, computation 20, checked_arithmetic 4, conversion 10, named_constant 1, selection 4,
        diamond 5, branch 5, switch 3, counted_loop 6, irreducible_loop 2, early_exit 2, dead_code 1,
        direct_call 10, indirect_call 3,
        caught_call 4,
        tail_call 4, variable 6, assignment 8, storage_access 4, aggregate_local 3,
        observation 3, plain_fault 3,
    }
    Memory {
        allocation 5, element_access 16, punned_access 4, block_operation 5, pointer_comparison 4,
        scoped_allocation 5, linked_list 2, byte_buffer 6, array_loop 16, memory_fault 12,
        block_local 5, string_query 6, string_copy 5, sorting 2, unknown_call 6, threads 3,
    }
    C {
        partial_value 4, address_round_trip 4, address_comparison 2, stray_pointer 12, unset_move 12,
        atomic_access 4, neighbours 14,
    }
};

/// A value in scope.
#[derive(Clone)]
struct Entry {
    value: ValueId,
    ty: Type,
    /// For a data pointer, how many initialised elements lie behind it.
    len: u64,
}

/// A function under construction. All methods take `&self`, so that operands can be made inside a call.
pub struct Body<'w, 'm> {
    world: &'w World,
    dice: &'w Dice,
    role: Role,
    signature: FunctionSignature,
    /// Whether its loads read unset bytes as zeros.
    zero_unset: bool,
    builder: RefCell<FunctionBuilder<'m>>,
    params: Vec<ValueId>,
    /// The values that dominate the current block, oldest first.
    pool: RefCell<Vec<Entry>>,
    /// The slots in scope whose address goes nowhere.
    variables: RefCell<Vec<ValueId>>,
    /// A slot into which values are mixed, and which is observed on return.
    checksum: Cell<Option<ValueId>>,
    /// How often the current block runs in one call, at most.
    turns: Cell<u64>,
    /// About how many instructions one call runs.
    cost: Cell<u64>,
    budget: u64,
    statements_left: Cell<u64>,
}

impl Body<'_, '_> {
    /// Gives the function a body, and tells about how many instructions a call of it runs.
    pub fn define(world: &World, module: &mut ModuleBuilder, id: FunctionId, role: Role) -> u64 {
        let signature = module.as_module().declarations[id].signature.clone();
        let names = (0..signature.params.len()).map(|position| format!("p{position}")).collect();
        let mut builder = module.begin_declared_function(id, names).expect("a function without a body");
        let zero_unset = world.c_extension && world.dice.percent(15);
        if zero_unset {
            builder.zero_unset();
        }
        let advice = [ir::Inlining::Always, ir::Inlining::Never, ir::Inlining::Preferred];
        builder.inlining(
            advice.get((ir::Id::raw(id) as usize + signature.params.len()) % 8).copied().unwrap_or_default(),
        );
        let (statements, budget) = match role {
            Role::Entry => (world.dice.within(4..=30), 12_000),
            Role::Target | Role::Recursive { .. } => (world.dice.below(5), 1_000),
            _ => (world.dice.within(2..=12), 2_500),
        };
        let body = Body {
            world,
            dice: &world.dice,
            role,
            params: (0..signature.params.len()).map(|position| builder.param(position)).collect(),
            signature,
            zero_unset,
            builder: RefCell::new(builder),
            pool: RefCell::default(),
            variables: RefCell::default(),
            checksum: Cell::new(None),
            turns: Cell::new(1),
            cost: Cell::new(0),
            budget,
            statements_left: Cell::new(statements),
        };
        body.fill();
        body.builder.into_inner().finish();
        body.cost.get()
    }

    fn fill(&self) {
        self.params.iter().for_each(|&param| _ = self.keep(param));
        match self.role {
            Role::Small => return self.small_body(),
            Role::Relay(callee) => return self.relay_body(callee),
            Role::Bottomless => return self.bottomless_body(),
            Role::Comparison => return self.comparison_body(),
            Role::Model(peer) => return self.model_body(peer),
            Role::Worker => return self.worker_body(),
            _ => self.checksum.set(Some(self.slot_with(self.u64(0)))),
        }
        match &self.role {
            Role::Recursive { relay } => return self.recursive_body(*relay),
            Role::Report => {
                self.report_storage();
                return self.leave(None);
            }
            Role::Entry => self.initialise_storage(),
            Role::Variadic(extra) => self.read_variadic(extra),
            _ => {}
        }
        self.params.iter().filter(|_| self.dice.percent(40)).for_each(|&param| self.note(param));
        self.statements(u64::MAX);
        self.leave(self.result());
    }

    /// Up to `count` statements. Most of what they compute is noted.
    fn statements(&self, count: u64) {
        let first_new = self.pool.borrow().len();
        for _ in 0..count {
            let Some(left) = self.statements_left.get().checked_sub(1) else { break };
            self.statements_left.set(left);
            let mut roll = self.dice.below(self.world.weights.iter().sum::<u64>().max(1));
            let mut weighted = STATEMENTS.iter().zip(&self.world.weights);
            match weighted.find(|(_, weight)| roll.checked_sub(**weight).map(|rest| roll = rest).is_none()) {
                Some((statement, _)) if self.affords(10) => (statement.emit)(self),
                _ => self.computation(),
            }
        }
        let new = self.pool.borrow()[first_new..].to_vec();
        new.iter().filter(|_| self.dice.percent(60)).for_each(|entry| self.note(entry.value));
    }

    /// Emits code whose values do not dominate what follows.
    fn scoped<T>(&self, emit: impl FnOnce() -> T) -> T {
        let (values, variables) = (self.pool.borrow().len(), self.variables.borrow().len());
        let result = emit();
        self.pool.borrow_mut().truncate(values);
        self.variables.borrow_mut().truncate(variables);
        result
    }

    /// Emits code that runs up to `turns` times.
    fn repeated<T>(&self, turns: u64, emit: impl FnOnce() -> T) -> T {
        let outer = self.turns.replace(self.turns.get() * turns.max(1));
        let result = self.scoped(emit);
        self.turns.set(outer);
        result
    }

    fn spend(&self, instructions: u64) {
        self.cost.set(self.cost.get() + instructions * self.turns.get());
    }

    fn affords(&self, instructions: u64) -> bool {
        self.cost.get() + instructions * self.turns.get() <= self.budget
    }

    /// Whether to leave out what keeps an operation from trapping.
    fn risky(&self) -> bool {
        self.risky_times(1)
    }

    /// Like [`Self::risky`], but likelier by a factor, for a chance that seldom comes.
    fn risky_times(&self, factor: u64) -> bool {
        self.role != Role::Worker && self.dice.below(1000) < self.world.risk * factor
    }

    /// The storage that this function may use.
    fn data(&self) -> &[Data] {
        if self.role == Role::Worker { &[] } else { &self.world.data }
    }

    /// A value to return.
    fn result(&self) -> Option<ValueId> {
        if self.role == Role::Worker {
            return Some(self.null(&Type::U8));
        }
        let ty = &self.signature.ret;
        let passed = self.params.iter().copied().filter(|&param| self.type_of(param) == *ty);
        (*ty != Type::Void).then(|| match self.dice.among(passed) {
            Some(param) if ty.bits().is_none() && self.dice.flip() => param,
            _ => self.lasting(ty),
        })
    }

    fn leave(&self, result: Option<ValueId>) {
        self.publish_checksum();
        self.terminate(Terminator::Ret(result));
    }
}
