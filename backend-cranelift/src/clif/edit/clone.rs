//! Copies of blocks, within a body or from another.

use cranelift_codegen::ir::instructions::InstructionMapper;
use cranelift_codegen::ir::{
    Block, BlockCall, Constant, DynamicStackSlot, ExceptionTable, FuncRef, GlobalValue, Immediate, Inst,
    JumpTable, JumpTableData, MemFlags, SigRef, SourceLoc, StackSlot, Value, ValueList,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::clif::analysis::Edge;
use crate::clif::analysis::inspect::{Values, terminator};
use crate::clif::{Body, Mark, MarkId};

/// What became of each block and value. Anything that was not copied stands for itself.
#[derive(Default)]
pub struct Copied {
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
    /// Each instruction with its copy, in order.
    pub instructions: Vec<(Inst, Inst)>,
}

impl Copied {
    /// The copy of a block.
    pub fn block(&self, block: Block) -> Block {
        self.blocks.get(&block).copied().unwrap_or(block)
    }

    /// The copy of a value.
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// The copy of an edge that leaves a copied block.
    pub fn edge(&self, body: &Body, edge: Edge) -> Edge {
        let from = self.block(edge.from);
        Edge { from, branch: terminator(&body.func, from), index: edge.index }
    }
}

/// Copies all blocks of `callee` into `body`, with marks that say they were inlined at `call`. Nothing leads
/// to the copy yet, and it still has its `return`s. The callee holds no aliases.
pub fn import(body: &mut Body, callee: &Body, call: Option<MarkId>) -> Copied {
    let blocks: Vec<Block> = callee.func.layout.blocks().collect();
    let foreign = Foreign { body: callee, call, marks: FxHashMap::default(), slots: FxHashMap::default() };
    Cloner { body, foreign: Some(foreign), copied: Copied::default() }.run(&blocks)
}

/// Copies blocks of the body. Edges among them lead to the copies, and other edges where they led.
pub(super) fn duplicate(body: &mut Body, blocks: &[Block]) -> Copied {
    Cloner { body, foreign: None, copied: Copied::default() }.run(blocks)
}

/// Appends copies of a run of instructions to a block.
pub fn repeat(body: &mut Body, run: &[Inst], block: Block) {
    let mut cloner = Cloner { body, foreign: None, copied: Copied::default() };
    run.iter().for_each(|&inst| cloner.copy_instruction(inst, block));
    cloner.finish();
}

struct Foreign<'a> {
    body: &'a Body,
    call: Option<MarkId>,
    marks: FxHashMap<MarkId, MarkId>,
    slots: FxHashMap<StackSlot, StackSlot>,
}

struct Cloner<'a> {
    body: &'a mut Body,
    foreign: Option<Foreign<'a>>,
    copied: Copied,
}

impl Cloner<'_> {
    fn source(&self) -> &Body {
        self.foreign.as_ref().map_or(self.body, |foreign| foreign.body)
    }

    fn run(mut self, blocks: &[Block]) -> Copied {
        for &block in blocks {
            self.copy_block(block);
        }
        for &block in blocks {
            let copy = self.copied.block(block);
            let mut next = self.source().func.layout.first_inst(block);
            while let Some(inst) = next {
                self.copy_instruction(inst, copy);
                next = self.source().func.layout.next_inst(inst);
            }
        }
        self.finish()
    }

    /// Operands come last, so that the order of the blocks does not matter.
    fn finish(self) -> Copied {
        let Cloner { body, copied, .. } = self;
        for &(_, copy) in &copied.instructions {
            body.func.dfg.map_inst_values(copy, |value| copied.value(value));
        }
        copied
    }

    fn copy_block(&mut self, block: Block) {
        let copy = self.body.func.dfg.make_block();
        self.body.func.layout.append_block(copy);
        if self.source().func.layout.is_cold(block) {
            self.body.func.layout.set_cold(copy);
        }
        self.copied.blocks.insert(block, copy);
        for parameter in Values::from(self.source().func.dfg.block_params(block)) {
            let ty = self.source().func.dfg.value_type(parameter);
            self.copied.values.insert(parameter, self.body.func.dfg.append_block_param(copy, ty));
        }
    }

    fn copy_instruction(&mut self, inst: Inst, block: Block) {
        let source = &self.source().func;
        let (data, ty, location) =
            (source.dfg.insts[inst], source.dfg.ctrl_typevar(inst), source.srcloc(inst));
        let results = Values::from(source.dfg.inst_results(inst));
        let (data, location) = (data.map(&mut *self), self.location(location));
        let func = &mut self.body.func;
        let copy = func.dfg.make_inst(data);
        func.dfg.make_inst_results(copy, ty);
        func.layout.append_inst(copy, block);
        if !location.is_default() {
            func.set_srcloc(copy, location);
        }
        self.copied.values.extend(results.into_iter().zip(func.dfg.inst_results(copy).iter().copied()));
        self.copied.instructions.push((inst, copy));
    }

    fn location(&mut self, location: SourceLoc) -> SourceLoc {
        let (Some(foreign), Some(mark)) = (&mut self.foreign, MarkId::of(location)) else { return location };
        let marks = &foreign.body.tables.marks;
        let chain = std::iter::successors(Some(mark), |&mark| marks[mark].inlined_at);
        let missing: SmallVec<[MarkId; 4]> =
            chain.take_while(|mark| !foreign.marks.contains_key(mark)).collect();
        for mark in missing.into_iter().rev() {
            let inlined_at = marks[mark].inlined_at.map(|call| foreign.marks[&call]).or(foreign.call);
            foreign.marks.insert(mark, self.body.tables.marks.push(Mark { inlined_at, ..marks[mark] }));
        }
        foreign.marks[&mark].location()
    }
}

