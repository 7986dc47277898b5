//! Settings and imports.

use std::ffi::{c_char, c_void};
use std::time::Duration;

use whale::{Error, HostFunction, Jit};

use crate::border::{Given, given, guarded};
use crate::value::{ir_type, type_code};
use crate::{Failure, Module, Program, Type, Value, whale_pointer_free};

/// Settings and imports, for any number of modules.
pub struct Compiler(Jit);

/// A function of the host. It gives null, or the reason of a trap, which is copied at once.
///
/// `result` has its type already. The program and the handles in `arguments` last until it returns. A handle in
/// `result` is one of those, or a new one that Whale then frees. It may call the program, but not leave by longjmp.
pub type Import = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        program: *const Program,
        arguments: *const Value,
        result: *mut Value,
    ) -> *const c_char,
>;

/// A compiler that optimises. Free it with whale_compiler_free.
#[unsafe(no_mangle)]
pub extern "C" fn whale_compiler_new() -> *mut Compiler {
    Box::into_raw(Box::new(Compiler(Jit::new())))
}

fn change(compiler: Given<Compiler>, how: impl FnOnce(Jit) -> Result<Jit, Error>) -> *mut Failure {
    guarded(|| {
        let Compiler(jit) = compiler.get_mut("the compiler")?;
        how(jit.clone()).map(|changed| *jit = changed)
    })
}

/// Chooses between -O2 and -O0. Results and traps are the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_optimize(compiler: *mut Compiler, optimize: bool) -> *mut Failure {
    given!(compiler);
    change(compiler, |jit| Ok(jit.optimize(optimize)))
}

/// Makes a call that takes longer trap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_timeout(compiler: *mut Compiler, milliseconds: u64) -> *mut Failure {
    given!(compiler);
    change(compiler, |jit| Ok(jit.timeout(Duration::from_millis(milliseconds))))
}

/// Bounds a program's heap. Beyond it, malloc gives null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_max_heap(compiler: *mut Compiler, bytes: usize) -> *mut Failure {
    given!(compiler);
    change(compiler, |jit| Ok(jit.max_heap(bytes)))
}

/// Bounds the stack of one call. The calling thread's own stack is always a bound.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_max_stack(compiler: *mut Compiler, bytes: usize) -> *mut Failure {
    given!(compiler);
    change(compiler, |jit| Ok(jit.max_stack(bytes)))
}

/// Resolves imports to the exports of a program, which is then kept alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_link(
    compiler: *mut Compiler,
    program: *const Program,
) -> *mut Failure {
    given!(compiler, program);
    change(compiler, |jit| Ok(jit.link(&program.get("the program")?.0)))
}

/// Provides the import of that link name. `function` gets `data`, on whichever thread calls the program.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_import(
    compiler: *mut Compiler,
    link_name: *const c_char,
    parameters: *const Type,
    count: usize,
    result: Type,
    function: Import,
    data: *mut c_void,
) -> *mut Failure {
    given!(compiler, link_name, parameters);
    change(compiler, |jit| {
        let types = parameters.items(count, "the list of parameters")?.iter().map(|&ty| ir_type(ty));
        let types: Vec<_> = types.collect::<Result<_, _>>()?;
        let codes: Vec<_> = types.iter().map(type_code).collect::<Result<_, _>>()?;
        let (function, data) =
            (function.ok_or_else(|| crate::border::misuse("the function is null"))?, data as usize);
        let host = HostFunction::with_program(types, ir_type(result)?, move |program, values| {
            let arguments: Vec<_> =
                codes.iter().zip(values).map(|(&ty, value)| Value::new(ty, value)).collect();
            let mut given = Value::zero(result);
            // SAFETY: the host vouches for its function and for what that gives. Each handle is freed once.
            unsafe {
                let reason = Given::new(function(
                    data as _,
                    &Program(program.clone()),
                    arguments.as_ptr(),
                    &mut given,
                ));
                given.r#type = result;
                let outcome = match reason.bytes("") {
                    Ok(reason) => Err(String::from_utf8_lossy(reason).into()),
                    Err(_) => given.contents().map_err(|error| error.to_string()),
                };
                let others = arguments.iter().map(Value::handle).filter(|&handle| handle != given.handle());
                others.chain([given.handle()]).for_each(|handle| whale_pointer_free(handle));
                outcome
            }
        })?;
        Ok(jit.import(link_name.text("the link name")?, host))
    })
}

/// Compiles a module, and runs its constructors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compile(
    compiler: *const Compiler,
    module: *const Module,
    program: *mut *mut Program,
) -> *mut Failure {
    given!(compiler, module, program);
    program.hand_out(|| compiler.get("the compiler")?.0.compile(&module.get("the module")?.0).map(Program))
}

/// Frees a compiler, or nothing for null. Its programs stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_compiler_free(compiler: *mut Compiler) {
    given!(compiler);
    compiler.free();
}
