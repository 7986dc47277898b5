//! Lets the first of several accesses of one root test the upper bound for all, even across stores.
//!
//! If that test fails, a trap is certain by the last of them. So its cold way is a copy of all up to there, with whole checks. That
//! makes the same stores, finds the same fault, and never comes back.

use cranelift_codegen::ir::{Block, Inst, InstBuilder, Opcode};

use super::{Fact, Planner, SMALL, Span, window};
use crate::clif::analysis::inspect::{constant, is_plain_load, is_speculable};
use crate::clif::edit::{at_end, repeat, split_before};
use crate::clif::{AccessKind, HeaderAddress, Operation, Pointer, TRAP};
use crate::expand::target::Bounds;
use crate::expand::window::Provisos;

/// How many instructions a cold way may repeat, and all of a function's together.
const LONGEST: usize = 40;
pub const MOST_REPEATED: usize = 3000;

/// A test that comes before an instruction.
pub struct TestAhead {
    before: Inst,
    root: Pointer,
    header: HeaderAddress,
    bounds: Bounds,
    cold: Block,
}

/// What an instruction means for the tests that may pass it.
struct Passed {
    spans: [Option<Span>; 2],
    /// Whether [`super::runs`] stops there.
    acts: bool,
}

impl Planner<'_> {
    /// Before `inst` checks these bytes, tests the upper bound for the accesses that follow, if that saves a test.
    pub(super) fn test_ahead(&mut self, inst: Inst, own: Span) -> Option<()> {
        let is_tested =
            self.facts.get(&Fact::High(own.root, self.now.lifetime)).is_some_and(|&it| it >= own.high);
        if is_tested || !self.waiting.is_empty() || self.known(own.root.authority).is_some() {
            return None;
        }
        let following = || std::iter::successors(Some(inst), |&it| self.body.func.layout.next_inst(it));
        let (mut high, mut len, mut has_acted) = (own.high, None, false);
        for (position, Passed { spans, acts }) in
            following().take(LONGEST).map_while(|it| self.passed(it)).enumerate()
        {
            for span in spans.into_iter().flatten().filter(|span| span.root == own.root) {
                if span.high > high {
                    (high, len) = (span.high, has_acted.then_some(position + 1));
                }
            }
            has_acted |= acts;
        }
        let run: Vec<Inst> = following().take(len?).collect();
        self.repeatable = self.repeatable.checked_sub(run.len())?;
        let cold = self.body.emitter().cold_block();
        repeat(self.body, &run, cold);
        at_end(&mut self.body.func, cold).ins().trap(TRAP);

        let high = self.untested_high(own.root, high, true);
        let bounds = match window(&mut self.windows, self.body, inst, own.root.authority) {
            Some((windows, window)) => {
                windows.bounds(self.body, window, [None, high], Provisos::default(), false)
            }
            None => Bounds::Header { low: None, high },
        };
        let header = self.header(inst, own.root.authority);
        self.ahead.push(TestAhead { before: inst, root: own.root, header, bounds, cold });
        self.run.clear();
        Some(())
    }

    /// `None` if no test may pass it.
    fn passed(&self, inst: Inst) -> Option<Passed> {
        let (func, nothing) = (&self.body.func, [None; 2]);
        let (spans, acts) = match self.body.operation(inst) {
            Some(Operation::Access { access, at, .. }) => {
                let acts = matches!(access.kind, AccessKind::WritePointer | AccessKind::Settle);
                ([Some(self.span(at, access.size)), None], acts)
            }
            Some(Operation::Copy { to, from, len, .. }) => {
                let len = constant(func, len).filter(|len| (1..=SMALL).contains(len))?;
                ([to, from].map(|side| Some(self.span(side, len as u8))), true)
            }
            Some(Operation::UseUnset { .. }) => (nothing, false),
            Some(Operation::StoreUnset { .. } | Operation::When { .. }) => (nothing, true),
            _ => match func.dfg.insts[inst].opcode() {
                Opcode::Store => (nothing, true),
                opcode => (is_speculable(opcode) || is_plain_load(func, inst)).then_some((nothing, false))?,
            },
        };
        Some(Passed { spans, acts })
    }

    /// Splits blocks, and so comes after all else.
    pub(super) fn write_tests_ahead(&mut self) {
        let emit = &mut self.body.emitter();
        for TestAhead { before, root, header, bounds, cold } in self.ahead.drain(..).rev() {
            let rest = emit.func.dfg.make_block();
            let head = split_before(emit.func, before, rest);
            emit.goto(head);
            bounds.test(emit, header, root, cold.into());
            emit.ins().jump(rest, &[]);
        }
    }
}
