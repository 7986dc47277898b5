//! One walk down the dominator tree that folds instructions, replaces repeated ones, and decides the checks
//! and branches whose outcome follows from what dominates them.
//!
//! What was replaced is left for the removal of dead code. Keeps the graph unless it says otherwise.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8, I64};
use cranelift_codegen::ir::{Block, FuncRef, Function, Inst, InstructionData, Opcode, Type, Value, ValueDef};
use runtime::Routine;
use runtime::memory::state::SEAL_TAG;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::facts::Facts;
use super::range::Range;
use super::replacements::Replacements;
use super::{idioms, readonly};
use crate::clif::analysis::inspect::{
    Values, binary, comparison, constant, definition, destinations, is_pure, is_signed, is_word,
    signed_constant,
};
use crate::clif::analysis::{Edge, Graph, Inputs, dominators};
use crate::clif::edit::{Constants, Folded, always_take, fold, move_before};
use crate::clif::{Body, Callee, Intrinsic, Need, Operation};

/// Tells whether it turned a branch into a jump.
pub fn run(body: &mut Body, graph: &Graph) -> bool {
    let (inputs, capacity) = (Inputs::new(&body.func, graph), body.func.dfg.num_insts().min(1024) / 2);
    let mut walk = Walk {
        graph,
        tree: &dominators(&body.func),
        replacements: Replacements::of_trivial_parameters(&body.func, graph, &inputs),
        inputs: &inputs,
        facts: Facts::default(),
        constants: Constants::default(),
        computed: FxHashMap::with_capacity_and_hasher(capacity, Default::default()),
        called: FxHashMap::default(),
        taken: SecondaryMap::new(),
        skipped: EntitySet::new(),
        body,
    };
    walk.all_blocks();
    let mut decided = false;
    for &edge in walk.taken.values().flatten() {
        always_take(&mut walk.body.func, edge);
        decided = true;
    }
    decided
}

struct Walk<'a> {
    body: &'a mut Body,
    graph: &'a Graph,
    tree: &'a DominatorTree,
    inputs: &'a Inputs,
    replacements: Replacements,
    facts: Facts,
    constants: Constants,
    /// The latest instruction of each form. One that does not dominate the walk's place never will again.
    computed: FxHashMap<(InstructionData, Type), Inst>,
    called: FxHashMap<(FuncRef, Values), Inst>,
    /// The edge that a block is known to leave by.
    taken: SecondaryMap<Block, Option<Edge>>,
    /// The blocks that turned out to be unreachable.
    skipped: EntitySet<Block>,
}

