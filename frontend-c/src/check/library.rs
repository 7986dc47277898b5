//! The functions of the C library that may be called without a declaration, or with `__builtin_` before their names.

use ir::LibraryFunction;
use ir::library::{Gives, Role};

use super::types::{Basic, Signature, Type, Types};

pub(super) fn function_type(name: &str, types: &mut Types) -> Option<Type> {
    let function = LibraryFunction::named(name)?;
    let mut parameter_type = |role| match role {
        Role::Int => Type::INT,
        Role::Long => Type::LONG,
        Role::Size => Type::SIZE,
        Role::Float => Basic::Float.into(),
        Role::Double => Basic::Double.into(),
        Role::LongDouble => Basic::LongDouble.into(),
        Role::Function | Role::Comparison(_) | Role::Start => {
            let any = types.old_style_function(Type::INT, Vec::new());
            types.pointer_to(any)
        }
        _ => types.pointer_to(Type::VOID),
    };
    let parameters = function.roles().map(&mut parameter_type).collect();
    let result = match function.description().result {
        Gives::Void => Type::VOID,
        Gives::Int => Type::INT,
        Gives::Long => Type::LONG,
        Gives::Size => Type::SIZE,
        Gives::Float => Basic::Float.into(),
        Gives::Double => Basic::Double.into(),
        Gives::LongDouble => Basic::LongDouble.into(),
        Gives::Chars(_) => types.pointer_to(Basic::Char.into()),
        Gives::Pointer(_) => types.pointer_to(Type::VOID),
    };
    Some(types.function(Signature {
        result,
        parameters,
        is_variadic: function.is_variadic(),
        is_prototype: true,
    }))
}
