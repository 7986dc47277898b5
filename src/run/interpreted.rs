//! Calls an interpreted function, and puts the outcome in the terms of compiled code.

use std::sync::atomic::AtomicU8;

use interpreter::{Budget, Instance, Reason, Stop};
use ir::FunctionId;
use runtime::trap::{self, AllocationReport, Cause, Report};

use super::function::Outcome;
use crate::{Module, Pointer, Trap};

pub fn call(
    instance: &Instance,
    function: FunctionId,
    arguments: Vec<interpreter::Argument>,
    interrupt: &AtomicU8,
) -> Result<Outcome, Trap> {
    let module = instance.module();
    match instance.call_interruptible(function, arguments, interrupt) {
        Ok(Some(interpreter::Value::Constant(constant))) => {
            Ok(Outcome { bits: constant.bits(), pointer: None })
        }
        Ok(Some(interpreter::Value::Pointer(pointer))) => {
            Ok(Outcome { bits: 0, pointer: Some(Pointer::interpreted(pointer)) })
        }
        Ok(Some(interpreter::Value::Aggregate(_)) | None) => Ok(Outcome { bits: 0, pointer: None }),
        Err(Stop::Trap(trap)) => Err(translate(module, &trap)),
        Err(Stop::Budget(budget, site)) => {
            let (cause, reason) = match budget {
                Budget::Steps(limit) => (Cause::TimeLimit, format!("interpreter step limit {limit} reached")),
                Budget::Memory(limit) => {
                    (Cause::OutOfMemory, format!("interpreter memory limit {limit} reached"))
                }
            };
            Err(Trap::over_budget(cause, reason, backend::place(module, site)))
        }
        Err(Stop::Error(error)) => Err(Trap::refusal(module, function, Cause::RawPointer, error)),
    }
}

fn translate(module: &Module, trap: &interpreter::Trap) -> Trap {
    let callers: Vec<_> = trap.callers.iter().rev().map(|&site| backend::place(module, site)).collect();
    let allocation = trap.allocation.map(|allocation| AllocationReport {
        size: allocation.size,
        offset: allocation.offset as i64,
        made: allocation.allocated_at.map(|site| backend::place(module, site)),
        freed: allocation.freed_at.map(|site| backend::place(module, site)),
    });
    let place = backend::place(module, trap.site);
    let report = Report { reason: reason(&trap.reason), place, line: None, allocation, callers: &callers };
    Trap::new(report, Some(trap.steps))
}

pub fn wording(cause: &Reason) -> String {
    reason(cause).words().to_string()
}

pub fn reason(reason: &Reason) -> trap::Reason<'_> {
    let with = |cause, operands| trap::Reason { cause, operands, text: "" };
    let cause = match *reason {
        Reason::Explicit(ref text) => return trap::Reason { text, ..with(Cause::Explicit, [0; 2]) },
        Reason::Host(ref text) => return trap::Reason { text, ..with(Cause::Host, [0; 2]) },
        Reason::Misaligned { address, align } => return with(Cause::Misaligned, [address, align.into()]),
        Reason::Uninitialized(offset) => return with(Cause::Uninitialized, [offset, 0]),
        Reason::InvalidBool(byte) => return with(Cause::InvalidBool, [byte.into(), 0]),
        Reason::DivisionByZero => Cause::DivisionByZero,
        Reason::RemainderByZero => Cause::RemainderByZero,
        Reason::ConversionOutOfRange => Cause::ConversionOutOfRange,
        Reason::NullPointer => Cause::NullPointer,
        Reason::RawPointer => Cause::RawPointer,
        Reason::Ended => Cause::LifetimeEnded,
        Reason::OutOfBounds => Cause::OutOfBounds,
        Reason::AddressOverflow => Cause::AddressOverflow,
        Reason::ReadOnly => Cause::PermissionDenied,
        Reason::Overlap => Cause::OverlappingCopy,
        Reason::DifferentAllocations => Cause::DifferentAllocations,
        Reason::BadLifetimeEnd => Cause::BadLifetimeEnd,
        Reason::NotHeapBlock => Cause::NotHeapBlock,
        Reason::NullFunction => Cause::NullFunction,
        Reason::NotCallable => Cause::NotCallable,
        Reason::ExpiredFunction => Cause::TargetExpired,
        Reason::SignatureMismatch => Cause::SignatureMismatch,
        Reason::StackOverflow => Cause::StackOverflow,
        Reason::OutOfMemory => Cause::OutOfMemory,
        Reason::TimedOut => Cause::TimeLimit,
        Reason::Cancelled => Cause::Cancelled,
    };
    with(cause, [0; 2])
}