impl Walk<'_> {
    fn all_blocks(&mut self) {
        let mut work = vec![(self.graph.order()[0], self.facts.level(), true)];
        while let Some((block, level, parent_runs)) = work.pop() {
            self.facts.return_to(level);
            let runs = parent_runs && self.is_entered(block);
            if runs {
                self.enter(block);
                let mut next = self.body.func.layout.first_inst(block);
                while let Some(inst) = next {
                    next = self.body.func.layout.next_inst(inst);
                    self.instruction(block, inst);
                }
            } else {
                self.skipped.insert(block);
            }
            // In reverse postorder, so that a block follows its predecessors.
            let (level, first) = (self.facts.level(), work.len());
            work.extend(self.tree.children(block).map(|child| (child, level, runs)));
            work[first..].sort_unstable_by_key(|child| std::cmp::Reverse(self.graph.rank(child.0)));
        }
    }

    fn is_open(&self, edge: Edge) -> bool {
        !self.skipped.contains(edge.from) && self.taken[edge.from].is_none_or(|taken| taken == edge)
    }

    fn is_entered(&self, block: Block) -> bool {
        let edges = self.graph.incoming(block);
        edges.is_empty()
            || edges.iter().any(|&edge| self.is_open(edge) && !self.tree.block_dominates(block, edge.from))
    }

    fn enter(&mut self, block: Block) {
        let (func, edges) = (&self.body.func, self.graph.incoming(block));
        let mut forward = edges.iter().filter(|edge| !self.tree.block_dominates(block, edge.from));
        if let (Some(edge), None) = (forward.next(), forward.next())
            && let InstructionData::Brif { arg, .. } = func.dfg.insts[edge.branch]
        {
            self.facts.assume(func, arg, edge.index == 0);
        }
        // In an irreducible cycle, the only open edges may come from blocks that were not visited yet.
        let is_visited =
            |&edge: &Edge| self.graph.rank(edge.from) < self.graph.rank(block) && self.is_open(edge);
        if func.dfg.num_block_params(block) == 0 || !edges.iter().any(is_visited) {
            return;
        }
        let is_header = self.graph.closes_cycle(block);
        let open: SmallVec<[usize; 4]> = (0..edges.len()).filter(|&at| self.is_open(edges[at])).collect();
        for (position, &parameter) in func.dfg.block_params(block).iter().enumerate() {
            let inputs = || open.iter().map(|&at| self.inputs.of(block, position)[at]);
            self.replacements.merge(parameter, inputs());
            if !is_header && is_word(func.dfg.value_type(parameter)) {
                let mut ranges =
                    inputs().map(|input| self.facts.range(func, self.replacements.resolve(input)));
                let first = ranges.next().filter(|range| !range.is_full());
                let all = first.and_then(|first| {
                    ranges.try_fold(first, |all, next| (!next.is_full()).then(|| all.union(next)))
                });
                all.into_iter().for_each(|range| self.facts.define(parameter, range));
            }
        }
    }

    fn instruction(&mut self, block: Block, inst: Inst) {
        self.body.func.dfg.map_inst_values(inst, |value| self.replacements.resolve(value));
        let func = &self.body.func;
        match func.dfg.insts[inst] {
            InstructionData::Jump { .. } | InstructionData::Store { .. } => {}
            InstructionData::UnaryImm { imm, .. } => self.constant(inst, imm.bits() as u64),
            InstructionData::UnaryIeee32 { imm, .. } => self.constant(inst, imm.bits().into()),
            InstructionData::UnaryIeee64 { imm, .. } => self.constant(inst, imm.bits()),
            InstructionData::Brif { arg, .. } => self.branch(block, inst, arg),
            InstructionData::BranchTable { arg, .. } => {
                let entries = destinations(func, inst).len() as u64 - 1;
                let index = |entry| if entry < entries { entry as usize + 1 } else { 0 };
                let known = self.facts.range(func, arg).single();
                self.taken[block] =
                    known.map(|entry| Edge { from: block, branch: inst, index: index(entry) });
            }
            InstructionData::Load { .. } if let Some(bits) = readonly::loaded(self.body, inst) => {
                let ty = func.dfg.ctrl_typevar(inst);
                if is_word(ty) || matches!(ty, F32 | F64) {
                    let known = self.constants.get(&mut self.body.func, ty, bits);
                    self.replace(inst, &[known]);
                }
            }
            InstructionData::CondTrap { opcode, arg, .. } => self.check(inst, arg, opcode == Opcode::Trapz),
            InstructionData::Call { func_ref, .. } => self.call(inst, func_ref),
            InstructionData::Unary { opcode: Opcode::Isplit, arg }
                if let Some(halves) = binary(func, arg, Opcode::Iconcat) =>
            {
                self.replace(inst, &halves);
            }
            _ if is_pure(self.body, inst) && func.dfg.has_results(inst) => self.computation(inst),
            _ => {}
        }
    }

    fn replace(&mut self, inst: Inst, values: &[Value]) {
        for (&result, &value) in self.body.func.dfg.inst_results(inst).iter().zip(values) {
            self.replacements.replace(result, value);
        }
        self.body.func.layout.remove_inst(inst);
    }

    fn move_to_entry(&mut self, inst: Inst) {
        let func = &mut self.body.func;
        if let Some(first) = func.layout.first_inst(self.graph.order()[0]).filter(|&first| first != inst) {
            move_before(func, inst, first);
        }
    }

    fn constant(&mut self, inst: Inst, bits: u64) {
        let dfg = &self.body.func.dfg;
        let result = dfg.first_result(inst);
        match self.constants.adopt(dfg.value_type(result), bits, result) {
            known if known == result => self.move_to_entry(inst),
            known => self.replace(inst, &[known]),
        }
    }

    fn computation(&mut self, inst: Inst) {
        let func = &mut self.body.func;
        let result = func.dfg.first_result(inst);
        let ty = func.dfg.value_type(result);
        let mut data = func.dfg.insts[inst];
        if func.dfg.inst_results(inst).len() == 1 {
            let rewritten = fold_with_facts(func, &self.facts, data, ty);
            data = match rewritten.unwrap_or(Folded::Instruction(data)) {
                Folded::Instruction(data) => match fold(func, &mut self.constants, data, ty) {
                    Folded::Instruction(data) => idioms::recognize(func, data, ty).unwrap_or(data),
                    Folded::Value(value) => return self.replace(inst, &[value]),
                },
                Folded::Value(value) => return self.replace(inst, &[value]),
            };
            func.dfg.insts[inst] = data;
            if let Some(range) = is_word(ty).then(|| self.facts.derive(func, data, ty)).flatten() {
                if let Some(bits) = range.single() {
                    let known = self.constants.get(func, ty, bits);
                    return self.replace(inst, &[known]);
                }
                self.facts.define(result, range);
            }
        }
        let earlier = self.computed.entry((data, ty)).or_insert(inst);
        if let Some(earlier) = reuse(func, self.tree, earlier, inst) {
            self.replace(inst, &earlier);
        } else if data.opcode() == Opcode::SymbolValue {
            self.move_to_entry(inst);
        }
    }

    fn call(&mut self, inst: Inst, reference: FuncRef) {
        if self.body.tables.callee(reference) == &Callee::Intrinsic(Intrinsic::Recover)
            && let Some(Operation::Recover { word }) = self.body.operation(inst)
            && constant(&self.body.func, word.states) == Some(SEAL_TAG)
        {
            return self.replace(inst, &[word.authority]);
        }
        let func = &mut self.body.func;
        let is_repeatable = match self.body.tables.callee(reference) {
            Callee::Intrinsic(Intrinsic::When(routine)) => {
                let condition = func.dfg.inst_args(inst)[0];
                if self.facts.truth(func, condition) == Some(false) {
                    func.layout.remove_inst(inst);
                } else if routine.always_traps() {
                    self.facts.assume(func, condition, false);
                }
                false
            }
            // A test for null would otherwise keep the local out of registers.
            Callee::Routine(Routine::Alloca) => {
                self.facts.define(func.dfg.first_result(inst), Range::between(I64, 1, i64::MAX.into()));
                false
            }
            callee => callee.effects().need == Need::Pure,
        };
        if is_repeatable {
            let earlier = self.called.entry((reference, func.dfg.inst_args(inst).into())).or_insert(inst);
            if let Some(earlier) = reuse(func, self.tree, earlier, inst) {
                self.replace(inst, &earlier);
            }
        }
    }

    fn check(&mut self, inst: Inst, condition: Value, passes_if: bool) {
        let func = &mut self.body.func;
        if self.facts.truth(func, condition) == Some(passes_if) {
            func.layout.remove_inst(inst);
        } else {
            self.facts.assume(func, condition, passes_if);
        }
    }

    /// A flag that a branch on it passes on is a constant there, which is what jump threading looks for.
    fn pass_outcome(&mut self, from: Block, branch: Inst, condition: Value) {
        let func = &mut self.body.func;
        let is_passed = func.dfg.inst_values(branch).skip(1).any(|value| value == condition);
        if is_passed
            && func.dfg.value_type(condition) == I8
            && self.facts.range(func, condition).bounds(false).1 <= 1
        {
            for index in 0..2 {
                let (edge, outcome) =
                    (Edge { from, branch, index }, self.constants.get(func, I8, 1 - index as u64));
                let arguments: Values = edge
                    .arguments(func)
                    .iter()
                    .map(|&it| if it == condition { outcome } else { it })
                    .collect();
                edge.redirect(func, edge.target(func), &arguments);
            }
        }
    }

    fn branch(&mut self, from: Block, branch: Inst, condition: Value) {
        self.pass_outcome(from, branch, condition);
        match self.facts.truth(&self.body.func, condition) {
            Some(truth) => self.taken[from] = Some(Edge { from, branch, index: usize::from(!truth) }),
            None if self.graph.closes_cycle(from) => _ = self.bound_counter(from, branch, condition),
            None => {}
        }
    }

    /// A counter that a loop's header tests before each step never wraps, so it stays on one side of its start.
    fn bound_counter(&mut self, header: Block, branch: Inst, condition: Value) -> Option<()> {
        let func = &self.body.func;
        let (cond, counter, limit) = comparison(func, condition)?;
        let ValueDef::Param(block, position) = func.dfg.value_def(counter) else { return None };
        let (&[first, second], &[a, b]) = (self.graph.incoming(block), self.inputs.of(block, position))
        else {
            return None;
        };
        let is_back = |edge: Edge| self.tree.block_dominates(header, edge.from);
        let (back, start, next) = match (is_back(first), is_back(second)) {
            (true, false) => (first, b, a),
            (false, true) => (second, a, b),
            _ => return None,
        };
        let stays = |&index: &usize| {
            let target = Edge { from: header, branch, index }.target(func);
            self.graph.incoming(target).len() == 1 && self.tree.block_dominates(target, back.from)
        };
        let cond = if (0..2).find(stays)? == 0 { cond } else { cond.complement() };
        let ty = func.dfg.value_type(counter);
        let InstructionData::Binary { opcode, args: [stepped, step] } = definition(func, next)? else {
            return None;
        };
        if block != header || !is_word(ty) || self.replacements.resolve(stepped) != counter {
            return None;
        }
        let step = match opcode {
            Opcode::Iadd => i128::from(signed_constant(func, step)?),
            Opcode::Isub => -i128::from(signed_constant(func, step)?),
            _ => return None,
        };
        let signed = is_signed(cond);
        let inside = self.facts.range(func, limit).satisfying(cond)?;
        let ((low, high), (least, greatest)) = (inside.bounds(signed), inside.limits(signed));
        let start = self.facts.range(func, self.replacements.resolve(start)).bounds(signed);
        let (low, high) = match step {
            1.. if high + step <= greatest => (start.0, start.1.max(high + step)),
            ..=-1 if low + step >= least => (start.0.min(low + step), start.1),
            _ => return None,
        };
        self.facts.narrow(func, counter, Range::between(ty, low, high));
        Some(())
    }
}

