//! A Cranelift function with the tables that give its names a meaning.

use std::fmt;

use cranelift_codegen::entity::{EntityRef, PrimaryMap};
use cranelift_codegen::ir::{
    ExtFuncData, ExternalName, FuncRef, Function, GlobalValue, GlobalValueData, Inst, InstructionData,
    Opcode, Signature, SourceLoc, StackSlot, UserExternalName, UserExternalNameRef, UserFuncName, Value,
};
use rustc_hash::FxHashMap;

use super::{Callee, Mark, MarkId, Symbol};

/// One function on its way to machine code.
#[derive(Clone)]
pub struct Body {
    /// Its instructions.
    pub func: Function,
    /// What they refer to.
    pub tables: Tables,
    /// Whether its loops are nested so deeply that Cranelift's optimiser must leave it alone.
    pub is_too_deep: bool,
    /// The module that its symbols name, unless it is an adapter.
    pub module: Option<ir::VerifiedModule>,
    /// The storage whose bytes are always numbers with a value.
    pub plain_storage: std::sync::Arc<rustc_hash::FxHashSet<ir::StorageId>>,
    /// What functions may have done when they return, as far as that is known.
    pub effects_of_functions: std::sync::Arc<FxHashMap<ir::FunctionId, super::Effects>>,
}

/// The meaning of a function's references and source locations.
#[derive(Clone, Default)]
pub struct Tables {
    /// What each source location stands for.
    pub marks: PrimaryMap<MarkId, Mark>,
    /// The variables that a debugger can show.
    pub variables: Vec<DebugVariable>,
    /// How many marks belong to what is done on entry, ahead of the instructions that need it.
    pub entry_marks: usize,
    /// Whether the function calls one that returns twice. It is then never inlined, and its locals stay in memory.
    pub calls_setjmp: bool,
    /// The slot that [`super::NOWHERE`] counts from. It has no bytes.
    pub nowhere: Option<StackSlot>,
    callees: PrimaryMap<FuncRef, Callee>,
    symbols: PrimaryMap<GlobalValue, Symbol>,
    known_callees: FxHashMap<Callee, FuncRef>,
    known_symbols: FxHashMap<Symbol, GlobalValue>,
}

/// A stack slot that mirrors a variable or parameter in unoptimised code.
#[derive(Clone, Debug)]
pub struct DebugVariable {
    /// The variable's `alloca`, or the parameter.
    pub value: ir::ValueId,
    /// Where it is.
    pub slot: StackSlot,
    /// Whether the slot holds the variable's address, and not its value.
    pub by_address: bool,
}

const CALLEES: u32 = 0;
const SYMBOLS: u32 = 1;

impl Tables {
    /// What a reference of this function enters.
    pub fn callee(&self, reference: FuncRef) -> &Callee {
        &self.callees[reference]
    }

    /// What a global value of this function is the address of.
    pub fn symbol(&self, global: GlobalValue) -> &Symbol {
        &self.symbols[global]
    }

    /// The reference by which `func` calls `callee`. One callee has one signature.
    pub fn declare_callee(
        &mut self,
        func: &mut Function,
        callee: Callee,
        signature: impl FnOnce() -> Signature,
    ) -> FuncRef {
        *self.known_callees.entry(callee).or_insert_with_key(|callee| {
            let name = external_name(func, CALLEES, self.callees.push(callee.clone()).index());
            let signature = func.import_signature(signature());
            // The linker gives whatever lies far away a stub nearby.
            func.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }

    /// The global value by which `func` takes the address of `symbol`.
    pub fn declare_symbol(&mut self, func: &mut Function, symbol: Symbol) -> GlobalValue {
        *self.known_symbols.entry(symbol).or_insert_with_key(|symbol| {
            let name = external_name(func, SYMBOLS, self.symbols.push(symbol.clone()).index());
            func.create_global_value(GlobalValueData::Symbol {
                name,
                offset: 0.into(),
                colocated: false,
                tls: false,
            })
        })
    }

    /// The symbol behind the name in a relocation of `func`, and its signature if it is called. `None` for an intrinsic.
    pub fn relocation_target<'a>(
        &self,
        func: &'a Function,
        name: UserExternalNameRef,
    ) -> Option<(Symbol, Option<&'a Signature>)> {
        let UserExternalName { namespace, index } = func.params.user_named_funcs()[name];
        if namespace == SYMBOLS {
            return Some((self.symbols[GlobalValue::from_u32(index)].clone(), None));
        }
        let reference = FuncRef::from_u32(index);
        Some((self.called(reference)?, Some(&func.dfg.signatures[func.dfg.ext_funcs[reference].signature])))
    }

    /// The code that a reference enters; `None` for an intrinsic.
    pub fn called(&self, reference: FuncRef) -> Option<Symbol> {
        match self.callees.get(reference)? {
            Callee::Symbol(symbol)
            | Callee::Math(symbol)
            | Callee::Location(symbol)
            | Callee::Described(symbol, _) => Some(symbol.clone()),
            Callee::Routine(routine) => Some(Symbol::Routine(*routine)),
            Callee::Intrinsic(_) => None,
        }
    }
}

fn external_name(func: &mut Function, namespace: u32, index: usize) -> ExternalName {
    ExternalName::User(
        func.declare_imported_user_function(UserExternalName { namespace, index: index as u32 }),
    )
}

impl Body {
    /// A function without blocks.
    pub fn new(signature: Signature) -> Self {
        let mut func = Function::with_name_signature(UserFuncName::default(), signature);
        // Locations are kept relative to the first one set, and the one just below it would read as none.
        func.params.ensure_base_srcloc(SourceLoc::new(0));
        Body {
            func,
            tables: Tables::default(),
            is_too_deep: false,
            module: None,
            plain_storage: Default::default(),
            effects_of_functions: Default::default(),
        }
    }

    /// What the instruction enters, if it is a `call`.
    pub fn callee_of(&self, inst: Inst) -> Option<&Callee> {
        match self.func.dfg.insts[inst] {
            InstructionData::Call { opcode: Opcode::Call, func_ref, .. } => {
                Some(self.tables.callee(func_ref))
            }
            _ => None,
        }
    }

    /// What the instruction enters, if it is a `return_call`.
    pub fn tail_callee_of(&self, inst: Inst) -> Option<&Callee> {
        match self.func.dfg.insts[inst] {
            InstructionData::Call { opcode: Opcode::ReturnCall, func_ref, .. } => {
                Some(self.tables.callee(func_ref))
            }
            _ => None,
        }
    }

    /// The symbol whose address the value is.
    pub fn symbol_of(&self, value: Value) -> Option<&Symbol> {
        match self.func.dfg.insts[self.func.dfg.value_def(value).inst()?] {
            InstructionData::UnaryGlobalValue { global_value, .. } => Some(self.tables.symbol(global_value)),
            _ => None,
        }
    }

    /// The instruction's mark.
    pub fn mark_of(&self, inst: Inst) -> Option<MarkId> {
        MarkId::of(self.func.srcloc(inst))
    }
}

/// Cranelift's text, after a key to the names in it.
impl fmt::Display for Body {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (reference, callee) in &self.tables.callees {
            writeln!(out, "; {reference} = {callee:?}")?;
        }
        for (global, symbol) in &self.tables.symbols {
            writeln!(out, "; {global} = {symbol:?}")?;
        }
        write!(out, "{}", self.func)
    }
}
