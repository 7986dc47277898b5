//! Which symbols the linker's `--wrap` can lead elsewhere.

use cranelift_object::object::read::elf::ElfFile64;
use cranelift_object::object::{Endianness, Object, ObjectSymbol};
use ir::LibraryFunction;
use ir::library::Method;

/// Whether a wrapper of this symbol would get the program's calls of it, and no others.
pub fn can_wrap(symbol: &str) -> bool {
    LibraryFunction::named(symbol).is_none_or(reaches_its_symbol) && !is_used_by_runtime(symbol)
}

/// The runtime carries out the others by itself.
fn reaches_its_symbol(function: LibraryFunction) -> bool {
    use Method::*;
    matches!(
        function.description().method,
        Roles
            | Math
            | Location
            | Unchecked
            | ReadLine
            | ReadLineUpTo
            | LongJump
            | CreateThread
            | JoinThread
            | ExitThread
    )
}

fn is_used_by_runtime(symbol: &str) -> bool {
    let runtime = ElfFile64::<Endianness>::parse(runtime::OBJECT);
    runtime.is_ok_and(|file| file.symbols().any(|it| it.is_undefined() && it.name() == Ok(symbol)))
}
