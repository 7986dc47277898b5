//! One method for each instruction. A leading `ty` is the result's type.

use crate::verify::{require, rules};
use crate::{
    Access, BinaryOp, BlockId, BuildError, Callee, CastOp, CheckedOp, ConstDecl, ConstTree, Constant,
    FloatPredicate, FunctionBuilder, FunctionId, FunctionSignature, IntPredicate, Op, Ordering, Predicate,
    StorageId, Type, UnaryOp, ValueId,
};

macro_rules! constants {
    ($($method:ident $rust:ident,)*) => {$(
        #[doc = concat!("`const ", stringify!($rust), "`")]
        pub fn $method(&mut self, value: $rust) -> ValueId {
            self.constant(value)
        }
    )*};
}

/// Defines methods that pass a type, operands and a fixed operation to `$general`.
macro_rules! shorthands {
    ($general:ident, $kind:ident, $operands:tt: $($method:ident $variant:ident,)*) => {
        $(shorthands!(@one $general, $kind, $operands, $method, $variant);)*
    };
    (@one $general:ident, $kind:ident, ($($operand:ident),*), $method:ident, $variant:ident) => {
        #[doc = concat!("`", stringify!($method), "`; see [`Self::", stringify!($general), "`].")]
        pub fn $method(&mut self, ty: Type, $($operand: ValueId),*) -> ValueId {
            self.$general($kind::$variant, ty, $($operand),*)
        }
    };
}

/// Constants and arithmetic.
impl FunctionBuilder<'_> {
    /// `const`
    pub fn constant(&mut self, value: impl Into<Constant>) -> ValueId {
        let value = value.into();
        let ty = value.ty().clone();
        self.define(Op::Const(Box::new(value)), ty)
    }

    constants! {
        const_bool bool, const_f32 f32, const_f64 f64,
        const_i8 i8, const_i16 i16, const_i32 i32, const_i64 i64, const_i128 i128,
        const_u8 u8, const_u16 u16, const_u32 u32, const_u64 u64, const_u128 u128,
    }

    /// `const_decl`: `value` is what [`crate::fold::evaluate`] gives for `tree`.
    pub fn const_decl(&mut self, name: impl Into<String>, tree: ConstTree, value: Constant) -> ValueId {
        let ty = value.ty().clone();
        self.define(Op::ConstDecl(Box::new(ConstDecl { name: name.into(), tree, value })), ty)
    }

    /// An operation on one operand of type `ty`.
    pub fn unary(&mut self, op: UnaryOp, ty: Type, value: ValueId) -> ValueId {
        self.define(Op::Unary(op, value), ty)
    }

    shorthands! { unary, UnaryOp, (value): mov Mov, not Not, neg Neg, abs Abs, popcount Popcount, clz Clz, ctz Ctz, bswap Bswap,
    sqrt Sqrt, floor Floor, ceil Ceil, chop Chop, nearest Nearest, }

    /// An operation on two operands of type `ty`.
    pub fn binary(&mut self, op: BinaryOp, ty: Type, left: ValueId, right: ValueId) -> ValueId {
        self.define(Op::Binary(op, left, right), ty)
    }

    shorthands! {
        binary, BinaryOp, (left, right):
        add Add, sub Sub, mul Mul, udiv Udiv, sdiv Sdiv, urem Urem, srem Srem,
        and And, or Or, xor Xor, shl Shl, lshr Lshr, ashr Ashr,
        fadd Fadd, fsub Fsub, fmul Fmul, fdiv Fdiv, frem Frem,
        rotl Rotl, rotr Rotr, min Min, max Max, copysign Copysign,
    }

    /// `fma`
    pub fn fma(&mut self, ty: Type, left: ValueId, right: ValueId, addend: ValueId) -> ValueId {
        self.define(Op::Fma(left, right, addend), ty)
    }

    /// Arithmetic on two operands of type `ty` that gives `tuple<ty, bool>`.
    pub fn checked(&mut self, op: CheckedOp, ty: Type, left: ValueId, right: ValueId) -> ValueId {
        self.define(Op::Checked(op, left, right), Type::tuple(vec![ty, Type::Bool]))
    }

    shorthands! {
        checked, CheckedOp, (left, right):
        sadd_chk Sadd, ssub_chk Ssub, smul_chk Smul, uadd_chk Uadd, usub_chk Usub, umul_chk Umul,
    }

    /// A conversion to `ty`.
    pub fn cast(&mut self, op: CastOp, ty: Type, value: ValueId) -> ValueId {
        self.define(Op::Cast(op, value), ty)
    }

    shorthands! {
        cast, CastOp, (value):
        zext Zext, sext Sext, trunc Trunc, fext Fext, ftrunc Ftrunc,
        itof_s ItofS, itof_u ItofU, ftoi_s FtoiS, ftoi_u FtoiU,
        bitcast Bitcast, ptrtoint PtrToInt, inttoptr IntToPtr, checked_int CheckedInt,
        ptrcast PtrCast, regain Regain, address Address,
    }

    /// `extract`
    pub fn extract(&mut self, tuple: ValueId, index: u32) -> ValueId {
        let ty = rules::type_of(&self.function.values, tuple).and_then(|ty| rules::extract_result(ty, index));
        self.define_inferred(Op::Extract(tuple, index), ty.cloned())
    }

    /// A comparison in any spelling.
    pub fn compare(&mut self, predicate: Predicate, left: ValueId, right: ValueId) -> ValueId {
        self.define(Op::Compare(predicate, left, right), Type::Bool)
    }

    /// `cmp` on integers, `bool`s or pointers.
    pub fn cmp(&mut self, predicate: IntPredicate, left: ValueId, right: ValueId) -> ValueId {
        self.compare(Predicate::Cmp(predicate), left, right)
    }

    /// `icmp`
    pub fn icmp(&mut self, predicate: IntPredicate, left: ValueId, right: ValueId) -> ValueId {
        self.compare(Predicate::Icmp(predicate), left, right)
    }

    /// `fcmp`
    pub fn fcmp(&mut self, predicate: FloatPredicate, left: ValueId, right: ValueId) -> ValueId {
        self.compare(Predicate::Fcmp(predicate), left, right)
    }

    /// `select`
    pub fn select(&mut self, ty: Type, condition: ValueId, if_true: ValueId, if_false: ValueId) -> ValueId {
        self.define(Op::Select(condition, if_true, if_false), ty)
    }

    /// `phi`. Inputs that do not exist yet can follow through [`Self::add_phi_input`].
    pub fn phi(&mut self, ty: Type, inputs: Vec<(ValueId, BlockId)>) -> ValueId {
        self.define(Op::Phi(inputs.into()), ty)
    }

    /// `trap_if`
    pub fn trap_if(&mut self, condition: ValueId, reason: impl Into<Box<str>>) {
        self.push(Op::TrapIf(condition, reason.into()), None);
    }

    fn define_inferred(&mut self, op: Op, ty: Result<Type, BuildError>) -> ValueId {
        match ty {
            Ok(ty) => self.define(op, ty),
            Err(kind) => self.stand_in(kind),
        }
    }
}

