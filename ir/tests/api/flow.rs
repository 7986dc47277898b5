//! Dominance, on random graphs and on huge ones.

use ir::{Module, Type, VerifyErrorKind};

use crate::{Random, new_module, parse};

/// A function with these edges, in which block `user` reads a value of block `definer`.
fn function(successors: &[Vec<usize>], definer: usize, user: usize) -> Module {
    let mut module = new_module();
    let mut function = module.begin_function("f", vec![("key".into(), Type::U32)], Type::Void);
    let key = function.param(0);
    let mut blocks = vec![function.entry_block()];
    blocks.extend(successors[1..].iter().map(|_| function.create_block("b")));
    function.switch_to_block(blocks[definer]);
    let value = function.const_u8(0);
    function.switch_to_block(blocks[user]);
    function.not(Type::U8, value);
    for (&block, targets) in blocks.iter().zip(successors) {
        function.switch_to_block(block);
        let mut targets = targets.iter().map(|&target| blocks[target]);
        match targets.next() {
            Some(default) => function.switch(key, default, (0u32..).map(Into::into).zip(targets).collect()),
            None => function.ret(None),
        }
    }
    function.finish();
    module.finish()
}

fn accepts(module: &Module) -> bool {
    match ir::verify_module(module).map_err(|error| error.kind) {
        Ok(()) => true,
        Err(VerifyErrorKind::NotDominated(_)) => false,
        Err(other) => panic!("{other}"),
    }
}

fn reaches(successors: &[Vec<usize>], goal: usize, avoided: usize) -> bool {
    let (mut seen, mut pending) = (vec![false; successors.len()], vec![0]);
    while let Some(block) = pending.pop() {
        if block != avoided && !std::mem::replace(&mut seen[block], true) {
            pending.extend(&successors[block]);
        }
    }
    seen[goal]
}

#[test]
fn a_use_is_accepted_exactly_if_no_path_avoids_its_definition() {
    let mut random = Random(1);
    for _ in 0..200 {
        let count = 2 + random.below(11);
        let mut targets = |least| (0..least + random.below(3)).map(|_| 1 + random.below(count - 1)).collect();
        let graph: Vec<Vec<usize>> = (0..count).map(|block| targets(usize::from(block % 4 != 3))).collect();
        for (definer, user) in (0..count).flat_map(|definer| (0..count).map(move |user| (definer, user))) {
            let expected = !reaches(&graph, user, definer);
            assert_eq!(accepts(&function(&graph, definer, user)), expected, "{definer}, {user} in {graph:?}");
        }
    }
}

#[test]
fn a_function_may_have_100_000_blocks() {
    const LAST: usize = 99_999;
    // A chain whose blocks all branch back, then the same with a way round its middle.
    let mut graph: Vec<_> = (0..LAST).map(|block| vec![block + 1, (block / 2).max(1)]).collect();
    graph.push(vec![1]);
    let text = ir::print_module(&function(&graph, LAST / 2, LAST));
    assert!(accepts(&parse(&text)));
    graph[0].push(LAST - 1);
    assert!(!accepts(&function(&graph, LAST / 2, LAST)));
}
