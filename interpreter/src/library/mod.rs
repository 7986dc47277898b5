//! The functions of the C library that touch only checked memory, a byte at a time.

mod call;
mod numeral;
mod sort;
mod text;

use ir::library::{Method, Role, Scope};
use ir::{FunctionDeclaration, LibraryFunction, TrackedImport, Type};

pub(crate) use self::call::Call;
use self::call::Comparison;
use crate::memory::Operand;
use crate::stop::Halt;

const EINVAL: i32 = 22;
const ENOMEM: i32 = 12;

/// Whether the interpreter carries out calls of an import by itself.
///
/// It lacks the functions that work on floating numbers.
pub fn implements(import: &FunctionDeclaration) -> bool {
    let has_floats = import.signature.params.iter().chain([&import.signature.ret]).any(Type::is_float);
    LibraryFunction::of(import).is_some_and(|it| it.description().scope == Scope::Memory && !has_floats)
}

impl Call<'_> {
    pub fn run(&self, comparison: &mut Comparison) -> Result<Option<Operand>, Halt> {
        let result = &self.import.signature.ret;
        Ok(match self.answer(comparison)? {
            _ if *result == Type::Void => None,
            Operand::Number(bits) => Some(Operand::Number(crate::integer::wrap(result, bits))),
            pointer => Some(pointer),
        })
    }

    /// The result before it is cut to its type.
    fn answer(&self, comparison: &mut Comparison) -> Result<Operand, Halt> {
        let method = self.function.description().method;
        let first_role = self.function.roles().next();
        Ok(match method {
            Method::Sort => self.sort(comparison)?.into(),
            Method::Search => self.search(comparison)?.into(),
            Method::Math if first_role == Some(Role::Int) => (self.number(0) as i32).wrapping_abs().into(),
            Method::Math => (self.number(0) as i64).unsigned_abs().into(),
            Method::Roles if matches!(first_role, Some(Role::Integer(_) | Role::Decimal)) => {
                self.parse_integer()?
            }
            Method::ResizeArray => {
                let size = self.number(1).saturating_mul(self.number(2));
                let arguments = [self.arguments[0].clone(), Operand::Number(size.into())];
                let block = self.memory.borrow_mut().call(TrackedImport::Realloc, &arguments, self.site)?;
                block.map(|block| block.pointer()).into()
            }
            Method::AllocateInto if !self.number(1).is_power_of_two() || self.number(1) < 8 => EINVAL.into(),
            Method::AllocateInto => match self.allocate(self.number(2), self.number(1))? {
                Some(block) => self.store_pointer(self.pointer(0), block).map(|()| 0)?.into(),
                None => ENOMEM.into(),
            },
            Method::UsableSize if self.pointer(0).is_null() => 0.into(),
            Method::UsableSize => (self.peek(self.pointer(0))?.count() as u64).into(),
            _ => self.on_text(method)?,
        })
    }
}
