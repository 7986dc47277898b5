//! Programs that import each other's exports.

use std::sync::{Arc, Mutex};

use whale::{Cause, Interpreter, Jit, Value};

use crate::{assert_error, c};

const LIBRARY: &str = "int table[2] = {4, 5}; static int (*kept)(void);
    int get(int *p, int i) { return p[i]; }
    void keep(int (*f)(void)) { kept = f; }
    int call_kept(void) { return kept(); }";

#[test]
fn authority_crosses_between_programs() {
    let client = c("int get(int *, int); extern int table[];
                    int local(int i) { int own[3] = {1, 2, 3}; return get(own, i); }
                    int shared(int i) { return table[i]; }");
    for optimize in cases::LEVELS {
        // Nothing but the client keeps the library alive.
        let library = Jit::new().optimize(optimize).compile(c(LIBRARY)).unwrap();
        let program = Jit::new().optimize(optimize).link(&library).compile(&client).unwrap();
        drop(library);
        let [local, shared] = ["local", "shared"].map(|name| program.function::<i32, i32>(name).unwrap());
        assert_eq!((local.call(2), shared.call(1)), (Ok(3), Ok(5)));
        let trap = local.call(3).unwrap_err();
        assert_eq!(
            (trap.cause, &*trap.function, &*trap.callers[0].function),
            (Cause::OutOfBounds, "get", "local")
        );
        assert_eq!(shared.call(2).unwrap_err().cause, Cause::OutOfBounds);
    }
}

#[test]
fn a_pointer_into_a_dropped_program_has_expired() {
    let library = Jit::new().compile(c(LIBRARY)).unwrap();
    let client =
        c("void keep(int (*)(void)); static int six(void) { return 6; } void give(void) { keep(six); }");
    let client = Jit::new().link(&library).compile(client).unwrap();
    client.call("give", &[]).unwrap();
    assert_eq!(library.call("call_kept", &[]).unwrap(), Value::I32(6));
    drop(client);
    assert_error(library.call("call_kept", &[]), "function pointer target has expired");
}

#[test]
fn what_cannot_be_linked_is_refused() {
    let client = c("double get(double); double f(void) { return get(1); }");
    assert_error(
        Jit::new().link(&Jit::new().compile(c(LIBRARY)).unwrap()).compile(&client),
        "is provided as",
    );
    assert_error(
        Jit::new().link(&Interpreter::new().compile(c(LIBRARY)).unwrap()).compile(&client),
        "interpreted",
    );
}

#[test]
fn a_program_may_be_dropped_while_its_code_runs() {
    let library = Jit::new().compile(c(LIBRARY)).unwrap();
    let slot = Arc::new(Mutex::new(None));
    let client = c("void keep(int (*)(void)), leave(void); static int own = 6;
                    static int six(void) { own++; leave(); return own; } void give(void) { keep(six); }");
    let emptied = slot.clone();
    let jit = Jit::new().link(&library).import("leave", move || drop(emptied.lock().unwrap().take()));
    let client = jit.compile(client).unwrap();
    client.call("give", &[]).unwrap();
    *slot.lock().unwrap() = Some(client);
    assert_eq!(library.call("call_kept", &[]).unwrap().to_string(), "i32 7");
    assert_error(library.call("call_kept", &[]), "function pointer target has expired");
}

#[test]
fn thread_local_storage_lasts_from_call_to_call_until_a_reset() {
    let counter = c("_Thread_local int count = 5; int next(void) { return count++; }");
    for program in crate::engines!(&counter) {
        let next = program.function::<(), i32>("next").unwrap();
        assert_eq!([next.call(()), next.call(())], [Ok(5), Ok(6)]);
        program.reset().unwrap();
        assert_eq!(next.call(()), Ok(5));
        assert_error(program.read_storage::<i32>("count"), "is thread-local");
    }
    let [first, second] = [c(LIBRARY), counter].map(|module| Jit::new().compile(module).unwrap());
    second.call("next", &[]).unwrap();
    let client =
        c("extern _Thread_local int count; int get(int *, int); int peek(void) { return get(&count, 0); }");
    assert_error(Jit::new().link(&first).compile(&client), "thread-local storage that a library defines");
    let client = Jit::new().link(&first).link(&second).compile(client).unwrap();
    assert_eq!(client.call("peek", &[]).unwrap(), Value::I32(6));
}
