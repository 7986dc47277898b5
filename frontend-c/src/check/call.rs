//! Calls, also of functions that nothing declares.

use super::tree::{Definition, ExprId, ExprKind, ObjectId, Storage};
use super::types::Type;
use super::{Checker, Meaning, library};
use crate::Pos;
use crate::dialect::Standard;
use crate::error::{Result, fail};
use crate::lex::Name;
use crate::parse::ast;

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        callee: ast::ExprId,
        arguments: &[ast::ExprId],
        pos: Pos,
    ) -> Result<ExprId> {
        if let ast::ExprKind::Name(name) = self.ast.exprs[callee].kind
            && self.names.get(name).is_none()
        {
            let arguments = self.values(arguments)?;
            return self.call_undeclared(name, arguments, pos);
        }
        let (callee, arguments) = (self.value(callee)?, self.values(arguments)?);
        self.apply_function(callee, arguments, pos)
    }

    fn values(&mut self, ids: &[ast::ExprId]) -> Result<Vec<ExprId>> {
        let mut values = Vec::with_capacity(ids.len());
        for &id in ids {
            match self.argument_pack(id) {
                Some(pack) => values.extend(pack),
                None => values.push(self.value(id)?),
            }
        }
        Ok(values)
    }

    fn call_undeclared(&mut self, name: Name, mut arguments: Vec<ExprId>, pos: Pos) -> Result<ExprId> {
        let spelling = &*self.ast.names[name];
        let is_atomic = spelling.starts_with("__atomic_") || spelling.starts_with("__sync_");
        if !is_atomic && !spelling.starts_with("__builtin_") {
            self.ast.dialect.only_in(Standard::C90, pos, || format!("`{spelling}` is not declared"))?;
        }
        let builtin = spelling.strip_prefix("__builtin_").or((spelling == "alloca").then_some(spelling));
        if builtin == Some("va_arg_pack_len")
            && let Some(len) = self.argument_pack_len(pos)
        {
            return Ok(len);
        }
        if let Some(builtin) = builtin
            && let Some(expanded) = self.builtin(builtin, &arguments, pos)?
        {
            return Ok(expanded);
        }
        let known = self.library_function(builtin.unwrap_or(spelling), pos);
        let function = match known.filter(|_| builtin.is_some() || !self.defines(name)) {
            Some(function) => {
                arguments.iter_mut().for_each(|it| *it = self.without_qualified_pointee(*it));
                function
            }
            None if is_atomic => return self.atomic(spelling, &arguments, pos),
            None => self.declare_implicitly(name, builtin.is_some(), pos),
        };
        let callee = self.object(function, pos);
        let callee = self.decay(callee)?;
        self.apply_function(callee, arguments, pos)
    }

    /// Built-in operations and undeclared library functions take pointers to `const` as any others.
    pub(super) fn without_qualified_pointee(&mut self, argument: ExprId) -> ExprId {
        match self.unit.types.pointee(self.type_of(argument)) {
            Some(pointee) if pointee.qualifiers != Default::default() => {
                let plain = self.unit.types.pointer_to(Type::VOID);
                self.convert(argument, plain)
            }
            _ => argument,
        }
    }

    /// Whether the unit has a function of this name, which may come after its first call.
    fn defines(&self, name: Name) -> bool {
        self.ast
            .items
            .iter()
            .any(|item| matches!(item, ast::Declaration::Function(it) if it.declarator.name == Some(name)))
    }

    /// A function of the C library whose type is known without a declaration.
    fn library_function(&mut self, name: &str, pos: Pos) -> Option<ObjectId> {
        if let Some(&known) = self.library.get(name) {
            return Some(known);
        }
        let ty = library::function_type(name, &mut self.unit.types)?;
        let id = self.add_object(None, ty, Storage::External, pos);
        self.unit.objects[id].name = Some(name.into());
        self.library.insert(name.into(), id);
        Some(id)
    }

    fn declare_implicitly(&mut self, name: Name, is_builtin: bool, pos: Pos) -> ObjectId {
        let id = self.linked.get(&name).copied().unwrap_or_else(|| {
            let ty = self.unit.types.old_style_function(Type::INT, Vec::new());
            let id = self.add_object(Some(name), ty, Storage::External, pos);
            self.unit.objects[id].definition = Definition::Implicit;
            self.unit.objects[id].unsupported = is_builtin.then_some("this built-in function");
            self.linked.insert(name, id);
            id
        });
        self.names.bind(name, Meaning::Object(id));
        id
    }

    pub(super) fn apply_function(
        &mut self,
        callee: ExprId,
        mut arguments: Vec<ExprId>,
        pos: Pos,
    ) -> Result<ExprId> {
        let (ty, types) = (self.type_of(callee), &self.unit.types);
        let Some(signature) = types.pointee(ty).and_then(|pointee| types.signature(pointee)).cloned() else {
            fail!(pos, "cannot call {}", self.show(ty));
        };
        let parameters = if signature.is_prototype { &signature.parameters[..] } else { &[] };
        let (wanted, given) = (parameters.len(), arguments.len());
        if given < wanted || given > wanted && signature.is_prototype && !signature.is_variadic {
            let (least, plural) =
                (if signature.is_variadic { "at least " } else { "" }, if wanted == 1 { "" } else { "s" });
            fail!(pos, "this function takes {least}{wanted} argument{plural}, and is given {given}");
        } else if !signature.result.is_void() && !types.is_complete(signature.result) {
            fail!(pos, "this function returns the incomplete type {}", self.show(signature.result));
        }
        for (position, argument) in arguments.iter_mut().enumerate() {
            *argument = match parameters.get(position) {
                Some(&parameter) => self.convert_as_if_assigned(*argument, parameter)?,
                None if self.type_of(*argument).is_void() => {
                    fail!(self.pos_of(*argument), "an argument cannot be `void`")
                }
                None => {
                    let promoted = self.promote(*argument);
                    self.convert(promoted, self.type_of(promoted).as_variadic_argument())
                }
            };
        }
        let callee = self.callee_for_pack(callee, &signature, &arguments)?;
        let never_returns =
            self.unit.called_function(callee).is_some_and(|id| self.unit.objects[id].never_returns);
        let call = self.add(ExprKind::Call(callee, arguments), signature.result, pos);
        if !signature.result.is_void() || !never_returns {
            return Ok(call);
        }
        // The trap also tells the optimiser that this path is cold, and joins no other.
        let trap = self.add(ExprKind::Trap("a `noreturn` function has returned"), Type::VOID, pos);
        Ok(self.comma(call, trap))
    }
}
