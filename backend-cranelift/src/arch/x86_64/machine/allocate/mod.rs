//! Gives the values of a function their general registers and their words in the frame anew.
//!
//! Cranelift's allocator knows neither how often a block runs, nor that a cold way or an operand in memory needs no register. It also
//! splits a value's life only twice. So we keep the instructions that Cranelift chose, and drop its moves.
//!
//! 1. `graph` finds the blocks, and guesses how often each runs.
//! 2. `lift` follows the values through Cranelift's moves, `simplify` drops those that equal others, and `operands` those that
//!    need no register. `zeros` and `idioms` improve some choices of Cranelift's, and `edges` moves
//!    sums to the edge that needs them.
//! 3. `distances` finds how soon each is needed again, and `webs` which can share a word of the frame.
//! 4. `scan` goes through each block, and takes the register of the value that is needed last. `joins` decides where values are
//!    at the start of a block, and `moves` brings them there.
//! 5. `slots` lays out the frame, and `write` the instructions.

mod code;
mod distances;
mod edges;
mod graph;
mod idioms;
mod joins;
mod lift;
mod locations;
mod moves;
mod operands;
mod scan;
mod sets;
mod simplify;
mod slots;
mod state;
mod webs;
mod write;
mod zeros;

use self::graph::Graph;
use super::{Machine, Manner};

impl Machine {
    /// Changes nothing if the function has an unusual frame, or would take too long.
    pub(super) fn allocate_anew(&mut self, manner: Manner) -> Option<()> {
        let (graph, count) = (Graph::of(self)?, self.instructions.len());
        let mut code = lift::code(self, &graph, manner.has_context)?;
        zeros::run(self, &mut code);
        simplify::run(self, &graph, &mut code);
        let mut uses = code.count_uses();
        idioms::run(self, &graph, &mut code, &mut uses);
        operands::run(self, &graph, &mut code, &uses);
        edges::run(self, &graph, &mut code, &uses);
        distances::run(&graph, &mut code);
        let webs = webs::of(&graph, &code);
        let Some(plan) = scan::run(&graph, &code, &webs, self.frame.kept) else {
            self.instructions.truncate(count);
            return None;
        };
        write::run(self, &graph, &code, &webs, &plan);
        Some(())
    }
}
