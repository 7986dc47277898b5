//! Control flow: the stack of calls, and the loop that takes one step at a time.

mod entry;
mod exit;
mod frame;

use std::sync::atomic::{AtomicU8, Ordering};

use ir::{Callee, FunctionId, FunctionSignature, Op, Site, Terminator, Type, ValueId};

use frame::Frame;

use crate::instance::{Definition, Depth};
use crate::memory::{Code, Kind, Operand, Pointer, Request};
use crate::stop::Halt;
use crate::{Budget, Error, Instance, Reason, Stop, Trap, host, library};

/// What the values of all active calls may take together; beyond it the stack overflows.
const FRAME_BYTES_LIMIT: u64 = 1 << 30;

/// Only calls that come back through host functions or `qsort` use the host's stack up.
fn is_host_stack_low() -> bool {
    stacker::remaining_stack().is_some_and(|left| left < 64 << 10)
}

/// How far a call got at once.
enum Progress {
    /// A frame is to go on.
    Entered,
    Finished(Option<Operand>),
}

/// Which instruction makes a call.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Plain,
    Try,
    Tail,
}

/// One call from the host.
struct Machine<'a> {
    instance: &'a Instance,
    interrupt: &'a AtomicU8,
    /// The site to blame while there is no frame.
    start: Site,
    frames: Vec<Frame<'a>>,
    steps: u64,
}

