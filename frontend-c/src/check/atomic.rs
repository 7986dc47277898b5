//! GNU's built-in atomic loads, stores and fences.

use ir::Ordering;

use super::Checker;
use super::tree::{ExprId, ExprKind};
use super::types::{Basic, Type};
use crate::Pos;
use crate::error::Result;

impl Checker<'_> {
    /// Expands a call of a function whose name starts with `__atomic_` or `__sync_`.
    pub(super) fn atomic(&mut self, name: &str, arguments: &[ExprId], pos: Pos) -> Result<ExprId> {
        let (expanded, order) = match (name, arguments) {
            ("__atomic_load_n", &[from, order]) => (self.atomic_load(from, order, pos)?, order),
            ("__atomic_store_n", &[to, value, order]) => (self.atomic_store(to, value, order, pos)?, order),
            ("__atomic_load", &[from, result, order]) => {
                let (from, result) = (self.as_word(from), self.as_word(result));
                let (value, result) = (self.atomic_load(from, order, pos)?, self.dereference(result, pos)?);
                let assignment = self.assign(result, value, pos)?;
                (self.convert(assignment, Type::VOID), order)
            }
            ("__atomic_store", &[to, source, order]) => {
                let (to, source) = (self.as_word(to), self.as_word(source));
                let value = self.dereference(source, pos)?;
                (self.atomic_store(to, value, order, pos)?, order)
            }
            ("__atomic_thread_fence" | "__atomic_signal_fence", &[order]) => {
                let fence = match self.ordering(order) {
                    Ordering::Relaxed => return Ok(self.convert(order, Type::VOID)),
                    // A handler runs on the same processor, so only the compiler must keep the order.
                    Ordering::SeqCst if name == "__atomic_signal_fence" => Ordering::AcqRel,
                    ordering => ordering,
                };
                (self.add(ExprKind::Fence(fence), Type::VOID, pos), order)
            }
            ("__sync_synchronize", []) => {
                return Ok(self.add(ExprKind::Fence(Ordering::SeqCst), Type::VOID, pos));
            }
            _ => {
                let feature = "atomic operations other than loads, stores and fences";
                return Ok(self.add(ExprKind::Unsupported(feature), Type::INT, pos));
            }
        };
        Ok(if self.unit.evaluate(order).is_some() { expanded } else { self.comma(order, expanded) })
    }

    /// An order that is not a known constant counts as the strongest, as in gcc.
    fn ordering(&self, order: ExprId) -> Ordering {
        match self.unit.evaluate_number(order).map(|order| order.bits()) {
            Some(0) => Ordering::Relaxed,
            Some(1 | 2) => Ordering::Acquire,
            Some(3) => Ordering::Release,
            Some(4) => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        }
    }

    fn atomic_load(&mut self, from: ExprId, order: ExprId, pos: Pos) -> Result<ExprId> {
        let ordering = match self.ordering(order) {
            Ordering::Release | Ordering::AcqRel => Ordering::SeqCst,
            ordering => ordering,
        };
        let ty = self.accessed_type(from, pos)?;
        Ok(self.atomic_access(ExprKind::AtomicLoad(from, ordering), ty, ty, pos))
    }

    fn atomic_store(&mut self, to: ExprId, value: ExprId, order: ExprId, pos: Pos) -> Result<ExprId> {
        let ordering = match self.ordering(order) {
            Ordering::Acquire | Ordering::AcqRel => Ordering::SeqCst,
            ordering => ordering,
        };
        let ty = self.accessed_type(to, pos)?;
        // gcc casts here, so it takes an integer for a pointer too.
        let value = self.cast(value, ty, pos)?;
        Ok(self.atomic_access(ExprKind::AtomicStore(to, value, ordering), ty, Type::VOID, pos))
    }

    fn accessed_type(&mut self, pointer: ExprId, pos: Pos) -> Result<Type> {
        self.dereference(pointer, pos).map(|object| self.type_of(object).unqualified())
    }

    fn atomic_access(&mut self, access: ExprKind, accessed: Type, result: Type, pos: Pos) -> ExprId {
        let fits = accessed.is_pointer() || accessed.integer().is_some_and(|integer| integer.size() <= 8);
        let kind = if fits { access } else { ExprKind::Unsupported("atomic accesses of this type") };
        self.add(kind, result, pos)
    }

    /// Makes a pointer to a float or a small struct point to the integer of that size.
    fn as_word(&mut self, pointer: ExprId) -> ExprId {
        let types = &mut self.unit.types;
        let pointee =
            types.pointee(self.unit.exprs[pointer].ty).filter(|ty| !ty.is_integer() && !ty.is_pointer());
        let Some(size @ (1 | 2 | 4 | 8)) = pointee.and_then(|pointee| types.size(pointee)) else {
            return pointer;
        };
        let ty = types.pointer_to(Basic::integer(size as u32, false).into());
        self.convert(pointer, ty)
    }
}
