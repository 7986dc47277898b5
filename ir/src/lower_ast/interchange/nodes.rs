//! What is checked of each node as it is read or written: its depth, its own rules, and its format.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::context::{Context, start};
use super::refusal::{Refused, refuse};
use crate::lower_ast::ast::{At, BinaryOperator, ExprKind, Node, StmtKind, TypeKind};
use crate::lower_ast::native::Native;
use crate::lower_ast::node::with_stack;
use crate::lower_ast::well_formed::{Depth, Malformed, bytes_value, float_type, integer_type, literal_value};

/// The format that brought a node, and what messages call it; none for a node of the oldest format.
type Since = Option<(u64, &'static str)>;

/// The content of a [`Node`].
trait NodeKind: Default + Native {
    /// The counter that nodes of this sort add to.
    fn level(depth: &mut Depth) -> &mut u32 {
        &mut depth.nodes
    }

    /// Applies the rules that the node keeps by itself.
    fn admit(&self, context: &mut Context) -> Result<Since, Malformed>;
}

fn enter<K: NodeKind>(at: At) -> Result<(), Refused> {
    let checked = Context::with(|context| {
        *K::level(&mut context.depth) += 1;
        context.depth.check()
    });
    checked.unwrap_or(Ok(())).map_err(|cause| refuse(at.0, cause))
}

fn leave<K: NodeKind>(node: &Node<K>) -> Result<(), Refused> {
    let checked = Context::with(|context| {
        *K::level(&mut context.depth) -= 1;
        if let Some((format, label)) = node.kind.admit(context)? {
            context.newcomers[format as usize].get_or_insert((label, node.at.0));
        }
        context.native = context.native.or(node.kind.native_label().map(|label| (label, node.at.0)));
        Ok(())
    });
    checked.unwrap_or(Ok(())).map_err(|cause: Malformed| refuse(node.at.0, cause))
}

impl<'de, K: NodeKind + Deserialize<'de>> Deserialize<'de> for Node<K> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let at = start();
        enter::<K>(at).map_err(de::Error::custom)?;
        let node = Node { kind: with_stack(|| K::deserialize(input))?, at };
        leave(&node).map_err(de::Error::custom)?;
        Ok(node)
    }
}

impl<K: NodeKind + Serialize> Serialize for Node<K> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        enter::<K>(self.at).map_err(ser::Error::custom)?;
        let written = with_stack(|| self.kind.serialize(output))?;
        leave(self).map_err(ser::Error::custom)?;
        Ok(written)
    }
}

impl NodeKind for TypeKind {
    fn level(depth: &mut Depth) -> &mut u32 {
        &mut depth.types
    }

    fn admit(&self, context: &mut Context) -> Result<Since, Malformed> {
        use TypeKind::*;
        context.has_arrays |= matches!(self, Array { .. });
        match *self {
            Int { bits, signed } => integer_type(bits, signed).map(|_| None),
            Float { bits } => float_type(bits).map(|_| None),
            Void | Bool | Ptr(_) | Array { .. } | FnPtr(_) | Opaque(_) | Named(_) => Ok(None),
            Struct { .. } => Ok(Some((5, "Struct"))),
        }
    }
}

impl NodeKind for ExprKind {
    fn admit(&self, context: &mut Context) -> Result<Since, Malformed> {
        use BinaryOperator::*;
        use ExprKind::*;
        Ok(Some(match self {
            Lit(literal) => return literal_value(literal).map(|_| None),
            Var(_) | Cmp { .. } | FunctionRef(_) | NullFunction(_) | Call { .. } => return Ok(None),
            Binary { op, .. } => match op {
                Add | Sub | Mul => return Ok(None),
                BitAnd => (3, "BitAnd"),
                BitOr => (3, "BitOr"),
                BitXor => (3, "BitXor"),
                Div => (3, "Div"),
                Rem => (3, "Rem"),
                ShiftLeft => (3, "ShiftLeft"),
                ShiftRight => (3, "ShiftRight"),
                LogicalAnd => (3, "LogicalAnd"),
                LogicalOr => (3, "LogicalOr"),
            },
            Bytes(digits) => return bytes_value(digits).map(|_| None),
            Null(_) | Text(_) | SizeOf(_) | Not(_) | Conditional { .. } | Intrinsic { .. } => {
                return Ok(None);
            }
            Atomic { .. } | Try { .. } | TrapReason | Block { .. } | Unaligned(_) => return Ok(None),
            BitNot(_) => (3, "BitNot"),
            Located { annotation, .. } => context.annotations.admit(annotation).map(|()| (4, "Located"))?,
            Neg(_) => (5, "Neg"),
            Cast { .. } => (5, "Cast"),
            Struct { .. } => (5, "Struct"),
            Array { .. } => (5, "Array"),
            Field { .. } => (5, "Field"),
            Index { .. } => (5, "Index"),
            PointerOffset { .. } => (5, "PointerOffset"),
            AddressOf(_) => (5, "AddressOf"),
            Deref(_) => (5, "Deref"),
            VolatileLoad(_) => (5, "VolatileLoad"),
        }))
    }
}

impl NodeKind for StmtKind {
    fn admit(&self, context: &mut Context) -> Result<Since, Malformed> {
        use StmtKind::*;
        match self {
            Return(_) | ConstDecl { .. } | VarDecl { .. } | Assign { .. } | ExprStmt(_) => Ok(None),
            If { .. } | While { .. } | Break | Continue => Ok(None),
            Switch { .. } | Trap(_) | TailCall { .. } | Label(_) | Goto(_) => Ok(None),
            BreakLoop(_) | ContinueLoop(_) => Ok(None),
            Located { annotation, .. } => {
                context.annotations.admit(annotation).map(|()| Some((4, "Located")))
            }
            Store { .. } => Ok(Some((5, "Store"))),
            VolatileStore { .. } => Ok(Some((5, "VolatileStore"))),
        }
    }
}