impl<'a> Machine<'a> {
    fn new(instance: &'a Instance, interrupt: &'a AtomicU8, start: Site) -> Self {
        Machine { instance, interrupt, start, frames: Vec::new(), steps: 0 }
    }

    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("a call is running")
    }

    fn site(&self) -> Site {
        self.frames.last().map_or(self.start, |frame| frame.site)
    }

    fn run(&mut self, function: FunctionId, arguments: Vec<Operand>) -> Result<Option<Operand>, Halt> {
        self.enter(function, arguments, &[])?;
        self.finish_call()
    }

    /// Runs until the innermost call has returned.
    fn finish_call(&mut self) -> Result<Option<Operand>, Halt> {
        let callers = self.frames.len() - 1;
        loop {
            match self.step() {
                Ok(Progress::Entered) => {}
                Ok(Progress::Finished(result)) => match self.frames[callers..].last_mut() {
                    Some(caller) => caller.finish_call(result),
                    None => return Ok(result),
                },
                Err(halt) => self.catch(halt, callers)?,
            }
        }
    }

    /// Runs one instruction or terminator. It is finished if a call has returned, whose frame is gone.
    fn step(&mut self) -> Result<Progress, Halt> {
        self.count_step()?;
        let instance = self.instance;
        let frame = self.frame();
        match frame.instruction().map(|instruction| &instruction.op) {
            Some(Op::Call(callee, arguments)) => return self.call(*callee, arguments, Manner::Plain),
            Some(Op::TryCall(callee, arguments)) => return self.call(*callee, arguments, Manner::Try),
            Some(op) => {
                let result = frame.execute(op, instance)?;
                frame.finish_instruction(result);
            }
            None => match frame.terminator() {
                Terminator::Br(target) => frame.jump(*target),
                Terminator::Cbr(condition, yes, no) => {
                    frame.jump(if frame.number(*condition) != 0 { *yes } else { *no })
                }
                Terminator::Switch { value, default, cases } => {
                    let key = frame.number(*value);
                    frame.jump(cases.iter().find(|case| case.0 == key).map_or(*default, |case| case.1));
                }
                Terminator::Trap(text) => return Err(Reason::Explicit(text.clone()).into()),
                Terminator::TailCall(callee, arguments) => {
                    return self.call(*callee, arguments, Manner::Tail);
                }
                Terminator::Ret(value) => {
                    let result = value.map(|value| frame.values[value].clone());
                    self.leave();
                    return Ok(Progress::Finished(result));
                }
            },
        }
        Ok(Progress::Entered)
    }

    /// Goes on after the innermost `try_call` above the `callers`, if there is one and this is a trap for it.
    fn catch(&mut self, mut halt: Halt, callers: usize) -> Result<(), Halt> {
        loop {
            let reason = match &halt {
                Halt::Trap(Reason::TimedOut | Reason::Cancelled, _) | Halt::Budget(_) | Halt::Error(_) => {
                    return Err(halt);
                }
                Halt::Trap(reason, _) => (self.instance.wording)(reason),
            };
            let Some(position) = self.frames[callers..].iter().rposition(Frame::is_trying) else {
                return Err(halt);
            };
            while self.frames.len() > callers + position + 1 {
                self.leave();
            }
            let instance = self.instance;
            match self.frame().catch(&reason, &mut instance.memory.borrow_mut()) {
                Ok(()) => return Ok(()),
                // There is no room for the reason, which is a trap of the frame that asked for it.
                Err(further) if self.frames[callers..callers + position].iter().any(Frame::is_trying) => {
                    self.leave();
                    halt = further;
                }
                Err(further) => return Err(further),
            }
        }
    }

    fn count_step(&mut self) -> Result<(), Halt> {
        if self.instance.limits.max_steps == Some(self.steps) {
            return Err(Halt::Budget(Budget::Steps(self.steps)));
        }
        self.steps += 1;
        match self.interrupt.load(Ordering::Relaxed) {
            0 => Ok(()),
            crate::TIMED_OUT => Err(Reason::TimedOut.into()),
            _ => Err(Reason::Cancelled.into()),
        }
    }

    fn call(&mut self, callee: Callee, arguments: &[ValueId], manner: Manner) -> Result<Progress, Halt> {
        let instance = self.instance;
        let frame = self.frame();
        let caller = frame.function;
        let operands: Vec<_> = arguments.iter().map(|&argument| frame.values[argument].clone()).collect();
        let (code, signature) = match callee {
            Callee::Direct(id) => (Code::Function(id), &instance.module.declarations[id].signature),
            Callee::Indirect(pointer) => (
                instance.memory.borrow().callee(frame.pointer(pointer))?,
                caller.type_of(pointer).signature().expect("the verifier allows only a fnptr here"),
            ),
        };
        let extra = arguments[signature.params.len()..].iter().map(|&extra| caller.type_of(extra));
        let zero_unset = caller.zero_unset && matches!(callee, Callee::Direct(_)) && manner == Manner::Plain;
        if manner == Manner::Tail {
            self.check_signature(&code, signature)?;
            self.leave();
        }
        self.begin(code, signature, operands, &extra.collect::<Vec<_>>(), zero_unset)
    }

    fn check_signature(&self, code: &Code, signature: &FunctionSignature) -> Result<(), Reason> {
        let fits = match code {
            Code::Callback(callback) if callback.closure.strong_count() == 0 => {
                return Err(Reason::ExpiredFunction);
            }
            Code::Callback(callback) => host::serves(&callback.signature, signature),
            Code::Function(id) => self.instance.module.declarations[*id].signature == *signature,
        };
        if fits { Ok(()) } else { Err(Reason::SignatureMismatch) }
    }

    /// Calls code under a signature. The arguments past the fixed ones have the types `extra`.
    fn begin(
        &mut self,
        code: Code,
        signature: &FunctionSignature,
        operands: Vec<Operand>,
        extra: &[&Type],
        zero_unset: bool,
    ) -> Result<Progress, Halt> {
        let (instance, site) = (self.instance, self.site());
        self.check_signature(&code, signature)?;
        let result = match code {
            Code::Callback(callback) => {
                let closure = callback.closure.upgrade().ok_or(Reason::ExpiredFunction)?;

                self.call_host(&*closure, signature, operands)?
            }

            Code::Function(id) => match &instance.functions[id] {
                Definition::Body { .. } => {
                    return self.enter(id, operands, extra).map(|()| Progress::Entered);
                }
                Definition::Tracked(import) => instance.memory.borrow_mut().call(*import, &operands, site)?,
                &Definition::Described(function) => {
                    let (memory, import) = (&instance.memory, &instance.module.declarations[id]);
                    let call =
                        library::Call { memory, function, import, arguments: &operands, site, zero_unset };
                    let callback = function.callback(signature);
                    call.run(&mut |pointer, arguments| match &callback {
                        Some((_, signature)) => self.compare(pointer, signature, arguments),
                        None => Err(Reason::NotCallable.into()),
                    })?
                }
                Definition::Host(closure) => self.call_host(&**closure, signature, operands)?,
                Definition::Missing if instance.function_addresses[id].is_null() => {
                    return Err(Reason::NullFunction.into());
                }
                Definition::Missing => return Err(Error::MissingFunction(id).into()),
            },
        };
        Ok(Progress::Finished(result))
    }

    /// Calls a comparison for the C library.
    fn compare(
        &mut self,
        callee: Pointer,
        signature: &FunctionSignature,
        arguments: Vec<Operand>,
    ) -> Result<i32, Halt> {
        if is_host_stack_low() {
            return Err(Reason::StackOverflow.into());
        }
        let code = self.instance.memory.borrow().callee(callee)?;
        let result = match self.begin(code, signature, arguments, &[], false)? {
            Progress::Entered => self.finish_call()?,
            Progress::Finished(result) => result,
        };
        Ok(result.map_or(0, |order| order.number() as i32))
    }

    /// Starts a call. The arguments past the fixed ones have the types `extra`.
    fn enter(&mut self, id: FunctionId, mut arguments: Vec<Operand>, extra: &[&Type]) -> Result<(), Halt> {
        let instance = self.instance;
        let (Some(function), &Definition::Body { frame_bytes }) =
            (instance.module.body(id), &instance.functions[id])
        else {
            return Err(Error::NoBody.into());
        };
        let outer = instance.depth.get();
        let frame_bytes = outer.frame_bytes.saturating_add(frame_bytes);
        if outer.calls >= instance.limits.max_depth || frame_bytes > FRAME_BYTES_LIMIT {
            return Err(Reason::StackOverflow.into());
        }
        let variadic_area = match instance.module.declarations[id].signature.variadic {
            true => self.variadic_area(&arguments.split_off(function.params.len()), extra)?,
            false => Pointer::NULL,
        };
        instance.depth.set(Depth { calls: outer.calls + 1, frame_bytes });
        self.frames.push(Frame::new(function, arguments, variadic_area, outer));
        Ok(())
    }

    /// Lays arguments out as the psABI does on the stack.
    fn variadic_area(&self, arguments: &[Operand], types: &[&Type]) -> Result<Pointer, Halt> {
        let (mut size, mut align) = (0u64, 16);
        let mut offsets = Vec::new();
        for layout in types.iter().filter_map(|ty| ty.layout()) {
            size = size.next_multiple_of(layout.align.into());
            align = u64::from(layout.align).max(align);
            offsets.push(size as usize);
            size += layout.size.next_multiple_of(8);
        }
        let mut memory = self.instance.memory.borrow_mut();
        let request = Request { kind: Kind::Stack, size, align, zeroed: false, site: Some(self.site()) };
        let area = memory.allocate(request)?.ok_or(Reason::OutOfMemory)?;
        for ((argument, ty), offset) in arguments.iter().zip(types).zip(offsets) {
            argument.write(ty, memory.bytes_mut(area.address), offset);
        }
        Ok(area)
    }

    /// Ends the innermost call and its allocations.
    fn leave(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        let mut memory = self.instance.memory.borrow_mut();
        for base in frame.allocas.into_iter().chain([frame.variadic_area.address]) {
            memory.end(base);
        }
        self.instance.depth.set(frame.outer);
    }

    fn stop(&self, halt: Halt) -> Stop {
        match halt {
            Halt::Trap(reason, allocation) => {
                let callers = self.frames.iter().rev().skip(1).take(Trap::MAX_CALLERS).rev();
                let callers = callers.map(|frame| frame.site).collect();
                Stop::Trap(Box::new(Trap {
                    reason,
                    site: self.site(),
                    callers,
                    allocation,
                    steps: self.steps,
                }))
            }
            Halt::Budget(budget) => Stop::Budget(budget, self.site()),
            Halt::Error(error) => Stop::Error(error),
        }
    }
}

/// A trap, or a panic of a host function, leaves calls active.
impl Drop for Machine<'_> {
    fn drop(&mut self) {
        while !self.frames.is_empty() {
            self.leave();
        }
    }
}
