//! Whale IR to Cranelift IR, block by block.
//!
//! Locals whose address never escapes become SSA values here. Every check becomes one opaque operation whose
//! mark gives its site. See [`crate::clif`] for the form of the result.

mod aggregate;
mod analysis;
mod atomic;
mod attempt;
mod call;
mod control;
mod extended;
mod float;
mod gep;
mod integer;
mod late;
mod library;
mod local;
mod memory;
mod partial;
mod state;
mod switch;
mod tail_call;
mod variables;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use ir::{BlockId, CastOp, Instruction, Op, Predicate, Site, Type, UnaryOp, ValueId};
use runtime::trap::Cause;
use smallvec::smallvec;

use self::aggregate::Home;
use self::analysis::Analysis;
use self::memory::Manner;
use self::state::{Frame, Translator};
use self::variables::Variables;
use crate::abi::internal::{self, Parts};
use crate::clif::{Body, Emitter, Operation, StaticFault, Symbol};
use crate::unit::Unit;
use crate::{Error, arch};

/// Cranelift's limit on the parameters of a block, less a few.
const MOST_PARAMETERS: usize = 65_000;

pub fn translate(unit: &Unit, function: &ir::Function) -> Result<Body, Error> {
    let declaration = unit.declaration(function.id);
    let too_many = || Error::limit(declaration, "values that are live at once (65,000)");
    let calls_setjmp = unit.calls_setjmp(function);
    let analysis = Analysis::of(function, calls_setjmp);
    if analysis.widest_join.max(2 * function.params.len() + 4) > MOST_PARAMETERS {
        return Err(too_many());
    }
    let mut body = Body::new(internal::signature(&declaration.signature));
    let convention = |callee| internal::signature(call::signature_of(unit, function, callee)).call_conv;
    if function
        .tail_callees()
        .any(|callee| [convention(callee), body.func.signature.call_conv] != [arch::TAIL_CONV; 2])
    {
        return Err(Error::limit(
            declaration,
            "the arguments of a function with a tail call, or of its callee (8,000 words)",
        ));
    }
    body.module = Some(unit.module.clone());
    body.tables.calls_setjmp = calls_setjmp;
    let mut context = FunctionBuilderContext::new();
    let mut translator = Translator {
        unit,
        function,
        analysis: &analysis,
        emit: Emitter {
            cursor: FunctionBuilder::new(&mut body.func, &mut context),
            tables: &mut body.tables,
        },
        site: Site { function: function.id, block: function.entry, index: 0 },
        values: function.values.map(|_| Parts::new()),
        blocks: function.blocks.map(|_| None),
        states: Default::default(),
        variables: Variables::new(analysis.blocks, MOST_PARAMETERS - analysis.widest_join),
        unfilled: analysis.predecessors.clone(),
        locals: Default::default(),
        // Optimisation takes most apart, and a `longjmp` would end those that started after its `setjmp`.
        first_uses: if unit.options.optimize || calls_setjmp {
            Default::default()
        } else {
            late::first_uses(function, &analysis)
        },
        late: Default::default(),
        flag_tests: Vec::new(),
        homes: Default::default(),
        mirrors: Default::default(),
        phi_inputs: Default::default(),
        dispatches: switch::repeated(function)
            .filter(|_| unit.options.optimize || !unit.options.debug)
            .map(|cases| (cases, None))
            .collect(),
        variables_of_libc: Default::default(),
        frame: Frame::default(),
    };
    translator.prologue();
    translator.emit.tables.entry_marks = translator.emit.tables.marks.len();
    analysis.order.iter().for_each(|&block| translator.block(block));
    let Translator { emit: Emitter { cursor: mut builder, .. }, variables, flag_tests, frame, .. } =
        translator;
    builder.seal_all_blocks();
    builder.finalize(arch::isa(unit.options.cpu, arch::Setting::Plain)?.frontend_config());
    variables.deferred.finish(&mut body).map_err(|_| too_many())?;
    body.func.dfg.resolve_all_aliases();
    for test in flag_tests {
        if Some(body.func.dfg.inst_args(test)[0]) == frame.is_set {
            body.func.layout.remove_inst(test);
        }
    }
    Ok(body)
}

