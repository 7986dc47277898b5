//! Closures as imports and as function pointers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use whale::ir::Type;
use whale::{Callback, Cause, Function, HostFunction, Interpreter, Jit, Value};

use crate::{assert_error, c, engines, refusals};

#[test]
fn effects_before_a_trap_stay() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let module = c("void note(int); int run(int n) { note(1); n = 6 / n; note(n); return n; }");
    let note = || {
        let log = log.clone();
        move |value: i32| log.lock().unwrap().push(value)
    };
    for program in engines!(module, import("note", note())) {
        let run = program.function::<i32, i32>("run").unwrap();
        assert_eq!((run.call(0).is_err(), run.call(2)), (true, Ok(3)));
        assert_eq!(std::mem::take(&mut *log.lock().unwrap()), [1, 1, 3]);
    }
}

#[test]
fn a_misspelt_closure_is_named() {
    let module = c("void show(int); void f(void) { show(1); }");
    let hint = "unresolved import \"show\"; the host provides \"shwo\"";
    assert_error(Jit::new().import("shwo", |_: i32| {}).compile(&module), hint);
    assert_error(whale::Interpreter::new().import("shwo", |_: i32| {}).compile(&module), hint);
}

#[test]
fn the_safe_api_resolves_only_harmless_imports() {
    for program in engines!(c("double pow(double, double); double cube(double x) { return pow(x, 3); }")) {
        assert_eq!(program.call("cube", &[2.0.into()]).unwrap(), Value::F64(8.0));
    }
    for source in [
        "int getpid(void); int f(void) { return getpid(); }",
        "extern char **environ; void *f(void) { return environ; }",
    ] {
        refusals(&c(source)).into_iter().for_each(|refusal| assert_error(refusal, "unresolved import"));
    }
    let false_signature = cases::wir(
        r#"declare @f0 "free": sysv64 (u64) -> void, linkage external, link_name "free"
        declare @f1 "f": whale (u64) -> void, linkage internal
        fn @f1 "f"(%v0 "x": u64) -> void, entry %b0 { %b0 "entry": call sysv64 void @f0(%v0) ret void }"#,
    );
    refusals(&false_signature)
        .into_iter()
        .for_each(|refusal| assert_error(refusal, "unresolved import \"free\""));
    assert_error(
        Jit::new().import("free", |_: u32| {}).compile(&false_signature),
        "is provided as sysv64 (u32)",
    );
    assert_error(
        Interpreter::new().import("free", |_: u32| {}).compile(&false_signature),
        "is provided as sysv64 (u32)",
    );
}

#[test]
fn a_signature_may_be_given_as_data() {
    let negate = HostFunction::new(vec![Type::I64], Type::I64, |values| match values {
        [Value::I64(value)] => Value::I64(-value),
        _ => unreachable!(),
    });
    let (negate, module) = (negate.unwrap(), c("long negate(long); long f(void) { return negate(4); }"));
    for program in engines!(module, import("negate", negate.clone())) {
        assert_eq!(program.call("f", &[]).unwrap(), Value::I64(-4));
    }
    assert_error(HostFunction::new(vec![Type::array(Type::U8, 2)], Type::Void, |_| Value::Void), "array<u8");
}

#[test]
fn a_panic_reaches_the_caller_and_the_program_lives_on() {
    let module = c("int check(int); int f(int x) { int cell[2] = {x}; return check(cell[x & 1]); }");
    for program in engines!(module, import("check", |x: i32| if x == 2 { panic!("two") } else { x })) {
        let f = program.function::<i32, i32>("f").unwrap();
        let payload = catch_unwind(AssertUnwindSafe(|| f.call(2))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"two"));
        assert_eq!(f.call(4), Ok(4));
    }
}

#[test]
fn a_trap_stops_at_the_nearest_rust_frame() {
    let module =
        c("int again(int); int calls; int f(int n) { calls++; return n ? again(n - 1) + 1 : 1 / n; }");
    for on_jit in [false, true] {
        let inner = Arc::new(OnceLock::<Function<i32, i32>>::new());
        let weak = Arc::downgrade(&inner);
        let again = move |n: i32| weak.upgrade().unwrap().get().unwrap().call(n).unwrap_or(100);
        let program = match on_jit {
            true => Jit::new().import("again", again).compile(&module).unwrap(),
            false => Interpreter::new().import("again", again).compile(&module).unwrap(),
        };
        assert_eq!(inner.get_or_init(|| program.function("f").unwrap()).call(3), Ok(103));
        assert_eq!(program.read_storage::<i32>("calls").unwrap(), 4);
    }
}

#[test]
fn a_callback_expires_when_it_is_dropped() {
    let module = c(
        "static int (*kept)(int); void keep(int (*f)(int)) { kept = f; } int use(int x) { return kept(x); }",
    );
    for program in engines!(module) {
        let keep = program.function::<&Callback, ()>("keep").unwrap();
        let use_kept = program.function::<i32, i32>("use").unwrap();
        let double = Callback::new(|x: i32| 2 * x);
        keep.call(&double).unwrap();
        assert_eq!(use_kept.call(21), Ok(42));

        drop(double);
        let _successor = Callback::new(|x: i32| x);
        assert_eq!(use_kept.call(21).unwrap_err().reason, "function pointer target has expired");

        let wrong = Callback::new(|x: f64| x);
        keep.call(&wrong).unwrap();
        assert_eq!(use_kept.call(21).unwrap_err().cause, Cause::SignatureMismatch);
    }
}
