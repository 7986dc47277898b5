//! Whether a Rust type lies in memory as a type of the IR does.

use ir::{Module, Type};

use super::{Data, Passing};

/// Numbers of one type, or pointers, that lie side by side in a value.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub offset: usize,
    /// `None` for pointers.
    pub number: Option<&'a Type>,
    pub count: usize,
}

impl Run<'_> {
    fn stride(&self) -> usize {
        self.number.map_or(8, size_of_type)
    }

    /// The bytes that hold a value, which are not all of an `f80`.
    pub(super) fn filled(&self) -> usize {
        self.count * self.number.and_then(Type::unpadded_size).map_or(8, |size| size as usize)
    }

    fn end(&self) -> usize {
        self.offset + self.count * self.stride()
    }

    fn is_bytes(&self) -> bool {
        matches!(self.number, Some(Type::U8 | Type::I8))
    }

    fn is_like(&self, other: &Run) -> bool {
        self.number == other.number || self.is_bytes() && other.is_bytes()
    }
}

fn size_of_type(ty: &Type) -> usize {
    ty.layout().map_or(0, |layout| layout.size as usize)
}

/// The fewest runs that say the same, in ascending order.
fn joined(mut runs: Vec<Run>) -> Vec<Run> {
    runs.retain(|run| run.count != 0);
    runs.sort_by_key(|run| run.offset);
    runs.dedup_by(|next, last| {
        let follows = last.end() == next.offset && last.is_like(next);
        last.count += if follows { next.count } else { 0 };
        follows
    });
    runs
}

fn runs_of<T: Data>() -> Vec<Run<'static>> {
    let mut runs = Vec::new();
    T::visit_runs(0, &mut |run| runs.push(run));
    joined(runs)
}

fn add_runs<'a>(ty: &'a Type, offset: usize, runs: &mut Vec<Run<'a>>) {
    let run = |ty: &'a Type, count| Run { offset, number: Some(ty).filter(|ty| !ty.is_pointer()), count };
    match ty {
        _ if size_of_type(ty) == 0 => {}
        Type::Array(element, len) if !element.is_aggregate() => runs.push(run(element, *len as usize)),
        Type::Array(element, len) => {
            (0..*len as usize)
                .for_each(|index| add_runs(element, offset + index * size_of_type(element), runs));
        }
        Type::Struct(fields) | Type::Tuple(fields) => {
            let fields = fields.types().iter().zip(fields.offsets());
            fields.for_each(|(field, &at)| add_runs(field, offset + at as usize, runs));
        }
        _ => runs.push(run(ty, 1)),
    }
}

/// C gives an aggregate only its size and its registers, and a union is bytes.
fn has_layout<T: Data>(ty: &Type, module: &Module) -> bool {
    if size_of_type(ty) != T::SIZE || module.is_c() {
        return size_of_type(ty) == T::SIZE;
    }
    let mut theirs = Vec::new();
    add_runs(ty, 0, &mut theirs);
    let (ours, theirs) = (runs_of::<T>(), joined(theirs));
    let is_opaque = |runs: &[Run]| matches!(runs, [only] if only.is_bytes() && only.count == T::SIZE);
    let same = |(one, other): (&Run, &Run)| {
        one.is_like(other) && (one.offset, one.count) == (other.offset, other.count)
    };
    is_opaque(&ours) || is_opaque(&theirs) || ours.len() == theirs.len() && ours.iter().zip(&theirs).all(same)
}

/// Whether a `T` can pass as a value of that type.
pub fn fits<T: Data>(ty: &Type, module: &Module) -> bool {
    match T::PASSING {
        Passing::Number(number) => number == ty,
        Passing::Pointer => ty.is_pointer(),
        Passing::Aggregate => ty.is_aggregate() && has_layout::<T>(ty, module),
    }
}

/// Whether memory of type `ty` may be seen as `T`s. Memory is untyped, so this only catches slips.
pub fn holds<T: Data>(ty: &Type, module: &Module) -> bool {
    let mut levels =
        std::iter::successors(Some(ty), |ty| if let Type::Array(inner, _) = ty { Some(inner) } else { None });
    let innermost = levels.clone().last().unwrap_or(ty);
    match T::ELEMENT {
        _ if matches!(innermost, Type::Void | Type::U8 | Type::I8) => true,
        Some(number) => innermost == number || *number == Type::U8 || innermost.is_aggregate(),
        None => levels.any(|ty| has_layout::<T>(ty, module)),
    }
}

/// A type that a `T` fits.
pub fn type_of<T: Data>() -> Type {
    let leaf = |number: Option<&Type>| number.cloned().unwrap_or_else(|| Type::ptr(Type::Void));
    match T::PASSING {
        Passing::Number(number) => return number.clone(),
        Passing::Pointer => return leaf(None),
        Passing::Aggregate => {}
    }
    let (mut fields, mut padded, mut end) = (Vec::new(), Vec::new(), 0);
    let padding = |len: usize| (len != 0).then(|| Type::array(Type::U8, len as u64));
    for run in runs_of::<T>() {
        let field =
            if run.count == 1 { leaf(run.number) } else { Type::array(leaf(run.number), run.count as u64) };
        padded.extend(padding(run.offset.saturating_sub(end)).into_iter().chain([field.clone()]));
        fields.push(field);
        end = run.end();
    }
    padded.extend(padding(T::SIZE.saturating_sub(end)));
    let natural = Type::structure(fields);
    if size_of_type(&natural) == T::SIZE { natural } else { Type::packed(padded, 1) }
}
