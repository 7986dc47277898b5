//! Makes a function that calls itself do more work in each call. Needs and leaves it simplified.

use ir::FunctionId;

use super::inline::inline_call;
use super::summary::Summary;
use super::{Program, calls_of, repeats, tail};
use crate::clif::Body;
use crate::optimize::analysis::inspect::size;
use crate::optimize::simplify::simplify_knowing;

/// The size up to which a function is inlined into itself, and how many times over.
const SIZE: usize = 160;
const ROUNDS: usize = 3;

pub fn optimize(program: &Program, id: FunctionId, body: &mut Body, summary: &Summary) {
    if !summary.can_move || summary.size > SIZE {
        return;
    }
    let is_repeatable = |callee| {
        if callee == id {
            summary.is_repeatable
        } else {
            program.summary(callee).is_some_and(|of| of.is_repeatable)
        }
    };
    let simplify = |body: &mut Body| simplify_knowing(body, &is_repeatable);
    if summary.is_repeatable {
        simplify(body);
        if repeats::unfold(id, body, &simplify) {
            return;
        }
    }
    // A loop has no frames to show in the report of a trap.
    if summary.is_silent && tail::to_loop(id, body) {
        simplify(body);
    }
    let template = body.clone();
    let template_size = size(body, body.func.layout.blocks());
    for _ in 0..ROUNDS {
        let calls = calls_of(body, id);
        if calls.is_empty() || size(body, body.func.layout.blocks()) + calls.len() * template_size > SIZE {
            break;
        }
        for call in calls {
            inline_call(body, call, &template);
        }
        simplify(body);
    }
}
