//! Runs most turns of a simple loop over arrays with 128-bit vectors.
//!
//! The loop must be one counted block without checks or calls. A vector loop goes before it, and leaves it at
//! least one turn, so that what follows the loop stays as it is. Each lane does what one turn did, so floats
//! are not reassociated, and a guard keeps arrays that overlap out of the vector loop. Leaves the function to
//! be simplified.

mod lanes;
mod plan;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstBuilder, Opcode};

use self::plan::{Carried, Plan};
use crate::clif::analysis::inspect::{Values, constant};
use crate::clif::analysis::{Counted, LoopId, Loops};
use crate::clif::edit::{at_end, block_arguments, new_block};

/// `None` if the loop stays as it is.
pub fn vectorize(func: &mut Function, loops: &Loops, id: LoopId) -> Option<()> {
    let &[header] = loops.blocks(id) else { return None };
    let width = plan::width(func, header)?;
    let mut counted = Counted::new(func, loops, id)?;
    let plan = Plan::new(func, &mut counted, &loops[id], width)?;
    let [vector, after] = [(); 2].map(|()| new_block(func, header));
    let carried = lanes::write(func, &mut counted.induction, &plan, header, vector);

    let guard = counted.guard(func);
    let mut folder = counted.induction.folder(func);
    let turns = folder.binary_with(Opcode::Band, counted.last_turn, u64::from(width).wrapping_neg());
    let is_long = folder.compare_with(IntCC::NotEqual, turns, 0);
    let is_apart = plan.are_apart(&mut folder, turns);
    let enters =
        [is_long, is_apart].into_iter().fold(guard, |all, next| folder.binary(Opcode::Band, all, next));
    let end = if plan.descends { folder.unary(Opcode::Ineg, I64, turns) } else { turns };
    let Some((initial, next)) = carried.filter(|_| constant(func, enters) != Some(0)) else {
        [vector, after].into_iter().for_each(|block| func.layout.remove_block_and_insts(block));
        return None;
    };

    let mut cursor = at_end(func, vector);
    // Cranelift would turn a test for equality into one of the old turn, which then needs a register too.
    let is_short_of = if plan.descends { IntCC::UnsignedGreaterThan } else { IntCC::UnsignedLessThan };
    let goes_on = cursor.ins().icmp(is_short_of, next[0], end);
    cursor.ins().brif(goes_on, vector, &block_arguments(&next), after, &[]);

    let entry = loops[id].entry;
    let starts = entry.arguments(func);
    let mut sums = next[1..].iter();
    let mut cursor = at_end(func, after);
    let mut resumed = Values::new();
    for (&start, carried) in starts.iter().zip(&plan.carried) {
        let ty = cursor.func.dfg.value_type(start);
        resumed.push(match *carried {
            Carried::Counter(step) => {
                let turns = if ty == I64 { turns } else { cursor.ins().ireduce(ty, turns) };
                let distance = cursor.ins().imul(step, turns);
                cursor.ins().iadd(start, distance)
            }
            Carried::Reduction(reduction, _) => reduction.gather(&mut cursor, start, *sums.next()?),
        });
    }
    cursor.ins().jump(header, &block_arguments(&resumed));
    let (initial, starts) = (block_arguments(&initial), block_arguments(&starts));
    func.replace(entry.branch).brif(enters, vector, &initial, header, &starts);
    Some(())
}
