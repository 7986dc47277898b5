//! Lets a cold path replace the limits that a loop keeps in registers.
//!
//! A limit that has grown since the loop began would otherwise send every later turn to the cold path.

use cranelift_codegen::ir::Value;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::clif::Body;
use crate::clif::ssa::{Ssa, TooManyLiveVariables};

/// Each pair is a value, and one that stands in for it from its own definition on.
pub fn apply(body: &mut Body, replacements: &[(Value, Value)]) -> Result<(), TooManyLiveVariables> {
    if replacements.is_empty() {
        return Ok(());
    }
    let (mut ssa, func) = (Ssa::default(), &mut body.func);
    let (mut read, mut written) = (FxHashMap::default(), FxHashMap::default());
    for &(kept, fresh) in replacements {
        let variable = *read.entry(kept).or_insert_with(|| ssa.variable(func.dfg.value_type(kept), false));
        written.extend([(kept, variable), (fresh, variable)]);
    }
    for block in func.layout.blocks().collect::<Vec<_>>() {
        for inst in func.layout.block_insts(block).collect::<SmallVec<[_; 16]>>() {
            for position in 0..func.dfg.inst_args(inst).len() {
                if let Some(&variable) = read.get(&func.dfg.inst_args(inst)[position]) {
                    func.dfg.inst_args_mut(inst)[position] = ssa.read(func, block, variable).value;
                }
            }
            if let Some((&value, &variable)) =
                func.dfg.inst_results(inst).first().and_then(|result| written.get_key_value(result))
            {
                ssa.write(block, variable, value);
            }
        }
    }
    ssa.finish(body).map(drop)
}
