//! Starts locals where their block is entered, and ends them on every edge that leaves it.

use std::ops::Range;

use super::*;

/// A jump that ends more locals than this shares the code for it, so that the code stays linear in size.
const MAX_ENDED_IN_PLACE: usize = 4;

/// A block inside a function's body. Blocks are listed in the order in which they open.
pub(super) struct Scope {
    pub parent: Option<usize>,
    pub instructions: Range<usize>,
    /// Those that must end with it.
    pub locals: Vec<VariableId>,
}

/// Adds `Begin` and `End` to a finished body.
pub(super) fn mark(body: &mut Body, mut scopes: Vec<Scope>) {
    if scopes.iter().all(|scope| scope.locals.is_empty()) {
        return;
    }
    let positions = body.label_positions();
    let fresh_until = hoist(body, &positions, &mut scopes);
    scopes.retain(|scope| !scope.locals.is_empty() && !scope.instructions.is_empty());

    let old = std::mem::take(&mut body.instructions);
    let mut marker =
        LifetimeMarker { body, positions, open: Vec::new(), selector: None, pos: Pos::default() };
    let (mut scopes, mut moved_to) = (scopes.into_iter().peekable(), Vec::with_capacity(old.len()));
    for (position, (instruction, pos)) in old.into_iter().enumerate() {
        moved_to.push(marker.body.instructions.len());
        marker.pos = pos;
        while let Some(scope) = scopes.next_if(|scope| scope.instructions.start == position) {
            marker.enter(scope);
        }
        match instruction {
            Instruction::Uninitialize(variable) if position < fresh_until[variable] => {}
            Instruction::Jump(target) => marker.jump(target),
            Instruction::Switch(value, cases, default) => marker.switch(value, cases, default),
            // A conditional jump stays within its statement, and a return ends every local by itself.
            Instruction::JumpIfZero(..)
            | Instruction::JumpIfNotZero(..)
            | Instruction::Return(_)
            | Instruction::Trap(_)
            | straight_line!() => marker.emit(instruction),
        }
        while let Some(open) = marker.open.pop_if(|open| open.scope.instructions.end == position + 1) {
            marker.leave(open);
        }
    }
    body.move_scopes(&moved_to);
}

/// Lets the locals of each block that a jump enters last as long as the call, so that an interpreter's loop does not
/// make them anew in every turn. Gives for each variable the first named label of its block: a declaration before that
/// finds the variable just begun.
fn hoist(body: &Body, positions: &Table<Label, usize>, scopes: &mut [Scope]) -> Table<VariableId, usize> {
    let mut incoming = vec![IncomingJumps::NONE; body.instructions.len()];
    for (source, (instruction, _)) in body.instructions.iter().enumerate() {
        for label in instruction.targets() {
            let first_named = body.labels[label].as_ref().map_or(usize::MAX, |_| positions[label]);
            incoming[positions[label]].join(IncomingJumps { first: source, last: source, first_named });
        }
    }
    let mut inside = vec![IncomingJumps::NONE; scopes.len()];
    let (mut next, mut open) = (0, Vec::new());
    for (position, &here) in incoming.iter().enumerate() {
        while scopes.get(next).is_some_and(|scope| scope.instructions.start == position) {
            open.push(next);
            next += 1;
        }
        while open.pop_if(|&mut scope| scopes[scope].instructions.end <= position).is_some() {}
        open.last().into_iter().for_each(|&scope| inside[scope].join(here));
    }
    for (index, scope) in scopes.iter().enumerate().rev() {
        let own = inside[index];
        scope.parent.into_iter().for_each(|parent| inside[parent].join(own));
    }

    let mut fresh_until = body.variables.map(|_| 0);
    for (scope, IncomingJumps { first, last, first_named }) in scopes.iter_mut().zip(inside) {
        if first >= scope.instructions.start && last < scope.instructions.end {
            scope.locals.iter().for_each(|&local| fresh_until[local] = first_named);
        } else {
            scope.locals.clear();
        }
    }
    fresh_until
}

/// The jumps to some labels.
#[derive(Clone, Copy)]
struct IncomingJumps {
    /// The positions of the first and the last of them.
    first: usize,
    last: usize,
    /// The position of the first label with a name in the source, from where a `goto` may reach a declaration again.
    first_named: usize,
}

impl IncomingJumps {
    const NONE: IncomingJumps = IncomingJumps { first: usize::MAX, last: 0, first_named: usize::MAX };

