//! Pointers that lock-free code validates: it loads one atomically, guards it, loads it again, and uses the first if
//! the two are equal. They are equal too if the block was freed and made anew in between, and the first must then lead
//! to the new one. An atomic load sees to that, so such a variable is passed through one after the comparison.

use ir::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use super::*;

const POINTER: Type = Type::Scalar(Scalar::DataPointer);

/// A variable of a function, or else its result.
type Holder = (SymbolId, Option<VariableId>);
type Holders = FxHashSet<Holder>;

pub(super) fn renew(symbols: &mut Table<SymbolId, Symbol>) {
    let loaded: Vec<_> =
        instructions(symbols).filter_map(|(id, body, it)| atomic_result(id, body, it)).collect();
    if loaded.is_empty() {
        return;
    }
    let parameters = symbols.map(|symbol| body_of(symbol).map_or(Vec::new(), |body| body.parameters.clone()));
    let mut unit = Unit { parameters, from_atomics: Holders::default(), compared: Holders::default() };
    unit.from_atomics = closure(loaded, instructions(symbols).flat_map(|(id, _, it)| unit.flows(id, it)));
    let sides =
        instructions(symbols).flat_map(|(id, _, it)| unit.sides(id, it).map(move |side| (id, Some(side))));
    let to_callers = instructions(symbols).flat_map(|(id, _, it)| {
        unit.arguments(it).map(move |(argument, parameter)| (parameter, (id, Some(argument))))
    });
    unit.compared = closure(sides.collect(), to_callers);
    for (id, symbol) in (0..).map(SymbolId::from_raw).zip(symbols.entries_mut()) {
        if let SymbolKind::Function(Function { body: Some(body), .. }) = &mut symbol.kind {
            unit.rewrite(id, body);
        }
    }
}

struct Unit {
    parameters: Table<SymbolId, Vec<VariableId>>,
    /// All that may hold a pointer which was loaded atomically, and only copied, passed or returned since.
    from_atomics: Holders,
    /// Those that are compared with another such, by their function or by one that it passes them to.
    compared: Holders,
}

impl Unit {
    /// Each variable that an instruction passes, and the parameter that gets it.
    fn arguments(&self, instruction: &Instruction) -> impl Iterator<Item = (VariableId, Holder)> {
        direct_call(instruction).into_iter().flat_map(|(callee, call)| {
            let pairs = call.arguments.iter().zip(&self.parameters[callee]);
            pairs.filter_map(move |(&argument, &parameter)| {
                Some((variable_of(argument)?, (callee, Some(parameter))))
            })
        })
    }

    /// From where to where an instruction moves values.
    fn flows(&self, id: SymbolId, instruction: &Instruction) -> impl Iterator<Item = (Holder, Holder)> {
        let holder = move |variable| (id, Some(variable));
        let own = match *instruction {
            Instruction::Copy(from, to) => variable_of(from).map(|from| (holder(from), holder(to))),
            Instruction::Return(Some(result)) => variable_of(result).map(|from| (holder(from), (id, None))),
            _ => direct_call(instruction)
                .and_then(|(callee, call)| Some(((callee, None), holder(call.result?)))),
        };
        self.arguments(instruction).map(move |(argument, parameter)| (holder(argument), parameter)).chain(own)
    }

    /// The two pointers from atomics that an instruction tests for equality, if it does.
    fn sides(&self, id: SymbolId, instruction: &Instruction) -> impl Iterator<Item = VariableId> + use<> {
        let side = |value| variable_of(value).filter(|&it| self.from_atomics.contains(&(id, Some(it))));
        let sides = match *instruction {
            Instruction::Binary(BinaryOperator::Equal | BinaryOperator::NotEqual, left, right, _) => {
                side(left).zip(side(right))
            }
            _ => None,
        };
        sides.into_iter().flat_map(<[_; 2]>::from)
    }

