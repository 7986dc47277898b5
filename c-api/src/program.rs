//! Programs and calls.

use std::ffi::c_char;

use crate::border::given;
use crate::value::type_code;
use crate::{Failure, Type, Value};

/// Machine code, with its storage and heap. Any thread may use it.
pub struct Program(pub(crate) whale::Program);

/// A function of a program, which it keeps alive. Any thread may call it.
pub struct Function {
    function: whale::UntypedFunction,
    result: Type,
}

/// The same code, with new storage and a heap of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_program_instance(
    program: *const Program,
    instance: *mut *mut Program,
) -> *mut Failure {
    given!(program, instance);
    instance.hand_out(|| program.get("the program")?.0.instance().map(Program))
}

/// Finds a function by its name or link name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_program_function(
    program: *const Program,
    name: *const c_char,
    function: *mut *mut Function,
) -> *mut Failure {
    given!(program, name, function);
    function.hand_out(|| {
        let function = program.get("the program")?.0.untyped(name.text("the name")?)?;
        Ok(Function { result: type_code(&function.declaration().signature.ret)?, function })
    })
}

/// Frees a program, or nothing for null. It lasts until its functions and pointers are freed too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_program_free(program: *mut Program) {
    given!(program);
    program.free();
}

/// Calls a function, if the arguments have its types. After a trap the program can still be used.
///
/// The result needs a place even if it is void. Free a pointer in it with whale_pointer_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_call(
    function: *const Function,
    arguments: *const Value,
    count: usize,
    result: *mut Value,
) -> *mut Failure {
    given!(function, arguments, result);
    result.fill(|| {
        let (Function { function, result }, given) =
            (function.get("the function")?, arguments.items(count, "the list of arguments")?);
        // SAFETY: by the crate's rule, each holds what its type says.
        let contents: Vec<_> = given.iter().map(|it| unsafe { it.contents() }).collect::<Result<_, _>>()?;
        // SAFETY: as above.
        let arguments = given.iter().zip(&contents).map(|(it, contents)| unsafe { it.argument(contents) });
        Ok(Value::new(*result, &function.call_with(arguments.collect::<Result<_, _>>()?)?))
    })
}

/// Frees a function, or nothing for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_function_free(function: *mut Function) {
    given!(function);
    function.free();
}
