//! `__builtin_va_arg_pack`, by which an inline function hands on its `...`, as `<error.h>` does.
//!
//! gcc resolves it while inlining. Here each call gets a copy of the function, with a parameter for each argument.

use rustc_hash::FxHashMap;

use super::Checker;
use super::tree::{Definition, ExprId, ObjectId, Storage};
use super::types::{Basic, Signature, Type};
use crate::Pos;
use crate::error::Result;
use crate::parse::ast;

#[derive(Default)]
pub(super) struct ArgumentPacks {
    /// The functions that use their pack, with the place of each one's definition.
    users: FxHashMap<ObjectId, Pos>,
    /// By function and the type of the copy.
    copies: FxHashMap<(ObjectId, Type), ObjectId>,
    /// The copies that have no body yet, with the place of the definition that gives it.
    pending: Vec<(ObjectId, Pos)>,
    /// While a copy is checked: that place, and the parameters that stand for `...`.
    current: Option<(Pos, Vec<ObjectId>)>,
    /// Whether the function at hand has used a pack that it does not have.
    is_missed: bool,
}

impl Checker<'_> {
    /// What an argument stands for, if it is the pack of the copy at hand.
    pub(super) fn argument_pack(&mut self, argument: ast::ExprId) -> Option<Vec<ExprId>> {
        let ast::Expr { kind: ast::ExprKind::Call(callee, _), pos } = self.ast.exprs[argument] else {
            return None;
        };
        let ast::ExprKind::Name(name) = self.ast.exprs[callee].kind else { return None };
        let pack = (&*self.ast.names[name] == "__builtin_va_arg_pack").then(|| self.current_pack())??;
        Some(pack.into_iter().map(|parameter| self.object(parameter, pos)).collect())
    }

    pub(super) fn argument_pack_len(&mut self, pos: Pos) -> Option<ExprId> {
        let len = self.current_pack()?.len();
        Some(self.integer(len as u128, Basic::Int, pos))
    }

    fn current_pack(&mut self) -> Option<Vec<ObjectId>> {
        self.packs.is_missed |= self.packs.current.is_none();
        self.packs.current.as_ref().map(|(_, pack)| pack.clone())
    }

    /// Follows the definition of a function, whose body has made the objects from `first_object` on.
    pub(super) fn note_pack_user(&mut self, function: ObjectId, first_object: usize) {
        // Copies would not share a `static` local, so such a function stays refused.
        let mut locals = self.unit.objects.entries()[first_object..].iter();
        if !std::mem::take(&mut self.packs.is_missed)
            || locals.any(|it| it.storage == Storage::Unlinked && it.name.is_some())
        {
            return;
        }
        let object = &mut self.unit.objects[function];
        self.packs.users.insert(function, object.pos);
        if object.is_inline_only {
            // Its address is that of the definition in another unit.
            object.definition = Definition::Absent;
        }
    }

    /// The callee to use for these arguments, which are converted already.
    pub(super) fn callee_for_pack(
        &mut self,
        callee: ExprId,
        signature: &Signature,
        arguments: &[ExprId],
    ) -> Result<ExprId> {
        let user = self.unit.called_function(callee).and_then(|id| Some((id, *self.packs.users.get(&id)?)));
        // Copying only what was defined earlier ends any recursion.
        let is_earlier =
            |&(_, place): &(_, Pos)| self.packs.current.as_ref().is_none_or(|(own, _)| place < *own);
        let Some((function, place)) = user.filter(is_earlier).filter(|_| signature.is_variadic) else {
            return Ok(callee);
        };
        let parameters = arguments.iter().map(|&argument| self.type_of(argument).unqualified()).collect();
        let ty = self.unit.types.function(Signature { parameters, is_variadic: false, ..*signature });
        let copy = self.packs.copies.get(&(function, ty)).copied().unwrap_or_else(|| {
            let copy = self.add_object(None, ty, Storage::Internal, place);
            let original = &self.unit.objects[function];
            let kept =
                (original.name.clone(), original.inlining, original.zero_unset, original.never_returns);
            let object = &mut self.unit.objects[copy];
            (object.name, object.inlining, object.zero_unset, object.never_returns) = kept;
            self.packs.copies.insert((function, ty), copy);
            self.packs.pending.push((copy, place));
            copy
        });
        let callee = self.object(copy, self.pos_of(callee));
        self.decay(callee)
    }

    /// Gives each copy its body. This waits for the end of the unit, where no local name is in scope.
    pub(super) fn define_pack_copies(&mut self) -> Result<()> {
        while let Some((copy, place)) = self.packs.pending.pop() {
            let Some(definition) = self.ast.items.iter().find_map(|item| match item {
                ast::Declaration::Function(it) if it.declarator.pos == place => Some(it),
                _ => None,
            }) else {
                continue;
            };
            let base = self.specified(definition.specifiers, false)?;
            let mut parameters = self.declared(&base, &definition.declarator)?.parameters.unwrap_or_default();
            let ty = self.unit.objects[copy].ty;
            let passed = self.unit.types.signature(ty).map(|it| it.parameters.clone()).unwrap_or_default();
            let further = passed.into_iter().skip(parameters.objects.len());
            let pack: Vec<_> =
                further.map(|ty| self.add_object(None, ty, Storage::Automatic, place)).collect();
            parameters.objects.extend(&pack);
            self.packs.current = Some((place, pack));
            self.function_body(copy, ty, parameters, definition)?;
        }
        Ok(())
    }
}
