//! A call to the host: its arguments on the way out, its result on the way in.

use ir::{FunctionSignature, Type};

use super::Machine;
use crate::memory::{Kind, Operand, Pointer, size_of};
use crate::stop::Halt;
use crate::{Closure, Error, HostCall, Instance, integer};

/// The copies through which aggregates pass. They end however the call does.
struct Copies<'a>(&'a Instance, Vec<Pointer>);

impl Drop for Copies<'_> {
    fn drop(&mut self) {
        self.1.iter().for_each(|copy| drop(self.0.memory.borrow_mut().end(copy.address)));
    }
}

impl Machine<'_> {
    pub(super) fn call_host(
        &self,
        closure: &Closure,
        FunctionSignature { params, ret, .. }: &FunctionSignature,
        mut arguments: Vec<Operand>,
    ) -> Result<Option<Operand>, Halt> {
        let (memory, mut copies) = (self.instance.host_memory(), Copies(self.instance, Vec::new()));
        let mut room_for = |ty| {
            memory
                .allocate_as(Kind::Stack, size_of(ty), Some(self.site()))
                .inspect(|&copy| copies.1.push(copy))
        };
        for (argument, ty) in arguments.iter_mut().zip(params).filter(|(_, ty)| ty.is_aggregate()) {
            let copy = room_for(ty)?;
            self.instance.memory.borrow_mut().store(ty, argument, copy, 1)?;
            *argument = Operand::Pointer(copy);
        }
        let place = ret.is_aggregate().then(|| room_for(ret)).transpose()?;
        let mut call =
            HostCall { memory, result_place: place.map(|it| memory.value(it)), arguments, result: None };
        closure(&mut call).map_err(|fault| fault.0)?;
        Ok(Some(match (call.result, place) {
            (_, Some(place)) => self.instance.memory.borrow().load_partial(ret, place, 1)?,
            _ if *ret == Type::Void => return Ok(None),
            (Some(Operand::Number(bits)), _) if ret.bits().is_some() => {
                Operand::Number(integer::wrap(ret, bits))
            }
            (Some(pointer @ Operand::Pointer(_)), _) if ret.is_pointer() => pointer,
            _ => return Err(Error::HostSignature.into()),
        }))
    }
}
