//! Joins each parameter with those of its arguments that never live at the same time. They can share a word of the frame, and
//! aim for one register.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_codegen::entity::{EntityRef, PrimaryMap};

use super::code::{Code, NEVER, Need, Value, Way};
use super::graph::Graph;
use super::sets::Sets;

/// A web goes by the name of one of its values.
pub struct Webs {
    pub names: PrimaryMap<Value, Value>,
    /// By name: a stretch of the blocks in their order, outside which it needs no word.
    pub extents: PrimaryMap<Value, Range<u32>>,
}

/// The end of each stretch in which some value lives, by its start.
type Life = BTreeMap<u32, u32>;

fn include(extent: &mut Range<u32>, more: Range<u32>) {
    *extent = extent.start.min(more.start)..extent.end.max(more.end);
}

pub fn of(graph: &Graph, code: &Code) -> Webs {
    let mut pairs = Vec::new();
    for &block in graph.order.iter().filter(|&&block| code.bodies[block].parameters != 0) {
        for &edge in graph.incoming(block) {
            let changes = code.arrivals(edge, block).take(code.bodies[block].parameters as usize);
            let changes = changes.filter(|&(live, value)| live.value != value && code.needs_slot(value));
            pairs.extend(changes.map(|(live, value)| (graph.frequency(edge), [live.value, value])));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    // By value, its position among the `lives` if it may join another.
    let (mut positions, mut count) = (vec![None; code.values.len()], 0);
    for value in pairs.iter().flat_map(|&(_, pair)| pair) {
        positions[value.index()].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
    }
    let mut stretches = vec![Vec::<(u32, u32)>::new(); count];
    let mut extents = extents(graph, code, |value, Range { start, end }| {
        let Some(own) = positions[value.index()].map(|position: usize| &mut stretches[position]) else {
            return;
        };
        let start = own.pop_if(|last| last.1 == start).map_or(start, |last| last.0);
        own.push((start, end));
    });
    let mut lives: Vec<Life> = stretches.into_iter().map(Life::from_iter).collect();
    let mut webs = Sets::new(code.values.keys());
    for (_, pair) in pairs {
        let mut pair =
            pair.map(|value| webs.name(value)).map(|name| (name, positions[name.index()].unwrap_or(0)));
        pair.sort_by_key(|&(_, position)| lives[position].len());
        let [(small, few), (large, many)] = pair;
        let overlaps = |(&start, &end): (&u32, &u32)| {
            lives[many].range(..end).next_back().is_some_and(|(_, &it)| it > start)
        };
        if small != large && !lives[few].iter().any(overlaps) {
            let (life, extent) = (std::mem::take(&mut lives[few]), extents[small].clone());
            lives[many].extend(life);
            include(&mut extents[large], extent);
            webs.merge(small, large);
        }
    }
    Webs { names: code.values.keys().map(|value| webs.name(value)).collect(), extents }
}

/// Tells of each stretch in which a value lives, block by block.
fn extents(
    graph: &Graph,
    code: &Code,
    mut lives_in: impl FnMut(Value, Range<u32>),
) -> PrimaryMap<Value, Range<u32>> {
    let mut extents: PrimaryMap<Value, Range<u32>> =
        code.values.keys().map(|_| Range { start: u32::MAX, end: 0 }).collect();
    let (mut starts, mut open, mut now) = (vec![None; code.values.len()], Vec::new(), 0);
    for &block in &graph.order {
        let mut close = |starts: &mut [Option<u32>], value: Value, end| {
            if let Some(start) = starts[value.index()].take() {
                include(&mut extents[value], start..end);
                lives_in(value, start..end);
            }
        };
        for live in code.lives(block).iter().filter(|live| live.next != NEVER) {
            starts[live.value.index()] = Some(now);
            open.push(live.value);
        }
        for operation in code.operations(block).iter().filter(|it| it.way != Way::Neither) {
            now += 1;
            for operand in code.operands(operation) {
                match (operand.need, operand.next) {
                    (Need::Written, NEVER) => {}
                    (Need::Written, _) => {
                        starts[operand.value.index()] = Some(now);
                        open.push(operand.value);
                    }
                    (_, NEVER) => close(&mut starts, operand.value, now),
                    _ => {}
                }
            }
        }
        now += 1;
        open.drain(..).for_each(|value| close(&mut starts, value, now));
        // The moves of an edge write the words of parameters while they read others.
        for to in graph.outgoing(block).map(|edge| graph.edges[edge].to) {
            let parameters = &code.lives(to)[..code.bodies[to].parameters as usize];
            parameters.iter().for_each(|live| include(&mut extents[live.value], now - 1..now));
        }
    }
    extents
}
