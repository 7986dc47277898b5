//! Text IR holds all of a generated module.

use generator::{Options, generate};
use ir::{Location, Module, parse_module, print_module};

/// The types and operations of each function, which the printer has no hand in.
fn shape(module: &Module) -> Vec<String> {
    let mut shape = Vec::new();
    for function in &module.functions {
        for block in function.blocks.entries() {
            for instruction in &block.instructions {
                let mut operands = Vec::new();
                instruction.op.for_each_operand(|operand| operands.push(&function.values[operand]));
                let result = instruction.result.map(|result| &function.values[result]);
                shape.push(format!(
                    "{result:?} {} {operands:?} {:?}",
                    instruction.op.word(),
                    instruction.op.constant()
                ));
            }
        }
    }
    let storage = module.storage.entries().iter().cloned();
    shape.extend(storage.map(|item| format!("{:?}", ir::Storage { location: Location::default(), ..item })));
    shape
}

#[test]
fn printing_and_reading_changes_nothing() {
    for seed in 0..100 {
        let module = generate(seed, Options { memory: seed % 2 == 0 }).module;
        let text = print_module(&module);
        let read = parse_module(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}")).module;
        assert!(print_module(&read) == text && shape(&read) == shape(&module), "seed {seed}");
        assert_eq!(ir::verify_module(&read), Ok(()), "seed {seed}");
    }
}
