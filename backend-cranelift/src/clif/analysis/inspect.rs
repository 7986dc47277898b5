//! Questions about single instructions and values.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    Block, BlockCall, Function, Inst, InstructionData, Opcode, Type, Value, ValueDef,
};
use smallvec::SmallVec;

use crate::clif::{Access, Body, Callee, Need, Operation, Pointer, Step, Symbol};

/// A short list of values.
pub type Values = SmallVec<[Value; 8]>;

/// The instruction that ends a block.
pub fn terminator(func: &Function, block: Block) -> Inst {
    func.layout.last_inst(block).expect("every block has a terminator")
}

/// Where an instruction may branch to. The default of a `br_table` comes first.
pub fn destinations(func: &Function, inst: Inst) -> &[BlockCall] {
    func.dfg.insts[inst].branch_destination(&func.dfg.jump_tables, &func.dfg.exception_tables)
}

/// Every instruction of the function.
pub fn instructions(func: &Function) -> impl Iterator<Item = Inst> {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}

/// The most parameters that any block has.
pub fn most_parameters(func: &Function) -> usize {
    func.layout.blocks().map(|block| func.dfg.num_block_params(block)).max().unwrap_or(0)
}

/// The block in which a value is defined.
pub fn home(func: &Function, value: Value) -> Option<Block> {
    match func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => func.layout.inst_block(inst),
        ValueDef::Param(block, _) => Some(block),
        ValueDef::Union(..) => None,
    }
}

/// The instruction that computes a value.
pub fn definition(func: &Function, value: Value) -> Option<InstructionData> {
    func.dfg.value_def(value).inst().map(|inst| func.dfg.insts[inst])
}

/// A value and those that it is computed from, depth first and with repeats. Each that `is_followed` comes
/// with its instruction.
pub fn operand_tree(
    func: &Function,
    root: Value,
    is_followed: impl Fn(Value) -> bool,
) -> impl Iterator<Item = (Value, Option<Inst>)> {
    let mut work = Values::from_elem(root, 1);
    std::iter::from_fn(move || {
        let value = work.pop()?;
        let inst = func.dfg.value_def(value).inst().filter(|_| is_followed(value));
        work.extend_from_slice(inst.map_or(&[], |inst| func.dfg.inst_args(inst)));
        Some((value, inst))
    })
}

/// What was called to get a value.
pub fn producer(body: &Body, value: Value) -> Option<&Callee> {
    body.callee_of(body.func.dfg.value_def(value).inst()?)
}

/// Whether the body has declared such a callee, which is quicker to tell than whether it calls one.
pub fn may_call(body: &Body, is_wanted: impl Fn(&Callee) -> bool) -> bool {
    body.func.dfg.ext_funcs.keys().any(|reference| is_wanted(body.tables.callee(reference)))
}

/// The access that an instruction checks, and its pointer.
pub fn access(body: &Body, inst: Inst) -> Option<(Access, Pointer)> {
    let Operation::Access { access, at, .. } = body.operation(inst)? else { return None };
    Some((access, at))
}

/// The symbol whose address an instruction takes.
pub fn symbol(body: &Body, inst: Inst) -> Option<&Symbol> {
    match body.func.dfg.insts[inst] {
        InstructionData::UnaryGlobalValue { global_value, .. } => Some(body.tables.symbol(global_value)),
        _ => None,
    }
}

/// Whether the type is an integer of at most 64 bits.
pub fn is_word(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}

/// All bits of an integer type of at most 64.
pub fn mask(ty: Type) -> u64 {
    u64::MAX >> (64 - ty.bits())
}

/// The bits of such a type, read as signed.
pub fn signed(bits: u64, ty: Type) -> i64 {
    ((bits << (64 - ty.bits())) as i64) >> (64 - ty.bits())
}

/// The bits of an `iconst`, extended with zeros.
pub fn constant(func: &Function, value: Value) -> Option<u64> {
    match definition(func, value)? {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits() as u64),
        _ => None,
    }
}

/// The value of an `iconst`, read as signed.
pub fn signed_constant(func: &Function, value: Value) -> Option<i64> {
    constant(func, value).map(|bits| signed(bits, func.dfg.value_type(value)))
}

/// The operand of a value that this opcode computes.
pub fn unary(func: &Function, value: Value, wanted: Opcode) -> Option<Value> {
    match definition(func, value)? {
        InstructionData::Unary { opcode, arg } if opcode == wanted => Some(arg),
        _ => None,
    }
}

/// The operands of a value that this opcode computes.
pub fn binary(func: &Function, value: Value, wanted: Opcode) -> Option<[Value; 2]> {
    match definition(func, value)? {
        InstructionData::Binary { opcode, args } if opcode == wanted => Some(args),
        _ => None,
    }
}

/// The operands of a value that this opcode computes from a constant on the right.
pub fn with_constant(func: &Function, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
    let [left, right] = binary(func, value, opcode)?;
    Some((left, constant(func, right)?))
}

/// An address as another value and a constant.
pub fn split_offset(func: &Function, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..4 {
        let Some((inner, more)) = with_constant(func, address, Opcode::Iadd) else { break };
        (address, offset) = (inner, offset.wrapping_add(more as i64));
    }
    (address, offset)
}

/// Whether the index of a `gep` is extended from so few bits that its product cannot wrap around.
pub fn is_narrow_index(func: &Function, step: Step, index: Value) -> bool {
    unary(func, index, Opcode::Uextend).is_some()
        || step.signed && unary(func, index, Opcode::Sextend).is_some()
}

