//! Literals and constant expressions.

use super::Reader;
use super::error::Read;
use super::interner::TypeKey;
use crate::{ConstNode, ConstOp, ConstTree, Constant, GlobalId, Id};

impl Reader<'_> {
    pub(super) fn literal(&mut self, ty: TypeKey) -> Read<Constant> {
        let offset = self.scan.offset();
        Constant::parse(self.types[ty].clone(), self.scan.word())
            .map_err(|kind| self.scan.error(offset, kind))
    }

    /// `T literal`, where an earlier annotation has fixed `T`.
    pub(super) fn typed_literal(&mut self, ty: TypeKey) -> Read<Constant> {
        self.agreeing_type(ty)?;
        self.literal(ty)
    }

    /// Reads a tree of any depth. Only one in a function may name values.
    pub(super) fn tree(&mut self, in_function: bool) -> Read<ConstTree> {
        let mut nodes = Vec::new();
        // The operators that have been opened, and whether the operand being read is their last.
        let mut open: Vec<(ConstOp, bool)> = Vec::new();
        loop {
            if let Some(op) = self.scan.eat_word(ConstOp::from_word) {
                self.scan.mark("(")?;
                open.push((op, op.is_unary()));
                continue;
            }
            nodes.push(self.leaf(in_function)?);
            while let Some((op, _)) = open.pop_if(|(_, last)| *last) {
                self.scan.mark(")")?;
                nodes.push(ConstNode::Op(op));
            }
            let Some((_, last)) = open.last_mut() else {
                nodes.shrink_to_fit();
                return Ok(ConstTree { nodes });
            };
            self.scan.mark(",")?;
            *last = true;
        }
    }

    fn leaf(&mut self, in_function: bool) -> Read<ConstNode> {
        let ty = self.ty()?;
        if self.scan.at("@") {
            let (position, number) = (self.scan.position(), self.scan.id("@g")?);
            self.links.global_types.push((number, ty, position));
            Ok(ConstNode::Global(GlobalId::from_raw(number)))
        } else if in_function && self.scan.at("%") {
            self.value_of_type(ty).map(ConstNode::Value)
        } else {
            self.literal(ty).map(ConstNode::Literal)
        }
    }
}
