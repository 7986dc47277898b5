//! Writing instructions into a body.

use std::ops::{Deref, DerefMut};

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{
    Block, Inst, InstBuilder, InstructionData, MemFlagsData, Signature, StackSlotData, StackSlotKind,
    TrapCode, Type, Value, types,
};
use cranelift_codegen::isa::CallConv;
use runtime::Routine;
use smallvec::SmallVec;

use super::callee::{routine_signature, words};
use super::{Access, AccessKind, Body, Callee, Helper, Intrinsic, Mark, MarkId, Operation, Symbol, Tables};

/// The code of every trap instruction; its mark gives the reason.
pub const TRAP: TrapCode = TrapCode::unwrap_user(1);

/// The two words of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// What C sees.
    pub address: Value,
    /// What may be done through it.
    pub authority: Value,
}

impl Pointer {
    /// The pointer that starts a list of operands or results.
    pub fn from_words(words: &[Value]) -> Self {
        Pointer { address: words[0], authority: words[1] }
    }

    /// Its address and its authority.
    pub fn words(self) -> [Value; 2] {
        [self.address, self.authority]
    }
}

/// A cursor that can also declare what the instructions refer to.
pub struct Emitter<'a> {
    cursor: FuncCursor<'a>,
    /// The body's tables.
    pub tables: &'a mut Tables,
}

impl<'a> Deref for Emitter<'a> {
    type Target = FuncCursor<'a>;

    fn deref(&self) -> &Self::Target {
        &self.cursor
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn new(body: &'a mut Body) -> Self {
        Emitter { cursor: FuncCursor::new(&mut body.func), tables: &mut body.tables }
    }

    /// Starts the entry block, and gives the parameters.
    pub fn enter(&mut self) -> Vec<Value> {
        let entry = self.new_block();
        self.goto_bottom(entry);
        let types: Vec<Type> = self.func.signature.params.iter().map(|param| param.value_type).collect();
        types.into_iter().map(|ty| self.func.dfg.append_block_param(entry, ty)).collect()
    }

    /// Goes on at the end of a block.
    pub fn goto(&mut self, block: Block) {
        self.goto_bottom(block);
    }

    /// An empty block at the end of the function.
    pub fn new_block(&mut self) -> Block {
        let block = self.func.dfg.make_block();
        self.func.layout.append_block(block);
        block
    }

    /// An empty block that seldom runs.
    pub fn cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.func.layout.set_cold(block);
        block
    }

    /// Gives the instructions that follow a new mark.
    pub fn mark(&mut self, mark: Mark) -> MarkId {
        let id = self.tables.marks.push(mark);
        self.set_srcloc(id.location());
        id
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.func.dfg.value_type(value)
    }

    /// An `i64` constant.
    pub fn word(&mut self, bits: u64) -> Value {
        self.ins().iconst(I64, bits as i64)
    }

