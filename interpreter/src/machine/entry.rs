//! A call from the host: its arguments on the way in, its result on the way out.

use std::sync::atomic::AtomicU8;

use ir::{Constant, FunctionId, Site, Type};

use super::{Machine, is_host_stack_low};
use crate::memory::{Code, Kind, Operand, Pointer, Request};
use crate::stop::Halt;
use crate::{Argument, Error, Instance, Reason, Stop, Value};

impl Instance {
    /// Runs a function. A host function may call again while it runs.
    pub fn call<'a>(
        &self,
        function: FunctionId,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<Option<Value>, Stop> {
        self.call_interruptible(function, arguments, &AtomicU8::new(0))
    }

    /// Like [`Self::call`], but traps soon after `interrupt` is set to [`crate::TIMED_OUT`] or [`crate::CANCELLED`].
    pub fn call_interruptible<'a>(
        &self,
        function: FunctionId,
        arguments: impl IntoIterator<Item = Argument<'a>>,
        interrupt: &AtomicU8,
    ) -> Result<Option<Value>, Stop> {
        let mut arguments: Vec<_> = arguments.into_iter().collect();
        let body = self.module.body(function).ok_or(Error::NoBody)?;
        let signature = &self.module.declarations[function].signature;
        let has_place =
            arguments.len() == signature.params.len() + 1 && fits((&arguments[0], &signature.ret));
        let place = (has_place && signature.ret.is_aggregate()).then(|| arguments.remove(0));
        if arguments.len() != signature.params.len() || !arguments.iter().zip(&signature.params).all(fits) {
            return Err(Error::Arguments.into());
        }

        let mut loans = Loans { instance: self, lent: Vec::new() };
        let mut machine = Machine::new(self, interrupt, Site { function, block: body.entry, index: 0 });
        let result = (|| {
            if self.depth.get().calls > 0 && is_host_stack_low() {
                return Err(Reason::StackOverflow.into());
            }
            let place = place.map(|place| loans.admit(place)).transpose()?;
            let operands = arguments.into_iter().zip(&signature.params).map(|(argument, ty)| {
                match loans.admit(argument)? {
                    Operand::Pointer(copy) if ty.is_aggregate() => {
                        self.memory.borrow().load_partial(ty, copy, 1)
                    }
                    operand => Ok(operand),
                }
            });
            match (machine.run(function, operands.collect::<Result<_, Halt>>()?)?, place) {
                (Some(result), Some(place)) => {
                    self.memory.borrow_mut().store(&signature.ret, &result, place.pointer(), 1).map(|()| None)
                }
                (result, _) => Ok(result),
            }
        })();

        Ok(result.map_err(|halt| machine.stop(halt))?.and_then(|operand| match operand {
            Operand::Number(bits) => Constant::from_bits(signature.ret.clone(), bits).map(Value::Constant),
            Operand::Pointer(pointer) => Some(Value::Pointer(self.host_memory().value(pointer))),
            Operand::Aggregate(bytes) => Some(Value::Aggregate(bytes.to_vec())),
            Operand::Partial { .. } => unreachable!("the verifier lets no partial scalar be returned"),
        }))
    }
}

fn fits((argument, ty): (&Argument, &Type)) -> bool {
    match argument {
        Argument::Constant(constant) => constant.ty() == ty,
        Argument::Pointer(_) => ty.is_pointer() || ty.is_aggregate(),
        Argument::Slice { .. } | Argument::SliceMut { .. } => ty.pointee().is_some() || ty.is_aggregate(),
        Argument::Callback(_) => ty.signature().is_some(),
    }
}

/// The memory that the host lent. Dropping it ends the loans, however the call ended.
struct Loans<'a, 'host> {
    instance: &'a Instance,
    lent: Vec<(u64, Option<&'host mut [u8]>)>,
}

impl<'host> Loans<'_, 'host> {
    fn admit(&mut self, argument: Argument<'host>) -> Result<Operand, Halt> {
        let pointer = match argument {
            Argument::Constant(constant) => return Ok(Operand::Number(constant.bits())),
            Argument::Pointer(value) => self.instance.host_memory().admit(value),
            Argument::Callback(callback) => {
                self.instance.memory.borrow_mut().define(Code::Callback(callback))
            }
            Argument::Slice { bytes, align } => {
                let copy = self.copy_in(bytes, align, false)?;
                self.lent.push((copy.address, None));
                copy
            }
            Argument::SliceMut { bytes, align } => {
                let copy = self.copy_in(bytes, align, true)?;
                self.lent.push((copy.address, Some(bytes)));
                copy
            }
        };
        Ok(Operand::Pointer(pointer))
    }

    fn copy_in(&self, bytes: &[u8], align: u32, writable: bool) -> Result<Pointer, Halt> {
        let mut memory = self.instance.memory.borrow_mut();
        let (kind, size) = (Kind::Preallocated { writable }, bytes.len() as u64);
        let request = Request { kind, size, align: align.into(), zeroed: true, site: None };
        let copy = memory.allocate(request)?.ok_or(Reason::OutOfMemory)?;
        memory.bytes_mut(copy.address).write(0, bytes);
        Ok(copy)
    }
}

impl Drop for Loans<'_, '_> {
    fn drop(&mut self) {
        for (base, original) in self.lent.drain(..) {
            if let (Some(copy), Some(original)) = (self.instance.memory.borrow_mut().end(base), original) {
                original.iter_mut().enumerate().for_each(|(at, byte)| *byte = copy.get(at).unwrap_or(0));
            }
        }
    }
}
