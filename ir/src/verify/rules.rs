//! The rules that the builder or the reader needs too, to refuse something early or to find a result's type.

use super::types::require_layout;
use super::{Checked, TypeClass, VerifyErrorKind as Kind, require};
use crate::{
    Callee, CallingConvention, DataLayout, Function, FunctionId, FunctionSignature, Linkage, Module, Op,
    Ordering, Span, Table, Target, Type, ValueDefinition, ValueId,
};

type Values = Table<ValueId, ValueDefinition>;

pub(crate) fn type_of(values: &Values, value: ValueId) -> Checked<&Type> {
    values.get(value).map(|definition| &definition.ty).ok_or(Kind::UnknownValue)
}

#[inline]
pub(crate) fn same_type(expected: &Type, found: &Type) -> Checked {
    require(expected == found, || Kind::TypeMismatch { expected: expected.clone(), found: found.clone() })
}

#[inline]
pub(crate) fn of_class(op: &'static str, needs: TypeClass, found: &Type) -> Checked {
    require(needs.contains(found), || wrong_class(op, needs, found))
}

fn wrong_class(op: &'static str, needs: TypeClass, found: &Type) -> Kind {
    Kind::WrongKindOfType { op, needs, found: found.clone() }
}

pub(crate) fn pointee<'t>(op: &'static str, pointer: &'t Type) -> Checked<&'t Type> {
    pointer.pointee().ok_or_else(|| wrong_class(op, TypeClass::Ptr, pointer))
}

pub(crate) fn link_name(linkage: Linkage, link_name: Option<&str>) -> Checked {
    match linkage {
        Linkage::Internal => require(link_name.is_none(), || Kind::UnexpectedLinkName),
        Linkage::External => require(link_name.is_some_and(is_c_string), || Kind::InvalidLinkName),
    }
}

pub(crate) fn target(name: &str) -> Checked {
    require(Target::lookup(name).is_some(), || Kind::UnknownTarget(name.to_owned()))
}

pub(crate) fn data_layout(layout: DataLayout) -> Checked {
    require(layout == DataLayout::default_64bit_le(), || Kind::UnsupportedDataLayout)
}

pub(crate) fn source_path(path: &str) -> Checked {
    require(is_c_string(path), || Kind::InvalidSourcePath)
}

pub(crate) fn span(origin: u64, Span { start, end, .. }: Span) -> Checked {
    let coordinates = [start.line, start.column, end.line, end.column];
    require(!coordinates.contains(&0) && start <= end, || Kind::InvalidSpan(origin))
}

fn is_c_string(text: &str) -> bool {
    !text.is_empty() && !text.contains('\0')
}

pub(crate) fn declared_signature(module: &Module, id: FunctionId) -> Checked<&FunctionSignature> {
    module.declarations.get(id).map(|declared| &declared.signature).ok_or(Kind::UnknownItem("a function"))
}

fn called<'m>(module: &'m Module, values: &'m Values, callee: Callee) -> Checked<&'m FunctionSignature> {
    match callee {
        Callee::Direct(id) => declared_signature(module, id),
        Callee::Indirect(target) => {
            let ty = type_of(values, target)?;
            ty.signature().ok_or_else(|| wrong_class("call", TypeClass::FnPtr, ty))
        }
    }
}

/// What the call returns, which may be `void`.
pub(crate) fn call_result<'m>(
    module: &'m Module,
    values: &'m Values,
    callee: Callee,
    arguments: &[ValueId],
) -> Checked<&'m Type> {
    let signature = called(module, values, callee)?;
    let (expected, found) = (signature.params.len(), arguments.len());
    require(found == expected || (signature.variadic && found > expected), || Kind::ArgumentCount {
        expected,
        found,
    })?;
    for (index, &argument) in (0..).zip(arguments) {
        let found = type_of(values, argument)?;
        if let Some(expected) = signature.params.get(index as usize).filter(|expected| *expected != found) {
            return Err(Kind::ArgumentType { index, expected: expected.clone(), found: found.clone() });
        }
    }
    Ok(&signature.ret)
}

/// The tuple that a `try_call` gives.
pub(crate) fn try_result(
    module: &Module,
    values: &Values,
    (callee, arguments): (Callee, &[ValueId]),
    with_reason: bool,
) -> Checked<Type> {
    require(!called(module, values, callee)?.variadic, || Kind::VariadicTry)?;
    let result = Some(call_result(module, values, callee, arguments)?).filter(|ty| **ty != Type::Void);
    let outcome = if with_reason { Type::ptr(Type::U8) } else { Type::Bool };
    Ok(Type::tuple(result.cloned().into_iter().chain([outcome]).collect()))
}

pub(crate) fn tail_call(
    module: &Module,
    caller: &Function,
    callee: Callee,
    arguments: &[ValueId],
) -> Checked {
    let (own, other) = (declared_signature(module, caller.id)?, called(module, &caller.values, callee)?);
    require([own, other].iter().all(|it| it.convention == CallingConvention::Whale), || {
        Kind::TailCallConvention
    })?;
    require(own.ret == other.ret, || Kind::TailCallResult {
        caller: own.ret.clone(),
        callee: other.ret.clone(),
    })?;
    call_result(module, &caller.values, callee, arguments).map(drop)
}

/// Refuses an ordering that means nothing for the instruction.
pub(crate) fn ordering(op: &Op) -> Checked {
    use Ordering::*;
    match *op {
        Op::AtomicLoad(_, ordering @ (Release | AcqRel))
        | Op::AtomicStore { ordering: ordering @ (Acquire | AcqRel), .. }
        | Op::Fence(ordering @ Relaxed) => Err(Kind::InvalidOrdering(op.word(), ordering)),
        _ => Ok(()),
    }
}

pub(crate) fn extract_result(tuple: &Type, index: u32) -> Checked<&Type> {
    of_class("extract", TypeClass::Tuple, tuple)?;
    field(tuple, index)
}

fn field(aggregate: &Type, index: u32) -> Checked<&Type> {
    let field = aggregate.fields().and_then(|fields| fields.types().get(index as usize));
    field.ok_or_else(|| Kind::NoSuchField(aggregate.clone(), index))
}

/// The pointee of a `gep`'s result. `constant` gives the value of an index that is a small constant.
pub(crate) fn gep_target<'v>(
    module: &Module,
    values: &'v Values,
    (base, indices): (ValueId, &[ValueId]),
    constant: impl Fn(ValueId) -> Option<u32>,
) -> Checked<&'v Type> {
    let mut selected = pointee("gep", type_of(values, base)?)?;
    for (position, &index) in indices.iter().enumerate() {
        of_class("gep", TypeClass::Integer, type_of(values, index)?)?;
        match selected {
            _ if position == 0 => require_layout(selected)?,
            Type::Array(element, _) => selected = element,
            Type::Struct(_) | Type::Tuple(_) => {
                let index = constant(index).ok_or_else(|| Kind::FieldIndexNotConstant(selected.clone()))?;
                selected = field(selected, index)?;
                continue;
            }
            _ => return Err(wrong_class("gep", TypeClass::Aggregate, selected)),
        }
        let zero_sized = selected.layout().is_some_and(|layout| layout.size == 0);
        require(!zero_sized || module.c_extension || constant(index) == Some(0), || {
            Kind::ZeroSizedStep(selected.clone())
        })?;
    }
    Ok(selected)
}
