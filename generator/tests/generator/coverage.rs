//! What generated programs contain and do, by the interpreter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use generator::{Call, OBSERVE, Options, generate, shrink};
use interpreter::{Argument, HostFunction, Instance, Limits, Reason, Stop};
use ir::{BinaryOp, CastOp, CheckedOp, UnaryOp, VerifiedModule};

fn run(module: &VerifiedModule, call: &Call) -> Option<Result<(), Stop>> {
    let find = |name: &str| module.declarations.iter().find(|(_, declared)| declared.name == name);
    let observe = find(OBSERVE).map(|(id, declared)| {
        (id, HostFunction { signature: declared.signature.clone(), closure: Arc::new(|_| Ok(())) })
    });
    let limits = Limits { max_steps: Some(1_000_000), max_depth: 200, ..Limits::default() };
    let instance = Instance::new(module.clone(), observe, limits, |reason| format!("{reason:?}")).unwrap();
    Some(
        instance.call(find(&call.entry)?.0, call.arguments.iter().cloned().map(Argument::Constant)).map(drop),
    )
}

/// The opcodes that occur, and how often each kind of trap does; "" counts the calls that return.
fn survey(seeds: u64, memory: bool) -> (BTreeSet<&'static str>, BTreeMap<String, u32>) {
    let (mut words, mut endings) = (BTreeSet::new(), BTreeMap::new());
    for seed in 0..seeds {
        let case = generate(seed, Options { memory });
        let module = case.module.verify().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let blocks = module.functions.iter().flat_map(|function| function.blocks.entries());
        words.extend(blocks.flat_map(|block| &block.instructions).map(|instruction| instruction.op.word()));
        words.extend(
            module.functions.iter().flat_map(|function| function.tail_callees()).map(|_| "tail_call"),
        );
        for call in case.calls.iter().step_by(2) {
            let ending = match run(&module, call).unwrap() {
                Ok(()) => String::new(),
                Err(Stop::Trap(trap)) => {
                    format!("{:?}", trap.reason).chars().take_while(char::is_ascii_alphabetic).collect()
                }
                Err(other) => panic!("seed {seed}: {other:?}"),
            };
            *endings.entry(ending).or_default() += 1;
        }
    }
    (words, endings)
}

#[test]
fn every_instruction_and_trap_occurs_and_most_calls_return() {
    let (mut words, mut reasons) = (BTreeSet::new(), BTreeSet::new());
    for (seeds, memory) in [(400, false), (1200, true)] {
        let (seen, endings) = survey(seeds, memory);
        let returning = endings[""] * 100 / endings.values().sum::<u32>();
        assert!((65..=85).contains(&returning), "{endings:?}");
        words.extend(seen);
        reasons.extend(endings.into_keys());
    }

    let others = "const const_decl extract cmp icmp fcmp select phi alloca alloca_bytes load volatile_load \
        load_partial store volatile_store uninit settle gep memcpy memset lifetime_end ptrdiff same_address \
        global_addr function_addr null_function call va_start trap_if offset atomic_load atomic_store fence prefetch \
        atomic_rmw atomic_cas fma null try_call tail_call";
    let all = (others.split(' '))
        .chain(UnaryOp::ALL.iter().map(|op| op.word()))
        .chain(BinaryOp::ALL.iter().map(|op| op.word()))
        .chain(CheckedOp::ALL.iter().map(|op| op.word()))
        .chain(CastOp::ALL.iter().map(|op| op.word()));
    assert_eq!(all.filter(|word| !words.contains(word)).collect::<Vec<_>>(), [""; 0]);

    // Only a host can cause the others: an expired function, a time limit and cancelling.
    let all = "Explicit DivisionByZero RemainderByZero ConversionOutOfRange NullPointer RawPointer Ended \
        OutOfBounds AddressOverflow ReadOnly Misaligned Uninitialized InvalidBool Overlap DifferentAllocations \
        BadLifetimeEnd NotHeapBlock NullFunction NotCallable SignatureMismatch StackOverflow OutOfMemory";
    assert_eq!(all.split(' ').filter(|reason| !reasons.contains(*reason)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_seed_gives_one_module() {
    let options = Options { memory: true };
    assert_eq!(generate(7, options).module, generate(7, options).module);
    assert_ne!(generate(7, options).module.functions, generate(8, options).module.functions);
}

#[test]
fn shrinking_leaves_little_but_the_failure() {
    let divides_by_zero = |module: &VerifiedModule, call: &Call| matches!(run(module, call), Some(Err(Stop::Trap(trap))) if trap.reason == Reason::DivisionByZero);
    let cases = (0..).map(|seed| generate(seed, Options::default()));
    let mut cases = cases.map(|case| (case.module.verify().unwrap(), case.calls[0].clone()));
    let (module, call) = cases.find(|(module, call)| divides_by_zero(module, call)).unwrap();
    let small = shrink(module, |module| divides_by_zero(module, &call));
    assert!(divides_by_zero(&small, &call));
    let blocks = small.functions.iter().flat_map(|function| function.blocks.entries());
    assert!(blocks.map(|block| block.instructions.len() + 1).sum::<usize>() <= 30, "{small:?}");
}
