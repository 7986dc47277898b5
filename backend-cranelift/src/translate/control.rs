//! A function's entry, its phis and its terminators.

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder};
use ir::{BlockId, Op, Terminator, ValueId};
use runtime::Routine;
use runtime::trap::Cause;

use super::aggregate::Home;
use super::partial::state_bits;
use super::state::Translator;
use crate::abi::internal;
use crate::clif::{Intrinsic, Pointer, StaticFault, TRAP};

impl Translator<'_, '_> {
    pub(super) fn prologue(&mut self) {
        let (function, signature) = (self.function, &self.unit.declaration(self.function.id).signature);
        let words = self.emit.enter();
        self.blocks[function.entry] = Some(self.current_block());
        // The first mark is the site of what has no other: the stack check, and a poll.
        self.mark(StaticFault::None);
        self.frame.zero = Some(self.emit.word(0));
        self.frame.is_set = Some(self.emit.constant(I8, 1));
        let (result, mut words) = words.split_at(if signature.ret.is_aggregate() { 2 } else { 0 });
        self.frame.result = (!result.is_empty()).then(|| Pointer::from_words(result));
        for param in &function.params {
            self.values[param.value] =
                internal::gather(&mut self.emit, function.type_of(param.value), &mut words);
        }
        self.frame.va_list = signature.variadic.then(|| Pointer::from_words(words));
        self.take_handed_over();
        self.prepare_for_library();
        self.mirror_variables();
        for &id in self.analysis.order.iter().skip(1) {
            self.blocks[id] = Some(self.emit.new_block());
        }
        for &id in &self.analysis.order {
            for (index, instruction) in function.blocks[id].instructions.iter().enumerate() {
                self.site = ir::Site { block: id, index: index as u32, ..self.site };
                self.prepare(id, instruction);
            }
        }
    }

    /// Does at the entry what an instruction needs done before it runs.
    fn prepare(&mut self, block: BlockId, instruction: &ir::Instruction) {
        if let (Op::Phi(inputs), Some(phi)) = (&instruction.op, instruction.result) {
            for &(input, source) in inputs {
                self.phi_inputs.entry((block, source)).or_default().push((phi, input));
            }
        }
        let home = self.kind_of_home(instruction).filter(|&(_, home)| home != Home::InFrame);
        let has_locals = match (&instruction.op, instruction.result) {
            (Op::Alloca { .. }, Some(pointer)) => !self.analysis.is_variable(self.function, pointer),
            (Op::AllocaBytes { .. } | Op::LifetimeEnd(_), _) => true,
            (Op::TryCall(..), Some(tuple)) if self.gives_reason(tuple) => true,
            _ => home.is_some(),
        };
        if has_locals {
            self.begin_locals();
        }
        if let Some((result, home)) = home {
            self.make_home(result, home);
        }
    }

    /// Comes on entry, before the first local.
    pub(super) fn begin_locals(&mut self) {
        if self.frame.mark.is_none() {
            self.frame.mark = Some(self.emit.intrinsic(Intrinsic::FrameMark, &[])[0]);
        }
    }

    pub(super) fn end_locals(&mut self) {
        if let Some(mark) = self.frame.mark {
            self.emit.routine(Routine::LeaveFrame, &[mark]);
        }
    }

    pub(super) fn block_of(&self, id: BlockId) -> Block {
        self.blocks[id].expect("a reachable block leads only to reachable ones")
    }

    pub(super) fn take_phis(&mut self, block: &ir::Block, target: Block) {
        let phis = block.instructions.iter().take_while(|instruction| matches!(instruction.op, Op::Phi(_)));
        let mut aggregates: Vec<ValueId> = Vec::new();
        for result in phis.filter_map(|phi| phi.result) {
            let types = internal::part_types(self.type_of(result));
            self.values[result] =
                types.into_iter().map(|ty| self.emit.func.dfg.append_block_param(target, ty)).collect();
            if self.analysis.is_partial(result) {
                let states = state_bits(self.type_of(result))
                    .map(|_| self.emit.func.dfg.append_block_param(target, I64));
                self.states.insert(result, states.collect());
            }
            aggregates.extend(self.type_of(result).is_aggregate().then_some(result));
        }
        self.copy_phis(&aggregates);
    }

    /// The target of an edge from the current block, and what the edge passes.
    pub(super) fn edge(&self, target: BlockId) -> (Block, Vec<BlockArg>) {
        let inputs = self.phi_inputs.get(&(target, self.site.block)).into_iter().flatten();
        let parts = |&(phi, input): &(ValueId, ValueId)| {
            let states = self.analysis.is_partial(phi).then(|| self.states_of(input));
            self.values[input].iter().copied().chain(states.into_iter().flatten())
        };
        (self.block_of(target), inputs.flat_map(parts).map(BlockArg::from).collect())
    }

    pub(super) fn terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Br(target) => {
                self.keep_for_debugger();
                let (target, arguments) = self.edge(target);
                self.emit.ins().jump(target, &arguments);
            }
            Terminator::Cbr(condition, yes, no) => {
                let (condition, yes, no) = (self.scalar(condition), self.edge(yes), self.edge(no));
                self.emit.ins().brif(condition, yes.0, &yes.1, no.0, &no.1);
            }
            Terminator::Switch { value, default, ref cases } => self.switch(value, default, cases),
            Terminator::Ret(value) => self.ret(value),
            Terminator::TailCall(callee, ref arguments) => self.tail_call(callee, arguments),
            Terminator::Trap(_) => {
                if self.site.block != self.function.entry {
                    let block = self.current_block();
                    self.emit.func.layout.set_cold(block);
                }
                self.mark(StaticFault::Cause(Cause::Explicit));
                self.emit.ins().trap(TRAP);
            }
        }
    }

    fn ret(&mut self, value: Option<ValueId>) {
        let mut words = Vec::new();
        match (value, self.frame.result) {
            (Some(value), Some(result)) => self.copy_value(result, self.pointer(value), self.type_of(value)),
            (Some(value), None) => internal::flatten(&mut self.emit, &self.values[value], &mut words),
            (None, _) => {}
        }
        self.end_locals();
        self.emit.ins().return_(&words);
    }
}
