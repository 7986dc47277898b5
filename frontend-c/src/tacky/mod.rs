//! TACKY, the three-address code of Nora Sandler's *Writing a C Compiler*, grown to hold all of C.
//!
//! An operand is a constant or a variable, and the operands' types decide what an operator means. A
//! [`Program`] prints in the book's notation.

mod generate;
mod print;

use std::sync::Arc;

pub(crate) use generate::generate;
use ir::{Ordering, Table};

use crate::check::types;
use crate::lex::Names;
pub use crate::scalar::{BinaryOperator, Constant, Scalar, UnaryOperator};
use crate::{Pos, Preprocessed};

ir::ids! {
    /// A function or static object of a [`Program`].
    SymbolId,
    /// A variable of a [`Body`].
    VariableId,
    /// A jump target of a [`Body`].
    Label,
}

/// What one translation unit exports, and all that this needs.
#[derive(Debug)]
pub struct Program {
    pub(crate) symbols: Table<SymbolId, Symbol>,
    pub(crate) types: types::Types,
    pub(crate) names: Names,
    pub(crate) unit: Preprocessed,
}

impl Program {
    /// The functions and static objects, defined or not.
    pub fn symbols(&self) -> &Table<SymbolId, Symbol> {
        &self.symbols
    }
}

/// A function or static object.
#[derive(Debug)]
pub struct Symbol {
    /// Its name in the source, which need not be unique; a literal has none.
    pub name: Option<Arc<str>>,
    /// The name by which other units know it, if they do.
    pub link_name: Option<Arc<str>>,
    /// How it is linked and loaded. It lists no aliases: each is a symbol of its own.
    pub linking: ir::Linking,
    /// The definition that it is a further name for.
    pub alias_of: Option<SymbolId>,
    /// Its definition, or else its first declaration.
    pub pos: Pos,
    /// What it is.
    pub kind: SymbolKind,
    pub(crate) declared: types::Type,
    /// Whether only a function's own code can name it.
    pub(crate) is_local: bool,
}

/// What a [`Symbol`] is.
#[derive(Debug)]
pub enum SymbolKind {
    /// A function.
    Function(Function),
    /// A static variable or constant.
    Data(Data),
}

/// A function.
#[derive(Debug)]
pub struct Function {
    /// The types of the fixed parameters.
    pub parameters: Vec<Type>,
    /// Absent for `void`.
    pub result: Option<Type>,
    /// Whether more arguments may follow, as they may if the parameters are not known.
    pub is_variadic: bool,
    /// Absent if another unit defines it.
    pub body: Option<Body>,
}

/// A static variable or constant.
#[derive(Debug)]
pub struct Data {
    /// The shape of its memory.
    pub layout: ir::Type,
    /// Its alignment.
    pub align: u32,
    /// Whether writing to it traps.
    pub is_readonly: bool,
    /// Whether each thread has a copy of its own.
    pub is_thread_local: bool,
    /// Whether it gives way to a definition in another unit.
    pub is_tentative: bool,
    /// What is not zero at first, at ascending offsets. Absent if another unit defines it.
    pub initializers: Option<Vec<(u64, StaticInit)>>,
}

/// A part of what [`Data`] holds at first.
#[derive(Debug)]
pub enum StaticInit {
    /// Plain bytes.
    Bytes(Vec<u8>),
    /// The address of a symbol, moved by a number of bytes.
    Address(SymbolId, u64),
}

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// A number or pointer.
    Scalar(Scalar),
    /// A struct or union on its way into or out of a call, as an IR type that is passed in the same way.
    /// Also the shape of an aggregate in memory, which is used only through its address.
    Aggregate(ir::Type),
}

/// The definition of a function.
#[derive(Debug)]
pub struct Body {
    /// The variables that receive the arguments.
    pub parameters: Vec<VariableId>,
    /// Every variable that it mentions.
    pub variables: Table<VariableId, Variable>,
    /// Its labels, with their names in the source.
    pub labels: Table<Label, Option<Arc<str>>>,
    /// Its code. Control does not pass the last instruction.
    pub instructions: Vec<(Instruction, Pos)>,
    /// Whether it reads unset bytes as zeros.
    pub zero_unset: bool,
    /// Whether it may change the rounding mode or test the exception flags.
    pub fenv_access: bool,
    /// Whether its calls should be inlined.
    pub inlining: ir::Inlining,
}

/// A variable.
#[derive(Debug)]
pub struct Variable {
    /// Its name in the source.
    pub name: Option<Arc<str>>,
    /// Its type.
    pub ty: Type,
    /// Where its value is kept.
    pub home: Home,
}

/// Where a [`Variable`] keeps its value.
#[derive(Debug)]
pub enum Home {
    /// Nowhere: it is assigned once, before every use, and has no address.
    Temporary,
    /// In the function's frame: from a `Begin` if one names it, and else for the whole call.
    Frame(Box<Slot>),
    /// In static storage.
    Static(SymbolId),
}

