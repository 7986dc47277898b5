//! Instances of one program.

use std::sync::{Arc, Barrier};
use std::thread;

use whale::{Cause, Jit, Pointer, Program, Value};

use crate::{assert_error, c, engines};

const COUNTER: &str = "
    void *malloc(unsigned long);
    static int count, *cell = &count, starts;
    __attribute__((constructor)) static void start(void) { starts++; }
    int bump(void) { return ++*cell * starts; }
    unsigned long address(void) { return (unsigned long)cell; }
    int peek(unsigned long address) { return *(int *)address; }
    int *block(void) { return malloc(4); }";

fn bump(program: &Program) -> i32 {
    program.function::<(), i32>("bump").unwrap().call(()).unwrap()
}

#[test]
fn an_instance_has_its_own_storage_and_outlives_its_origin() {
    for program in engines!(c(COUNTER)) {
        assert_eq!([bump(&program), bump(&program)], [1, 2]);
        let other = program.instance().unwrap();
        assert_eq!([bump(&other), bump(&program), bump(&other)], [1, 3, 2]);
        let block = program.function::<(), Pointer>("block").unwrap().call(()).unwrap();
        assert!(other.write(&block, 1).is_err());
        drop((program, block));
        assert_eq!([bump(&other), bump(&other.instance().unwrap())], [3, 1]);
    }
}

#[test]
fn an_integer_regains_nothing_of_another_instance() {
    let program = Jit::new().compile(c(COUNTER)).unwrap();
    let address = [program.call("address", &[]).unwrap()];
    assert_eq!(program.call("peek", &address).unwrap(), Value::I32(0));
    let refused = program.instance().unwrap().call("peek", &address).unwrap_err();
    assert_eq!(refused.trap().unwrap().cause, Cause::RawPointer);
}

#[test]
fn a_native_module_without_storage_keeps_a_block_whose_address_it_gave() {
    let text = "void *malloc(unsigned long); int get(unsigned long n) { return *(int *)n; }
        unsigned long make(void) { union { int *p; unsigned long n; } u = { malloc(4) }; *u.p = 7; return u.n; }";
    let native = whale::ir::print_module_as(&c(text), 9).unwrap().replace("extension c", "extension native");
    let program = Jit::new().compile(whale::from_wir(&native).unwrap()).unwrap();
    let address = program.call("make", &[]).unwrap();
    assert_eq!(program.call("get", &[address]).unwrap(), Value::I32(7));
}

#[test]
fn what_a_program_links_is_instantiated_with_it_once() {
    let uses = |name: &str| c(&format!("int bump(void); int {name}(void) {{ return bump(); }}"));
    let top =
        "int left(void), right(void); int puts(const char *); int bump(void) { left(); return right(); }";
    for extra in ["", "void talk(void) { puts(\"\"); }"] {
        let base = Jit::new().compile(c(COUNTER)).unwrap();
        let [left, right] = ["left", "right"].map(|name| Jit::new().link(&base).compile(uses(name)).unwrap());
        // SAFETY: `talk` is never called.
        let jit = unsafe { Jit::new().link(&left).link(&right).process_symbols() };
        let program = jit.compile(c(&format!("{top}{extra}"))).unwrap();
        let other = program.instance().unwrap();
        assert_eq!([bump(&program), bump(&other), bump(&other), bump(&base)], [2, 2, 4, 3]);
        assert_eq!(bump(&other.instance().unwrap()), 2);
    }
}

#[test]
fn two_exports_of_an_import_are_an_error() {
    let [one, other] =
        [1, 2].map(|n| Jit::new().compile(c(&format!("int f(void) {{ return {n}; }}"))).unwrap());
    let user = c("int f(void); int g(void) { return f(); }");
    assert_error(Jit::new().link(&one).link(&other).compile(&user), "two linked programs export \"f\"");
    assert!(Jit::new().link(&one).link(&one).compile(&user).is_ok());
}

/// Each call waits inside the program for the other, so a lock between them would never open.
fn meet(source: &str, second: impl Fn(&Program) -> Program) {
    let barrier = Arc::new(Barrier::new(2));
    let program = Jit::new().import("wait", move |_: &str| _ = barrier.wait()).compile(c(source)).unwrap();
    thread::scope(|scope| {
        for program in [second(&program), program] {
            scope.spawn(move || assert_eq!(bump(&program), 1));
        }
    });
}

#[test]
fn instances_run_in_parallel_and_a_literal_takes_no_lock() {
    let calls = "void wait(const char *, unsigned long); int bump(void) { wait(\"here\", 4);";
    meet(&format!("int count; {calls} return ++count; }}"), |program| program.instance().unwrap());
    meet(&format!("{calls} return 1; }}"), Program::clone);
}