/// What an integer of at most 64 bits does not exceed, read as unsigned, by its last few operations and what is `known`.
pub fn greatest(func: &Function, value: Value, depth: u32, known: &dyn Fn(Value) -> Option<u64>) -> u64 {
    use Opcode::*;
    let (all, of) = (mask(func.dfg.value_type(value)), |operand| greatest(func, operand, depth - 1, known));
    let bound = match definition(func, value) {
        Some(InstructionData::UnaryImm { imm, .. }) => Some(imm.bits() as u64),
        _ if depth == 0 => None,
        Some(InstructionData::Unary { opcode: Uextend, arg }) => Some(of(arg)),
        Some(InstructionData::Unary { opcode: Sextend, arg }) => {
            Some(of(arg)).filter(|&it| it <= mask(func.dfg.value_type(arg)) / 2)
        }
        Some(InstructionData::Binary { opcode, args: [left, right] }) => {
            let count = || constant(func, right).map(|count| count as u32 & all.ilog2());
            match opcode {
                Band => Some(of(left).min(of(right))),
                Iadd => of(left).checked_add(of(right)),
                Imul => of(left).checked_mul(of(right)),
                Ishl => count().and_then(|count| of(left).checked_mul(1 << count)),
                Ushr => count().map(|count| of(left) >> count),
                Urem => Some(of(right).saturating_sub(1)),
                _ => None,
            }
        }
        _ => None,
    };
    bound.into_iter().chain(known(value)).fold(all, u64::min)
}

/// The alignments of the destination and the source of a copy, from its `aligns`.
pub fn copy_alignments(func: &Function, aligns: Option<Value>) -> Option<[u32; 2]> {
    aligns.map_or(Some([1, 1]), |both| constant(func, both).map(|both| [both as u32, (both >> 32) as u32]))
}

/// Whether the value is the result of an `icmp` or `fcmp`.
pub fn is_flag(func: &Function, value: Value) -> bool {
    definition(func, value).is_some_and(|data| matches!(data.opcode(), Opcode::Icmp | Opcode::Fcmp))
}

/// The parts of an `icmp`.
pub fn comparison(func: &Function, value: Value) -> Option<(IntCC, Value, Value)> {
    match definition(func, value)? {
        InstructionData::IntCompare { cond, args: [left, right], .. } => Some((cond, left, right)),
        _ => None,
    }
}

/// Whether the comparison reads its operands as signed.
pub fn is_signed(cond: IntCC) -> bool {
    cond != cond.unsigned()
}

/// Whether it calls `setjmp` or the like. Every other call of C goes through an adapter, or is one of mathematics.
pub fn returns_twice(body: &Body, inst: Inst) -> bool {
    matches!(body.callee_of(inst), Some(Callee::Symbol(Symbol::CFunction(_))))
}

/// Whether the opcode computes its results from its operands alone, and may do so anywhere.
pub fn is_speculable(opcode: Opcode) -> bool {
    !(opcode.is_call()
        || opcode.is_terminator()
        || opcode.can_trap()
        || opcode.can_load()
        || opcode.can_store()
        || opcode.other_side_effects())
}

/// Whether the opcode divides integers.
pub fn is_division(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Udiv | Opcode::Sdiv | Opcode::Urem | Opcode::Srem)
}

/// Whether the instruction only computes results from its operands. It may have to stay behind a check.
pub fn is_pure(body: &Body, inst: Inst) -> bool {
    match body.func.dfg.insts[inst].opcode() {
        Opcode::Call => body.callee_of(inst).is_some_and(|callee| callee.effects().need == Need::Pure),
        Opcode::FcvtToSint | Opcode::FcvtToUint => true,
        opcode => is_speculable(opcode) || is_division(opcode),
    }
}

/// Whether the instruction is a load that is not volatile.
pub fn is_plain_load(func: &Function, inst: Inst) -> bool {
    matches!(func.dfg.insts[inst], InstructionData::Load { flags, .. } if func.dfg.mem_flags[flags].notrap())
}

/// Whether the instruction can go if nothing uses its results.
pub fn is_removable(body: &Body, inst: Inst) -> bool {
    is_pure(body, inst)
        || is_plain_load(&body.func, inst)
        || body.callee_of(inst).is_some_and(|callee| callee.effects().need == Need::Results)
}

/// Roughly how many machine instructions it takes. Checks count little, since most are removed later.
pub fn weight(body: &Body, inst: Inst) -> usize {
    use Opcode::*;
    match body.func.dfg.insts[inst].opcode() {
        Iconst | F32const | F64const | Jump | Return | Ireduce | Uextend | Isplit | Iconcat | SymbolValue => {
            0
        }
        Call if matches!(body.callee_of(inst), Some(Callee::Intrinsic(_))) => 1,
        Call | CallIndirect => 3 + body.func.dfg.inst_args(inst).len() / 2,
        BrTable => 3 + destinations(&body.func, inst).len() / 4,
        _ => 1,
    }
}

/// The [`weight`] of some blocks.
pub fn size(body: &Body, blocks: &[Block]) -> usize {
    blocks.iter().flat_map(|&block| body.func.layout.block_insts(block)).map(|inst| weight(body, inst)).sum()
}

/// The [`weight`] of a function.
pub fn whole_size(body: &Body) -> usize {
    instructions(&body.func).map(|inst| weight(body, inst)).sum()
}
