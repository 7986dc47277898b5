//! For how long what is known of an allocation stays true.
//!
//! An *epoch* is a stretch of the function in which nothing of some kind is lost. Where one point dominates another
//! and both lie in one epoch, nothing between them ends it.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Inst};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};

use super::{Body, Loss};

/// Names an epoch by where it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Epoch {
    /// At the top of a block.
    Join(Block),
    /// After an instruction.
    After(Inst),
}

/// The epochs at one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// Within it, no byte loses its state.
    pub state: Epoch,
    /// Within it, no allocation ends.
    pub lifetime: Epoch,
    /// Within it, no local of this call ends.
    pub locals: Epoch,
}

impl Now {
    /// Where all begin at once.
    pub fn at(start: Epoch) -> Self {
        Now { state: start, lifetime: start, locals: start }
    }

    /// Begins the epochs that a loss ends.
    pub fn suffer(&mut self, loss: Loss, next: Epoch) {
        if loss >= Loss::State {
            self.state = next;
        }
        if loss >= Loss::Lifetime {
            self.lifetime = next;
        }
        if loss >= Loss::Locals {
            self.locals = next;
        }
    }
}

/// The epochs at the top and the bottom of each reachable block.
pub struct Epochs(SecondaryMap<Block, Option<[Now; 2]>>);

impl Epochs {
    /// Finds the epochs in one pass.
    pub fn new(body: &Body, cfg: &ControlFlowGraph, tree: &DominatorTree, loops: &LoopAnalysis) -> Self {
        let mut worst = SecondaryMap::<Loop, Loss>::new();
        for &block in tree.cfg_postorder() {
            let loss =
                body.func.layout.block_insts(block).map(|inst| body.loss(inst)).max().unwrap_or_default();
            let mut enclosing = loops.innermost_loop(block);
            while let Some(inner) = enclosing.filter(|&inner| worst[inner] < loss) {
                worst[inner] = loss;
                enclosing = loops.loop_parent(inner);
            }
        }
        let mut epochs = SecondaryMap::<Block, Option<[Now; 2]>>::new();
        for &block in tree.cfg_rpo() {
            let fresh = Epoch::Join(block);
            let (mut top, mut loss): (Option<Now>, Loss) = (None, Loss::Nothing);
            for edge in cfg.pred_iter(block).filter(|edge| tree.is_reachable(edge.block)) {
                loss = loss.max(match (epochs[edge.block], loops.is_loop_header(block)) {
                    (Some([_, bottom]), _) => match *top.get_or_insert(bottom) {
                        first if first.locals != bottom.locals => Loss::Locals,
                        first if first.lifetime != bottom.lifetime => Loss::Lifetime,
                        first if first.state != bottom.state => Loss::State,
                        _ => Loss::Nothing,
                    },
                    (None, Some(own)) if tree.block_dominates(block, edge.block) => worst[own],
                    (None, _) => Loss::Locals,
                });
            }
            let mut top = top.unwrap_or(Now::at(fresh));
            top.suffer(loss, fresh);
            let mut bottom = top;
            body.func
                .layout
                .block_insts(block)
                .for_each(|inst| bottom.suffer(body.loss(inst), Epoch::After(inst)));
            epochs[block] = Some([top, bottom]);
        }
        Epochs(epochs)
    }

    /// The epochs at the top of a block.
    pub fn top(&self, block: Block) -> Option<Now> {
        self.0[block].map(|[top, _]| top)
    }
}
