//! Host functions whose signature is known only when the host runs.

use ir::{Module, Type};
use smallvec::SmallVec;

use super::HostFunction;
use super::call::{Answer, Call};
use crate::run::entered;
use crate::values::{Fault, Memory};
use crate::{Error, Program, Value};

struct Untyped<Code> {
    params: Vec<Type>,
    result: Type,
    needs_program: bool,
    code: Code,
}

impl HostFunction {
    /// A function on untyped values. Its parameters are numbers, `bool`s or pointers; its result may also be `void`.
    ///
    /// If `code` returns a value of another type, that is a panic in the host function.
    pub fn new(
        params: Vec<Type>,
        result: Type,
        code: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Untyped { params, result, needs_program: false, code: move |values: &[Value]| Ok(code(values)) }
            .checked()
    }

    /// The same, for code that needs the program that the host has called, or may fail. An `Err` is a trap's reason.
    pub fn with_program(
        params: Vec<Type>,
        result: Type,
        code: impl Fn(&Program, &[Value]) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let code = move |values: &[Value]| code(&entered::program()?, values).map_err(Fault::Said);
        Untyped { params, result, needs_program: true, code }.checked()
    }
}

impl<Code: Fn(&[Value]) -> Result<Value, Fault> + Send + Sync + 'static> Untyped<Code> {
    fn checked(self) -> Result<HostFunction, Error> {
        let returned = Some(&self.result).filter(|ty| **ty != Type::Void);
        match self.params.iter().chain(returned).find(|ty| ty.bits().is_none() && !ty.is_pointer()) {
            Some(ty) => {
                Err(Error::Mismatch(format!("a function on untyped values cannot take or return {ty}")))
            }
            None => Ok(HostFunction::of(self)),
        }
    }
}

impl<Code: Fn(&[Value]) -> Result<Value, Fault> + Send + Sync + 'static> Answer for Untyped<Code> {
    fn types(&self) -> (Vec<Type>, Type) {
        (self.params.clone(), self.result.clone())
    }

    fn fits(&self, params: &[Type], result: &Type, _: &Module) -> bool {
        let same = |(one, other): (&Type, &Type)| one == other || one.is_pointer() && other.is_pointer();
        params.len() == self.params.len()
            && params.iter().zip(&self.params).chain([(result, &self.result)]).all(same)
    }

    fn keeps_pointers(&self) -> bool {
        self.needs_program || self.params.iter().chain([&self.result]).any(Type::is_pointer)
    }

    fn answer<'a>(&self, call: &mut impl Call<'a>) -> Result<(), Fault> {
        let mut values = SmallVec::<[Value; 4]>::new();
        for (position, ty) in self.params.iter().enumerate() {
            values.push(match ty.is_pointer() {
                true => call.memory().keep(call.pointer(position))?.into(),
                false => Value::from_pattern(ty, call.bits(position)),
            });
        }
        match ((self.code)(&values)?, &self.result) {
            (Value::Pointer(pointer), ty) if ty.is_pointer() => {
                call.give_pointer(call.memory().admit(&pointer)?)
            }
            (value, ty) if value.number().0 == ty && !matches!(value, Value::Pointer(_)) => {
                call.give_bits(value.number().1)
            }
            (value, ty) => panic!("a host function of result type {ty} returned {value}"),
        }
        Ok(())
    }
}
