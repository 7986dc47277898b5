//! What each operation may do. Every pass, and the expander, takes its facts from here.

use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Value};
use runtime::Routine;

use super::{AccessKind, Body, Callee, Intrinsic, Operation, Symbol};

/// A larger local could exceed the limit, and so must start, and trap, where it stands.
pub const LARGEST_MOVABLE_LOCAL: u64 = 1 << 20;

/// When an operation may go, from the freest to the most bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Its results depend on its operands alone, and it does nothing else.
    Pure,
    /// It looks at memory, and can go if nothing uses its results.
    Results,
    /// It must happen, but never traps.
    Effect,
    /// It must happen, and may trap.
    Check,
}

/// Which bytes that a program can read an operation may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writes {
    /// None.
    Nothing,
    /// C's `errno`, which only a foreign pointer reaches.
    Errno,
    /// The pointer that it stores.
    Pointer,
    /// Any.
    Anything,
}

/// What an operation may take away, from least to most. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// Nothing: a check that passed before it would pass after it.
    #[default]
    Nothing,
    /// Bytes that were plain numbers may hold pointers.
    Plainness,
    /// Bytes may lose their value.
    State,
    /// Allocations may end.
    Lifetime,
}

/// What an operation may do besides giving its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    /// When it may go.
    pub need: Need,
    /// What it may change. A `store` that follows its check is an instruction of its own.
    pub writes: Writes,
    /// What it may take away.
    pub loss: Loss,
}

const fn row(need: Need, writes: Writes, loss: Loss) -> Effects {
    Effects { need, writes, loss }
}

const PURE: Effects = row(Need::Pure, Writes::Nothing, Loss::Nothing);
const QUERY: Effects = row(Need::Results, Writes::Nothing, Loss::Nothing);
/// It changes only what no check that passed depends on.
const NOTE: Effects = row(Need::Effect, Writes::Nothing, Loss::Nothing);
const CHECK: Effects = row(Need::Check, Writes::Nothing, Loss::Nothing);
const SETS_ERRNO: Effects = row(Need::Effect, Writes::Errno, Loss::Nothing);
const STORES_POINTER: Effects = row(Need::Check, Writes::Pointer, Loss::Plainness);
/// It changes the states of bytes that are stored right before or after it.
const STORES_STATES: Effects = row(Need::Check, Writes::Nothing, Loss::State);
const FILLS: Effects = row(Need::Check, Writes::Anything, Loss::Nothing);
const COPIES: Effects = row(Need::Check, Writes::Anything, Loss::State);
const FREES: Effects = row(Need::Check, Writes::Anything, Loss::Lifetime);

impl Effects {
    /// It may only trap.
    pub const CHECK: Effects = CHECK;
    /// It may also store numbers.
    pub const FILLS: Effects = FILLS;
    /// It may do anything.
    pub const FREES: Effects = FREES;

    /// Those of doing both.
    pub fn and(self, other: Effects) -> Effects {
        row(self.need.max(other.need), self.writes.max(other.writes), self.loss.max(other.loss))
    }
}

impl Callee {
    /// What a call of it may do.
    pub fn effects(&self) -> Effects {
        match self {
            Callee::Symbol(_) => FREES,
            Callee::Math(_) => SETS_ERRNO,
            Callee::Location(_) => PURE,
            Callee::Described(_, described) if described.ends_or_calls_back => FREES,
            Callee::Described(_, described) if described.writes => COPIES,
            Callee::Described(..) => Effects { need: Need::Check, ..SETS_ERRNO },
            Callee::Routine(routine) => of_routine(*routine),
            Callee::Intrinsic(intrinsic) => of_intrinsic(intrinsic),
        }
    }
}

