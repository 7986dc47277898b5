//! Blocks, values and terminators of the function that is being built.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::verify::{require, rules};
use crate::{
    Block, BlockId, BuildError, Callee, CallingConvention, Constant, Function, FunctionId, FunctionSignature,
    Id, Inlining, Instruction, Linkage, Location, ModuleBuilder, Op, Parameter, SourceTypeId, Table,
    Terminator, Type, ValueDefinition, ValueId, Variable,
};

/// Builds one function. Instructions go to the end of the current block, which at first is the entry.
///
/// Values and blocks are numbered across the whole module, in the order in which they are made.
#[derive(Debug)]
#[must_use = "a function joins its module only in `finish`"]
pub struct FunctionBuilder<'m> {
    pub(super) parent: &'m mut ModuleBuilder,
    pub(super) function: Function,
    current: BlockId,
    /// The current block's new instructions. One buffer serves all blocks, so that each is allocated once.
    pending: Vec<Instruction>,
    /// The allocas that `finish` puts at the start of the entry block.
    hoisted: Vec<Instruction>,
    /// The constants that could select a field in a `gep`, with that field, in the order of their ids.
    pub(super) field_indices: Vec<(ValueId, u32)>,
    /// For each open scope, its first value and the positions of its variables.
    scopes: Vec<(ValueId, Vec<usize>)>,
    late_phi_inputs: FxHashMap<ValueId, Vec<(ValueId, BlockId)>>,
}

/// What [`FunctionBuilder::close_scope`] takes.
#[derive(Debug)]
pub struct OpenScope(usize);

impl ModuleBuilder {
    /// Declares an internal `whale` function and begins its body.
    pub fn begin_function(
        &mut self,
        name: impl Into<String>,
        params: Vec<(String, Type)>,
        ret: Type,
    ) -> FunctionBuilder<'_> {
        let name = name.into();
        let (names, params) = params.into_iter().unzip();
        let signature =
            FunctionSignature { params, ret, convention: CallingConvention::Whale, variadic: false };
        let declared = self.declare_function(name.clone(), signature.clone(), Linkage::Internal, None);
        let id = declared.and_then(|id| self.claim_body(id).map(|()| id)).unwrap_or_else(|kind| {
            let stand_in = self.push_declaration(name, signature, Linkage::Internal, None);
            self.note_misuse(kind, Some(stand_in));
            stand_in
        });
        FunctionBuilder::begin(self, id, names)
    }

    /// Begins the body of a declared function, with a name for each parameter.
    pub fn begin_declared_function(
        &mut self,
        id: FunctionId,
        param_names: Vec<String>,
    ) -> Result<FunctionBuilder<'_>, BuildError> {
        let (expected, found) =
            (rules::declared_signature(&self.module, id)?.params.len(), param_names.len());
        require(expected == found, || BuildError::ParameterCount { expected, found })?;
        self.claim_body(id)?;
        Ok(FunctionBuilder::begin(self, id, param_names))
    }

    fn claim_body(&mut self, id: FunctionId) -> Result<(), BuildError> {
        require(!std::mem::replace(&mut self.has_body[id], true), || BuildError::DuplicateBody)
    }
}

impl<'m> FunctionBuilder<'m> {
    fn begin(parent: &'m mut ModuleBuilder, id: FunctionId, param_names: Vec<String>) -> Self {
        parent.note_unfinished();
        parent.open_function = Some(id);
        let entry = BlockId::from_raw(parent.next_block);
        let function = Function {
            id,
            params: Vec::with_capacity(param_names.len()),
            values: Table::starting_at(parent.next_value),
            blocks: Table::starting_at(parent.next_block),
            entry,
            zero_unset: false,
            fenv_access: false,
            inlining: Inlining::Unstated,
            variables: Vec::new(),
            location: parent.location,
        };
        let mut builder = FunctionBuilder {
            field_indices: Vec::new(),
            parent,
            function,
            current: entry,
            pending: Vec::with_capacity(32),
            hoisted: Vec::new(),
            scopes: Vec::new(),
            late_phi_inputs: FxHashMap::default(),
        };
        for (position, name) in param_names.into_iter().enumerate() {
            let ty = builder.parent.module.declarations[id].signature.params[position].clone();
            let value = builder.new_value(ty);
            builder.function.params.push(Parameter { name, value });
        }
        builder.create_block("entry");
        builder
    }

    /// Adds the function to its module.
    pub fn finish(mut self) -> FunctionId {
        self.flush();
        self.merge_phi_inputs();
        let FunctionBuilder { parent, mut function, hoisted, .. } = self;
        function.blocks[function.entry].instructions.splice(0..0, hoisted);
        function.blocks.entries_mut().iter_mut().for_each(|block| block.instructions.shrink_to_fit());
        function.blocks.shrink_to_fit();
        function.values.shrink_to_fit();
        let id = function.id;
        parent.next_value = function.values.next_id().raw();
        parent.next_block = function.blocks.next_id().raw();
        parent.open_function = None;
        parent.location = Location::default();
        parent.module.functions.push(function);
        id
    }