    /// A constant of any type, from the low bits given; a vector has them in each lane.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        match ty {
            types::F32 => self.ins().f32const(f32::from_bits(bits as u32)),
            types::F64 => self.ins().f64const(f64::from_bits(bits as u64)),
            I128 => {
                let (low, high) = (self.word(bits as u64), self.word((bits >> 64) as u64));
                self.ins().iconcat(low, high)
            }
            _ if ty.is_vector() => {
                let lane = self.constant(ty.lane_type(), bits);
                self.ins().splat(ty, lane)
            }
            _ => self.ins().iconst(ty, (bits as u64 & u64::MAX >> (64 - ty.bits())) as i64),
        }
    }

    /// A vector with one byte in every lane.
    pub fn vector(&mut self, byte: u8) -> Value {
        let bytes = self.func.dfg.constants.insert([byte; 16][..].into());
        self.ins().vconst(types::I8X16, bytes)
    }

    /// A copy of an integer constant, so that the original need not live until here; any other value as it is.
    pub fn same_constant(&mut self, value: Value) -> Value {
        match self.func.dfg.value_def(value).inst().map(|inst| self.func.dfg.insts[inst]) {
            Some(InstructionData::UnaryImm { imm, .. }) => {
                self.constant(self.type_of(value), imm.bits() as u128)
            }
            _ => value,
        }
    }

    /// Cuts or extends an integer to another type.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.ins().ireduce(to, value),
            std::cmp::Ordering::Less if signed => self.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.ins().uextend(to, value),
        }
    }

    /// The same bits as another type of that width.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        if self.type_of(value) == to { value } else { self.ins().bitcast(to, MemFlagsData::new(), value) }
    }

    /// Adds a constant, unless it is zero.
    pub fn offset(&mut self, value: Value, by: i64) -> Value {
        if by == 0 { value } else { self.ins().iadd_imm_s(value, by) }
    }

    /// A load that cannot fault.
    pub fn load(&mut self, ty: Type, address: Value, offset: usize) -> Value {
        self.ins().load(ty, MemFlagsData::new().with_notrap(), address, offset as i32)
    }

    /// A store that cannot fault.
    pub fn store(&mut self, value: Value, address: Value, offset: usize) -> Inst {
        self.ins().store(MemFlagsData::new().with_notrap(), value, address, offset as i32)
    }

    /// The address of that many bytes in the frame, on a multiple of 16.
    pub fn scratch(&mut self, size: u32) -> Value {
        let slot =
            self.func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size, 4));
        self.ins().stack_addr(I64, slot, 0)
    }

    /// The address of the [`runtime::Context`].
    pub fn context(&mut self) -> Value {
        self.ins().get_pinned_reg(I64)
    }

    /// The address of a part of the context.
    pub fn context_address(&mut self, offset: usize) -> Value {
        let context = self.context();
        self.offset(context, offset as i64)
    }

    /// A word of the context.
    pub fn context_word(&mut self, offset: usize) -> Value {
        let context = self.context();
        self.load(I64, context, offset)
    }

    /// The address of a symbol.
    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        let global = self.tables.declare_symbol(self.cursor.func, symbol);
        self.ins().symbol_value(I64, global)
    }

    /// Calls something that has this signature, and gives the results.
    pub fn call(
        &mut self,
        callee: Callee,
        signature: impl FnOnce() -> Signature,
        arguments: &[Value],
    ) -> SmallVec<[Value; 2]> {
        let reference = self.tables.declare_callee(self.cursor.func, callee, signature);
        let call = self.ins().call(reference, arguments);
        self.func.dfg.inst_results(call).into()
    }

    /// Calls the code at an address, and gives the results.
    pub fn call_indirect(
        &mut self,
        code: Value,
        signature: Signature,
        arguments: &[Value],
    ) -> SmallVec<[Value; 2]> {
        let signature = self.func.import_signature(signature);
        let call = self.ins().call_indirect(signature, code, arguments);
        self.func.dfg.inst_results(call).into()
    }

    /// A new local in memory.
    pub fn alloca(&mut self, size: u64, align: u32) -> Pointer {
        let (size, align) = (self.word(size), self.word(align.into()));
        Pointer::from_words(&self.perform(Operation::Alloca { size, align }))
    }

    /// A pointer moved by a constant, without a check.
    pub fn moved(&mut self, pointer: Pointer, by: i64) -> Pointer {
        Pointer { address: self.offset(pointer.address, by), ..pointer }
    }

    /// Checks and performs the store of a number, or of a pointer's two words.
    pub fn checked_store(&mut self, parts: &[Value], to: Pointer, align: u32, is_c: bool) {
        let stored = (parts.len() == 2).then(|| Pointer::from_words(parts));
        let kind = if stored.is_some() { AccessKind::WritePointer } else { AccessKind::Write };
        let access = Access { kind, size: self.type_of(parts[0]).bytes() as u8, align, is_c };
        self.perform(Operation::Access { access, at: to, stored });
        if stored.is_none() {
            self.store(parts[0], to.address, 0);
        }
    }

    /// Traps, for the current mark, if one of these states is [`runtime::memory::state::UNSET`]. They have no other bit.
    pub fn require_set(&mut self, states: Value) {
        let condition = self.ins().icmp_imm_u(IntCC::NotEqual, states, 0);
        self.perform(Operation::UseUnset { condition, states });
    }

    /// Calls the runtime.
    pub fn routine(&mut self, routine: Routine, arguments: &[Value]) -> SmallVec<[Value; 2]> {
        self.call(Callee::Routine(routine), || routine_signature(routine), arguments)
    }

    /// Emits an opaque operation.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> SmallVec<[Value; 2]> {
        self.call(Callee::Intrinsic(intrinsic.clone()), || intrinsic.signature(), arguments)
    }

    /// Calls the out-of-line form of a check.
    pub fn helper(&mut self, helper: Helper, arguments: &[Value]) {
        self.call(
            Callee::Symbol(Symbol::Helper(helper)),
            || words(CallConv::PreserveAll, arguments.len(), 0),
            arguments,
        );
    }
}
