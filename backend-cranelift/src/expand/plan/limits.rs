//! What the branches that lead to a check say of its index.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, Value};

use super::{Fact, Planner};
use crate::clif::analysis::inspect::{comparison, constant, greatest, is_signed, is_word, mask, unary};

impl Planner<'_> {
    /// What an integer does not exceed here, read as unsigned.
    pub(super) fn greatest(&self, value: Value) -> u64 {
        greatest(&self.body.func, value, 5, &|it| self.facts.get(&Fact::AtMost(it)).map(|&most| most as u64))
    }

    /// Notes what holds in a block that only this branch leads to.
    pub(super) fn assume_branch(&mut self, branch: Inst, block: Block) -> Option<()> {
        let func = &self.body.func;
        let InstructionData::Brif { arg, blocks, .. } = func.dfg.insts[branch] else { return None };
        let (cond, value, limit) = comparison(func, arg)?;
        let (limit, ty) =
            (constant(func, limit)?, Some(func.dfg.value_type(value)).filter(|&ty| is_word(ty))?);
        let cond = match blocks.map(|call| call.block(&func.dfg.value_lists) == block) {
            [true, false] => cond,
            [false, true] => cond.complement(),
            _ => return None,
        };
        let most = match cond.unsigned() {
            _ if is_signed(cond) && self.greatest(value).max(limit) > mask(ty) / 2 => return None,
            IntCC::UnsignedLessThan => limit.checked_sub(1)?,
            IntCC::UnsignedLessThanOrEqual => limit,
            _ => return None,
        };
        let source = unary(func, value, Opcode::Uextend).unwrap_or(value);
        self.facts.insert(Fact::AtMost(source), most.min(self.greatest(source)) as i64);
        Some(())
    }
}