/// The results of the earlier instruction, if it dominates; otherwise the new one takes its place.
fn reuse(func: &Function, tree: &DominatorTree, earlier: &mut Inst, inst: Inst) -> Option<Values> {
    let blocks = func.layout.inst_block(*earlier).zip(func.layout.inst_block(inst));
    if *earlier != inst && blocks.is_some_and(|(above, block)| tree.block_dominates(above, block)) {
        return Some(func.dfg.inst_results(*earlier).into());
    }
    *earlier = inst;
    None
}

/// Rewrites that hold because of what is known about the operands.
fn fold_with_facts(func: &Function, facts: &Facts, data: InstructionData, ty: Type) -> Option<Folded> {
    use Opcode::*;
    let highest = |value| facts.range(func, value).bounds(false).1;
    match data {
        InstructionData::Ternary { opcode: Select, args: [condition, yes, no] } => {
            Some(Folded::Value(if facts.truth(func, condition)? { yes } else { no }))
        }
        InstructionData::Binary { opcode: opcode @ (Sdiv | Srem), args }
            if is_word(ty) && args.iter().all(|&arg| facts.is_natural(func, arg)) =>
        {
            let opcode = if opcode == Sdiv { Udiv } else { Urem };
            Some(Folded::Instruction(InstructionData::Binary { opcode, args }))
        }
        InstructionData::Binary { opcode: Band, args: [value, bits] } => {
            let bits = i128::from(constant(func, bits)?);
            (bits & (bits + 1) == 0 && highest(value) <= bits).then_some(Folded::Value(value))
        }
        InstructionData::IntCompare { cond: IntCC::NotEqual, args: [value, zero], .. } => {
            let is_flag =
                func.dfg.value_type(value) == I8 && constant(func, zero)? == 0 && highest(value) <= 1;
            is_flag.then_some(Folded::Value(value))
        }
        _ => None,
    }
}
