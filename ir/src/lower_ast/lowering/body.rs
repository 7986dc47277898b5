//! The state of lowering one function, its prologue and its end.

use super::context::{Binding, Context};

use super::error::Fallible;
use super::labels::Labels;
use crate::lower_ast::ast::{self, Annotation, At, Function, Node};
use crate::lower_ast::native::Native;
use crate::lower_ast::node::with_stack;
use crate::{Access, BlockId, FunctionBuilder, ModuleBuilder, Type};

pub(super) struct Body<'a, 'm> {
    pub cx: &'m mut Context<'a>,
    pub builder: FunctionBuilder<'m>,
    pub return_type: Type,
    /// From the outermost to the innermost.
    pub loops: Vec<Loop<'a>>,
    pub labels: Labels<'a>,
    /// For each `otherwise` around the node at hand: the variable that holds the reason, once that is asked for.
    pub reasons: Vec<Option<Access>>,
}

#[derive(Clone, Copy)]
pub(super) struct Loop<'a> {
    pub label: Option<&'a str>,
    pub condition: BlockId,
    pub exit: BlockId,
}

impl<'a, 'm> Body<'a, 'm> {
    pub fn lower(
        cx: &'m mut Context<'a>,
        module: &'m mut ModuleBuilder,
        function: &'a Function,
    ) -> Fallible<()> {
        let at = function.at;
        let (id, pointer) = cx.function(&function.name, at)?;
        let signature = cx.signature(&pointer, at)?;
        let names = function.parameters.iter().map(|parameter| String::from(&*parameter.name)).collect();
        module.set_location(cx.location(at));
        let builder = module.begin_declared_function(id, names).map_err(|cause| cx.fault(at, cause))?;
        let mut body = Body {
            cx,
            builder,
            return_type: signature.ret.clone(),
            loops: Vec::new(),
            labels: Labels::default(),
            reasons: Vec::new(),
        };

        let scope = body.cx.scope.level();
        for (index, (parameter, ty)) in function.parameters.iter().zip(&signature.params).enumerate() {
            let slot = body.new_variable(&parameter.name, (&parameter.ty, ty.clone()), true, parameter.at);
            let argument = body.builder.param(index);
            body.builder.store(argument, slot.pointer, slot.align);
        }
        // The entry stays open for what must be done once in each call.
        let start = body.cx.native.then(|| body.builder.create_block("body"));
        start.into_iter().for_each(|start| body.builder.switch_to_block(start));
        body.statements(&function.body)?;
        body.check_labels()?;
        body.cx.scope.return_to(scope);

        if !body.builder.is_terminated() {
            match body.return_type {
                Type::Void => body.emit(at).ret(None),
                _ => body.emit(at).trap("missing return"),
            }
        }
        if let Some(start) = start {
            body.builder.switch_to_block(body.builder.entry_block());
            body.emit(at).br(start);
        }
        if let Some(&attributes) = body.cx.attributes.get(&*function.name) {
            body.builder.inlining(attributes.inlining);
            attributes.zero_unset.then(|| body.builder.zero_unset());
            attributes.fenv_access.then(|| body.builder.fenv_access());
        }
        body.builder.finish();
        Ok(())
    }

    /// The builder, set to give the place of a node to all that it adds from now on.
    pub fn emit(&mut self, at: At) -> &mut FunctionBuilder<'m> {
        self.builder.set_location(self.cx.location(at));
        &mut self.builder
    }

    /// Makes a slot for a type that has a layout, and lets `name` mean it.
    pub fn new_variable(
        &mut self,
        name: &'a str,
        (written, ty): (&ast::Type, Type),
        is_parameter: bool,
        at: At,
    ) -> Access {
        let align = ty.placement_align().unwrap_or(1);
        let described = self.cx.describe(self.builder.module(), written);
        if matches!(self.cx.scope.get(name), Some(Binding::Variable(_))) {
            // Until here the name meant the other variable. This scope ends with the one around it.
            self.builder.open_scope();
        }
        let slot = Access { pointer: self.emit(at).alloca(ty, align), align };
        self.builder.add_typed_variable(name, slot.pointer, is_parameter, described);
        self.cx.scope.insert(name, Binding::Variable(slot));
        slot
    }

    /// Lowers a node one level further down.
    pub fn nested<T, K: Default + Native>(
        &mut self,
        node: &Node<K>,
        lower: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<T> {
        self.cx.descend(node)?;
        let lowered = with_stack(|| lower(self))?;
        self.cx.depth.nodes -= 1;
        Ok(lowered)
    }

    /// Lowers the content of a `Located`.
    pub fn located<T>(
        &mut self,
        annotation: &'a Annotation,
        at: At,
        lower: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<T> {
        let wrapper = self.cx.begin_wrapper(annotation, at)?;
        let outer = self.cx.wrapper.replace(wrapper);
        let lowered = lower(self)?;
        self.cx.wrapper = outer;
        self.cx.origins.record(wrapper, self.builder.module());
        Ok(lowered)
    }
}
