//! For how long what is known of an allocation stays true.
//!
//! As in memory SSA, a *version* of memory lasts until an operation may take something away. Where one point
//! dominates another and both see one version, nothing between them has done so.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Inst};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};

use crate::clif::{Body, Loss};

/// Names a version by where it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Version {
    /// At the top of a block.
    Join(Block),
    /// After an instruction.
    After(Inst),
}

/// The versions at one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    /// Within it, numbers stay numbers.
    pub plainness: Version,
    /// Within it, no byte loses its state.
    pub state: Version,
    /// Within it, no allocation ends.
    pub lifetime: Version,
}

impl Versions {
    /// Where all begin at once.
    pub fn at(start: Version) -> Self {
        Versions { plainness: start, state: start, lifetime: start }
    }

    /// Begins the versions that a loss ends.
    pub fn invalidate(&mut self, loss: Loss, next: Version) {
        if loss >= Loss::Plainness {
            self.plainness = next;
        }
        if loss >= Loss::State {
            self.state = next;
        }
        if loss >= Loss::Lifetime {
            self.lifetime = next;
        }
    }
}

/// The versions at the top and the bottom of each reachable block.
pub struct MemoryVersions(SecondaryMap<Block, Option<[Versions; 2]>>);

impl MemoryVersions {
    /// Finds the versions in one pass.
    pub fn new(body: &Body, cfg: &ControlFlowGraph, tree: &DominatorTree) -> Self {
        let mut loops = LoopAnalysis::new();
        loops.compute(&body.func, cfg, tree);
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
        let mut versions = SecondaryMap::<Block, Option<[Versions; 2]>>::new();
        for &block in tree.cfg_rpo() {
            let fresh = Version::Join(block);
            let (mut top, mut loss): (Option<Versions>, Loss) = (None, Loss::Nothing);
            for edge in cfg.pred_iter(block).filter(|edge| tree.is_reachable(edge.block)) {
                loss = loss.max(match (versions[edge.block], loops.is_loop_header(block)) {
                    (Some([_, bottom]), _) => match *top.get_or_insert(bottom) {
                        first if first.lifetime != bottom.lifetime => Loss::Lifetime,
                        first if first.state != bottom.state => Loss::State,
                        first if first.plainness != bottom.plainness => Loss::Plainness,
                        _ => Loss::Nothing,
                    },
                    (None, Some(own)) if tree.block_dominates(block, edge.block) => worst[own],
                    (None, _) => Loss::Lifetime,
                });
            }
            let mut top = top.unwrap_or(Versions::at(fresh));
            top.invalidate(loss, fresh);
            let mut bottom = top;
            for inst in body.func.layout.block_insts(block) {
                bottom.invalidate(body.loss(inst), Version::After(inst));
            }
            versions[block] = Some([top, bottom]);
        }
        MemoryVersions(versions)
    }

    /// The versions at the top of a block.
    pub fn top(&self, block: Block) -> Option<Versions> {
        self.0[block].map(|[top, _]| top)
    }
}