impl<'a> Translator<'a, '_> {
    fn block(&mut self, id: BlockId) {
        let (block, target) = (&self.function.blocks[id], self.block_of(id));
        if id != self.function.entry {
            self.emit.switch_to_block(target);
        }
        self.go_to_site(id, 0);
        self.take_phis(block, target);
        self.start_late_locals(id);
        for (index, instruction) in block.instructions.iter().enumerate() {
            self.go_to_site(id, index);
            self.instruction(instruction);
        }
        self.go_to_site(id, block.instructions.len());
        if let Some(terminator) = &block.terminator {
            self.terminator(terminator);
            for next in terminator.successors() {
                self.unfilled[next] -= 1;
                if self.unfilled[next] == 0 {
                    let next = self.block_of(next);
                    self.emit.seal_block(next);
                }
            }
        }
    }

    fn go_to_site(&mut self, block: BlockId, index: usize) {
        self.site = Site { block, index: index as u32, ..self.site };
        if self.unit.options.debug {
            self.mark(StaticFault::None);
        }
    }

    fn instruction(&mut self, instruction: &'a Instruction) {
        let result = || instruction.result.expect("the verifier has seen that it has a result");
        let ty = instruction.result.map_or(&Type::Void, |result| self.type_of(result));
        if let Some(result) = instruction.result.filter(|&result| self.analysis.is_partial(result)) {
            self.pass_states(result, &instruction.op);
        }
        if let Some((result, Home::InFrame)) = self.kind_of_home(instruction) {
            self.make_home(result, Home::InFrame);
        }
        let mut parts: Parts = match instruction.op {
            Op::Const(_) | Op::ConstDecl(_) => {
                let bits = instruction.op.constant().map_or(0, |constant| constant.bits());
                smallvec![self.emit.constant(internal::scalar_type(ty), bits)]
            }
            Op::Unary(UnaryOp::Mov, a) | Op::Cast(CastOp::PtrCast, a) => self.values[a].clone(),
            Op::Unary(op, a) if ty.is_float() => smallvec![self.float_unary(op, a)],
            Op::Unary(op, a) => smallvec![self.integer_unary(op, a)],
            Op::Binary(op, a, b) if ty.is_float() => smallvec![self.float_binary(op, a, b)],
            Op::Binary(op, a, b) => smallvec![self.integer_binary(op, a, b)],
            Op::Fma(a, b, c) => smallvec![self.fused_multiply_add([a, b, c])],
            Op::Checked(op, a, b) => {
                let (wrapped, overflowed) = self.checked(op, a, b);
                self.tuple(result(), &[smallvec![wrapped], smallvec![overflowed]])
            }
            Op::Extract(tuple, index) => self.extract(result(), tuple, index as usize),
            Op::Compare(Predicate::Cmp(predicate) | Predicate::Icmp(predicate), a, b) => {
                let is_pointer = self.type_of(a).is_pointer();
                smallvec![if is_pointer {
                    self.compare_pointers(predicate, a, b)
                } else {
                    self.compare_integers(predicate, a, b)
                }]
            }
            Op::Compare(Predicate::CmpFloat(predicate), a, b) => {
                smallvec![self.compare_floats(predicate.into(), a, b)]
            }
            Op::Compare(Predicate::Fcmp(predicate), a, b) => smallvec![self.compare_floats(predicate, a, b)],
            Op::Select(condition, yes, no) => {
                let (condition, pairs) =
                    (self.scalar(condition), self.values[yes].iter().zip(&self.values[no]));
                pairs.map(|(&yes, &no)| self.emit.ins().select(condition, yes, no)).collect()
            }
            Op::Cast(op, a) => self.cast(op, a, ty),
            Op::Alloca { align } => self.alloca(result(), None, align),
            Op::AllocaBytes { len, align } => self.alloca(result(), Some(len), align),
            Op::Load { from, volatile } => self.load(result(), from, Manner::of(volatile)),
            Op::AtomicLoad(from, ordering) => self.atomic_load(result(), from, ordering),
            Op::AtomicRmw { op, value, at, ordering } => self.atomic_rmw(op, value, at, ordering),
            Op::AtomicCas { expected, value, at, ordering } => self.atomic_cas(expected, value, at, ordering),
            Op::CallAddress(ir::CallAddress::Frame) => smallvec![self.emit.ins().get_frame_pointer(I64)],
            Op::CallAddress(ir::CallAddress::Return) => smallvec![self.emit.ins().get_return_address(I64)],
            Op::LoadPartial(from) if ty.is_aggregate() => self.load_partial(result(), from),
            Op::LoadPartial(from) => self.load(result(), from, Manner::Plain),
            Op::Offset(base, bytes) => {
                let (base, bytes) = (self.pointer(base), self.scalar(bytes));
                smallvec![self.emit.ins().iadd(base.address, bytes), base.authority]
            }
            Op::Gep(base, ref indices) => self.gep(base, indices).words().into(),
            Op::PtrDiff(a, b) => smallvec![self.pointer_difference(a, b)],
            Op::SameAddress(a, b) => smallvec![self.same_address(a, b)],
            Op::GlobalAddr(id) if let Some(item) = self.unit.thread_item(id) => {
                self.mark(StaticFault::None);
                self.emit.perform(Operation::ThreadLocal { item })
            }
            Op::GlobalAddr(item) => {
                self.symbols([Symbol::StorageAddress(item), Symbol::StorageAuthority(item)])
            }
            Op::FunctionAddr(function) => self.function_pointer(function),
            Op::TryCall(callee, ref arguments) => self.try_call(callee, arguments, result()),
            Op::Null | Op::NullFunction => self.emit.null().words().into(),
            Op::Call(callee, ref arguments) => self.call(callee, arguments, instruction.result),
            // A phi was taken at the top of its block, and `undef` never verifies.
            Op::Phi(_) | Op::Undef => return,
            Op::Store { value, to, volatile } => return self.store(value, to, Manner::of(volatile)),
            Op::AtomicStore { value, to, ordering } => return self.atomic_store(value, to, ordering),
            Op::Fence(ordering) => return self.fence_after_store(Manner::Atomic(ordering)),
            Op::Prefetch(at) => return self.prefetch(at),
            Op::Uninit(at) => return self.uninit(at),
            Op::Settle(at) => return self.settle(at),
            Op::Memcpy { to, from, len } => return self.memcpy(to, from, len),
            Op::Memset { to, byte, len } => return self.memset(to, byte, len),
            Op::LifetimeEnd(pointer) => return self.lifetime_end(pointer),
            Op::VaStart(list) => return self.va_start(list),
            Op::TrapIf(condition, _) => return self.trap_if(self.scalar(condition), Cause::Explicit),
        };
        if let Some(result) = instruction.result {
            if self.function.fenv_access && self.computes_with_floats(&instruction.op, ty) {
                parts[0] = self.pinned(parts[0]);
            }
            self.values[result] = parts;
        }
    }

    fn cast(&mut self, op: CastOp, operand: ValueId, to: &Type) -> Parts {
        smallvec![match op {
            CastOp::Bitcast | CastOp::PtrCast if to.is_pointer() => return self.values[operand].clone(),
            CastOp::Bitcast if *to == Type::F80 => self.f80_from_bits(self.scalar(operand)),
            CastOp::Bitcast | CastOp::PtrCast =>
                self.emit.reinterpret(self.scalar(operand), internal::scalar_type(to)),
            CastOp::Zext | CastOp::Trunc => self.convert_integer(operand, to, false),
            CastOp::Sext => self.convert_integer(operand, to, true),
            CastOp::CheckedInt => self.checked_int(operand, to),
            CastOp::Fext | CastOp::Ftrunc => self.convert_float(operand, to),
            CastOp::ItofS | CastOp::ItofU => self.integer_to_float(operand, to),
            CastOp::FtoiS | CastOp::FtoiU => self.float_to_integer(operand, to),
            CastOp::PtrToInt => self.pointer_to_integer(operand, to),
            CastOp::Address => self.scalar(operand),
            CastOp::IntToPtr | CastOp::Regain =>
                return self.integer_to_pointer(operand, op == CastOp::Regain),
        }]
    }
}
