//! Leaves to an edge what only that edge needs. Cranelift computes the arguments of both edges before a branch.

use cranelift_codegen::entity::EntityRef;
use smallvec::SmallVec;

use super::super::Machine;
use super::code::{Code, Freedom, Kind, Live, Need, Operand, Way, span};
use super::graph::{EdgeId, Exit, Graph};

/// How many operations before a branch are looked at.
const REACH: usize = 12;

pub fn run(machine: &Machine, graph: &Graph, code: &mut Code, uses: &[u8]) {
    for &block in &graph.order {
        if let &[edge] = graph.incoming(block) {
            sink(machine, graph, code, uses, edge);
        }
    }
}

/// Needs an edge into a block that has no other.
fn sink(machine: &Machine, graph: &Graph, code: &mut Code, uses: &[u8], id: EdgeId) -> Option<()> {
    let edge = graph.edges[id];
    let onward = graph.outgoing(edge.to).next().filter(|_| graph.blocks[edge.to].exit == Exit::Jump)?;
    let is_open = matches!(graph.blocks[edge.from].exit, Exit::Branch(_))
        && code.operations(edge.to).iter().all(|it| it.way == Way::Neither)
        && !code.bodies[edge.to].needs_flags
        && edge.chance <= 0.51
        && !graph.leads_back(onward);
    is_open.then_some(())?;
    let arguments = code.arguments(onward, graph.edges[onward].to);
    let may_go = |&at: &usize| {
        let operation = &code.operations[at];
        // One use is to enter the block.
        let is_argument = |value| {
            code.values[value].kind == Kind::Computed
                && uses[value.index()] == 2
                && arguments.contains(&value)
        };
        operation.way == Way::Both
            && operation.freedom == Freedom::Sum
            && machine.instructions[operation.at as usize].role.is_none()
            && code.operands(operation).iter().all(|it| it.need != Need::Written || is_argument(it.value))
    };
    let sums: SmallVec<[usize; 4]> =
        span(&code.bodies[edge.from].operations).rev().take(REACH).filter(may_go).collect();
    // The block will cost a jump.
    (edge.chance < (1.0 - edge.chance) * sums.len() as f32 - 0.01).then_some(())?;

    let (operations, lives) = (code.operations.len() as u32, code.lives.len());
    code.lives.extend_from_within(span(&code.bodies[edge.to].lives));
    for at in sums {
        code.operations.extend_from_within(at..=at);
        code.operations[at].way = Way::Neither;
        let new = code.operands.len() as u32;
        code.operands.extend_from_within(span(&code.operations[at].operands));
        code.operations.last_mut()?.operands = new..code.operands.len() as u32;
        for &Operand { value, .. } in &code.operands[new as usize..] {
            if code.is_tracked(value) && code.lives[lives..].iter().all(|it| it.value != value) {
                code.lives.push(Live { value, next: 0 });
            }
        }
    }
    let body = &mut code.bodies[edge.to];
    (body.operations, body.lives) =
        (operations..code.operations.len() as u32, lives as u32..code.lives.len() as u32);
    body.lies_aside = true;
    Some(())
}