/// Memory in a function's frame.
#[derive(Debug)]
pub struct Slot {
    /// Its shape.
    pub layout: ir::Type,
    /// Its alignment.
    pub align: u32,
    /// Whether it holds a parameter of the source.
    pub is_parameter: bool,
    /// Its declaration.
    pub pos: Pos,
    /// The type that the source gives it.
    pub(crate) declared: Option<types::Type>,
    /// The instructions of the inner block that declares it.
    pub(crate) scope: Option<std::ops::Range<usize>>,
}

/// An operand.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// A constant.
    Constant(Constant),
    /// A variable, and the place where the source reads it.
    Var(VariableId, Pos),
    /// The same, where the value may be unset. It can only be copied, stored, or converted to another integer or
    /// another pointer.
    Partial(VariableId, Pos),
}

/// Memory that is read or written.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Its address.
    pub pointer: Value,
    /// The alignment that the address must have.
    pub align: u32,
    /// How it happens.
    pub kind: AccessKind,
}

/// How an [`Access`] happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// In any way that gives the same results.
    Plain,
    /// A load that gives a [`Value::Partial`].
    Partial,
    /// Exactly as written.
    Volatile,
    /// In one piece, and in that order with the accesses around it.
    Atomic(Ordering),
}

/// A pointer plus `index * scale + offset` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Displacement {
    /// The pointer to start from.
    pub pointer: Value,
    /// An integer, and the bytes in one step.
    pub index: Option<(Value, u64)>,
    /// Further bytes.
    pub offset: i64,
}

/// What a call enters.
#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// A function.
    Direct(SymbolId),
    /// The target of a function pointer.
    Indirect(Value),
}

/// A call.
#[derive(Debug)]
pub struct Call {
    /// What it enters.
    pub callee: Callee,
    /// The arguments.
    pub arguments: Vec<Value>,
    /// If the caller sees a prototype with `...`, the number of parameters before that.
    pub variadic_after: Option<usize>,
    /// Absent for `void`.
    pub result: Option<VariableId>,
}

/// One step. As in the book, sources come first and the destination last.
#[derive(Debug)]
pub enum Instruction {
    /// Without a value, a function that has a result gives zero, or a struct that is not initialised.
    Return(Option<Value>),
    /// An operation on one operand.
    Unary(UnaryOperator, Value, VariableId),
    /// An operation on two operands of one type.
    Binary(BinaryOperator, Value, Value, VariableId),
    /// A copy between variables of one type.
    Copy(Value, VariableId),
    /// A conversion to the destination's type. It prints as `SignExtend`, `DoubleToInt` and so on.
    Convert(Value, VariableId),
    /// The same bits as a number of another type.
    Reinterpret(Value, VariableId),
    /// The address of a variable.
    GetAddress(VariableId, VariableId),
    /// The address of a function.
    GetFunction(SymbolId, VariableId),
    /// Reads memory.
    Load(Access, VariableId),
    /// Writes memory.
    Store(Value, Access),
    /// Pointer arithmetic.
    AddPtr(Displacement, VariableId),
    /// The first pointer minus the second, in bytes.
    SubtractPtr(Value, Value, VariableId),
    /// Copies bytes, whether they are initialised or not.
    CopyMemory {
        /// The source's address.
        from: Value,
        /// The destination's address.
        to: Value,
        /// How many.
        len: u64,
        /// Whether the two may share bytes.
        may_overlap: bool,
    },
    /// Sets that many bytes at an address to zero.
    ZeroMemory(Value, u64),
    /// Sets the uninitialised bytes of an integer to zero, before some of its bits are written.
    Settle(Value, Scalar),
    /// Takes a variable's value away.
    Uninitialize(VariableId),
    /// Makes a variable of an inner block anew, without a value.
    Begin(VariableId),
    /// Ends what `Begin` made.
    End(VariableId),
    /// Changes memory in one step: the operand, the memory, and what receives the old value.
    AtomicRmw(ir::AtomicOp, Value, Access, VariableId),
    /// The same, with the value that the memory must hold and the one that it then gets.
    AtomicCas(Box<[Value; 2]>, Access, VariableId),
    /// An address of the running call, as a number.
    CallAddress(ir::CallAddress, VariableId),
    /// Orders the accesses around it.
    Fence(Ordering),
    /// Asks the cache for the bytes at an address.
    Prefetch(Value),
    /// Allocates that many bytes on the stack, with that alignment.
    Allocate(Value, u32, VariableId),
    /// Ends what `Allocate` gave, before the function returns.
    Release(Value),
    /// Starts the `va_list` at an address.
    VaStart(Value),
    /// A call.
    FunCall(Box<Call>),
    /// Goes to a label.
    Jump(Label),
    /// Goes to a label if the value is zero.
    JumpIfZero(Value, Label),
    /// Goes to a label unless the value is zero.
    JumpIfNotZero(Value, Label),
    /// Goes to the label of the equal constant, or else to the last label.
    Switch(Value, Vec<(Constant, Label)>, Label),
    /// A jump target.
    Label(Label),
    /// Stops the program, with a reason.
    Trap(&'static str),
}

/// The pattern of the instructions after which control always passes to the next.
#[rustfmt::skip]
macro_rules! straight_line {
    () => {
        Instruction::Unary(..) | Instruction::Binary(..) | Instruction::Copy(..) | Instruction::Convert(..)
        | Instruction::Reinterpret(..) | Instruction::GetAddress(..) | Instruction::GetFunction(..)
        | Instruction::Load(..) | Instruction::Store(..) | Instruction::AddPtr(..) | Instruction::SubtractPtr(..)
        | Instruction::CopyMemory { .. } | Instruction::ZeroMemory(..) | Instruction::Settle(..)
        | Instruction::Uninitialize(_) | Instruction::Begin(_) | Instruction::End(_) | Instruction::Fence(_)
        | Instruction::Allocate(..) | Instruction::Release(_) | Instruction::VaStart(_) | Instruction::Prefetch(_)
        | Instruction::AtomicRmw(..) | Instruction::AtomicCas(..) | Instruction::CallAddress(..)
        | Instruction::FunCall(_) | Instruction::Label(_)
    };
}
use straight_line;

impl Instruction {
    /// Whether control may pass to the next instruction.
    pub fn falls_through(&self) -> bool {
        self.successors().2
    }