    /// The function's id, for recursive calls.
    pub fn id(&self) -> FunctionId {
        self.function.id
    }

    /// The module, to declare functions, storage and source records meanwhile.
    pub fn module(&mut self) -> &mut ModuleBuilder {
        self.parent
    }

    /// C: makes the function's loads read uninitialised bytes as zeros.
    pub fn zero_unset(&mut self) {
        self.function.zero_unset = true;
    }

    /// C: makes each float operation run where it stands, in the thread's floating-point environment.
    pub fn fenv_access(&mut self) {
        self.function.fenv_access = true;
    }

    /// Advises the optimiser on the calls of the function.
    pub fn inlining(&mut self, advice: Inlining) {
        self.function.inlining = advice;
    }

    /// The value of a parameter, counted from 0.
    pub fn param(&mut self, index: usize) -> ValueId {
        match self.function.params.get(index) {
            Some(param) => param.value,
            None => self.stand_in(BuildError::NoSuchParameter(index)),
        }
    }

    /// The type of a value; `void` if it does not belong to this function.
    #[inline]
    pub fn type_of(&self, value: ValueId) -> &Type {
        self.function.values.get(value).map_or(&Type::Void, |definition| &definition.ty)
    }

    /// Tells debuggers that an `alloca` holds a variable of the source program.
    pub fn add_variable(&mut self, name: impl Into<String>, slot: ValueId, is_parameter: bool) {
        self.add_typed_variable(name, slot, is_parameter, None);
    }

    /// Like [`Self::add_variable`], with a type from [`ModuleBuilder::add_source_type`].
    pub fn add_typed_variable(
        &mut self,
        name: impl Into<String>,
        slot: ValueId,
        is_parameter: bool,
        ty: Option<SourceTypeId>,
    ) {
        let variables = &mut self.function.variables;
        self.scopes.last_mut().into_iter().for_each(|(_, members)| members.push(variables.len()));
        variables.push(Variable { name: name.into(), slot, is_parameter, ty, scope: None });
    }

    /// Adds a variable that states its own scope, as a range between two results of [`Self::next_value`].
    pub fn describe_variable(&mut self, variable: Variable) {
        self.function.variables.push(variable);
    }

    /// The id that the next value will get.
    #[inline]
    pub fn next_value(&self) -> ValueId {
        self.function.values.next_id()
    }

    /// Starts a scope: debuggers show the variables that are added in it only at its instructions.
    pub fn open_scope(&mut self) -> OpenScope {
        self.scopes.push((self.function.values.next_id(), Vec::new()));
        OpenScope(self.scopes.len() - 1)
    }

    /// Ends a scope, and those that are still open inside it.
    pub fn close_scope(&mut self, OpenScope(depth): OpenScope) {
        let Function { values, variables, .. } = &mut self.function;
        for (start, members) in self.scopes.drain(depth.min(self.scopes.len())..) {
            members.into_iter().for_each(|member| variables[member].scope = Some(start..values.next_id()));
        }
    }

    /// The location that new instructions get.
    pub fn location(&self) -> Location {
        self.parent.location
    }

    /// Sets the location of all that is added from now on.
    pub fn set_location(&mut self, location: Location) {
        self.parent.location = location;
    }

    /// Sets the location to a line and column, both from 1, of a source file.
    pub fn at(&mut self, file: &str, line: u32, column: u32) {
        self.parent.at(file, line, column);
    }

    /// Adds an empty block. The current block stays the same.
    pub fn create_block(&mut self, name: impl Into<Cow<'static, str>>) -> BlockId {
        let blocks = &mut self.function.blocks;
        blocks.push(Block::new(blocks.next_id().raw(), name))
    }

    /// Makes `block` the current one.
    pub fn switch_to_block(&mut self, block: BlockId) {
        self.flush();
        match self.function.blocks.get(block) {
            Some(_) => self.current = block,
            None => self.misuse(BuildError::UnknownBlock),
        }
    }

    /// The block in which execution starts.
    pub fn entry_block(&self) -> BlockId {
        self.function.entry
    }

    /// The block that receives new instructions.
    pub fn current_block(&self) -> BlockId {
        self.current
    }

