//! The functions of the C library that touch only checked memory, a byte at a time.

mod numeral;
mod sort;
mod text;

use std::cell::RefCell;

use ir::library::{Method, Role, Scope};
use ir::{FunctionDeclaration, LibraryFunction, Site, TrackedImport, Type};

use crate::Reason;
use crate::memory::{Kind, Memory, Operand, Place, Pointer, Request, Use};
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

/// Calls the comparison that a function pointer leads to, with the arguments that follow it.
pub(crate) type Comparison<'a> = dyn FnMut(Pointer, Vec<Operand>) -> Result<i32, Halt> + 'a;

/// One call of a function that [`implements`] accepts.
pub(crate) struct Call<'a> {
    pub memory: &'a RefCell<Memory>,
    pub function: LibraryFunction,
    pub import: &'a FunctionDeclaration,
    pub arguments: &'a [Operand],
    pub site: Site,
    pub zero_unset: bool,
}

/// A result before it is cut to its type.
enum Answer {
    Number(i128),
    Pointer(Pointer),
}

impl From<u64> for Answer {
    fn from(number: u64) -> Self {
        Answer::Number(number.into())
    }
}

impl From<i32> for Answer {
    fn from(number: i32) -> Self {
        Answer::Number(number.into())
    }
}

impl From<Pointer> for Answer {
    fn from(pointer: Pointer) -> Self {
        Answer::Pointer(pointer)
    }
}

impl From<Option<Pointer>> for Answer {
    fn from(pointer: Option<Pointer>) -> Self {
        Answer::Pointer(pointer.unwrap_or(Pointer::NULL))
    }
}

impl Call<'_> {
    pub fn run(&self, comparison: &mut Comparison) -> Result<Option<Operand>, Halt> {
        let result = &self.import.signature.ret;
        let answer = match self.function.description().method {
            Method::Sort => self.sort(comparison)?.into(),
            Method::Search => self.search(comparison)?.into(),
            method => self.answer(method)?,
        };
        Ok(Some(match answer {
            _ if *result == Type::Void => return Ok(None),
            Answer::Number(number) => Operand::Number(crate::integer::wrap(result, number as u128)),
            Answer::Pointer(pointer) => Operand::Pointer(pointer),
        }))
    }

    fn answer(&self, method: Method) -> Result<Answer, Halt> {
        let first_role = self.function.roles().next();
        Ok(match method {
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

    fn number(&self, position: usize) -> u64 {
        self.arguments[position].number() as u64
    }

    fn pointer(&self, position: usize) -> Pointer {
        self.arguments[position].pointer()
    }

    fn check_bounds(&self, start: Pointer, len: u64, purpose: Use) -> Result<(), Halt> {
        if len == 0 { Ok(()) } else { self.memory.borrow().access(start, len, 1, purpose).map(drop) }
    }

    /// The bytes up to the end of the allocation, with zeros for those that are not set.
    fn peek(&self, start: Pointer) -> Result<impl Iterator<Item = u8>, Halt> {
        let Place { base, offset } = self.memory.borrow().access(start, 0, 1, Use::Read)?;
        let end = self.memory.borrow().bytes(base).len();
        Ok((offset..end).map(move |at| self.memory.borrow().bytes(base).get(at).unwrap_or(0)))
    }

    /// The byte at an offset. A fault of bounds is that of the whole range from the start.
    fn byte(&self, start: Pointer, offset: u64) -> Result<u8, Halt> {
        let memory = self.memory.borrow();
        let place = memory.access(start, offset + 1, 1, Use::Read)?;
        let place = Place { offset: place.offset + offset as usize, ..place };
        let byte = memory.bytes(place.base).get(place.offset).or(self.zero_unset.then_some(0));
        byte.ok_or_else(|| memory.fault_at(Reason::Uninitialized(place.offset as u64), place))
    }

    fn read(&self, start: Pointer, len: u64) -> Result<Vec<u8>, Halt> {
        (0..len).map(|offset| self.byte(start, offset)).collect()
    }

    /// At most so many bytes, up to one that stops the search. That one is read too, and is given apart.
    fn read_until(
        &self,
        start: Pointer,
        most: u64,
        mut stops: impl FnMut(u8) -> bool,
    ) -> Result<(Vec<u8>, Option<u8>), Halt> {
        let mut bytes = Vec::new();
        for offset in 0..most {
            match self.byte(start, offset)? {
                byte if stops(byte) => return Ok((bytes, Some(byte))),
                byte => bytes.push(byte),
            }
        }
        Ok((bytes, None))
    }

    fn write(&self, to: Pointer, bytes: &[u8]) -> Result<(), Halt> {
        if !bytes.is_empty() {
            let mut memory = self.memory.borrow_mut();
            let Place { base, offset } = memory.access(to, bytes.len() as u64, 1, Use::Write)?;
            memory.bytes_mut(base).write(offset, bytes);
        }
        Ok(())
    }

    fn load_pointer(&self, from: Pointer) -> Result<Pointer, Halt> {
        self.check_bounds(from, 8, Use::Read)?;
        if self.read(from, 8)? == [0; 8] {
            return Ok(Pointer::NULL);
        }
        Ok(self.memory.borrow().load(&Type::ptr(Type::U8), from, 1)?.pointer())
    }

    fn store_pointer(&self, to: Pointer, value: Pointer) -> Result<(), Halt> {
        self.memory.borrow_mut().store(&Type::ptr(Type::U8), &Operand::Pointer(value), to, 1)
    }

    fn allocate(&self, size: u64, align: u64) -> Result<Option<Pointer>, Halt> {
        let request = Request { kind: Kind::Heap, size, align, zeroed: false, site: Some(self.site) };
        self.memory.borrow_mut().allocate(request)
    }
}
