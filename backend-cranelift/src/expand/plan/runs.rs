//! Lets the first of several accesses of one root test the bounds for all, if nothing but loads lies between them.
//!
//! Its cold way then checks each of them in their order, so the same one traps.

use cranelift_codegen::ir::{Inst, SourceLoc, Value, ValueDef};

use super::{Plan, Planner, Span};
use crate::clif::{Access, AccessKind, OnUnset, Pointer};

/// Each makes the cold way of the first longer.
const LONGEST: usize = 5;

/// A check that a cold way makes ahead of its access. It changes nothing.
#[derive(Clone, Copy)]
pub struct LaterCheck {
    pub access: Access,
    pub root: Pointer,
    pub offset: i64,
    pub site: SourceLoc,
}

/// One of the latest accesses.
pub struct RecentLoad {
    pub inst: Inst,
    pub check: LaterCheck,
    /// What it tests of the bounds, if anything: the distances of both ends from the root.
    pub tested: Option<[Option<i64>; 2]>,
}

impl LaterCheck {
    pub(super) fn of(access: Access, span: Span, site: SourceLoc) -> Self {
        let on_unset = access.kind.on_unset().filter(|&it| it == OnUnset::Trap).unwrap_or(OnUnset::Zero);
        LaterCheck {
            access: Access { kind: AccessKind::Read(on_unset), ..access },
            root: span.root,
            offset: span.low,
            site,
        }
    }
}

impl Planner<'_> {
    /// Leaves the tests of these ends to an earlier access, if it can.
    pub(super) fn test_earlier(&mut self, check: LaterCheck, [low, high]: [Option<i64>; 2]) -> Option<()> {
        let first = self.run.iter().rposition(|it| it.check.root == check.root && it.tested.is_some());
        let first = first.filter(|&it| self.run.len() - it < LONGEST)?;
        let inst = self.run[first].inst;
        let is_known_there = |value: Value| match self.body.func.dfg.value_def(value) {
            ValueDef::Result(maker, _) => {
                let layout = &self.body.func.layout;
                layout.inst_block(maker) != layout.inst_block(inst) || layout.pp_cmp(maker, inst).is_lt()
            }
            _ => true,
        };
        self.run[first + 1..].iter().flat_map(|it| it.check.root.words()).all(is_known_there).then_some(())?;

        let [own_low, own_high] = self.run[first].tested?;
        let ends = [own_low.into_iter().chain(low).min(), own_high.max(high)];
        let Some(&Plan::Access { target, .. }) = self.plans.get(&inst) else { return None };
        let bounds = self.with_ends(inst, &target, ends);
        let Some(Plan::Access { target, later, .. }) = self.plans.get_mut(&inst) else { return None };
        // What else may be wrong with it is for its own check to find.
        let last = LaterCheck {
            access: Access { kind: AccessKind::Read(OnUnset::Zero), align: 1, ..check.access },
            ..check
        };
        (target.bounds, *later) =
            (bounds, self.run[first + 1..].iter().map(|it| it.check).chain([last]).collect());
        self.run[first].tested = Some(ends);
        Some(())
    }
}
