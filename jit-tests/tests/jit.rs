//! Runs every case on the interpreter and the JIT.

use std::process::Command;
use std::{env, ptr};

use cases::{Case, TrapSeen, Workshop};
use whale::{Jit, Pointer, Value};

/// A C program writes and exits, so it gets a process of its own: this one again, with these variables set.
const PROGRAM: &str = "WHALE_CASE_PROGRAM";
const ENGINE: &str = "WHALE_CASE_ENGINE";

const AT_O0: &str = "the JIT at -O0";
const ON_DEMAND: &str = "the JIT on demand";
const ENGINES: [&str; 3] = [AT_O0, "the JIT at -O2", ON_DEMAND];

fn main() {
    match env::var_os(PROGRAM) {
        Some(path) => run_program(&whale::load(path).unwrap(), &env::var(ENGINE).unwrap()),
        None => cases::check_all(check),
    }
}

fn check(case: &Case) {
    let compile = |engine| {
        case.calls.iter().fold(jit(engine), |jit, call| jit.entry(call.function)).compile(&case.module)
    };
    let programs: Vec<_> =
        ENGINES.into_iter().filter(|_| !case.calls.is_empty()).map(|it| compile(it).unwrap()).collect();
    for call in &case.calls {
        let mut reference = case.interpret(call.function, &call.arguments);
        reference
            .iter()
            .for_each(|outcome| call.expected.judge(&call.context("the interpreter"), outcome, None));
        for (engine, program) in ENGINES.into_iter().zip(&programs) {
            program.reset().unwrap();
            let outcome = TrapSeen::outcome(program.call(call.function, &call.arguments));
            call.expected.judge(&call.context(engine), &outcome, reference.as_ref());
            reference.get_or_insert(outcome);
        }
    }
    if let Some(program) = &case.program {
        let reference = case.interpret_program();
        reference.iter().for_each(|outcome| program.expected.judge("the interpreter", outcome, None));
        for engine in ENGINES {
            let (mut child, shop) = (Command::new(env::current_exe().unwrap()), Workshop::default());
            child.env(PROGRAM, &case.path).env(ENGINE, engine).current_dir(shop.path(""));
            program.judge(engine, &cases::run(&mut child), reference.as_ref());
        }
    }
}

fn jit(engine: &str) -> Jit {
    // SAFETY: the cases use the C library correctly.
    unsafe { Jit::new().optimize(engine != AT_O0).on_demand(engine == ON_DEMAND).process_symbols() }
}

fn run_program(module: &whale::Module, engine: &str) -> ! {
    let main = whale::c_main(module).unwrap();
    let program = jit(engine).entry(main).defer_constructors().compile(module).unwrap();
    // SAFETY: it has the process's symbols, and is never reset.
    unsafe { program.run_destructors_at_exit().unwrap() };
    let mut argv = [c"case".as_ptr(), ptr::null()];
    // SAFETY: the array outlives the call, and the cases keep within it.
    let arguments = [Value::I32(1), unsafe { Pointer::foreign(argv.as_mut_ptr()) }.into()];
    runtime::trap::treat_all_as_fatal();
    let taken = &arguments[..module.declarations[main].signature.params.len()];
    match program.run_constructors(&arguments).and_then(|()| program.call(main, taken)) {
        Ok(status) => std::process::exit(status.constant().map_or(0, |status| status.bits() as i32)),
        Err(trap) => runtime::trap::end_process(|| eprintln!("{trap}")),
    }
}