/// Memory.
impl FunctionBuilder<'_> {
    /// `alloca` in the current block: a new allocation each time that it runs.
    pub fn alloca_here(&mut self, ty: Type, align: u32) -> ValueId {
        self.define(Op::Alloca { align }, Type::ptr(ty))
    }

    /// C: `alloca_bytes`
    pub fn alloca_bytes(&mut self, len: ValueId, align: u32) -> ValueId {
        self.define(Op::AllocaBytes { len, align }, Type::ptr(Type::U8))
    }

    /// `load`
    pub fn load(&mut self, ty: Type, pointer: ValueId, align: u32) -> ValueId {
        self.define(Op::Load { from: Access { pointer, align }, volatile: false }, ty)
    }

    /// `volatile_load`
    pub fn volatile_load(&mut self, ty: Type, pointer: ValueId, align: u32) -> ValueId {
        self.define(Op::Load { from: Access { pointer, align }, volatile: true }, ty)
    }

    /// C: `load_partial`
    pub fn load_partial(&mut self, ty: Type, pointer: ValueId, align: u32) -> ValueId {
        self.define(Op::LoadPartial(Access { pointer, align }), ty)
    }

    /// `store`
    pub fn store(&mut self, value: ValueId, pointer: ValueId, align: u32) {
        self.push(Op::Store { value, to: Access { pointer, align }, volatile: false }, None);
    }

    /// `volatile_store`
    pub fn volatile_store(&mut self, value: ValueId, pointer: ValueId, align: u32) {
        self.push(Op::Store { value, to: Access { pointer, align }, volatile: true }, None);
    }

    /// C: `atomic_load`
    pub fn atomic_load(&mut self, ty: Type, pointer: ValueId, align: u32, ordering: Ordering) -> ValueId {
        self.define(Op::AtomicLoad(Access { pointer, align }, ordering), ty)
    }

    /// C: `atomic_store`
    pub fn atomic_store(&mut self, value: ValueId, pointer: ValueId, align: u32, ordering: Ordering) {
        self.push(Op::AtomicStore { value, to: Access { pointer, align }, ordering }, None);
    }

    /// C: `atomic_rmw`
    pub fn atomic_rmw(
        &mut self,
        op: crate::AtomicOp,
        value: ValueId,
        pointer: ValueId,
        align: u32,
        ordering: Ordering,
    ) -> ValueId {
        let ty = self.type_of(value).clone();
        self.define(Op::AtomicRmw { op, value, at: Access { pointer, align }, ordering }, ty)
    }

    /// C: `atomic_cas`
    pub fn atomic_cas(
        &mut self,
        expected: ValueId,
        value: ValueId,
        pointer: ValueId,
        align: u32,
        ordering: Ordering,
    ) -> ValueId {
        let ty = self.type_of(value).clone();
        self.define(Op::AtomicCas { expected, value, at: Access { pointer, align }, ordering }, ty)
    }

    /// C: `frame_address` or `return_address`
    pub fn call_address(&mut self, which: crate::CallAddress) -> ValueId {
        self.define(Op::CallAddress(which), Type::U64)
    }

    /// C: `prefetch`
    pub fn prefetch(&mut self, pointer: ValueId) {
        self.push(Op::Prefetch(pointer), None);
    }

    /// C: `fence`
    pub fn fence(&mut self, ordering: Ordering) {
        self.push(Op::Fence(ordering), None);
    }

    /// `uninit`
    pub fn uninit(&mut self, pointer: ValueId, align: u32) {
        self.push(Op::Uninit(Access { pointer, align }), None);
    }

    /// C: `settle`
    pub fn settle(&mut self, pointer: ValueId, align: u32) {
        self.push(Op::Settle(Access { pointer, align }), None);
    }

    /// `gep`
    pub fn gep(&mut self, base: ValueId, indices: Vec<ValueId>) -> ValueId {
        let constant = |index| {
            let found = self.field_indices.binary_search_by_key(&index, |&(value, _)| value);
            Some(self.field_indices[found.ok()?].1)
        };
        let target =
            rules::gep_target(&self.parent.module, &self.function.values, (base, &indices), constant);
        let ty = target.map(|target| match indices.len() {
            0 | 1 => self.type_of(base).clone(),
            _ => Type::ptr(target.clone()),
        });
        self.define_inferred(Op::Gep(base, indices.into()), ty)
    }

    /// C: `offset`
    pub fn offset(&mut self, pointer: ValueId, bytes: ValueId) -> ValueId {
        let ty = rules::type_of(&self.function.values, pointer).cloned();
        self.define_inferred(Op::Offset(pointer, bytes), ty)
    }

    /// `memcpy`
    pub fn memcpy(&mut self, to: ValueId, from: ValueId, len: ValueId, align: u32) {
        self.push(Op::Memcpy { to: Access { pointer: to, align }, from, len }, None);
    }

    /// `memset`
    pub fn memset(&mut self, to: ValueId, byte: ValueId, len: ValueId, align: u32) {
        self.push(Op::Memset { to: Access { pointer: to, align }, byte, len }, None);
    }

    /// `lifetime_end`
    pub fn lifetime_end(&mut self, pointer: ValueId) {
        self.push(Op::LifetimeEnd(pointer), None);
    }

    /// `ptrdiff`
    pub fn ptrdiff(&mut self, left: ValueId, right: ValueId) -> ValueId {
        self.define(Op::PtrDiff(left, right), Type::I128)
    }

    /// C: `same_address`
    pub fn same_address(&mut self, left: ValueId, right: ValueId) -> ValueId {
        self.define(Op::SameAddress(left, right), Type::Bool)
    }

    /// `null`, of the data pointer type `ty`.
    pub fn null(&mut self, ty: Type) -> ValueId {
        self.define(Op::Null, ty)
    }

    /// `global_addr`
    pub fn global_addr(&mut self, id: StorageId) -> ValueId {
        let ty = self.parent.module.storage.get(id).map(|storage| Type::ptr(storage.ty.clone()));
        self.define_inferred(Op::GlobalAddr(id), ty.ok_or(BuildError::UnknownItem("a storage item")))
    }
}

