//! Making a failing module small.

use std::collections::HashSet;

use ir::{
    BlockId, Callee, Constant, Function, FunctionId, Initializer, Module, Op, Piece, Table, Terminator,
    UnaryOp, VerifiedModule,
};

/// A smaller module for which `fails` still holds. It must hold for `module`.
///
/// Functions keep their names. The edits change what the module does, so `fails` must bound the steps
/// that it runs.
pub fn shrink(module: VerifiedModule, fails: impl FnMut(&VerifiedModule) -> bool) -> VerifiedModule {
    let mut shrinker = Shrinker { best: module, fails, improved: true };
    while std::mem::take(&mut shrinker.improved) {
        for id in shrinker.best.declarations.ids().rev() {
            shrinker.attempt(|module| remove_function(module, id));
        }
        for body in (0..shrinker.best.functions.len()).rev() {
            // A model must stay like the function that it stands for.
            if crate::is_model(&shrinker.best.declarations[shrinker.best.functions[body].id]) {
                continue;
            }
            shrinker.shorten_paths(body);
            shrinker.remove_instructions(body);
            shrinker.attempt(|module| merge_blocks(&mut module.functions[body]));
        }
    }
    shrinker.best
}

struct Shrinker<F> {
    best: VerifiedModule,
    fails: F,
    improved: bool,
}

impl<F: FnMut(&VerifiedModule) -> bool> Shrinker<F> {
    /// Keeps the edit if it changes something, and the module still verifies and fails.
    fn attempt(&mut self, edit: impl FnOnce(&mut Module)) {
        let mut module = Module::clone(&self.best);
        edit(&mut module);
        if module != *self.best
            && let Ok(module) = module.verify()
            && (self.fails)(&module)
        {
            (self.best, self.improved) = (module, true);
        }
    }

    /// Replaces terminators by a trap, or by a jump to one of their targets.
    fn shorten_paths(&mut self, body: usize) {
        for block in self.best.functions[body].blocks.ids() {
            let Some(old) = self.best.functions[body].blocks.get(block) else { break };
            let mut targets: Vec<_> = old.terminator.iter().flat_map(Terminator::successors).collect();
            targets.sort_unstable();
            targets.dedup();
            let jumps = targets.into_iter().map(Terminator::Br);
            let count = self.best.functions[body].blocks.len();
            for new in [Terminator::Trap("cut".into())].into_iter().chain(jumps) {
                self.attempt(|module| {
                    module.functions[body].blocks[block].terminator = Some(new);
                    remove_unreachable(&mut module.functions[body]);
                });
                let blocks = &self.best.functions[body].blocks;
                if blocks.len() != count || matches!(blocks[block].terminator, Some(Terminator::Trap(_))) {
                    break;
                }
            }
        }
    }

    /// Drops runs of instructions, long ones first, and then shortens single ones.
    fn remove_instructions(&mut self, body: usize) {
        let size = |module: &Module| instructions(&module.functions[body]).count();
        let mut run = size(&self.best).next_power_of_two();
        while run > 0 {
            for start in (0..size(&self.best)).step_by(run).rev() {
                self.attempt(|module| drop_instructions(&mut module.functions[body], start..start + run));
            }
            run /= 2;
        }
        for position in 0..size(&self.best) {
            for choice in 0..3 {
                self.attempt(|module| simplify(&mut module.functions[body], position, choice));
            }
        }
    }
}

fn instructions(function: &Function) -> impl Iterator<Item = &ir::Instruction> {
    function.blocks.entries().iter().flat_map(|block| &block.instructions)
}

/// Drops those of the instructions whose results nothing else needs.
fn drop_instructions(function: &mut Function, positions: std::ops::Range<usize>) {
    let terminators = function.blocks.entries().iter().filter_map(|block| block.terminator.as_ref());
    let mut needed: HashSet<_> = terminators.flat_map(Terminator::operands).collect();
    let stays = |position: usize, instruction: &ir::Instruction, needed: &HashSet<_>| {
        !positions.contains(&position) || instruction.result.is_some_and(|result| needed.contains(&result))
    };
    let all: Vec<_> = instructions(function).enumerate().collect();
    let mut known = usize::MAX;
    while std::mem::replace(&mut known, needed.len()) != needed.len() {
        for &(position, instruction) in all.iter().rev() {
            if stays(position, instruction, &needed) {
                instruction.op.for_each_operand(|operand| _ = needed.insert(operand));
            }
        }
    }
    let mut positions = 0..;
    for block in function.blocks.entries_mut() {
        block
            .instructions
            .retain(|instruction| positions.next().is_some_and(|at| stays(at, instruction, &needed)));
    }
}

