//! What passes between Rust and a program.

mod data;
mod layout;
mod memory;
mod pointer;
mod scalar;
mod value;

pub use data::{Data, Plain, Single};
pub(crate) use data::{Image, Passing};
pub use layout::Run;
pub(crate) use layout::{fits, holds, type_of};
pub(crate) use memory::{Fault, Memory, Unset};
pub use pointer::Pointer;
pub(crate) use pointer::Target;
pub use scalar::{F16, F80, I1, Scalar, U1};
pub use value::Value;

/// Keeps other crates from implementing the traits of this crate, on which soundness rests.
pub trait Sealed {}

/// Expands a macro for each number of parameters, with a type and a variable for each parameter.
macro_rules! for_each_arity {
    ($expand:ident) => {
        $crate::values::for_each_arity!($expand []
            0 A a 1 B b 2 C c 3 D d 4 E e 5 F f 6 G g 7 H h 8 I i 9 J j 10 K k 11 L l 12 M m 13 N n 14 O o 15 P p 16);
    };
    ($expand:ident [$($done:ident)*] $count:literal $($ty:ident $value:ident $($rest:tt)+)?) => {
        $expand!($count $($done)*);
        $crate::values::for_each_arity!(@next $expand [$($done)*] $($ty $value $($rest)+)?);
    };
    (@next $expand:ident [$($done:ident)*]) => {};
    (@next $expand:ident [$($done:ident)*] $ty:ident $value:ident $($rest:tt)+) => {
        $crate::values::for_each_arity!($expand [$($done)* $ty $value] $($rest)+);
    };
}
pub(crate) use for_each_arity;