    fn rewrite(&self, id: SymbolId, body: &mut Body) {
        let mut moved_to = Vec::with_capacity(body.instructions.len());
        for (instruction, pos) in std::mem::take(&mut body.instructions) {
            moved_to.push(body.instructions.len());
            let passed =
                self.arguments(&instruction).filter(|(_, parameter)| self.compared.contains(parameter));
            let is_due = |&variable: &VariableId| {
                matches!(body.variables[variable], Variable { ty: POINTER, home: Home::Frame(_), .. })
                    && self.from_atomics.contains(&(id, Some(variable)))
            };
            let due: Vec<_> =
                self.sides(id, &instruction).chain(passed.map(|it| it.0)).filter(is_due).collect();
            let mut added: Vec<_> = due.into_iter().flat_map(|it| through_atomic(body, it, pos)).collect();
            if let Instruction::Binary(operator, .., result) = instruction
                && !added.is_empty()
            {
                let skip = if operator == BinaryOperator::Equal {
                    Instruction::JumpIfZero
                } else {
                    Instruction::JumpIfNotZero
                };
                let unequal = body.labels.push(None);
                added.insert(0, skip(Value::Var(result, pos), unequal));
                added.push(Instruction::Label(unequal));
            }
            body.instructions.extend([instruction].into_iter().chain(added).map(|it| (it, pos)));
        }
        body.move_scopes(&moved_to);
    }
}

fn body_of(symbol: &Symbol) -> Option<&Body> {
    if let SymbolKind::Function(function) = &symbol.kind { function.body.as_ref() } else { None }
}

fn instructions(symbols: &Table<SymbolId, Symbol>) -> impl Iterator<Item = (SymbolId, &Body, &Instruction)> {
    let bodies = symbols.iter().filter_map(|(id, symbol)| Some((id, body_of(symbol)?)));
    bodies.flat_map(|(id, body)| body.instructions.iter().map(move |(it, _)| (id, body, it)))
}

fn variable_of(value: Value) -> Option<VariableId> {
    if let Value::Var(variable, _) | Value::Partial(variable, _) = value { Some(variable) } else { None }
}

fn direct_call(instruction: &Instruction) -> Option<(SymbolId, &Call)> {
    match instruction {
        Instruction::FunCall(call) if let Callee::Direct(callee) = call.callee => Some((callee, call)),
        _ => None,
    }
}

fn atomic_result(id: SymbolId, body: &Body, instruction: &Instruction) -> Option<Holder> {
    match *instruction {
        Instruction::Load(Access { kind: AccessKind::Atomic(_), .. }, to)
        | Instruction::AtomicRmw(.., to)
        | Instruction::AtomicCas(.., to) => (body.variables[to].ty == POINTER).then_some((id, Some(to))),
        _ => None,
    }
}

/// These, and all that the edges lead to from them.
fn closure(mut pending: Vec<Holder>, edges: impl Iterator<Item = (Holder, Holder)>) -> Holders {
    let (mut next, mut all) = (FxHashMap::<Holder, Vec<Holder>>::default(), Holders::default());
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    while let Some(holder) = pending.pop() {
        all.insert(holder);
        pending.extend(next.remove(&holder).unwrap_or_default());
    }
    all
}

fn through_atomic(body: &mut Body, variable: VariableId, pos: Pos) -> [Instruction; 4] {
    let align = Scalar::DataPointer.size();
    let cell = body.scratch(POINTER, align, pos);
    let [address, loaded] = [body.temporary(POINTER), body.temporary(POINTER)];
    let from =
        Access { pointer: Value::Var(address, pos), align, kind: AccessKind::Atomic(Ordering::Relaxed) };
    [
        Instruction::Copy(Value::Var(variable, pos), cell),
        Instruction::GetAddress(cell, address),
        Instruction::Load(from, loaded),
        Instruction::Copy(Value::Var(loaded, pos), variable),
    ]
}
