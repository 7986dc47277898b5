//! What callers need to know about a function.

use cranelift_codegen::ir::{Inst, Opcode};
use ir::{FunctionId, Inlining};
use runtime::trap::Cause;

use super::order::called;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{instructions, is_plain_load, is_pure, weight};
use crate::clif::{Body, Loss, StaticFault};

/// Inlined stack slots add up, and every call of the caller would pay for them.
const FRAME: u32 = 256;
/// Bounds the chain of inlined calls around an instruction, which several passes walk.
const FORCED_DEPTH: u32 = 32;

pub struct Summary {
    pub size: usize,
    /// How deep calls are inlined in it.
    pub depth: u32,
    pub inlining: Inlining,
    pub is_recursive: bool,
    pub has_loop: bool,
    /// Whether only its cold blocks may end an allocation, as each call of a function may.
    pub is_leaf: bool,
    /// Whether it needs no frame of its own.
    pub can_move: bool,
    /// Whether its outcome depends on its arguments alone, and it has no effect but a trap.
    pub only_computes: bool,
    /// Whether it can trap only by running out of stack or time, so that no report shows its frames.
    pub is_silent: bool,
}

impl Summary {
    pub fn of<'a>(
        id: FunctionId,
        body: &Body,
        depth: u32,
        inlining: Inlining,
        of_callee: impl Fn(FunctionId) -> Option<&'a Summary>,
    ) -> Self {
        let can_move = body.func.fixed_stack_size() <= FRAME && !body.tables.calls_setjmp;
        let has_loop = Graph::new(&body.func).has_cycle();
        let mut summary = Summary {
            size: 0,
            depth,
            inlining,
            is_recursive: false,
            has_loop,
            is_leaf: true,
            can_move,
            only_computes: true,
            is_silent: true,
        };
        for inst in instructions(&body.func) {
            summary.size += weight(body, inst);
            summary.is_leaf &= body.effects(inst).is_none_or(|it| it.loss != Loss::Lifetime)
                || body.func.layout.inst_block(inst).is_some_and(|it| body.func.is_effectively_cold(it));
            let (only_computes, is_silent) = match body.func.dfg.insts[inst].opcode() {
                Opcode::GetFramePointer
                | Opcode::GetStackPointer
                | Opcode::GetReturnAddress
                | Opcode::ReturnCall
                | Opcode::ReturnCallIndirect => {
                    summary.can_move = false;
                    (false, false)
                }
                Opcode::StackAddr => (false, false),
                Opcode::Jump | Opcode::Brif | Opcode::BrTable | Opcode::Return => continue,
                Opcode::Trap | Opcode::Trapz | Opcode::Trapnz => (true, counts_depth(body, inst)),
                _ if is_pure(body, inst) => continue,
                Opcode::Store => (false, true),
                _ => match called(body, inst) {
                    Some(callee) if callee == id => {
                        summary.is_recursive = true;
                        continue;
                    }
                    Some(callee) => {
                        of_callee(callee).map_or((false, false), |of| (of.only_computes, of.is_silent))
                    }
                    None => (false, is_plain_load(&body.func, inst)),
                },
            };
            summary.only_computes &= only_computes;
            summary.is_silent &= is_silent;
        }
        summary
    }

    /// Whether it asks to be inlined everywhere, and can be.
    pub fn is_forced(&self) -> bool {
        self.inlining == Inlining::Always && self.can_move && !self.is_recursive && self.depth < FORCED_DEPTH
    }
}

fn counts_depth(body: &Body, trap: Inst) -> bool {
    body.mark_of(trap)
        .is_some_and(|mark| body.tables.marks[mark].fault == StaticFault::Cause(Cause::StackOverflow))
}
