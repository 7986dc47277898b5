//! What is known while a function is translated.

use cranelift_codegen::ir::{Block, Inst, InstBuilder, StackSlot, Value};
use cranelift_frontend::FunctionBuilder;
use ir::{BlockId, Site, Table, Type, ValueId};
use runtime::trap::Cause;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::analysis::Analysis;
use super::late::Late;
use super::variables::{self, Variable, Variables};
use crate::abi::internal::Parts;
use crate::clif::{Emitter, Mark, Pointer, StaticFault, Symbol, TRAP};
use crate::unit::Unit;

pub type Cases = [(u128, BlockId)];

/// A scalar local in registers.
#[derive(Clone)]
pub struct Local {
    pub parts: SmallVec<[Variable; 2]>,
    /// Empty unless partial scalars come or go; then these tell which bytes are unset.
    pub states: SmallVec<[Variable; 1]>,
    /// Otherwise, unless it is always set when it is read: an `i8` that tells whether it has a value.
    pub flag: Option<Variable>,
    pub site: Site,
}

/// What a function's returns and its `va_start` need from its entry.
#[derive(Default)]
pub struct Frame {
    pub mark: Option<Value>,
    pub zero: Option<Value>,
    /// The flag of a variable that has a value.
    pub is_set: Option<Value>,
    pub result: Option<Pointer>,
    pub va_list: Option<Pointer>,
    /// In a function that calls `setjmp`: a local by which `longjmp` tells whether the call has returned.
    pub witness: Option<Pointer>,
    /// Present when variables are mirrored.
    pub scratch: Option<StackSlot>,
}

pub struct Translator<'a, 'b> {
    pub unit: &'a Unit,
    pub function: &'a ir::Function,
    pub analysis: &'a Analysis<'a>,
    pub emit: Emitter<'b, FunctionBuilder<'b>>,
    pub site: Site,
    pub values: Table<ValueId, Parts>,
    /// Those of the partial scalars.
    pub states: FxHashMap<ValueId, Parts>,
    pub blocks: Table<BlockId, Option<Block>>,
    /// How many edges into each block are still to be made. Then it is sealed.
    pub unfilled: Table<BlockId, u32>,
    pub variables: Variables,
    pub locals: FxHashMap<ValueId, Local>,
    /// See [`super::late`]: where each such local starts, and those that wait for each block.
    pub first_uses: FxHashMap<ValueId, BlockId>,
    pub late: FxHashMap<BlockId, Vec<Late>>,
    /// The traps on the flags of variables, some of which turn out to be always set.
    pub flag_tests: Vec<Inst>,
    /// The memory of each aggregate value that has its own, and a second for a phi.
    pub homes: FxHashMap<ValueId, (Pointer, Option<Pointer>)>,
    /// Where a debugger finds each variable.
    pub mirrors: FxHashMap<ValueId, StackSlot>,
    /// A block's phis, and their inputs on the edges from another, by target and source.
    pub phi_inputs: FxHashMap<(BlockId, BlockId), Vec<(ValueId, ValueId)>>,
    /// For the cases that several switches have, the block that holds their one table.
    pub dispatches: FxHashMap<&'a Cases, Option<Block>>,
    /// The addresses that the C library gave for its own variables. A pointer there is foreign, as that to the table
    /// behind `isdigit` is, and needs no search.
    pub variables_of_libc: FxHashSet<Value>,
    pub frame: Frame,
}

impl<'a> Translator<'a, '_> {
    pub fn type_of(&self, value: ValueId) -> &'a Type {
        self.function.type_of(value)
    }

    pub fn scalar(&self, value: ValueId) -> Value {
        self.values[value][0]
    }

    pub fn pointer(&self, value: ValueId) -> Pointer {
        Pointer::from_words(&self.values[value])
    }

    pub fn symbols(&mut self, symbols: [Symbol; 2]) -> Parts {
        symbols.map(|symbol| self.emit.symbol(symbol)).into()
    }

    /// Gives what follows the current site.
    pub fn mark(&mut self, fault: StaticFault) {
        self.emit.mark(Mark { site: self.site, inlined_at: None, fault });
    }

    pub fn trap_if(&mut self, condition: Value, cause: Cause) {
        self.mark(StaticFault::Cause(cause));
        self.emit.ins().trapnz(condition, TRAP);
    }

    pub fn trap_unless(&mut self, condition: Value, cause: Cause) {
        self.mark(StaticFault::Cause(cause));
        self.emit.ins().trapz(condition, TRAP);
    }

    pub fn current_block(&self) -> Block {
        variables::current_block(&self.emit)
    }
}
