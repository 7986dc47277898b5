//! Writes integer arithmetic that is folded as it is written, so that a constant result is seen at once.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Type, Value};

use super::{Constants, Folded, fold};

/// A place for new instructions.
pub struct Folder<'a> {
    /// The function that they go into.
    pub func: &'a mut Function,
    before: Inst,
    constants: Constants,
}

impl<'a> Folder<'a> {
    /// Writes before an instruction.
    pub fn before(func: &'a mut Function, before: Inst) -> Self {
        Folder { func, before, constants: Constants::default() }
    }

    /// Writes at the same place without folding.
    pub fn cursor(&mut self) -> FuncCursor<'_> {
        FuncCursor::new(self.func).at_inst(self.before)
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.func.dfg.value_type(value)
    }

    /// A constant of at most 64 bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.constants.get(self.func, ty, bits)
    }

    /// An operation on one operand, with a result of that type.
    pub fn unary(&mut self, opcode: Opcode, ty: Type, arg: Value) -> Value {
        self.write(InstructionData::Unary { opcode, arg }, ty)
    }

    /// An operation whose result has the type of `left`.
    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.write(InstructionData::Binary { opcode, args: [left, right] }, self.type_of(left))
    }

    /// The same with a constant on the right.
    pub fn binary_with(&mut self, opcode: Opcode, left: Value, right: u64) -> Value {
        let right = self.constant(self.type_of(left), right);
        self.binary(opcode, left, right)
    }

    /// An `icmp`.
    pub fn compare(&mut self, cond: IntCC, left: Value, right: Value) -> Value {
        self.write(InstructionData::IntCompare { opcode: Opcode::Icmp, cond, args: [left, right] }, I8)
    }

    /// The same with a constant on the right.
    pub fn compare_with(&mut self, cond: IntCC, left: Value, right: u64) -> Value {
        let right = self.constant(self.type_of(left), right);
        self.compare(cond, left, right)
    }

    /// A `select`.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let data = InstructionData::Ternary { opcode: Opcode::Select, args: [condition, yes, no] };
        self.write(data, self.type_of(yes))
    }

    /// Cuts or extends an integer to another type.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.unary(Opcode::Ireduce, to, value),
            std::cmp::Ordering::Less => {
                self.unary(if signed { Opcode::Sextend } else { Opcode::Uextend }, to, value)
            }
        }
    }

    fn write(&mut self, data: InstructionData, ty: Type) -> Value {
        let data = match fold(self.func, &mut self.constants, data, ty) {
            Folded::Value(value) => return value,
            Folded::Instruction(data) => data,
        };
        let controlling =
            if let InstructionData::IntCompare { args, .. } = data { self.type_of(args[0]) } else { ty };
        let inst = self.func.dfg.make_inst(data);
        self.func.dfg.make_inst_results(inst, controlling);
        self.func.layout.insert_inst(inst, self.before);
        self.func.dfg.first_result(inst)
    }
}