fn of_intrinsic(intrinsic: &Intrinsic) -> Effects {
    use Intrinsic::*;
    match intrinsic {
        Access(access) => match access.kind {
            AccessKind::Read(_) | AccessKind::ReadPointer(_) | AccessKind::Write | AccessKind::Settle => {
                CHECK
            }
            AccessKind::WritePointer => STORES_POINTER,
        },
        Step(_) | Compare { .. } | Pack { .. } | Resolve(_) => CHECK,
        TestRange(..) | Flags | TestLoad(_) | TestApart(_) | Recover | FrameMark => QUERY,
        ThreadLocal(_) => PURE,
        Fill | Pin(_) | Prefetch | Home(_) => NOTE,
        Unpack { .. } => STORES_STATES,
        Expose { .. } => COPIES,
        When(routine) => of_routine(*routine),
        Fence { synchronizes: false } => FILLS,
        Fence { synchronizes: true } => FREES,
    }
}

fn of_routine(routine: Routine) -> Effects {
    use Routine::*;
    match routine {
        UdivWide | UremWide | SdivWide | SremWide | UmulOverflows | SmulOverflows => PURE,
        WideToF32 | WideToF64 | F64ToWide | F16ToF64 | F64ToF16 => PURE,
        AddF80 | SubF80 | MulF80 | DivF80 | RemF80 | CompareF80 => PURE,
        F64ToF80 | F80ToF64 | F80ToF32 | WideToF80 | F80Fits | F80ToWide => PURE,
        ReturnF80 => NOTE,
        CallAligned => FREES,
        Regain | Recover | FindThreadLocal => QUERY,
        Reveal | AllowsStrided | FillAhead | Settle => NOTE,
        Raise | StackLow | Interrupted | InvalidBool | Refuse | UseUnset => CHECK,
        Offset | Compare | ReadPointer | Pack | Resolve | Alloca | StartLocal => CHECK,
        Strlen | Strcmp | Strncmp | Strchr | Memchr | Memcmp => CHECK,
        Malloc | Calloc | AlignedAlloc | DomainError => SETS_ERRNO,
        WritePointer => STORES_POINTER,
        StoreUnset | Unpack => STORES_STATES,
        Memset => FILLS,
        Uninit | Memcpy | Memmove | CopySmall | LoadAggregate | StoreAggregate | Expose => COPIES,
        TrackArguments | PrepareJump | EndThread | Explain => COPIES,
        HandOver | Catch => FREES,
        Realloc | Free | FromC | Library | CallVariadic | PrintResult | Load | Unload | ReportLeaks => FREES,
        LeaveFrame | LifetimeEnd | EndLocal | Land | Resume | Attach | Detach => FREES,
        LoadAtomically | StoreAtomically | Exchange | CompareExchange => FREES,
    }
}

impl Body {
    /// What a call may do; `None` for an instruction of Cranelift's own.
    pub fn effects(&self, inst: Inst) -> Option<Effects> {
        let Some(callee) = self.callee_of(inst) else {
            return (self.func.dfg.insts[inst].opcode() == Opcode::CallIndirect).then_some(FREES);
        };
        if let Callee::Symbol(Symbol::Function(id)) = callee
            && let Some(&effects) = self.effects_of_functions.get(id)
        {
            return Some(effects);
        }
        let is_number = |state: Value| {
            let maker = self.func.dfg.value_def(state).inst().map(|inst| self.func.dfg.insts[inst]);
            matches!(maker, Some(InstructionData::UnaryImm { imm, .. }) if imm.bits() == 0)
        };
        let stores_numbers = matches!(callee, Callee::Intrinsic(Intrinsic::Unpack { .. }))
            && matches!(self.operation(inst), Some(Operation::Unpack { words, .. }) if words.iter().all(|word| is_number(word.states)));
        Some(if stores_numbers { CHECK } else { callee.effects() })
    }

    /// What an instruction may take away.
    pub fn loss(&self, inst: Inst) -> Loss {
        self.effects(inst).map_or(Loss::Nothing, |effects| effects.loss)
    }
}
