//! Pointers that lock-free code validates: it loads one atomically, guards it, loads it again, and uses the first if
//! the two are equal. They are equal too if the block was freed and made anew in between, and the first must then lead
//! to the new one. An atomic load sees to that, so such a variable is passed through one after the comparison.

use ir::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use super::*;

const POINTER: Type = Type::Scalar(Scalar::DataPointer);

/// A variable of a function, or else its result.
type Holder = (SymbolId, Option<VariableId>);

pub(super) fn renew(symbols: &mut Table<SymbolId, Symbol>) {
    let holders = from_atomics(symbols);
    if holders.is_empty() {
        return;
    }
    for (id, symbol) in (0..).map(SymbolId::from_raw).zip(symbols.entries_mut()) {
        if let SymbolKind::Function(Function { body: Some(body), .. }) = &mut symbol.kind {
            renew_compared(body, |variable| holders.contains(&(id, Some(variable))));
        }
    }
}

fn body_of(symbol: &Symbol) -> Option<&Body> {
    if let SymbolKind::Function(function) = &symbol.kind { function.body.as_ref() } else { None }
}

fn variable_of(value: Value) -> Option<VariableId> {
    if let Value::Var(variable, _) | Value::Partial(variable, _) = value { Some(variable) } else { None }
}

/// All that may hold a pointer which was loaded atomically, and only copied, passed or returned since.
fn from_atomics(symbols: &Table<SymbolId, Symbol>) -> FxHashSet<Holder> {
    let instructions = || {
        let bodies = symbols.iter().filter_map(|(id, symbol)| Some((id, body_of(symbol)?)));
        bodies.flat_map(|(id, body)| body.instructions.iter().map(move |(it, _)| (id, body, it)))
    };
    let loaded = instructions().filter_map(|(id, body, instruction)| match *instruction {
        Instruction::Load(Access { kind: AccessKind::Atomic(_), .. }, to)
        | Instruction::AtomicRmw(.., to)
        | Instruction::AtomicCas(.., to) => (body.variables[to].ty == POINTER).then_some((id, Some(to))),
        _ => None,
    });
    let mut pending: Vec<Holder> = loaded.collect();
    if pending.is_empty() {
        return FxHashSet::default();
    }

    let mut flows = FxHashMap::<Holder, Vec<Holder>>::default();
    for (id, _, instruction) in instructions() {
        let holder = |value| variable_of(value).map(|variable| (id, Some(variable)));
        let mut flow = |from: Option<Holder>, to: Option<Holder>| {
            if let Some((from, to)) = from.zip(to) {
                flows.entry(from).or_default().push(to);
            }
        };
        match *instruction {
            Instruction::Copy(from, to) => flow(holder(from), Some((id, Some(to)))),
            Instruction::Return(Some(result)) => flow(holder(result), Some((id, None))),
            Instruction::FunCall(ref call) if let Callee::Direct(callee) = call.callee => {
                let parameters = body_of(&symbols[callee]).map_or(&[][..], |body| &body.parameters);
                for (&argument, &parameter) in call.arguments.iter().zip(parameters) {
                    flow(holder(argument), Some((callee, Some(parameter))));
                }
                flow(Some((callee, None)), call.result.map(|result| (id, Some(result))));
            }
            _ => {}
        }
    }
    let mut holders = FxHashSet::default();
    while let Some(holder) = pending.pop() {
        holders.insert(holder);
        pending.extend(flows.remove(&holder).unwrap_or_default());
    }
    holders
}

fn renew_compared(body: &mut Body, is_from_atomic: impl Fn(VariableId) -> bool) {
    let mut moved_to = Vec::with_capacity(body.instructions.len());
    for (instruction, pos) in std::mem::take(&mut body.instructions) {
        moved_to.push(body.instructions.len());
        let compared = equated(&instruction).filter(|sides| sides.iter().all(|&side| is_from_atomic(side)));
        body.instructions.push((instruction, pos));
        for variable in compared.into_iter().flatten() {
            if let Variable { ty: POINTER, home: Home::Frame(_), .. } = body.variables[variable] {
                let added = through_atomic(body, variable, pos);
                body.instructions.extend(added.map(|instruction| (instruction, pos)));
            }
        }
    }
    body.move_scopes(&moved_to);
}

fn equated(instruction: &Instruction) -> Option<[VariableId; 2]> {
    match *instruction {
        Instruction::Binary(BinaryOperator::Equal | BinaryOperator::NotEqual, left, right, _) => {
            Some([variable_of(left)?, variable_of(right)?])
        }
        _ => None,
    }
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
