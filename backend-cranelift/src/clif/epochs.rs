//! For how long what is known of an allocation stays true.
//!
//! An *epoch* is a stretch of the function in which no limit can shrink. Where one point dominates another
//! and both lie in one epoch, nothing between them ends it.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, Value};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use runtime::Routine;

use super::{Access, AccessKind, Body, Callee, Effect, Intrinsic};

/// What an instruction may take away, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// Nothing.
    #[default]
    Nothing,
    /// The initialised state of bytes, or the prefix; no allocation ends.
    State,
    /// Whole allocations.
    Lifetime,
}

impl Loss {
    /// What the instruction may take away.
    pub fn of(body: &Body, inst: Inst) -> Loss {
        use Routine::{LoadAggregate, Memcpy, Memmove, Memset, Settle, StoreAggregate, Uninit};
        match body.callee_of(inst) {
            None if body.func.dfg.insts[inst].opcode() == Opcode::CallIndirect => Loss::Lifetime,
            None | Some(Callee::Intrinsic(Intrinsic::Fence) | Callee::Routine(Memset | Settle)) => {
                Loss::Nothing
            }
            Some(Callee::Intrinsic(Intrinsic::Access(Access { kind: AccessKind::WritePointer, .. }))) => {
                Loss::State
            }
            Some(Callee::Intrinsic(Intrinsic::Unpack { len, .. })) => {
                let dfg = &body.func.dfg;
                let is_data = |&state: &Value| {
                    let maker = dfg.value_def(state).inst().map(|inst| dfg.insts[inst]);
                    matches!(maker, Some(InstructionData::UnaryImm { imm, .. }) if imm.bits() == -1)
                };
                let states = &dfg.inst_args(inst)[3..][..len.div_ceil(8).into()];
                if states.iter().all(is_data) { Loss::Nothing } else { Loss::State }
            }
            Some(Callee::Routine(Memcpy | Memmove | Uninit | LoadAggregate | StoreAggregate)) => Loss::State,
            Some(callee) if callee.effect() == Effect::Anything => Loss::Lifetime,
            Some(_) => Loss::Nothing,
        }
    }
}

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
}

impl Now {
    /// Begins the epochs that a loss ends.
    pub fn suffer(&mut self, loss: Loss, next: Epoch) {
        if loss >= Loss::State {
            self.state = next;
        }
        if loss == Loss::Lifetime {
            self.lifetime = next;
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
            let loss = body
                .func
                .layout
                .block_insts(block)
                .map(|inst| Loss::of(body, inst))
                .max()
                .unwrap_or_default();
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
                        first if first.lifetime != bottom.lifetime => Loss::Lifetime,
                        first if first.state != bottom.state => Loss::State,
                        _ => Loss::Nothing,
                    },
                    (None, Some(own)) if tree.block_dominates(block, edge.block) => worst[own],
                    (None, _) => Loss::Lifetime,
                });
            }
            let mut top = top.unwrap_or(Now { state: fresh, lifetime: fresh });
            top.suffer(loss, fresh);
            let mut bottom = top;
            body.func
                .layout
                .block_insts(block)
                .for_each(|inst| bottom.suffer(Loss::of(body, inst), Epoch::After(inst)));
            epochs[block] = Some([top, bottom]);
        }
        Epochs(epochs)
    }

    /// The epochs at the top of a block.
    pub fn top(&self, block: Block) -> Option<Now> {
        self.0[block].map(|[top, _]| top)
    }

    /// The epochs at the bottom of a block.
    pub fn bottom(&self, block: Block) -> Option<Now> {
        self.0[block].map(|[_, bottom]| bottom)
    }
}