    /// The labels that it may go to.
    pub fn targets(&self) -> impl Iterator<Item = Label> {
        let (cases, last, _) = self.successors();
        cases.iter().map(|&(_, label)| label).chain(last)
    }

    /// Its cases, its other target, and whether it falls through.
    fn successors(&self) -> (&[(Constant, Label)], Option<Label>, bool) {
        match *self {
            Self::Return(_) | Self::Trap(_) => (&[], None, false),
            Self::Jump(label) => (&[], Some(label), false),
            Self::JumpIfZero(_, label) | Self::JumpIfNotZero(_, label) => (&[], Some(label), true),
            Self::Switch(_, ref cases, default) => (cases, Some(default), false),
            straight_line!() => (&[], None, true),
        }
    }
}

impl Home {
    fn frame(layout: ir::Type, align: u32, pos: Pos, declared: Option<types::Type>) -> Home {
        Home::Frame(Box::new(Slot { layout, align, is_parameter: false, pos, declared, scope: None }))
    }
}

impl Value {
    fn partial_if(self, is_partial: bool) -> Value {
        match self {
            Value::Var(variable, pos) if is_partial => Value::Partial(variable, pos),
            _ => self,
        }
    }

    fn is_partial(self) -> bool {
        matches!(self, Value::Partial(..))
    }
}

impl Body {
    /// A variable without a name that may be assigned more than once, and has an address.
    fn scratch(&mut self, ty: Type, align: u32, pos: Pos) -> VariableId {
        let layout = match &ty {
            Type::Scalar(scalar) => scalar.to_ir(),
            Type::Aggregate(layout) => layout.clone(),
        };
        self.variables.push(Variable { name: None, ty, home: Home::frame(layout, align, pos, None) })
    }

    fn temporary(&mut self, ty: Type) -> VariableId {
        self.variables.push(Variable { name: None, ty, home: Home::Temporary })
    }

    /// After instructions were added: `moved_to` holds the new position of each old one.
    fn move_scopes(&mut self, moved_to: &[usize]) {
        let moved = |position| moved_to.get(position).copied().unwrap_or(self.instructions.len());
        for variable in self.variables.entries_mut() {
            if let Home::Frame(slot) = &mut variable.home {
                slot.scope = slot.scope.take().map(|scope| moved(scope.start)..moved(scope.end));
            }
        }
    }

    /// Where each label stands among the instructions.
    pub(crate) fn label_positions(&self) -> Table<Label, usize> {
        let mut positions = self.labels.map(|_| 0);
        for (position, (instruction, _)) in self.instructions.iter().enumerate() {
            if let Instruction::Label(label) = *instruction {
                positions[label] = position;
            }
        }
        positions
    }

    /// The type of an operand.
    pub fn type_of(&self, value: Value) -> Type {
        match value {
            Value::Constant(constant) => Type::Scalar(constant.ty()),
            Value::Var(variable, _) | Value::Partial(variable, _) => self.variables[variable].ty.clone(),
        }
    }
}

impl Scalar {
    /// The IR's type for it. All data pointers are `ptr<u8>`, and all function pointers have one signature.
    pub(crate) fn to_ir(self) -> ir::Type {
        match self {
            Scalar::DataPointer => ir::Type::ptr(ir::Type::U8),
            Scalar::FunctionPointer => ir::Type::fn_ptr(ir::FunctionSignature {
                params: Vec::new(),
                ret: ir::Type::Void,
                convention: ir::CallingConvention::SysV64,
                variadic: false,
            }),
            Scalar::F32 => ir::Type::F32,
            Scalar::F64 => ir::Type::F64,
            Scalar::F80 => ir::Type::F80,
            integer => ir::Type::int(8 * integer.size(), integer.is_signed()).unwrap_or(ir::Type::U64),
        }
    }
}
