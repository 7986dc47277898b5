//! Finds the authority at an address without a call, if that lies in a [`Recent`] block.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use runtime::memory::Recent;
use runtime::{Context, Routine};

use super::flow::{Miss, leave, leave_through, require, split};
use super::target::Bounds;
use crate::clif::{Emitter, Pointer, Symbol};

const FIRST_BYTE: Bounds = Bounds::Header { low: Some(0), high: Some(1) };

/// Gives the authority, or goes to `miss`.
pub fn find(emit: &mut Emitter, address: Value, miss: Miss) -> Value {
    let each = size_of::<Recent>();
    let moved = emit.ins().ushr_imm_u(address, i64::from(Recent::SHIFT - each.ilog2()));
    let (context, offset) = (emit.context(), emit.bits_of(moved, ((Recent::COUNT - 1) * each) as u64));
    let entry = emit.ins().iadd(context, offset);
    let probe = emit.load(I64, entry, Context::RECENT + Recent::PROBE);
    require(emit, probe, miss);
    let header = emit.header(probe);
    FIRST_BYTE.test(emit, header, Pointer { address, authority: probe }, miss);
    emit.load(I64, entry, Context::RECENT + Recent::AUTHORITY)
}

/// It first tries the authority of the `origin`, as code that aligns or tags a pointer stays within its block.
pub fn regain(emit: &mut Emitter, address: Value, origin: Option<Value>) {
    let (rest, miss) = split(emit);
    if let Some(authority) = origin {
        let (header, elsewhere) = (emit.header(authority), emit.new_block());
        let is_alone = emit.overlaps_nothing(header);
        require(emit, is_alone, elsewhere);
        FIRST_BYTE.test(emit, header, Pointer { address, authority }, elsewhere.into());
        leave(emit, rest, &[authority]);
        emit.goto(elsewhere);
    }
    let authority = find(emit, address, miss.into());
    leave(emit, rest, &[authority]);
    emit.goto(miss);
    let authority = emit.routine(Routine::Regain, &[address]);
    leave(emit, rest, &authority);
}

/// Foreign memory has no flag that would say it was revealed, but all of a region can be regained.
pub fn reveal(emit: &mut Emitter, condition: Value, pointer: Pointer) {
    let ((rest, unknown), miss) = (split(emit), emit.cold_block());
    emit.ins().brif(condition, unknown, &[], rest, &[]);
    emit.goto(unknown);
    let found = find(emit, pointer.address, miss.into());
    require_foreign(emit, found, miss.into());
    leave(emit, rest, &[]);
    emit.goto(miss);
    leave_through(emit, rest, Routine::Reveal, &pointer.words());
}

pub fn require_foreign(emit: &mut Emitter, authority: Value, miss: Miss) {
    let foreign = emit.symbol(Symbol::ForeignAuthority);
    let is_foreign = emit.ins().icmp(IntCC::Equal, authority, foreign);
    require(emit, is_foreign, miss);
}
