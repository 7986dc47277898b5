//! An IR function while it is written.

use ir::{Block, BlockId, Id, Instruction, Location, Op, Table, Terminator, ValueDefinition, ValueId};

/// Blocks are kept in the order in which they start, so a jump forwards names a target that is only a
/// promise. [`Draft::finish`] replaces each with its block.
pub(super) struct Draft {
    pub values: Table<ValueId, ValueDefinition>,
    /// Given to what is emitted next.
    pub location: Location,
    blocks: Table<BlockId, Block>,
    /// Those of the block at hand, which gets a list of just the right size when it ends.
    instructions: Vec<Instruction>,
    allocas: Vec<Instruction>,
    promised: Vec<BlockId>,
}

impl Draft {
    /// `steps` is the number of TACKY instructions that it will stand for.
    pub fn new(location: Location, steps: usize) -> Self {
        let (values, blocks) = (Table::with_capacity(2 * steps), Table::with_capacity(steps / 3 + 1));
        let mut draft = Draft {
            values,
            location,
            blocks,
            instructions: Vec::with_capacity(32),
            allocas: Vec::with_capacity(32),
            promised: Vec::with_capacity(steps / 3 + 1),
        };
        let entry = draft.promise();
        draft.start(entry, "entry");
        draft
    }

    /// A target for terminators, which must be started later.
    pub fn promise(&mut self) -> BlockId {
        self.promised.push(BlockId::from_raw(0));
        BlockId::from_raw(self.promised.len() as u32 - 1)
    }

    /// Starts a promised block. The one before it runs into it, unless it has ended.
    pub fn start(&mut self, promise: BlockId, name: &'static str) {
        if self.blocks.entries().last().is_some_and(|block| block.terminator.is_none()) {
            self.end(Terminator::Br(promise));
        }
        self.promised[promise.raw() as usize] = self.blocks.push(Block {
            number: self.blocks.len() as u32,
            name: name.into(),
            instructions: Vec::new(),
            terminator: None,
            terminator_location: self.location,
        });
    }

    /// The block at hand, as a phi names it.
    pub fn current(&self) -> BlockId {
        BlockId::from_raw(self.blocks.len() as u32 - 1)
    }

    pub fn end(&mut self, terminator: Terminator) {
        let current = self.current();
        let block = &mut self.blocks[current];
        (block.terminator, block.terminator_location) = (Some(terminator), self.location);
        block.instructions.reserve_exact(self.instructions.len());
        block.instructions.append(&mut self.instructions);
    }

    pub fn new_value(&mut self, ty: ir::Type) -> ValueId {
        self.values.push(ValueDefinition { number: self.values.len() as u32, ty })
    }

    pub fn type_of(&self, value: ValueId) -> &ir::Type {
        &self.values[value].ty
    }

    fn push(&mut self, result: Option<ValueId>, op: Op) {
        self.instructions.push(Instruction { result, op, location: self.location });
    }

    pub fn value(&mut self, op: Op, ty: ir::Type) -> ValueId {
        let result = self.new_value(ty);
        self.push(Some(result), op);
        result
    }

    pub fn effect(&mut self, op: Op) {
        self.push(None, op);
    }

    /// An `alloca` at the start of the entry block. `ty` is the pointer's type.
    pub fn alloca(&mut self, ty: ir::Type, align: u32, location: Location) -> ValueId {
        let result = self.new_value(ty);
        self.allocas.push(Instruction { result: Some(result), op: Op::Alloca { align }, location });
        result
    }

    pub fn finish(mut self) -> (Table<ValueId, ValueDefinition>, Table<BlockId, Block>) {
        let keep = |target: &mut BlockId| *target = self.promised[target.raw() as usize];
        for block in self.blocks.entries_mut() {
            match &mut block.terminator {
                Some(Terminator::Br(target)) => keep(target),
                Some(Terminator::Cbr(_, yes, no)) => [yes, no].into_iter().for_each(keep),
                Some(Terminator::Switch { default, cases, .. }) => {
                    cases.iter_mut().map(|(_, target)| target).chain([default]).for_each(keep)
                }
                _ => {}
            }
        }
        let entry = &mut self.blocks.entries_mut()[0].instructions;
        *entry = self.allocas.drain(..).chain(entry.drain(..)).collect();

        (self.values, self.blocks)
    }
}
