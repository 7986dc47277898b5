//! Writing instructions into a body.

use std::ops::{Deref, DerefMut};

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{
    AbiParam, Block, Function, Inst, InstBuilder, InstructionData, MemFlagsData, Signature, SourceLoc,
    StackSlot, StackSlotData, StackSlotKey, StackSlotKind, Type, Value, types,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use runtime::Routine;
use smallvec::SmallVec;

use super::callee::{routine_signature, words};
use super::{Body, Callee, Helper, Intrinsic, Mark, MarkId, Pointer, Symbol, Tables};
use crate::arch::CALL_CONV;

/// What places instructions: a builder while a function is translated, and a cursor once it is whole.
pub trait Cursorlike {
    /// The function.
    fn function(&self) -> &Function;
    /// The function, to be changed.
    fn function_mut(&mut self) -> &mut Function;
    /// Places one instruction.
    fn ins(&mut self) -> impl InstBuilder<'_>;
    /// Goes on at the end of a block. A builder takes it that all branches to that block are made.
    fn goto(&mut self, block: Block);
    /// Gives the instructions that follow a source location.
    fn locate(&mut self, location: SourceLoc);
}

impl Cursorlike for FuncCursor<'_> {
    fn function(&self) -> &Function {
        self.func
    }

    fn function_mut(&mut self) -> &mut Function {
        self.func
    }

    fn ins(&mut self) -> impl InstBuilder<'_> {
        FuncCursor::ins(self)
    }

    fn goto(&mut self, block: Block) {
        self.goto_bottom(block);
    }

    fn locate(&mut self, location: SourceLoc) {
        self.set_srcloc(location);
    }
}

impl Cursorlike for FunctionBuilder<'_> {
    fn function(&self) -> &Function {
        self.func
    }

    fn function_mut(&mut self) -> &mut Function {
        self.func
    }

    fn ins(&mut self) -> impl InstBuilder<'_> {
        FunctionBuilder::ins(self)
    }

    fn goto(&mut self, block: Block) {
        self.seal_block(block);
        self.switch_to_block(block);
    }

    fn locate(&mut self, location: SourceLoc) {
        self.set_srcloc(location);
    }
}

/// A cursor or builder that can also declare what the instructions refer to.
pub struct Emitter<'a, C = FuncCursor<'a>> {
    /// What places the instructions.
    pub cursor: C,
    /// The body's tables.
    pub tables: &'a mut Tables,
}

impl<C> Deref for Emitter<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.cursor
    }
}

impl<C> DerefMut for Emitter<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.cursor
    }
}

impl Body {
    /// An emitter that has no position yet.
    pub fn emitter(&mut self) -> Emitter<'_> {
        Emitter { cursor: FuncCursor::new(&mut self.func), tables: &mut self.tables }
    }
}

impl<C: Cursorlike> Emitter<'_, C> {
    /// Starts the entry block, and gives the parameters.
    pub fn enter(&mut self) -> Vec<Value> {
        let entry = self.new_block();
        self.goto(entry);
        let types: Vec<Type> =
            self.function().signature.params.iter().map(|param| param.value_type).collect();
        types.into_iter().map(|ty| self.function_mut().dfg.append_block_param(entry, ty)).collect()
    }

    /// Goes on at the end of a block.
    pub fn goto(&mut self, block: Block) {
        self.cursor.goto(block);
    }

    /// An empty block at the end of the function.
    pub fn new_block(&mut self) -> Block {
        let block = self.function_mut().dfg.make_block();
        self.function_mut().layout.append_block(block);
        block
    }

    /// An empty block that seldom runs.
    pub fn cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.function_mut().layout.set_cold(block);
        block
    }

    /// Gives the instructions that follow a new mark.
    pub fn mark(&mut self, mark: Mark) -> MarkId {
        let id = self.tables.marks.push(mark);
        self.locate(id.location());
        id
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.function().dfg.value_type(value)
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
        let bytes = self.function_mut().dfg.constants.insert([byte; 16][..].into());
        self.ins().vconst(types::I8X16, bytes)
    }

    /// A copy of an integer constant or of a symbol, so that the original need not live until here; any other value as it is.
    pub fn same_constant(&mut self, value: Value) -> Value {
        match self.function().dfg.value_def(value).inst().map(|inst| self.function().dfg.insts[inst]) {
            Some(InstructionData::UnaryImm { imm, .. }) => {
                self.constant(self.type_of(value), imm.bits() as u128)
            }
            Some(InstructionData::UnaryGlobalValue { global_value, .. }) => {
                self.ins().symbol_value(I64, global_value)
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
        let slot = self.function_mut().create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            size,
            4,
        ));
        self.ins().stack_addr(I64, slot, 0)
    }

    /// A slot of the frame for one word, which nothing but [`Self::slot_word`] reads. The word may get a register instead.
    pub fn word_slot(&mut self) -> StackSlot {
        let data = StackSlotData::new_with_key(StackSlotKind::ExplicitSlot, 8, 3, StackSlotKey::new(0));
        self.function_mut().create_sized_stack_slot(data)
    }

    /// The word in such a slot.
    pub fn slot_word(&mut self, slot: StackSlot) -> Value {
        // Not for the sake of other threads: Cranelift would merge a plain load into its use, where no register can stand for it.
        let address = self.ins().stack_addr(I64, slot, 0);
        self.ins().atomic_load(I64, MemFlagsData::trusted(), address)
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
        let global = self.tables.declare_symbol(self.cursor.function_mut(), symbol);
        self.ins().symbol_value(I64, global)
    }

    /// Calls something that has this signature, and gives the results.
    pub fn call(
        &mut self,
        callee: Callee,
        signature: impl FnOnce() -> Signature,
        arguments: &[Value],
    ) -> SmallVec<[Value; 2]> {
        let reference = self.tables.declare_callee(self.cursor.function_mut(), callee, signature);
        let call = self.ins().call(reference, arguments);
        self.function().dfg.inst_results(call).into()
    }

    /// Calls the code at an address, and gives the results.
    pub fn call_indirect(
        &mut self,
        code: Value,
        signature: Signature,
        arguments: &[Value],
    ) -> SmallVec<[Value; 2]> {
        let signature = self.function_mut().import_signature(signature);
        let call = self.ins().call_indirect(signature, code, arguments);
        self.function().dfg.inst_results(call).into()
    }

    /// A pointer moved by a constant, without a check.
    pub fn moved(&mut self, pointer: Pointer, by: i64) -> Pointer {
        Pointer { address: self.offset(pointer.address, by), ..pointer }
    }

    /// Calls the runtime.
    pub fn routine(&mut self, routine: Routine, arguments: &[Value]) -> SmallVec<[Value; 2]> {
        self.call(Callee::Routine(routine), || routine_signature(routine), arguments)
    }

    /// Emits an opaque operation.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> SmallVec<[Value; 2]> {
        let types: SmallVec<[_; 8]> = arguments.iter().map(|&it| AbiParam::new(self.type_of(it))).collect();
        let signature =
            || Signature { params: types.into_vec(), returns: intrinsic.results(), call_conv: CALL_CONV };
        self.call(Callee::Intrinsic(intrinsic.clone()), signature, arguments)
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