/// Functions. A refused call appends nothing and takes no id.
impl FunctionBuilder<'_> {
    /// `function_addr`
    pub fn function_addr(&mut self, id: FunctionId) -> Result<ValueId, BuildError> {
        self.require_open_block()?;
        let ty = Type::fn_ptr(rules::declared_signature(&self.parent.module, id)?.clone());
        Ok(self.define(Op::FunctionAddr(id), ty))
    }

    /// `null_function`
    pub fn null_function(&mut self, signature: FunctionSignature) -> Result<ValueId, BuildError> {
        self.require_open_block()?;
        self.parent.types.signature(&signature)?;
        Ok(self.define(Op::NullFunction, Type::fn_ptr(signature)))
    }

    /// `call`. Gives no value if the callee returns `void`.
    pub fn call(&mut self, callee: Callee, arguments: Vec<ValueId>) -> Result<Option<ValueId>, BuildError> {
        self.require_open_block()?;
        let returned = rules::call_result(&self.parent.module, &self.function.values, callee, &arguments)?;
        let result = (*returned != Type::Void).then(|| returned.clone());
        Ok(self.append(Op::Call(callee, arguments.into()), result))
    }

    /// `try_call`. The last field of its tuple is the reason if that is asked for, and else a `bool`.
    pub fn try_call(
        &mut self,
        callee: Callee,
        arguments: Vec<ValueId>,
        with_reason: bool,
    ) -> Result<ValueId, BuildError> {
        self.require_open_block()?;
        let ty =
            rules::try_result(&self.parent.module, &self.function.values, (callee, &arguments), with_reason)?;
        Ok(self.define(Op::TryCall(callee, arguments.into()), ty))
    }

    /// C: `va_start`
    pub fn va_start(&mut self, list: ValueId) {
        self.push(Op::VaStart(list), None);
    }

    fn require_open_block(&self) -> Result<(), BuildError> {
        require(!self.is_terminated(), || BuildError::InstructionAfterTerminator)
    }
}
