//! Starts and ends small locals without a call. [`Local`] describes the steps, which the runtime takes for any other.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I32, I64};
use cranelift_codegen::ir::{Inst, InstBuilder, Value};
use runtime::memory::state::{UNSET, each};
use runtime::memory::{Authority, Header, LOCAL_ALIGN, Local, Locals};
use runtime::{Context, Routine};

use super::flow::{Miss, leave, leave_through, or_routine, require, split};
use crate::clif::analysis::inspect::Values;
use crate::clif::{Body, Emitter, Pointer, Symbol};

/// Larger ones take longer to clear than to call for.
pub const LARGEST: u64 = 256;
const _: () = assert!(LARGEST < Locals::SMALL as u64);

const NEWEST: usize = Context::LOCALS + Locals::NEWEST;

/// The size of the local that an instruction makes, if that is a constant and the local needs no more alignment than
/// all have. Its planes then lie a known distance away.
pub fn usual_size(body: &Body, inst: Inst) -> Option<u64> {
    let [size, align] = body.started_local(inst)?;
    (size <= u32::MAX.into() && align <= LOCAL_ALIGN as u64).then_some(size)
}

fn add_to(emit: &mut Emitter, address: Value, offset: usize, by: i64) -> Value {
    let before = emit.load(I64, address, offset);
    let after = emit.offset(before, by);
    emit.store(after, address, offset);
    before
}

/// `operands` are those of [`Routine::Alloca`].
pub fn start(emit: &mut Emitter, size: u64, operands: [Value; 2]) {
    let operands = |emit: &mut Emitter| operands.map(|operand| emit.same_constant(operand));
    or_routine(
        emit,
        Routine::StartLocal,
        |emit| start_spare(emit, size).words().into_iter().collect(),
        operands,
    );
}

fn start_spare(emit: &mut Emitter, size: u64) -> Pointer {
    let context = emit.context();
    let (spare, capacity) = (Locals::spare_list(size as usize), Locals::capacity(size as usize));
    let local = emit.load(I64, context, Context::LOCALS + spare);
    require(emit, local, Miss::Detour);
    let (next, older) = (emit.load(I64, local, Local::OLDER), emit.load(I64, context, NEWEST));
    emit.store(next, context, Context::LOCALS + spare);
    emit.store(older, local, Local::OLDER);
    emit.store(local, older, Local::NEWER);
    let serial = add_to(emit, context, Context::LOCALS + Locals::MADE, 1);
    emit.store(serial, local, Local::SERIAL);

    let pointer = Pointer {
        address: emit.load(I64, local, Header::BASE),
        authority: emit.load(I64, local, Local::AUTHORITY),
    };
    clear(emit, pointer.address, size as usize, capacity);
    let (position, site) = (emit.position(pointer), emit.symbol(Symbol::Here));
    let (end, site) = (emit.offset(position, size as i64), emit.resize(site, I32, false));
    let kind = emit.constant(I32, Local::LIVE.into());
    emit.store(site, local, Header::SITE);
    emit.store(end, local, Header::END);
    emit.store(kind, local, Header::MASK);
    emit.store(local, context, NEWEST);
    pointer
}

/// Makes so many bytes zero and unset. Their states lie `capacity` past them.
pub fn clear(emit: &mut Emitter, address: Value, size: usize, capacity: usize) {
    let ty = if size <= 8 { I64 } else { I8X16 };
    for (start, byte) in [(0, 0), (capacity, UNSET)] {
        let bytes = if ty == I64 { emit.word(each(byte)) } else { emit.vector(byte) };
        (0..size).step_by(ty.bytes() as usize).for_each(|at| _ = emit.store(bytes, address, start + at));
    }
}

/// Ends the newest local, which has this authority, unless only the runtime can.
fn end_newest(emit: &mut Emitter, local: Value, authority: Value, miss: Miss) {
    let (list, step) = (emit.load(I64, local, Local::SPARE_LIST), -(Authority::GENERATION as i64));
    require(emit, list, miss);
    let has_future =
        emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, authority, Authority::LAST_BUT_ONE as i64);
    require(emit, has_future, miss);
    let (context, older) = (emit.context(), emit.load(I64, local, Local::OLDER));
    emit.store(older, context, NEWEST);
    let (ended, next) = (emit.constant(I8, 0), emit.offset(authority, step));
    emit.store(ended, local, Header::KIND);
    emit.store(next, local, Local::AUTHORITY);
    add_to(emit, local, Header::END, step);
    let spare = emit.load(I64, list, 0);
    emit.store(spare, local, Local::OLDER);
    emit.store(local, list, 0);
}

fn is_since(emit: &mut Emitter, local: Value, mark: Value) -> Value {
    let serial = emit.load(I64, local, Local::SERIAL);
    emit.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, serial, mark)
}

pub fn end(emit: &mut Emitter, pointer: Pointer, mark: Value) {
    let usual = |emit: &mut Emitter| {
        let local = emit.context_word(NEWEST);
        for (given, offset) in [(pointer.authority, Local::AUTHORITY), (pointer.address, Header::BASE)] {
            let own = emit.load(I64, local, offset);
            let is_same = emit.ins().icmp(IntCC::Equal, given, own);
            require(emit, is_same, Miss::Detour);
        }
        let is_ours = is_since(emit, local, mark);
        require(emit, is_ours, Miss::Detour);
        end_newest(emit, local, pointer.authority, Miss::Detour);
        Values::new()
    };
    or_routine(emit, Routine::EndLocal, usual, |_| [pointer.address, pointer.authority, mark]);
}

pub fn leave_frame(emit: &mut Emitter, mark: Value) {
    let ((rest, miss), next) = (split(emit), emit.new_block());
    leave(emit, next, &[]);
    emit.goto(next);
    let local = emit.context_word(NEWEST);
    let is_ours = is_since(emit, local, mark);
    require(emit, is_ours, rest);
    let authority = emit.load(I64, local, Local::AUTHORITY);
    end_newest(emit, local, authority, miss.into());
    leave(emit, next, &[]);
    emit.goto(miss);
    leave_through(emit, rest, Routine::LeaveFrame, &[mark]);
}
