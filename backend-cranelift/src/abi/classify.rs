//! Where the System V AMD64 psABI puts arguments and results (section 3.2.3).

use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, Value};
use ir::{FunctionSignature, Location, Type};
use runtime::Routine;
use smallvec::{SmallVec, smallvec};

use super::internal::{Parts, scalar_type, size_of};
use super::tracked::alignments;
use crate::Error;
use crate::clif::{Emitter, Intrinsic, Pointer, Symbol};

pub const INTEGER_REGISTERS: usize = 6;
pub const FLOAT_REGISTERS: usize = 8;
/// The most that the arguments in memory, or a result, may take.
const LARGEST: u64 = 1 << 28;

/// The register file for eight bytes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Sse,
}

impl Class {
    /// The type under which Cranelift picks such a register.
    pub fn carrier(self) -> clif::Type {
        if self == Class::Integer { I64 } else { F64 }
    }
}

/// The class of each eight bytes of a value; `None` for those that are all padding.
pub type Classes = SmallVec<[Option<Class>; 2]>;

/// `None` if the value goes in memory.
pub fn classes(ty: &Type) -> Option<Classes> {
    let size = Some(size_of(ty)).filter(|&size| size <= 16)?;
    let mut classes: Classes = smallvec![None; size.div_ceil(8) as usize];
    merge(ty, 0, &mut classes);
    Some(classes)
}

fn merge(ty: &Type, offset: u64, classes: &mut Classes) {
    match ty {
        _ if size_of(ty) == 0 => {}
        Type::Array(element, len) => {
            (0..*len).for_each(|at| merge(element, offset + at * size_of(element), classes))
        }
        Type::Struct(fields) | Type::Tuple(fields) => {
            fields
                .types()
                .iter()
                .zip(fields.offsets())
                .for_each(|(field, at)| merge(field, offset + at, classes));
        }
        _ if ty.is_float() => _ = classes[offset as usize / 8].get_or_insert(Class::Sse),
        _ => classes[offset as usize / 8..(offset + size_of(ty)).div_ceil(8) as usize]
            .fill(Some(Class::Integer)),
    }
}

/// Where one argument goes.
pub enum Place {
    Registers(Classes),
    /// At this offset among the arguments in memory.
    Stack(u32),
}

/// Where all of a call goes.
pub struct Plan {
    pub arguments: Vec<Place>,
    /// `None` if the result goes through a hidden pointer in the first register.
    pub result: Option<Classes>,
    pub integers: usize,
    pub floats: usize,
    pub stack_size: u32,
}

/// The offset of the next argument in memory, after `used` bytes.
pub fn stack_offset(used: u64, ty: &Type) -> u64 {
    used.next_multiple_of(ty.layout().map_or(8, |layout| layout.align.max(8).into()))
}

pub fn check_size(bytes: u64) -> Result<u32, Error> {
    if bytes > LARGEST {
        let what = "the size of a call's arguments and result (256 MiB)";
        return Err(Error::Limit { name: "a sysv64 signature".into(), what, location: Location::default() });
    }
    Ok(bytes as u32)
}

impl Plan {
    pub fn new<'a>(params: impl IntoIterator<Item = &'a Type>, ret: &Type) -> Result<Plan, Error> {
        check_size(size_of(ret))?;
        let result = classes(ret);
        let mut plan = Plan {
            arguments: Vec::new(),
            integers: result.is_none().into(),
            floats: 0,
            stack_size: 0,
            result,
        };
        for ty in params {
            let count = |classes: &Classes, class| classes.iter().filter(|&&it| it == Some(class)).count();
            let fits = |classes: &Classes| {
                plan.integers + count(classes, Class::Integer) <= INTEGER_REGISTERS
                    && plan.floats + count(classes, Class::Sse) <= FLOAT_REGISTERS
            };
            if let Some(classes) = classes(ty).filter(fits) {
                plan.integers += count(&classes, Class::Integer);
                plan.floats += count(&classes, Class::Sse);
                plan.arguments.push(Place::Registers(classes));
            } else {
                let offset = stack_offset(plan.stack_size.into(), ty);
                plan.stack_size = check_size(offset.saturating_add(size_of(ty)))?.next_multiple_of(8);
                plan.arguments.push(Place::Stack(offset as u32));
            }
        }
        Ok(plan)
    }

    /// The types of the result's registers.
    pub fn result_carriers(&self) -> Vec<clif::Type> {
        match &self.result {
            Some(classes) => classes.iter().flatten().map(|class| class.carrier()).collect(),
            None => vec![I64],
        }
    }
}