    /// Whether the current block has its terminator.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.function.blocks[self.current].terminator.is_some()
    }

    /// Appends any instruction, with a result if `result` is its type.
    pub fn append(&mut self, op: Op, result: Option<Type>) -> Option<ValueId> {
        match result {
            Some(ty) => return Some(self.define(op, ty)),
            None => self.push(op, None),
        }
        None
    }

    /// Appends any instruction that has a result.
    #[inline]
    pub fn define(&mut self, op: Op, ty: Type) -> ValueId {
        let value = self.new_value(ty);
        if let Some(field) = op.constant().and_then(Constant::as_field_index) {
            self.field_indices.push((value, field));
        }
        self.push(op, Some(value));
        value
    }

    /// `alloca` in the entry block, after those already there: one slot for each call of the function.
    pub fn alloca(&mut self, ty: Type, align: u32) -> ValueId {
        let slot = self.new_value(Type::ptr(ty));
        let location = self.location();
        self.hoisted.push(Instruction { result: Some(slot), op: Op::Alloca { align }, location });
        slot
    }

    /// Gives a phi one more input.
    pub fn add_phi_input(&mut self, phi: ValueId, value: ValueId, from: BlockId) {
        self.late_phi_inputs.entry(phi).or_default().push((value, from));
    }

    /// Ends the current block with any terminator.
    pub fn terminate(&mut self, terminator: Terminator) {
        if self.is_terminated() {
            return self.misuse(BuildError::SecondTerminator);
        }
        let block = &mut self.function.blocks[self.current];
        block.terminator = Some(terminator);
        block.terminator_location = self.parent.location;
    }

    /// `br`
    pub fn br(&mut self, target: BlockId) {
        self.terminate(Terminator::Br(target));
    }

    /// `cbr`
    pub fn cbr(&mut self, condition: ValueId, if_true: BlockId, if_false: BlockId) {
        self.terminate(Terminator::Cbr(condition, if_true, if_false));
    }

    /// `switch`. The keys have the value's type.
    pub fn switch(&mut self, value: ValueId, default: BlockId, cases: Vec<(Constant, BlockId)>) {
        if let Some(ValueDefinition { ty, .. }) = self.function.values.get(value)
            && let Some((key, _)) = cases.iter().find(|(key, _)| key.ty() != ty)
        {
            self.misuse(BuildError::TypeMismatch { expected: ty.clone(), found: key.ty().clone() });
        }
        let cases = cases.into_iter().map(|(key, target)| (key.bits(), target)).collect();
        self.terminate(Terminator::Switch { value, default, cases });
    }

    /// `ret`
    pub fn ret(&mut self, value: Option<ValueId>) {
        self.terminate(Terminator::Ret(value));
    }

    /// `tail_call`. One that is refused leaves the block open.
    pub fn tail_call(&mut self, callee: Callee, arguments: Vec<ValueId>) -> Result<(), BuildError> {
        rules::tail_call(&self.parent.module, &self.function, callee, &arguments)?;
        self.terminate(Terminator::TailCall(callee, arguments.into()));
        Ok(())
    }

    /// `trap`
    pub fn trap(&mut self, reason: impl Into<Box<str>>) {
        self.terminate(Terminator::Trap(reason.into()));
    }

    #[inline]
    pub(super) fn push(&mut self, op: Op, result: Option<ValueId>) {
        if self.is_terminated() {
            return self.misuse(BuildError::InstructionAfterTerminator);
        }
        let location = self.location();
        self.pending.push(Instruction { result, op, location });
    }

    fn flush(&mut self) {
        let instructions = &mut self.function.blocks[self.current].instructions;
        if instructions.is_empty() {
            instructions.reserve_exact(self.pending.len());
        }
        instructions.append(&mut self.pending);
    }

    /// Notes a misuse, and gives the caller a value to go on with.
    pub(super) fn stand_in(&mut self, kind: BuildError) -> ValueId {
        self.misuse(kind);
        self.new_value(Type::Void)
    }

    #[cold]
    fn misuse(&mut self, kind: BuildError) {
        self.parent.note_misuse(kind, Some(self.function.id));
    }

    #[inline]
    fn new_value(&mut self, mut ty: Type) -> ValueId {
        // Later calls compare and print the type, which only one within the limits can bear.
        if let Err(kind @ (BuildError::TypeTooDeep | BuildError::TypeTooLarge)) =
            self.parent.types.storable(&ty)
        {
            self.misuse(kind);
            ty = Type::Void;
        }
        self.function.values.push(ValueDefinition { number: self.next_value().raw(), ty })
    }

    fn merge_phi_inputs(&mut self) {
        if self.late_phi_inputs.is_empty() {
            return;
        }
        for block in self.function.blocks.entries_mut() {
            for instruction in &mut block.instructions {
                if let Instruction { result: Some(phi), op: Op::Phi(inputs), .. } = instruction
                    && let Some(late) = self.late_phi_inputs.remove(phi)
                {
                    *inputs = inputs.iter().copied().chain(late).collect();
                }
            }
        }
        if !self.late_phi_inputs.is_empty() {
            self.misuse(BuildError::NotAPhi);
        }
    }
}
