//! Where the System V AMD64 psABI puts arguments and results (section 3.2.3).

use cranelift_codegen::ir as clif;
use cranelift_codegen::ir::types::{F64, I64};
use ir::{FunctionSignature, Location, Type};
use smallvec::{SmallVec, smallvec};

use crate::Error;
use crate::clif::size_of;

pub const INTEGER_REGISTERS: usize = 6;
pub const FLOAT_REGISTERS: usize = 8;
/// The alignment of the stack at a call, unless an argument asks for more.
pub const STACK_ALIGN: u32 = 16;
pub const VA_LIST_SIZE: u32 = 24;
/// What a variadic function saves its argument registers in (section 3.5.7).
pub const REGISTER_AREA_SIZE: u32 = register_offset(INTEGER_REGISTERS, FLOAT_REGISTERS) as u32;
/// The most that the arguments in memory, or a result, may take.
const LARGEST: u64 = 1 << 28;

/// The register file for eight bytes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
}

impl Class {
    /// The type under which Cranelift picks such a register.
    pub fn carrier(self) -> clif::Type {
        if self == Class::Integer { I64 } else { F64 }
    }
}

/// The class of each eight bytes of a value; `None` for those that are all padding.
pub type Classes = SmallVec<[Option<Class>; 2]>;

/// `None` if the value goes in memory. What [`is_x87`] counts as the two words in which adapters hold it.
pub fn classes(ty: &Type) -> Option<Classes> {
    let size = Some(size_of(ty)).filter(|&size| size <= 16)?;
    let mut classes: Classes = smallvec![None; size.div_ceil(8) as usize];
    merge(ty, 0, &mut classes)?;
    Some(classes)
}

/// Fails if a field is not aligned.
fn merge(ty: &Type, offset: u64, classes: &mut Classes) -> Option<()> {
    match ty {
        _ if size_of(ty) == 0 => {}
        Type::Array(element, len) => {
            (0..*len).try_for_each(|at| merge(element, offset + at * size_of(element), classes))?
        }
        Type::Struct(fields) | Type::Tuple(fields) => {
            let mut fields = fields.types().iter().zip(fields.offsets());
            fields.try_for_each(|(field, at)| merge(field, offset + at, classes))?
        }
        _ if !offset.is_multiple_of(size_of(ty)) => return None,
        Type::F16 | Type::F32 | Type::F64 => _ = classes[offset as usize / 8].get_or_insert(Class::Float),
        _ => classes[offset as usize / 8..(offset + size_of(ty)).div_ceil(8) as usize]
            .fill(Some(Class::Integer)),
    }
    Some(())
}

/// Whether it is an `f80` and nothing else, which is passed in memory and returned on the x87's stack.
fn is_x87(ty: &Type) -> bool {
    size_of(ty) == 16
        && match ty {
            Type::Array(element, _) => is_x87(element),
            Type::Struct(fields) | Type::Tuple(fields) => fields.types().iter().any(is_x87),
            _ => *ty == Type::F80,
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
    /// Whether the result is on the x87's stack, where only the runtime can put it or take it.
    pub returns_f80: bool,
    pub integers: usize,
    pub floats: usize,
    pub stack_size: u32,
    pub stack_align: u32,
}

/// The offset of the next argument in memory, after `used` bytes.
pub fn stack_offset(used: u64, ty: &Type) -> u64 {
    used.next_multiple_of(ty.layout().map_or(8, |layout| layout.align.max(8).into()))
}

/// The alignment of memory that holds values of these types on their way to or from a function.
pub fn area_align<'a>(types: impl IntoIterator<Item = &'a Type>) -> u32 {
    types.into_iter().filter_map(Type::layout).map(|layout| layout.align).fold(STACK_ALIGN, u32::max)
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
            stack_align: STACK_ALIGN,
            returns_f80: is_x87(ret),
            result,
        };
        for ty in params {
            let count = |classes: &Classes, class| classes.iter().filter(|&&it| it == Some(class)).count();
            let fits = |classes: &Classes| {
                !is_x87(ty)
                    && plan.integers + count(classes, Class::Integer) <= INTEGER_REGISTERS
                    && plan.floats + count(classes, Class::Float) <= FLOAT_REGISTERS
            };
            if let Some(classes) = classes(ty).filter(fits) {
                plan.integers += count(&classes, Class::Integer);
                plan.floats += count(&classes, Class::Float);
                plan.arguments.push(Place::Registers(classes));
            } else {
                let offset = stack_offset(plan.stack_size.into(), ty);
                plan.stack_size = check_size(offset.saturating_add(size_of(ty)))?.next_multiple_of(8);
                plan.stack_align = plan.stack_align.max(area_align([ty]));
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

/// Where that area holds the register which follows so many others.
pub const fn register_offset(integers: usize, floats: usize) -> usize {
    8 * integers + 16 * floats
}

/// The first word of a `va_list`, once so many registers are used. The addresses of the arguments in memory and
/// of the saved registers follow it.
pub fn va_list_offsets(integers: usize, floats: usize) -> u64 {
    (register_offset(INTEGER_REGISTERS, floats) << 32 | register_offset(integers, 0)) as u64
}

/// As a result, it receives `rax` and `xmm0`, whichever holds that of the function called.
#[repr(C)]
pub struct EitherResult(pub u64, pub f64);