impl InstructionMapper for Cloner<'_> {
    fn map_value(&mut self, value: Value) -> Value {
        self.source().func.dfg.resolve_aliases(value)
    }

    fn map_value_list(&mut self, list: ValueList) -> ValueList {
        let dfg = &self.source().func.dfg;
        let values: Values =
            list.as_slice(&dfg.value_lists).iter().map(|&value| dfg.resolve_aliases(value)).collect();
        ValueList::from_slice(&values, &mut self.body.func.dfg.value_lists)
    }

    fn map_block(&mut self, block: Block) -> Block {
        self.copied.block(block)
    }

    fn map_block_call(&mut self, call: BlockCall) -> BlockCall {
        let dfg = &self.source().func.dfg;
        let block = self.copied.block(call.block(&dfg.value_lists));
        let arguments: SmallVec<[_; 8]> = call
            .args(&dfg.value_lists)
            .map(|argument| argument.map_value(|value| dfg.resolve_aliases(value)))
            .collect();
        BlockCall::new(block, arguments, &mut self.body.func.dfg.value_lists)
    }

    fn map_jump_table(&mut self, table: JumpTable) -> JumpTable {
        let calls = self.source().func.dfg.jump_tables[table].all_branches().to_vec();
        let calls: Vec<BlockCall> = calls.into_iter().map(|call| self.map_block_call(call)).collect();
        self.body.func.create_jump_table(JumpTableData::new(calls[0], &calls[1..]))
    }

    fn map_global_value(&mut self, global: GlobalValue) -> GlobalValue {
        let Some(Foreign { body: source, .. }) = self.foreign else { return global };
        self.body.tables.declare_symbol(&mut self.body.func, source.tables.symbol(global).clone())
    }

    fn map_func_ref(&mut self, reference: FuncRef) -> FuncRef {
        let Some(Foreign { body: source, .. }) = self.foreign else { return reference };
        let signature = || source.func.dfg.signatures[source.func.dfg.ext_funcs[reference].signature].clone();
        let callee = source.tables.callee(reference).clone();
        self.body.tables.declare_callee(&mut self.body.func, callee, signature)
    }

    fn map_sig_ref(&mut self, signature: SigRef) -> SigRef {
        let Some(Foreign { body: source, .. }) = self.foreign else { return signature };
        self.body.func.import_signature(source.func.dfg.signatures[signature].clone())
    }

    fn map_stack_slot(&mut self, slot: StackSlot) -> StackSlot {
        let Some(Foreign { body: source, slots, .. }) = &mut self.foreign else { return slot };
        let data = &source.func.sized_stack_slots[slot];
        *slots.entry(slot).or_insert_with(|| self.body.func.create_sized_stack_slot(data.clone()))
    }

    fn map_constant(&mut self, constant: Constant) -> Constant {
        let Some(Foreign { body: source, .. }) = self.foreign else { return constant };
        self.body.func.dfg.constants.insert(source.func.dfg.constants.get(constant).clone())
    }

    fn map_immediate(&mut self, immediate: Immediate) -> Immediate {
        let Some(Foreign { body: source, .. }) = self.foreign else { return immediate };
        self.body.func.dfg.immediates.push(source.func.dfg.immediates[immediate].clone())
    }

    fn map_mem_flags(&mut self, flags: MemFlags) -> MemFlags {
        let Some(Foreign { body: source, .. }) = self.foreign else { return flags };
        // A region tells accesses of one body apart, and means nothing in another.
        let mut data = source.func.dfg.mem_flags[flags];
        data.set_alias_region(None);
        self.body.func.dfg.mem_flags.insert(data).expect("flags without a region are few")
    }

    fn map_exception_table(&mut self, _: ExceptionTable) -> ExceptionTable {
        unreachable!("translation emits no `try_call`")
    }

    fn map_dynamic_stack_slot(&mut self, _: DynamicStackSlot) -> DynamicStackSlot {
        unreachable!("translation emits no dynamic vectors")
    }
}
