//! What lowering knows of the whole program, and how it reports faults.

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Fallible, LowerError, LowerErrorKind as Kind};
use super::named::NamedTypes;
use super::origins::{Origins, Wrapper};
use crate::lower_ast::ast::{Annotation, At, Attributes, Expr, ExprKind, Literal, Name, Node};
use crate::lower_ast::native::Native;
use crate::lower_ast::well_formed::{Depth, literal_value};
use crate::lower_ast::wording::nearest;
use crate::verify::TypeChecker;
use crate::{
    Access, ConstOp, Constant, FunctionId, GlobalId, Location, ScopedMap, StorageId, Type, ValueId, fold,
};

/// What a name means. Values are boxed, so that the far more common variables take little room.
pub(super) enum Binding {
    /// A variable or parameter, by its slot.
    Variable(Access),
    /// One of the program's variables.
    Storage(StorageId),
    Constant(ValueId, Box<Constant>),
    Global(GlobalId, Box<Constant>),
}

#[derive(Default)]
pub(super) struct Context<'a> {
    /// Each function, and the type of a pointer to it.
    pub functions: FxHashMap<&'a str, (FunctionId, Type)>,
    /// The visible names, with globals at the bottom.
    pub scope: ScopedMap<&'a str, Binding>,
    pub origins: Origins,
    /// The innermost `Located` around the node at hand.
    pub wrapper: Option<Wrapper<'a>>,
    pub depth: Depth,
    /// One copy of each struct and signature, so that comparing equal ones takes constant time.
    pub shared_types: FxHashSet<Type>,
    pub checker: TypeChecker,
    pub loads_whole_arrays: bool,
    pub native: bool,
    pub named_types: NamedTypes<'a>,
    pub attributes: FxHashMap<&'a str, &'a Attributes>,
    /// The storage that holds each `Text` and `Bytes`.
    pub texts: FxHashMap<Vec<u8>, StorageId>,
}

impl<'a> Context<'a> {
    pub fn location(&self, at: At) -> Location {
        Location { position: at.0, origin: self.wrapper.map(|wrapper| wrapper.provisional) }
    }

    #[cold]
    pub fn fault(&self, at: At, kind: impl Into<Kind>) -> Box<LowerError> {
        let origin = self.wrapper.map(|wrapper| Box::new(wrapper.annotation.clone()));
        Box::new(LowerError { kind: kind.into(), position: at.0, origin })
    }

    /// Like [`Self::fault`], for an expression that is wrong as a whole: its outermost wrapper is blamed.
    #[cold]
    pub fn blame(&self, expr: &Expr, kind: Kind) -> Box<LowerError> {
        let mut error = self.fault(expr.at, kind);
        if let ExprKind::Located { annotation, .. } = &expr.kind {
            error.origin = Some(annotation.clone());
        }
        error
    }

    /// Counts one more level of statements and expressions; the caller takes it back.
    pub fn descend<K: Default + Native>(&mut self, node: &Node<K>) -> Fallible<()> {
        self.depth.nodes += 1;
        self.admit(node)
    }

    /// Applies the limits of depth, and refuses what the program's features lack.
    pub fn admit<K: Default + Native>(&self, node: &Node<K>) -> Fallible<()> {
        self.depth.check().map_err(|cause| self.fault(node.at, cause))?;
        node.kind.native_label().map_or(Ok(()), |label| self.require_native(label, node.at))
    }

    pub fn require_native(&self, what: &'static str, at: At) -> Fallible<()> {
        if self.native { Ok(()) } else { Err(self.fault(at, Kind::NeedsNative(what))) }
    }

    pub fn begin_wrapper(&mut self, annotation: &'a Annotation, at: At) -> Fallible<Wrapper<'a>> {
        self.origins.begin(annotation).map_err(|cause| self.fault(at, cause))
    }

    pub fn variable(&self, name: &Name, at: At) -> Fallible<&Binding> {
        self.scope.get(&**name).ok_or_else(|| {
            let suggestion = nearest(name, self.scope.keys()).map(Name::from);
            self.fault(at, Kind::UnknownVariable { name: name.clone(), suggestion })
        })
    }

    pub fn function(&self, name: &Name, at: At) -> Fallible<(FunctionId, Type)> {
        self.functions.get(&**name).cloned().ok_or_else(|| {
            let suggestion = nearest(name, self.functions.keys().copied()).map(Name::from);
            self.fault(at, Kind::UnknownFunction { name: name.clone(), suggestion })
        })
    }

    pub fn literal(&self, literal: &Literal, at: At) -> Fallible<Constant> {
        let value = literal_value(literal).map_err(|cause| self.fault(at, cause))?;
        value.map_err(|(ty, digits)| self.fault(at, Kind::InvalidLiteral { digits: digits.clone(), ty }))
    }

    /// The type that an operator gives. Constants and run-time values follow the same rules.
    pub fn operator_type(&self, op: ConstOp, left: &Type, right: &Type, at: At) -> Fallible<Type> {
        if left != right {
            let (left, right) = (left.clone(), right.clone());
            return Err(self.fault(at, Kind::OperandMismatch { op, left, right }));
        }
        fold::result_type(op, left)
            .ok_or_else(|| self.fault(at, Kind::UnsupportedOperand { op, ty: left.clone() }))
    }

    /// Demands that `expr`, which has type `found`, has type `expected`.
    pub fn expect_type(
        &self,
        role: &'static str,
        expr: &Expr,
        expected: &Type,
        found: &Type,
    ) -> Fallible<()> {
        match expected == found {
            true => Ok(()),
            false => Err(self
                .blame(expr, Kind::TypeMismatch { role, expected: expected.clone(), found: found.clone() })),
        }
    }
}

pub(super) fn wrong_kind(role: &'static str, needed: &'static str, found: &Type) -> Kind {
    Kind::WrongKindOfType { role, needed, found: found.clone() }
}
