//! Lowers calls, also those that disagree with the function that they enter.

use ir::{FunctionId, Op, ValueId};

use super::function::{Lowering, Operand};
use crate::error::Result;
use crate::tacky::{Call, Callee, Type};

impl Lowering<'_, '_> {
    fn signature_of(&mut self, function: FunctionId) -> ir::FunctionSignature {
        self.builder.module().as_module().declarations[function].signature.clone()
    }

    pub fn function_address(&mut self, function: FunctionId) -> Operand {
        let ty = ir::Type::fn_ptr(self.signature_of(function));
        Operand::Value(self.builder.define(Op::FunctionAddr(function), ty))
    }

    pub fn call(&mut self, call: &Call) -> Result<()> {
        let arguments =
            call.arguments.iter().map(|&argument| self.read(argument)).collect::<Result<Vec<_>>>()?;
        let given: Vec<_> = call.arguments.iter().map(|&argument| self.body.type_of(argument)).collect();
        let wanted = call.result.map(|result| &self.body.variables[result].ty);
        let (callee, signature) = self.callee(call, &given, wanted)?;
        let variadic = given.iter().skip(signature.params.len()).filter(|_| signature.variadic);
        let passed = signature.params.into_iter().chain(variadic.map(|ty| self.types.of(ty)));
        let op = Op::Call(callee, passed.zip(arguments).map(|(ty, it)| self.adapt(it, &ty)).collect());
        let result = match signature.ret {
            ir::Type::Void => {
                self.builder.append(op, None);
                wanted.map(|ty| self.placeholder(&self.types.of(ty)))
            }
            ty => Some(self.builder.define(op, ty)),
        };
        if let Some(((variable, ty), result)) = call.result.zip(wanted).zip(result) {
            let result = self.adapt(Operand::Value(result), &self.types.of(ty));
            self.write(variable, Operand::Value(result))?;
        }
        Ok(())
    }

    /// What to call, and with which signature. If the call cannot be made to fit the function, it goes
    /// through a pointer of the caller's signature, and so traps when it is reached.
    fn callee(
        &mut self,
        call: &Call,
        given: &[Type],
        wanted: Option<&Type>,
    ) -> Result<(ir::Callee, ir::FunctionSignature)> {
        let pointer = match call.callee {
            Callee::Indirect(pointer) => self.read(pointer)?,
            Callee::Direct(symbol) => {
                let function = self.linker.function(self.builder.module(), (self.unit, symbol))?;
                let own = self.signature_of(function);
                let takes_arguments = given.len() >= own.params.len()
                    && given.iter().zip(&own.params).all(|(given, own)| self.can_adapt(given, own));
                if takes_arguments
                    && wanted
                        .is_none_or(|wanted| own.ret == ir::Type::Void || self.can_adapt(wanted, &own.ret))
                {
                    return Ok((ir::Callee::Direct(function), own));
                }
                self.function_address(function)
            }
        };
        let fixed = &given[..call.variadic_after.unwrap_or(given.len())];
        let signature = self.types.signature(fixed, wanted, call.variadic_after.is_some());
        Ok((ir::Callee::Indirect(self.coerce(pointer, &ir::Type::fn_ptr(signature.clone()))), signature))
    }

    /// Integers and pointers stand for each other, as they do in a register.
    fn can_adapt(&self, one: &Type, other: &ir::Type) -> bool {
        match (one, self.types.classify(other)) {
            (Type::Scalar(one), Some(other)) => one.is_float() == other.is_float(),
            (Type::Scalar(_), None) => false,
            (Type::Aggregate(one), _) => one == other,
        }
    }

    fn adapt(&mut self, value: Operand, ty: &ir::Type) -> ValueId {
        let value = self.types.classify(ty).map_or(value, |scalar| self.convert(value, scalar));
        self.coerce(value, ty)
    }
}
