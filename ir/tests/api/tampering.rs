//! Faults that only code which writes a module's fields can bring about.

use ir::{ConstNode, ConstOp, Function, Id, Initializer, Instruction, Module, Op, Piece, Terminator, Type};

use crate::{EVERYTHING, EXTENSION, assert_refused, parse};

#[track_caller]
fn check_in(text: &str, cause: &str, tamper: impl FnOnce(&mut Module)) {
    let mut module = parse(text);
    tamper(&mut module);
    assert_refused(&module, cause);
    assert!(ir::print_module(&module).ends_with("}\n"));
}

#[track_caller]
fn check(cause: &str, tamper: impl FnOnce(&mut Module)) {
    check_in(EVERYTHING, cause, tamper);
}

fn stray<K: Id>() -> K {
    K::from_raw(u32::MAX)
}

fn memory(module: &mut Module) -> &mut Function {
    &mut module.functions[0]
}

fn instructions(module: &mut Module) -> &mut Vec<Instruction> {
    &mut memory(module).blocks.entries_mut()[0].instructions
}

#[test]
fn every_id_is_checked() {
    check("a function", |module| memory(module).id = stray());
    check("a block", |module| memory(module).entry = stray());
    check("a value", |module| memory(module).params[0].value = stray());
    check("a value", |module| instructions(module)[0].result = Some(stray()));
    check("a storage item", |module| instructions(module)[0].op = Op::GlobalAddr(stray()));
    check("a function", |module| instructions(module)[0].op = Op::FunctionAddr(stray()));
    check("an origin", |module| instructions(module)[0].location.origin = Some(stray()));
    check("an origin", |module| module.declarations.entries_mut()[0].location.origin = Some(stray()));
    check("a source file", |module| module.sources.files = Default::default());
    check("not a constant", |module| {
        module.globals.entries_mut()[1].tree.nodes = vec![ConstNode::Global(stray())]
    });
    check("not a constant", |module| {
        module.globals.entries_mut()[1].tree.nodes = vec![ConstNode::Value(stray())]
    });
    for (cause, piece) in
        [("a storage item", Piece::Address(stray(), 0)), ("a function", Piece::Function(stray()))]
    {
        let image = Initializer::Image(vec![(0, piece)]);
        check_in(EXTENSION, cause, |module| module.storage.entries_mut()[0].initializer = image);
    }
}

#[test]
fn numbers_are_unique() {
    check("duplicate ID %v0", |module| memory(module).values.entries_mut()[5].number = 0);
    check("duplicate ID %b7", |module| module.functions[1].blocks.entries_mut()[2].number = 7);
    check("duplicate ID @f9", |module| module.declarations.entries_mut()[1].number = 9);
    check("duplicate ID @g8", |module| module.storage.entries_mut()[0].number = 8);
    check("duplicate ID @n70", |module| module.sources.origins.entries_mut()[1].number = 70);
}

#[test]
fn definitions_and_results_match() {
    check("%v2 is used but never defined", |module| drop(instructions(module).remove(0)));
    check("%v0 is defined twice", |module| instructions(module)[0].result = Some(Id::from_raw(0)));
    check("`alloca` gives a value", |module| instructions(module)[0].result = None);
    check("`lifetime_end` gives no value", |module| {
        let result = instructions(module).remove(17).result;
        instructions(module)[17].result = result;
    });
}

#[test]
fn contents_are_checked() {
    check("unknown target", |module| module.target = "z80".into());
    check("data layout", |module| module.data_layout.ptr_bits = 32);
    check("source path", |module| module.sources.files.entries_mut()[0].path.clear());
    check("zero coordinate", |module| {
        module.sources.origins.entries_mut()[0].span.as_mut().unwrap().end.line = 1
    });
    check("do not match its operands", |module| module.globals.entries_mut()[0].tree.nodes.clear());
    check("do not match its operands", |module| {
        module.globals.entries_mut()[0].tree.nodes.push(ConstNode::Op(ConstOp::Add));
    });
    check("expected u8, found u64", |module| module.storage.entries_mut()[0].ty = Type::U8);
    check("key does not fit i32", |module| {
        match &mut module.functions[1].blocks.entries_mut()[0].terminator {
            Some(Terminator::Switch { cases, .. }) => cases[0].0 = 1 << 32,
            other => panic!("{other:?}"),
        }
    });
}
