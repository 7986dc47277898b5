//! What lets a harness survive any program.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use whale::{CancelHandle, Cause, Interpreter, Jit, Value};

use crate::{c, engines, stateless};

#[test]
fn a_timeout_ends_a_loop_and_a_recursion() {
    for program in engines!(stateless(), timeout(Duration::from_millis(20))) {
        assert_eq!(
            program.function::<(), ()>("spin").unwrap().call(()).unwrap_err().reason,
            "time limit reached"
        );
    }
    let module = c("long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }");
    for program in engines!(&module, timeout(Duration::from_millis(20))) {
        assert_eq!(
            program.function::<i64, i64>("fib").unwrap().call(200).unwrap_err().cause,
            Cause::TimeLimit
        );
    }
    for program in engines!(&module, timeout(Duration::MAX)) {
        assert_eq!(program.function::<i64, i64>("fib").unwrap().call(10), Ok(55));
    }
}

#[test]
fn another_thread_cancels_a_call() {
    let (cancel, (started, has_started)) = (CancelHandle::new(), mpsc::channel());
    let module = c("void started(void); int run(int forever) { started(); while (forever) {} return 1; }");
    let signal = || {
        let started = started.clone();
        move || started.send(()).unwrap()
    };
    for program in engines!(module, cancel_handle(&cancel).import("started", signal())) {
        let run = program.function::<i32, i32>("run").unwrap();
        thread::scope(|scope| {
            let running = scope.spawn(|| run.call(1));
            has_started.recv().unwrap();
            cancel.cancel();
            assert_eq!(running.join().unwrap().unwrap_err().reason, "cancelled");
        });
        assert_eq!(run.call(1).unwrap_err().cause, Cause::Cancelled);
        cancel.resume();
        assert_eq!(run.call(0), Ok(1));
        has_started.try_iter().for_each(drop);
    }
}

#[test]
fn a_cancelled_loop_leaves_the_rest_without_a_value() {
    let cancel = CancelHandle::new();
    let module = c("void *malloc(unsigned long), stop(void); static int *numbers;
        void fill(long n) { int *to = numbers = malloc(4 * n); stop(); for (long i = 0; i < n; i++) to[i] = 1; }
        int get(long i) { return numbers[i]; }");
    let handle = cancel.clone();
    let program =
        Jit::new().cancel_handle(&cancel).import("stop", move || handle.cancel()).compile(module).unwrap();
    assert_eq!(program.function::<i64, ()>("fill").unwrap().call(1000).unwrap_err().cause, Cause::Cancelled);
    cancel.resume();
    assert_eq!(
        program.function::<i64, i32>("get").unwrap().call(999).unwrap_err().cause,
        Cause::Uninitialized
    );
}

#[test]
fn the_stack_is_bounded_by_the_limit_and_by_the_thread() {
    let module = c(
        "int deep(int n) { volatile int pad[8]; pad[n & 7] = n; return n ? deep(n - 1) + pad[n & 7] % 2 : 0; }",
    );
    let deep = |program: whale::Program, n| {
        program.function::<i32, i32>("deep").unwrap().call(n).map_err(|it| it.cause)
    };
    let limited = Jit::new().max_stack(32 << 10).compile(&module).unwrap();
    assert_eq!(deep(limited.clone(), 10), Ok(5));
    assert_eq!(deep(limited, 5000), Err(Cause::StackOverflow));
    assert_eq!(
        deep(Interpreter::new().max_depth(100).compile(&module).unwrap(), 5000),
        Err(Cause::StackOverflow)
    );

    let unlimited = Jit::new().compile(&module).unwrap();
    let small = thread::Builder::new().stack_size(128 << 10).spawn(move || deep(unlimited, i32::MAX));
    assert_eq!(small.unwrap().join().unwrap(), Err(Cause::StackOverflow));
}

#[test]
fn loops_nested_too_deeply_to_optimise_still_run() {
    let nest = "for (int i = 0; i < n; i++) ".repeat(100);
    for program in engines!(c(&format!("int nest(int n) {{ int x = 5; {nest} x = x * 3 + 1; return x; }}"))) {
        let nest = program.function::<i32, i32>("nest").unwrap();
        assert_eq!([nest.call(0), nest.call(1)], [Ok(5), Ok(16)]);
    }
}

#[test]
fn the_heap_is_bounded() {
    let module = c(
        "void *malloc(unsigned long); int hoard(void) { int n = 0; while (malloc(100000)) n++; return n; }",
    );
    for program in engines!(module, max_heap(1 << 20)) {
        assert_eq!(program.call("hoard", &[]).unwrap(), Value::I32(10));
    }
}

#[test]
fn the_interpreter_has_budgets() {
    let program = Interpreter::new().max_steps(50).compile(stateless()).unwrap();
    let trap = program.function::<(), ()>("spin").unwrap().call(()).unwrap_err();
    assert!(
        trap.over_budget && trap.to_string().starts_with("interpreter step limit 50 reached at @f1 %b1"),
        "{trap}"
    );
}
