//! Variables, which become SSA values.
//!
//! A [`FunctionBuilder`] keeps a table of variables times blocks, and may walk all of it. So it gets variables
//! within a budget. Any others are left as placeholders, and repaired in the finished function.

use cranelift_codegen::ir::{Block, Type, Value};
use cranelift_frontend::FunctionBuilder;

use crate::clif::edit::ssa::{self, Ssa};

/// The builder takes up to 25 ms for so many.
const MOST_ENTRIES: usize = 1 << 18;

#[derive(Clone, Copy)]
pub enum Variable {
    Built(cranelift_frontend::Variable),
    Deferred(ssa::Variable),
}

/// One that was never written reads as zero.
pub struct Variables {
    budget: usize,
    pub deferred: Ssa,
}

impl Variables {
    /// A block has room for `most` more parameters.
    pub fn new(blocks: usize, most: usize) -> Self {
        Variables { budget: (MOST_ENTRIES / blocks.max(1)).min(most), deferred: Ssa::default() }
    }

    pub fn declare(&mut self, builder: &mut FunctionBuilder, ty: Type) -> Variable {
        match self.budget.checked_sub(1) {
            Some(left) => {
                self.budget = left;
                Variable::Built(builder.declare_var(ty))
            }
            None => Variable::Deferred(self.deferred.variable(ty)),
        }
    }

    pub fn write(&mut self, builder: &mut FunctionBuilder, variable: Variable, value: Value) {
        match variable {
            Variable::Built(variable) => builder.def_var(variable, value),
            Variable::Deferred(variable) => self.deferred.write(current_block(builder), variable, value),
        }
    }

    pub fn read(&mut self, builder: &mut FunctionBuilder, variable: Variable) -> Value {
        match variable {
            Variable::Built(variable) => builder.use_var(variable),
            Variable::Deferred(variable) => {
                let block = current_block(builder);
                self.deferred.read(builder.func, block, variable)
            }
        }
    }
}

pub fn current_block(builder: &FunctionBuilder) -> Block {
    builder.current_block().expect("the translator is always inside a block")
}