    fn join(&mut self, other: IncomingJumps) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.first_named = self.first_named.min(other.first_named);
    }
}

/// A block whose locals have begun.
struct OpenScope {
    scope: Scope,
    /// How many locals have begun, its own included.
    live: usize,
    /// The shared code that ends its locals, and then goes where the selector says.
    exit: Option<Label>,
    /// Where that code may go without leaving another block.
    targets: Vec<Label>,
    /// The fewest blocks that a jump through that code leaves open.
    least_kept: usize,
}

struct LifetimeMarker<'a> {
    body: &'a mut Body,
    /// Where each label stood before anything was added.
    positions: Table<Label, usize>,
    open: Vec<OpenScope>,
    /// Holds the number of the label that a jump through shared code is bound for.
    selector: Option<VariableId>,
    pos: Pos,
}

impl LifetimeMarker<'_> {
    fn emit(&mut self, instruction: Instruction) {
        self.body.instructions.push((instruction, self.pos));
    }

    fn enter(&mut self, scope: Scope) {
        scope.locals.iter().for_each(|&local| self.emit(Instruction::Begin(local)));
        let live = self.live(self.open.len()) + scope.locals.len();
        self.open.push(OpenScope { scope, live, exit: None, targets: Vec::new(), least_kept: usize::MAX });
    }

    /// The number of locals in that many of the open blocks.
    fn live(&self, blocks: usize) -> usize {
        self.open[..blocks].last().map_or(0, |open| open.live)
    }

    /// How many of the open blocks hold a label.
    fn kept(&self, target: Label) -> usize {
        self.open.partition_point(|open| open.scope.instructions.contains(&self.positions[target]))
    }

    fn jump(&mut self, target: Label) {
        let kept = self.kept(target);
        if self.live(self.open.len()) - self.live(kept) <= MAX_ENDED_IN_PLACE {
            let ended = self.open[kept..].iter().flat_map(|open| &open.scope.locals).rev();
            self.body.instructions.extend(ended.map(|&local| (Instruction::End(local), self.pos)));
            return self.emit(Instruction::Jump(target));
        }
        self.open[kept].targets.push(target);
        let (selector, exit) = (self.selector(), self.exit(kept));
        self.emit(Instruction::Copy(constant(Scalar::U32, target.raw()), selector));
        self.emit(Instruction::Jump(exit));
    }

    /// The cases of a computed `goto` may leave blocks.
    fn switch(&mut self, value: Value, mut cases: Vec<(Constant, Label)>, default: Label) {
        let mut detours = Vec::new();
        for (_, target) in &mut cases {
            if self.kept(*target) < self.open.len() {
                let detour = self.body.labels.push(None);
                detours.push((detour, std::mem::replace(target, detour)));
            }
        }
        self.emit(Instruction::Switch(value, cases, default));
        for (detour, target) in detours {
            self.emit(Instruction::Label(detour));
            self.jump(target);
        }
    }

    fn selector(&mut self) -> VariableId {
        *self.selector.get_or_insert_with(|| self.body.scratch(Type::Scalar(Scalar::U32), 4, self.pos))
    }

    /// The shared code of the innermost block, for a jump that leaves `kept` blocks open.
    fn exit(&mut self, kept: usize) -> Label {
        let innermost = self.open.len() - 1;
        let open = &mut self.open[innermost];
        open.least_kept = open.least_kept.min(kept);
        *open.exit.get_or_insert_with(|| self.body.labels.push(None))
    }

    fn leave(&mut self, OpenScope { scope, exit, mut targets, least_kept, .. }: OpenScope) {
        let end_locals = |marker: &mut Self| {
            scope.locals.iter().rev().for_each(|&local| marker.emit(Instruction::End(local)));
        };
        end_locals(self);
        let Some(exit) = exit else { return };
        let after = self.body.labels.push(None);
        self.emit(Instruction::Jump(after));
        self.emit(Instruction::Label(exit));
        end_locals(self);
        targets.sort_unstable();
        targets.dedup();
        let default = if least_kept < self.open.len() { Some(self.exit(least_kept)) } else { targets.pop() };
        let cases =
            targets.into_iter().map(|target| (Constant::new(Scalar::U32, target.raw().into()), target));
        let selector = Value::Var(self.selector(), self.pos);
        self.emit(Instruction::Switch(selector, cases.collect(), default.unwrap_or(after)));
        self.emit(Instruction::Label(after));
    }
}
