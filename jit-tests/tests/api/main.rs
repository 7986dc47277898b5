//! Whale as a Rust host sees it.

mod access;
mod aggregates;
mod calls;
mod host;
mod host_memory;
mod instances;
mod large;
mod lending;
mod library;
mod limits;
mod linking;
mod loading;
mod process;
mod session;
mod threads;
mod traps;

use whale::{Error, Interpreter, Jit, Module, Program};

/// The module on the interpreter and on the JIT at both levels, each set up by the same method calls.
macro_rules! engines {
    ($module:expr $(, $($setup:tt)+)?) => {{
        let module = $module;
        [
            whale::Interpreter::new()$(.$($setup)+)?.compile(&module).unwrap(),
            whale::Jit::new().optimize(false)$(.$($setup)+)?.compile(&module).unwrap(),
            whale::Jit::new()$(.$($setup)+)?.compile(&module).unwrap(),
        ]
    }};
}
use engines;

fn c(source: &str) -> Module {
    whale::from_c(source).unwrap()
}

/// The JIT's and the interpreter's refusals of a module.
fn refusals(module: &Module) -> [Result<Program, Error>; 2] {
    [Jit::new().compile(module), Interpreter::new().compile(module)]
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, Error>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

/// `divide(a, b)` and `spin()`, in a module that keeps no state and so takes no lock.
fn stateless() -> Module {
    cases::wir(
        r#"declare @f0 "divide": whale (i32, i32) -> i32, linkage external, link_name "divide"
        declare @f1 "spin": whale () -> void, linkage internal
        fn @f0 "divide"(%v0 "a": i32, %v1 "b": i32) -> i32, entry %b0 {
        %b0 "entry": %v2: i32 = sdiv i32 %v0, %v1 ret i32 %v2 }
        fn @f1 "spin"() -> void, entry %b0 { %b0 "entry": br label %b1 %b1 "loop": br label %b1 }"#,
    )
}