/// Turns an instruction into the constant 1, or into a copy of one of its operands.
fn simplify(function: &mut Function, position: usize, choice: usize) {
    let mut all = function.blocks.entries_mut().iter_mut().flat_map(|block| &mut block.instructions);
    let Some(ir::Instruction { result: Some(result), op, .. }) = all.nth(position) else { return };
    let ty = &function.values[*result].ty;
    let mut alike = Vec::new();
    op.for_each_operand(|operand| alike.extend((function.values[operand].ty == *ty).then_some(operand)));
    let simpler = match choice {
        _ if matches!(op, Op::Const(_)) => None,
        0 => Constant::from_bits(ty.clone(), 1).map(|one| Op::Const(Box::new(one))),
        _ => alike.get(choice - 1).map(|&operand| Op::Unary(UnaryOp::Mov, operand)),
    };
    if let Some(simpler) = simpler {
        *op = simpler;
    }
}

fn successors(function: &Function, block: BlockId) -> impl Iterator<Item = BlockId> {
    function.blocks[block].terminator.iter().flat_map(Terminator::successors)
}

/// Appends each block to its only predecessor, where that jumps nowhere else.
fn merge_blocks(function: &mut Function) {
    for block in function.blocks.ids() {
        while let Some(Terminator::Br(next)) = function.blocks[block].terminator
            && next != block
            && function.blocks.ids().flat_map(|id| successors(function, id)).filter(|&id| id == next).count()
                == 1
        {
            let mut moved = std::mem::take(&mut function.blocks[next].instructions);
            for instruction in &mut moved {
                if let Op::Phi(inputs) = &instruction.op {
                    instruction.op = Op::Unary(UnaryOp::Mov, inputs[0].0);
                }
            }
            function.blocks[block].instructions.append(&mut moved);
            function.blocks[block].terminator = function.blocks[next].terminator.take();
            for instruction in function.blocks.entries_mut().iter_mut().flat_map(|it| &mut it.instructions) {
                if let Op::Phi(inputs) = &mut instruction.op {
                    inputs.iter_mut().filter(|input| input.1 == next).for_each(|input| input.1 = block);
                }
            }
        }
    }
    remove_unreachable(function);
}

/// Removes unreachable blocks, and the phi inputs of edges that no longer exist.
fn remove_unreachable(function: &mut Function) {
    let (mut edges, mut reached) = (HashSet::new(), HashSet::from([function.entry]));
    let mut pending = vec![function.entry];
    while let Some(block) = pending.pop() {
        edges.extend(successors(function, block).map(|target| (block, target)));
        pending.extend(successors(function, block).filter(|&target| reached.insert(target)));
    }
    let old_ids = function.blocks.ids().filter(|id| reached.contains(id)).collect::<Vec<_>>();
    let renamed = retain(&mut function.blocks, |id| reached.contains(&id));
    function.entry = renamed[function.entry];
    for (block, old_id) in function.blocks.entries_mut().iter_mut().zip(old_ids) {
        for instruction in &mut block.instructions {
            if let Op::Phi(inputs) = &mut instruction.op {
                let live = inputs.iter().filter(|input| edges.contains(&(input.1, old_id)));
                *inputs = live.map(|&(value, from)| (value, renamed[from])).collect();
            }
        }
        let targets = match &mut block.terminator {
            Some(Terminator::Br(target)) => vec![target],
            Some(Terminator::Cbr(_, yes, no)) => vec![yes, no],
            Some(Terminator::Switch { default, cases, .. }) => {
                cases.iter_mut().map(|case| &mut case.1).chain([default]).collect()
            }
            _ => Vec::new(),
        };
        targets.into_iter().for_each(|target| *target = renamed[*target]);
    }
}

/// Removes a function. What still names it then names nothing, and does not verify.
fn remove_function(module: &mut Module, id: FunctionId) {
    module.functions.retain(|function| function.id != id);
    let renamed = retain(&mut module.declarations, |other| other != id);
    for function in &mut module.functions {
        function.id = renamed[function.id];
        for instruction in function.blocks.entries_mut().iter_mut().flat_map(|block| &mut block.instructions)
        {
            if let Op::Call(Callee::Direct(id), _) | Op::FunctionAddr(id) = &mut instruction.op {
                *id = renamed[*id];
            }
        }
    }
    for item in module.storage.entries_mut() {
        let Initializer::Image(pieces) = &mut item.initializer else { continue };
        for (_, piece) in pieces {
            if let Piece::Function(id) = piece {
                *id = renamed[*id];
            }
        }
    }
}

/// Keeps some entries, and gives the new id of each old one; for a removed one, an id outside the table.
fn retain<K: ir::Id, V: Clone>(table: &mut Table<K, V>, keep: impl Fn(K) -> bool) -> Table<K, K> {
    let mut kept = Table::starting_at(table.ids().next().map_or(0, K::raw));
    let mut renamed = table.map(|_| table.next_id());
    for (id, entry) in table.iter().filter(|(id, _)| keep(*id)) {
        renamed[id] = kept.push(entry.clone());
    }
    *table = kept;
    renamed
}
