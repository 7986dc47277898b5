//! Eight threads at once.

use std::sync::{Arc, Barrier};
use std::thread;

use whale::{Cause, Jit};

use crate::{c, engines, stateless};

fn on_eight_threads(work: impl Fn(i32) + Sync) {
    let (start, work) = (&Barrier::new(8), &work);
    thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || {
                start.wait();
                work(index);
            });
        }
    });
}

#[test]
fn threads_call_and_trap() {
    for program in engines!(stateless()) {
        let divide = program.function::<(i32, i32), i32>("divide").unwrap();
        on_eight_threads(|index| {
            for round in 0..300 {
                assert_eq!(divide.call((round * (index + 1), index + 1)), Ok(round));
                assert_eq!(divide.call((round, 0)).unwrap_err().cause, Cause::DivisionByZero);
            }
        });
    }
}

#[test]
fn calls_without_writable_storage_run_in_parallel() {
    let module = cases::wir(
        r#"declare @f0 "meet": sysv64 () -> void, linkage external, link_name "meet"
        declare @f1 "run": whale () -> void, linkage internal
        fn @f1 "run"() -> void, entry %b0 { %b0 "entry": call sysv64 void @f0() ret void }"#,
    );
    for module in [module, c("void meet(void); void run(void) { for (int i = 0; i < 2; i++) meet(); }")] {
        // The barrier opens only once all eight are inside the program.
        let inside = Arc::new(Barrier::new(8));
        let program = Jit::new().import("meet", move || _ = inside.wait()).compile(module).unwrap();
        on_eight_threads(|_| assert_eq!(program.function::<(), ()>("run").unwrap().call(()), Ok(())));
    }
}

#[test]
fn calls_with_writable_storage_take_turns() {
    let module = c("void *malloc(unsigned long); void free(void *); long total; static long *block;
        void add(long *own, long i) { free(block); block = malloc(8); *block = total + 1; total = *block; own[i]++; }");
    for program in engines!(module) {
        let add = program.function::<(&mut [i64], i64), ()>("add").unwrap();
        on_eight_threads(|_| {
            let mut own = [0];
            for round in 0..200 {
                assert_eq!(add.call((&mut own, round % 2)).is_ok(), round % 2 == 0);
            }
            assert_eq!(own, [100]);
        });
        assert_eq!(program.read_storage::<i64>("total").unwrap(), 1600);
    }
}
