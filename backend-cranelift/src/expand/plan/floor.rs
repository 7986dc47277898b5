//! Addresses that cannot lie below another, and so need no lower bound of their own.

use cranelift_codegen::ir::{Inst, Opcode, Value, ValueDef};

use super::{Fact, Planner};
use crate::clif::Pointer;
use crate::clif::analysis::inspect::{Values, binary, destinations, greatest};

/// No index wraps an address around with this, and no loop with these steps in a day.
const FARTHEST: u64 = 1 << 44;
const LONGEST_STEP: u64 = 1 << 16;
/// How many values a pointer is followed through.
const MOST_VALUES: usize = 32;

impl Planner<'_> {
    /// What is left of a sum without a part that is no more than `most`, wherever that is computed.
    fn moved_up(&self, address: Value, most: impl Fn(Value) -> u64) -> Option<Value> {
        let [left, right] = binary(&self.body.func, address, Opcode::Iadd)?;
        [(left, right), (right, left)]
            .into_iter()
            .find(|&(_, by)| greatest(&self.body.func, by, 5, &|_| None) <= most(by))
            .map(|(from, _)| from)
    }

    /// Whether the lower bound follows from that of the pointer which the root is indexed from.
    pub(super) fn is_above_tested(&self, root: Pointer, low: i64) -> bool {
        let from = self.moved_up(root.address, |_| FARTHEST);
        from.and_then(|address| self.facts.get(&Fact::Low(Pointer { address, ..root })))
            .is_some_and(|&known| known <= low)
    }

    /// A value from before the window's loop, which the root only lies or moves above. If that is below the allocation, each
    /// turn takes the cold way. So a large index of bytes does not count: compressors add those to bases that lie anywhere.
    pub(super) fn floor(&self, inst: Inst, root: Pointer) -> Option<Value> {
        let (windows, func) = (self.windows.as_ref()?, &self.body.func);
        let window = windows.around(self.body, inst, root.authority)?;
        let is_steady = |value| windows.is_steady(self.body, window, value);
        let most = |index| if self.multiple_of(index, 4, &|_| 1) > 1 { FARTHEST } else { u8::MAX.into() };
        let first = self.moved_up(root.address, most).filter(|_| !is_steady(root.address));
        let (mut seen, mut floor) = (Values::from_elem(first.unwrap_or(root.address), 1), None);
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            next += 1;
            let sources: Values = match func.dfg.value_def(value) {
                _ if is_steady(value) => (*floor.get_or_insert(value) == value).then_some(Values::new())?,
                ValueDef::Param(block, position) => {
                    let mut inputs = Values::new();
                    for edge in self.cfg.pred_iter(block) {
                        let calls = destinations(func, edge.inst);
                        (calls.len() + inputs.len() <= MOST_VALUES).then_some(())?;
                        for call in calls.iter().filter(|call| call.block(&func.dfg.value_lists) == block) {
                            inputs.push(call.args(&func.dfg.value_lists).nth(position)?.as_value()?);
                        }
                    }
                    inputs
                }
                _ if next == 1 => return None,
                _ => Values::from_elem(self.moved_up(value, |_| LONGEST_STEP)?, 1),
            };
            for source in sources {
                seen.extend((!seen.contains(&source)).then_some(source));
            }
            (seen.len() <= MOST_VALUES).then_some(())?;
        }
        floor
    }
}