/// Whether a call in the internal convention is already a right call of a C function.
pub fn agrees_with_internal(signature: &FunctionSignature) -> bool {
    let is_plain = |ty: &Type| matches!(ty.bits(), Some(32 | 64));
    signature.params.iter().all(is_plain) && (signature.ret == Type::Void || is_plain(&signature.ret))
}

/// A pointer to memory that nothing tracks, such as an adapter's frame.
pub fn untracked(emit: &mut Emitter, address: Value) -> Pointer {
    Pointer { address, authority: emit.symbol(Symbol::ForeignAuthority) }
}

pub fn copy(emit: &mut Emitter, to: Pointer, from: Pointer, size: u64) {
    let (len, aligns) = (emit.word(size), alignments(emit, 1, 1));
    emit.routine(Routine::Memcpy, &[to.address, to.authority, from.address, from.authority, len, aligns]);
}

/// Writes a value, given as the internal convention's words, into memory as C wants it. With `strict`, a
/// pointer whose allocation has ended traps.
pub fn store_for_c(emit: &mut Emitter, ty: &Type, words: &[Value], address: Value, strict: bool) {
    if ty.is_aggregate() {
        let target = untracked(emit, address);
        return copy(emit, target, Pointer::from_words(words), size_of(ty));
    }
    for (position, word) in registers_for_c(emit, ty, words, strict).into_iter().enumerate() {
        emit.store(word, address, 8 * position);
    }
}

/// The registers that pass a value to C.
pub fn registers_for_c(emit: &mut Emitter, ty: &Type, words: &[Value], strict: bool) -> Parts {
    match *words {
        _ if ty.is_aggregate() => {
            let buffer = emit.scratch(16);
            store_for_c(emit, ty, words, buffer, strict);
            let eightbytes = classes(ty).unwrap_or_default().into_iter().enumerate();
            eightbytes.filter_map(|(at, class)| Some(emit.load(class?.carrier(), buffer, 8 * at))).collect()
        }
        [address, authority] if ty.is_pointer() => {
            emit.intrinsic(Intrinsic::Expose { strict }, &[address, authority]);
            smallvec![address]
        }
        [number] if *ty != Type::F64 => {
            // Callees that clang built count on narrow integers being extended.
            let bits = if *ty == Type::F32 { emit.reinterpret(number, I32) } else { number };
            let bits = if *ty == Type::I1 { emit.ins().ineg(bits) } else { bits };
            let word = emit.resize(bits, I64, ty.is_signed());
            smallvec![if ty.is_float() { emit.reinterpret(word, F64) } else { word }]
        }
        _ => words.into(),
    }
}

/// The internal convention's words for a number or pointer that C passed in these registers.
pub fn scalar_from_c(emit: &mut Emitter, ty: &Type, registers: &[Value]) -> Parts {
    match *registers {
        [address] if ty.is_pointer() => smallvec![address, emit.routine(Routine::FromC, &[address])[0]],
        [register] if *ty == Type::F64 => smallvec![emit.reinterpret(register, F64)],
        [register] => {
            let (word, wanted) = (emit.reinterpret(register, I64), scalar_type(ty));
            let bits = emit.resize(word, wanted.as_int(), false);
            smallvec![match wanted {
                F32 => emit.reinterpret(bits, F32),
                I8 if ty.bits() == Some(1) => emit.ins().band_imm_u(bits, 1),
                _ => bits,
            }]
        }
        _ => registers.into(),
    }
}

/// Fills the memory of an aggregate value from the registers in which C passed it.
pub fn aggregate_from_c(emit: &mut Emitter, ty: &Type, registers: &[Value], value: Pointer) {
    let buffer = emit.scratch(16);
    let eightbytes =
        classes(ty).unwrap_or_default().into_iter().enumerate().filter(|(_, class)| class.is_some());
    for ((at, _), &register) in eightbytes.zip(registers) {
        emit.store(register, buffer, 8 * at);
    }
    let source = untracked(emit, buffer);
    copy(emit, value, source, size_of(ty));
}
