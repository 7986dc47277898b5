//! Drops the parameters, extensions and masks that change nothing.

use std::hash::BuildHasher;

use cranelift_codegen::entity::EntityRef;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::super::Machine;
use super::super::instruction::{Binary, Operand, Operator};
use super::code::{Code, Live, Need, Value, Way, span};
use super::graph::{BlockId, Graph};
use super::sets::Sets;

/// Each round sees through one more loop of a nest.
const ROUNDS: usize = 8;

/// Values that are equal, named by the earliest.
type Aliases = Sets<Value>;

/// Takes code as it is lifted. Afterwards an edge has arguments only for the parameters of its target.
pub fn run(machine: &Machine, graph: &Graph, code: &mut Code) {
    let mut aliases = Aliases::new(code.values.keys());
    let joins = graph.order.iter().filter(|&&block| graph.incoming(block).len() > 1);
    let positions =
        |&block: &BlockId| (0..).zip(code.lives(block)).map(move |(at, live)| (block, at, live.value));
    let mut parameters: Vec<_> = joins.flat_map(positions).collect();
    drop_parameters(graph, code, &mut parameters, &mut aliases);
    measure_parameters(graph, code, &parameters, &mut aliases);
    if drop_extensions(machine, code, &mut aliases) {
        drop_parameters(graph, code, &mut parameters, &mut aliases);
    }
    code.operands.iter_mut().for_each(|operand| operand.value = aliases.name(operand.value));
    gather_lives(graph, code, &parameters, &mut aliases);
}

/// Its block, its position there, and itself.
type Parameter = (BlockId, u32, Value);

fn arguments<'a>(
    graph: &'a Graph,
    code: &'a Code,
    (block, position, _): Parameter,
) -> impl Iterator<Item = Value> + 'a {
    graph
        .incoming(block)
        .iter()
        .map(move |&edge| code.arguments[(code.first_arguments[edge] + position) as usize])
}

/// A parameter that gets only itself and one other value is that value.
fn drop_parameters(graph: &Graph, code: &Code, parameters: &mut Vec<Parameter>, aliases: &mut Aliases) {
    for _ in 0..ROUNDS {
        let count = parameters.len();
        parameters.retain(|&parameter @ (.., own)| {
            let mut others =
                arguments(graph, code, parameter).map(|it| aliases.name(it)).filter(|&it| it != own);
            let only = others.next().filter(|&first| others.all(|it| it == first));
            drop(others);
            aliases.merge(own, only.unwrap_or(own));
            only.is_none()
        });
        drop_twins(graph, code, parameters, aliases);
        if parameters.len() == count || !graph.has_loops {
            return;
        }
    }
}

/// Two parameters of a block that get the same on each edge are one.
fn drop_twins(graph: &Graph, code: &Code, parameters: &mut Vec<Parameter>, aliases: &mut Aliases) {
    let mut firsts = FxHashMap::<(BlockId, u64), Parameter>::default();
    parameters.retain(|&parameter @ (block, _, own)| {
        let mut given = |parameter @ (.., own): Parameter| -> SmallVec<[Option<Value>; 8]> {
            arguments(graph, code, parameter)
                .map(|it| Some(aliases.name(it)).filter(|&it| it != own))
                .collect()
        };
        let values = given(parameter);
        let first = *firsts.entry((block, FxBuildHasher.hash_one(&values))).or_insert(parameter);
        let is_twin = first != parameter && given(first) == values;
        aliases.merge(own, if is_twin { first.2 } else { own });
        !is_twin
    });
}

fn measure_parameters(graph: &Graph, code: &mut Code, parameters: &[Parameter], aliases: &mut Aliases) {
    for _ in 0..ROUNDS {
        let mut has_grown = false;
        for &parameter @ (.., own) in parameters {
            let width = arguments(graph, code, parameter)
                .map(|it| code.values[aliases.name(it)].width)
                .fold(0, u8::max);
            has_grown |= std::mem::replace(&mut code.values[own].width, width) != width;
        }
        if !has_grown || !graph.has_loops {
            return;
        }
    }
    parameters.iter().for_each(|&(.., own)| code.values[own].width = 64);
}

fn drop_extensions(machine: &Machine, code: &mut Code, aliases: &mut Aliases) -> bool {
    let mut has_dropped = false;
    for operation in code.operations.iter_mut().filter(|it| it.is_pure) {
        let Some(binary @ Binary { size: 4.., .. }) = machine.instructions[operation.at as usize].binary()
        else {
            continue;
        };
        // The widest value that it leaves as it is.
        let kept = match (binary.operator, binary.from) {
            _ if binary.address().is_some() => continue,
            (Operator::Move | Operator::Extend { signed: false, .. }, _) => 8 * binary.source_size(),
            (Operator::Extend { signed: true, from }, _) => 8 * from - 1,
            (Operator::And, Operand::Constant(mask @ 0..)) => mask.trailing_ones() as u8,
            _ => continue,
        };
        if let [first, second] = code.operands[span(&operation.operands)]
            && let [result, source] =
                if first.need == Need::Written { [first, second] } else { [second, first] }
            && let source = aliases.name(source.value)
            && code.values[source].width <= kept
        {
            aliases.merge(result.value, source);
            (operation.way, has_dropped) = (Way::Neither, true);
        }
    }
    has_dropped
}

fn gather_lives(graph: &Graph, code: &mut Code, mut parameters: &[Parameter], aliases: &mut Aliases) {
    let (mut lives, mut arguments) = (Vec::with_capacity(code.lives.len()), Vec::new());
    let mut latest_blocks = vec![None; code.values.len()];
    for &block in &graph.order {
        let (first, own);
        (own, parameters) = parameters.split_at(parameters.iter().take_while(|it| it.0 == block).count());
        first = lives.len() as u32;
        for value in
            own.iter().map(|&(.., value)| value).chain(code.lives(block).iter().map(|live| live.value))
        {
            let value = aliases.name(value);
            if code.is_tracked(value) && latest_blocks[value.index()].replace(block) != Some(block) {
                lives.push(Live { value, next: 0 });
            }
        }
        for &edge in graph.incoming(block) {
            let all = std::mem::replace(&mut code.first_arguments[edge], arguments.len() as u32);
            arguments.extend(
                own.iter().map(|&(_, position, _)| aliases.name(code.arguments[(all + position) as usize])),
            );
        }
        (code.bodies[block].lives, code.bodies[block].parameters) =
            (first..lives.len() as u32, own.len() as u32);
    }
    (code.lives, code.arguments) = (lives, arguments);
}
