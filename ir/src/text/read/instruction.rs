//! The operands of each instruction and terminator.

use super::Reader;
use super::error::{ParseError, ParseErrorKind as Kind, Read};
use super::interner::TypeKey;
use crate::text::format::Feature;
use crate::verify::rules;
use crate::{
    Access, BinaryOp, BlockId, Callee, CastOp, CheckedOp, ConstDecl, FloatPredicate, FunctionId, Id,
    IntPredicate, Op, Ordering, Predicate, SimpleFloatPredicate, StorageId, Terminator, Type, UnaryOp,
    ValueId, VerifyErrorKind,
};

/// Opcodes are listed here only for the message about a misplaced or misspelt one.
const WITH_RESULT: &str = "const const_decl undef extract cmp icmp fcmp select phi alloca alloca_bytes load \
    volatile_load load_partial atomic_load gep offset ptrdiff same_address global_addr function_addr \
    null_function atomic_rmw atomic_cas frame_address return_address null fma try_call";
const WITHOUT_RESULT: &str = "store volatile_store atomic_store fence uninit settle memcpy memset \
    lifetime_end prefetch va_start trap_if br cbr switch ret trap tail_call";

impl Reader<'_> {
    /// Reads what follows `%v: T =`. Sets `on_pointers` for a comparison of data pointers.
    pub(super) fn value_op(&mut self, result: TypeKey, on_pointers: &mut bool) -> Read<Op> {
        let offset = self.scan.offset();
        Ok(match self.scan.word() {
            "const" => Op::Const(Box::new(self.typed_literal(result)?)),
            "const_decl" => {
                let (name, tree) = (self.scan.string()?, self.tree(true)?);
                self.scan.mark("=>")?;
                self.scan.keyword("const")?;
                Op::ConstDecl(Box::new(ConstDecl { name, tree, value: self.typed_literal(result)? }))
            }
            "undef" => self.agreeing_type(result).map(|()| Op::Undef)?,
            "extract" => Op::Extract(self.value()?, self.then(|reader| reader.scan.number())?),
            word @ ("cmp" | "icmp" | "fcmp") => {
                let (predicate, ty) = (self.predicate(word)?, self.ty()?);
                *on_pointers = self.types[ty].pointee().is_some();
                Op::Compare(predicate, self.value_of_type(ty)?, self.then(Self::value)?)
            }
            "select" => {
                let choice = |reader: &mut Self| reader.agreeing_value(result);
                Op::Select(self.typed_value()?, self.then(choice)?, self.then(choice)?)
            }
            "phi" => {
                self.agreeing_type(result)?;
                Op::Phi(if self.scan.at("[") {
                    self.separated(Self::phi_input)?.into()
                } else {
                    Box::default()
                })
            }
            "alloca" => {
                let (offset, pointee) = (self.scan.offset(), self.ty()?);
                let pointer = self.types.pointer_to(pointee);
                self.agree(offset, result, pointer)?;
                Op::Alloca { align: self.align()? }
            }
            "alloca_bytes" => Op::AllocaBytes { len: self.typed_value()?, align: self.align()? },
            word @ ("load" | "volatile_load" | "load_partial") => {
                self.agreeing_type(result)?;
                let from = self.access(result)?;
                if word == "load_partial" {
                    Op::LoadPartial(from)
                } else {
                    Op::Load { from, volatile: word != "load" }
                }
            }
            "atomic_load" => {
                self.agreeing_type(result)?;
                Op::AtomicLoad(self.access(result)?, self.then(Self::ordering)?)
            }
            "atomic_rmw" => {
                let op = self.scan.choice("operation", crate::AtomicOp::from_word)?;
                let (value, at) = (self.agreeing_value(result)?, self.access(result)?);
                Op::AtomicRmw { op, value, at, ordering: self.then(Self::ordering)? }
            }
            "atomic_cas" => {
                let (expected, value) = (self.agreeing_value(result)?, self.then(Self::value)?);
                Op::AtomicCas {
                    expected,
                    value,
                    at: self.access(result)?,
                    ordering: self.then(Self::ordering)?,
                }
            }
            word if let Some(which) = crate::CallAddress::from_word(word) => Op::CallAddress(which),
            "offset" => Op::Offset(self.value()?, self.then(Self::value)?),
            "gep" => {
                let base = self.value()?;
                Op::Gep(
                    base,
                    if self.scan.eat(",") { self.separated(Self::value)?.into() } else { Box::default() },
                )
            }
            "ptrdiff" => Op::PtrDiff(self.value()?, self.then(Self::value)?),
            "same_address" => Op::SameAddress(self.typed_value()?, self.then(Self::value)?),
            "global_addr" => Op::GlobalAddr(StorageId::from_raw(self.scan.id("@g")?)),
            "function_addr" => Op::FunctionAddr(FunctionId::from_raw(self.scan.id("@f")?)),
            "null_function" => Op::NullFunction,
            "null" => Op::Null,
            "fma" => Op::Fma(self.agreeing_value(result)?, self.then(Self::value)?, self.then(Self::value)?),
            "call" => self.plain_call(Some(result))?,
            "try_call" => {
                let fields = self.types[result].fields().map(|fields| fields.types());
                let wanted = if let Some([first, _]) = fields { first.clone() } else { Type::Void };
                let (callee, arguments) =
                    self.call(|reader, offset, stated| reader.states(offset, &wanted, stated))?;
                Op::TryCall(callee, arguments)
            }
            word => self.arithmetic(word, offset, result)?,
        })
    }

    fn arithmetic(&mut self, word: &str, offset: usize, result: TypeKey) -> Read<Op> {
        if let Some(op) = BinaryOp::from_word(word) {
            Ok(Op::Binary(op, self.agreeing_value(result)?, self.then(Self::value)?))
        } else if let Some(op) = CastOp::from_word(word) {
            let operand = self.typed_value()?;
            self.scan.keyword("to")?;
            self.agreeing_type(result).map(|()| Op::Cast(op, operand))
        } else if let Some(op) = UnaryOp::from_word(word) {
            Ok(Op::Unary(op, self.agreeing_value(result)?))
        } else if let Some(op) = CheckedOp::from_word(word) {
            Ok(Op::Checked(op, self.typed_value()?, self.then(Self::value)?))
        } else if let Some(word) = WITHOUT_RESULT.split(' ').find(|known| *known == word) {
            Err(self.scan.error(offset, VerifyErrorKind::UnexpectedResult(word)))
        } else {
            Err(self.unknown_opcode(word, offset))
        }
    }

    /// Reads the rest of an instruction without a result, if `word` names one.
    pub(super) fn effect_op(&mut self, word: &str) -> Read<Option<Op>> {
        Ok(Some(match word {
            "store" | "volatile_store" => {
                let ty = self.ty()?;
                Op::Store { value: self.value_of_type(ty)?, to: self.access(ty)?, volatile: word != "store" }
            }
            "atomic_store" => {
                let ty = self.ty()?;
                let (value, to) = (self.value_of_type(ty)?, self.access(ty)?);
                Op::AtomicStore { value, to, ordering: self.then(Self::ordering)? }
            }
            "fence" => Op::Fence(self.ordering()?),
            "call" => self.plain_call(None)?,
            "uninit" => self.ty().and_then(|ty| self.access(ty)).map(Op::Uninit)?,
            "settle" => self.ty().and_then(|ty| self.access(ty)).map(Op::Settle)?,
            "memcpy" | "memset" => {
                let pointer = self.typed_value()?;
                let (second, len) = (self.then(Self::typed_value)?, self.then(Self::typed_value)?);
                let to = Access { pointer, align: self.align()? };
                if word == "memcpy" {
                    Op::Memcpy { to, from: second, len }
                } else {
                    Op::Memset { to, byte: second, len }
                }
            }
            "lifetime_end" => Op::LifetimeEnd(self.value()?),
            "prefetch" => Op::Prefetch(self.value()?),
            "va_start" => Op::VaStart(self.value()?),
            "trap_if" => Op::TrapIf(self.typed_value()?, self.then(Self::reason)?),
            _ => return Ok(None),
        }))
    }

    /// Reads the rest of the terminator whose `word` stood at `offset`.
    pub(super) fn terminator(&mut self, word: &str, offset: usize) -> Read<Terminator> {
        Ok(match word {
            "br" => Terminator::Br(self.label()?),
            "cbr" => Terminator::Cbr(self.typed_value()?, self.then(Self::label)?, self.then(Self::label)?),
            "switch" => {
                let ty = self.ty()?;
                let (value, default) = (self.value_of_type(ty)?, self.then(Self::label)?);
                let cases = self.list("[", "]", |reader| {
                    let key = reader.literal(ty)?.bits();
                    reader.scan.mark(":")?;
                    Ok((key, reader.target_block()?))
                })?;
                Terminator::Switch { value, default, cases: cases.into() }
            }
            "ret" => match self.ty()? {
                TypeKey::VOID => Terminator::Ret(None),
                ty => Terminator::Ret(Some(self.value_of_type(ty)?)),
            },
            "tail_call" => {
                self.require(Feature::TAIL_CALL, self.scan.position_of(offset))?;
                let own = self.locals.result;
                let (callee, arguments) =
                    self.call(|reader, offset, stated| reader.agree(offset, own, stated))?;
                Terminator::TailCall(callee, arguments)
            }
            "trap" => Terminator::Trap(self.reason()?),
            _ => {
                return Err(match opcodes_with_result().find(|known| *known == word) {
                    Some(word) => self.scan.error(offset, VerifyErrorKind::MissingResult(word)),
                    None => self.unknown_opcode(word, offset),
                });
            }
        })
    }

    #[cold]
    fn unknown_opcode(&self, word: &str, offset: usize) -> Box<ParseError> {
        let known = opcodes_with_result().chain(WITHOUT_RESULT.split(' ')).chain(["call"]);
        match crate::lower_ast::nearest(word, known) {
            Some(nearest) => self
                .scan
                .error(offset, Kind::MisspeltOpcode { found: word.escape_debug().to_string(), nearest }),
            None => self.scan.unknown(offset, "opcode"),
        }
    }

    /// Reads a comma, then an operand.
    #[inline]
    fn then<T>(&mut self, operand: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.scan.mark(",")?;
        operand(self)
    }

    /// `T %v`
    fn typed_value(&mut self) -> Read<ValueId> {
        let ty = self.ty()?;
        self.value_of_type(ty)
    }

    /// `T %v`, where an earlier annotation has fixed `T`.
    fn agreeing_value(&mut self, ty: TypeKey) -> Read<ValueId> {
        self.agreeing_type(ty)?;
        self.value_of_type(ty)
    }

    /// `, ptr<T> %p, align A`
    fn access(&mut self, pointee: TypeKey) -> Read<Access> {
        let ty = self.types.pointer_to(pointee);
        Ok(Access { pointer: self.then(|reader| reader.agreeing_value(ty))?, align: self.align()? })
    }

    fn predicate(&mut self, opcode: &str) -> Read<Predicate> {
        self.scan.choice("predicate", |word| match opcode {
            "icmp" => IntPredicate::from_word(word).map(Predicate::Icmp),
            "fcmp" => FloatPredicate::from_word(word).map(Predicate::Fcmp),
            _ => (IntPredicate::from_word(word).map(Predicate::Cmp))
                .or_else(|| SimpleFloatPredicate::from_word(word).map(Predicate::CmpFloat)),
        })
    }

    fn ordering(&mut self) -> Read<Ordering> {
        self.scan.choice("ordering", Ordering::from_word)
    }

    fn phi_input(&mut self) -> Read<(ValueId, BlockId)> {
        self.enclosed("[", "]", |reader| Ok((reader.value()?, reader.then(Self::target_block)?)))
    }

    fn plain_call(&mut self, result: Option<TypeKey>) -> Read<Op> {
        let (callee, arguments) = self.call(|reader, offset, returned| {
            let misfit = |kind: VerifyErrorKind| Err(reader.scan.error(offset, Kind::Rule(kind)));
            match (result, returned) {
                (None, TypeKey::VOID) => Ok(()),
                (None, _) => misfit(VerifyErrorKind::MissingResult("call")),
                (Some(_), TypeKey::VOID) => misfit(VerifyErrorKind::UnexpectedResult("call")),
                (Some(result), _) => reader.agree(offset, result, returned),
            }
        })?;
        Ok(Op::Call(callee, arguments))
    }

    fn states(&self, offset: usize, expected: &Type, stated: TypeKey) -> Read {
        rules::same_type(expected, &self.types[stated]).map_err(|kind| self.scan.error(offset, kind))
    }

    /// `CONV R @f(%a, %b)`. `check` gets the offset of R, and R.
    fn call(&mut self, check: impl FnOnce(&Self, usize, TypeKey) -> Read) -> Read<(Callee, Box<[ValueId]>)> {
        let (position, convention) = (self.scan.position(), self.convention()?);
        let (offset, returned) = (self.scan.offset(), self.ty()?);
        check(self, offset, returned)?;
        let callee = if self.scan.eat_keyword("indirect") {
            let target = self.value()?;
            self.locals.conventions.push((target, convention, position));
            Callee::Indirect(target)
        } else {
            let number = self.scan.id("@f")?;
            self.links.conventions.push((number, convention, position));
            Callee::Direct(FunctionId::from_raw(number))
        };
        Ok((callee, self.list("(", ")", Self::value)?.into()))
    }

    fn reason(&mut self) -> Read<Box<str>> {
        self.scan.keyword("reason")?;
        self.scan.mark("=")?;
        self.scan.string().map(Box::from)
    }

    fn label(&mut self) -> Read<BlockId> {
        self.scan.keyword("label")?;
        self.target_block()
    }

    fn target_block(&mut self) -> Read<BlockId> {
        if self.is_implicit() { self.scan.number() } else { self.scan.id("%b") }.map(BlockId::from_raw)
    }
}

fn opcodes_with_result() -> impl Iterator<Item = &'static str> {
    (WITH_RESULT.split(' '))
        .chain(BinaryOp::ALL.iter().map(|op| op.word()))
        .chain(UnaryOp::ALL.iter().map(|op| op.word()))
        .chain(CheckedOp::ALL.iter().map(|op| op.word()))
        .chain(CastOp::ALL.iter().map(|op| op.word()))
}
