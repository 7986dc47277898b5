//! The fields of an aggregate type, in the form that the runtime walks.

use ir::Type;
use runtime::memory::{Shape, ShapeKind};

use crate::clif::size_of;

pub fn encode(ty: &Type) -> Vec<u8> {
    let fields = fields(ty, 0);
    let whole = Shape {
        kind: ShapeKind::Repeat,
        offset: 0,
        size: size_of(ty),
        turns: 1,
        entries: fields.len() as u64,
    };
    let words = |shape: Shape| [shape.kind as u64, shape.offset, shape.size, shape.turns, shape.entries];
    [whole].into_iter().chain(fields).flat_map(words).flat_map(u64::to_le_bytes).collect()
}

fn fields(ty: &Type, offset: u64) -> Vec<Shape> {
    let run =
        |kind| vec![Shape { kind, offset, size: ty.unpadded_size().unwrap_or(0), turns: 0, entries: 0 }];
    match ty {
        _ if size_of(ty) == 0 => Vec::new(),
        Type::Array(element, len) => match (fields(element, 0), size_of(element)) {
            (only, size) if only.len() == 1 && only[0].size == size => run(only[0].kind),
            (inner, size) => {
                let repeat =
                    Shape { kind: ShapeKind::Repeat, offset, size, turns: *len, entries: inner.len() as u64 };
                [vec![repeat], inner].concat()
            }
        },
        Type::Struct(members) | Type::Tuple(members) => members
            .types()
            .iter()
            .zip(members.offsets())
            .flat_map(|(member, at)| fields(member, offset + at))
            .collect(),
        Type::Bool => run(ShapeKind::Bools),
        Type::I1 | Type::U1 => run(ShapeKind::Bits),
        Type::Ptr(_) | Type::FnPtr(_) => run(ShapeKind::Pointers),
        _ => run(ShapeKind::Numbers),
    }
}
