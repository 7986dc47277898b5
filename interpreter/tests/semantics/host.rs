//! Calls from the host and back, and the limits on them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, Mutex};

use interpreter::{Argument, Budget, Error, HostFunction, Instance, Limits, Reason, Stop, Trap, Value};
use ir::{CallingConvention, FunctionId, FunctionSignature, Id, StorageId, Type};

use crate::{first, function, instance, module, show, wording};

fn second() -> FunctionId {
    FunctionId::from_raw(1)
}

fn host(closure: impl Fn(u8) -> u8 + Send + Sync + 'static) -> HostFunction {
    let signature = FunctionSignature {
        params: vec![Type::U8],
        ret: Type::U8,
        convention: CallingConvention::Whale,
        variadic: false,
    };
    HostFunction {
        signature,
        closure: Arc::new(move |call| {
            call.give_bits(closure(call.bits(0) as u8).into());
            Ok(())
        }),
    }
}

fn byte(value: u8) -> Argument<'static> {
    Argument::Constant(value.into())
}

fn pointer(outcome: Result<Option<Value>, Stop>) -> Argument<'static> {
    let Ok(Some(Value::Pointer(pointer))) = outcome else { panic!("{outcome:?}") };
    Argument::Pointer(pointer)
}

fn calls_import() -> String {
    function(
        0,
        &["u8"],
        "u8",
        "%v2: ptr<u64> = alloca u64, align 8 %v1: u8 = call sysv64 u8 @f1(%v0) ret u8 %v1",
    ) + r#"declare @f1 "host": sysv64 (u8) -> u8, linkage external, link_name "host""#
}

#[test]
fn misuse_is_an_error() {
    let program = instance(&calls_import(), Limits::default());
    assert_eq!(program.call(first(), []), Err(Error::Arguments.into()));
    assert_eq!(program.call(first(), [Argument::Constant(1i8.into())]), Err(Error::Arguments.into()));
    assert_eq!(program.call(second(), [byte(1)]), Err(Error::NoBody.into()));
    assert_eq!(program.call(first(), [byte(1)]), Err(Error::MissingFunction(second()).into()));
}

#[test]
fn a_host_panic_leaks_nothing() {
    let limits = Limits { max_depth: 1, max_memory: Some(8), ..Limits::default() };
    let halves = host(|even| if even % 2 == 0 { even / 2 } else { panic!("odd") });
    let program = Instance::new(module(&calls_import()), [(second(), halves)], limits, wording).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| program.call(first(), [byte(1)]))).is_err());
    assert_eq!(show(program.call(first(), [byte(8)])), "4");
}

#[test]
fn a_host_function_may_call_in_again() {
    static INNERMOST: Mutex<String> = Mutex::new(String::new());
    thread_local! {
        static PROGRAM: Instance = {
            // 255 recurses without end.
            let again = host(|n| match n {
                0 => 0,
                _ => match PROGRAM.with(|program| program.call(first(), [byte(if n == 255 { n } else { n - 1 })])) {
                    Ok(Some(Value::Constant(inner))) => (inner.bits() as u8).wrapping_add(2),
                    failure => {
                        *INNERMOST.lock().unwrap() = show(failure);
                        0
                    }
                },
            });
            Instance::new(module(&calls_import()), [(second(), again)], Limits::default(), wording).unwrap()
        };
    }
    assert_eq!(show(PROGRAM.with(|program| program.call(first(), [byte(5)]))), "10");
    PROGRAM.with(|program| program.call(first(), [byte(255)])).unwrap();
    assert_eq!(*INNERMOST.lock().unwrap(), "StackOverflow");
}

#[test]
fn a_callback_expires() {
    let ty = "fnptr<sysv64 (u8) -> u8>";
    let items = function(0, &[ty, "u8"], "u8", "%v2: u8 = call sysv64 u8 indirect %v0(%v1) ret u8 %v2")
        + &function(1, &[ty], ty, &format!("ret {ty} %v0"));
    let (program, doubles) = (instance(&items, Limits::default()), host(|n| 2 * n));
    let kept = || pointer(program.call(second(), [Argument::Callback(doubles.callback())]));
    let [now, elsewhere, later] = [kept(), kept(), kept()];
    assert_eq!(show(program.call(first(), [now, byte(4)])), "8");
    assert_eq!(
        show(instance(&items, Limits::default()).call(first(), [elsewhere, byte(4)])),
        "ExpiredFunction"
    );
    drop(doubles);
    assert_eq!(show(program.call(first(), [later, byte(4)])), "ExpiredFunction");
}

#[test]
fn a_loan_has_exact_bounds_and_ends_with_the_call() {
    let store_at = "store u8 %v1, ptr<u8> %v0, align 1 %v2: ptr<u8> = gep %v0, %v1
        store u8 %v1, ptr<u8> %v2, align 1 ret ptr<u8> %v0";
    let program = instance(&function(0, &["ptr<u8>", "u8"], "ptr<u8>", store_at), Limits::default());
    let mut bytes = [0; 3];
    let mut lend =
        |index| program.call(first(), [Argument::SliceMut { bytes: &mut bytes, align: 1 }, byte(index)]);
    let stale = pointer(lend(2));
    let Err(Stop::Trap(trap)) = lend(3) else { panic!("no trap") };
    let allocation = trap.allocation.unwrap();
    assert_eq!(
        (trap.reason, trap.site.index, allocation.size, allocation.offset),
        (Reason::OutOfBounds, 2, 3, 3)
    );
    assert_eq!(bytes, [3, 0, 2]);
    assert_eq!(show(program.call(first(), [stale, byte(0)])), "Ended");
    assert_eq!(
        show(program.call(first(), [Argument::Slice { bytes: &bytes, align: 1 }, byte(0)])),
        "ReadOnly"
    );
}

#[test]
fn storage_lasts_until_a_reset() {
    let add =
        "%v1: ptr<u8> = global_addr @g0 %v2: u8 = load u8, ptr<u8> %v1, align 1 %v3: u8 = add u8 %v2, %v0
        store u8 %v3, ptr<u8> %v1, align 1 ret u8 %v3";
    let items = function(0, &["u8"], "u8", add)
        + r#"storage @g0 "sum": u8 = value u8 1, align 1, access readwrite, linkage internal"#;
    let (program, sum) = (instance(&items, Limits::default()), StorageId::from_raw(0));
    program.write_storage(sum, &[10]).unwrap();
    assert_eq!(show(program.call(first(), [byte(5)])), "15");
    assert_eq!(program.read_storage(sum), Ok(vec![Some(15)]));
    assert_eq!(program.write_storage(sum, &[1, 2]), Err(Error::StorageWrite(sum)));
    program.reset();
    assert_eq!(show(program.call(first(), [byte(5)])), "6");
}

#[test]
fn limits() {
    let endless =
        function(0, &[], "void", "%v0: ptr<u8> = alloca u8, align 1 call whale void @f0() ret void");
    let run = |limits| instance(&endless, limits).call(first(), []).unwrap_err();
    let Stop::Trap(trap) = run(Limits::default()) else { panic!("no trap") };
    assert_eq!(
        (trap.reason, trap.steps, trap.callers.len()),
        (Reason::StackOverflow, 200_000, Trap::MAX_CALLERS)
    );
    assert!(
        matches!(run(Limits { max_steps: Some(5), ..Limits::default() }), Stop::Budget(Budget::Steps(5), site) if site.index == 1)
    );
    assert!(matches!(
        run(Limits { max_memory: Some(5), ..Limits::default() }),
        Stop::Budget(Budget::Memory(5), _)
    ));

    for (flag, expected) in [(interpreter::TIMED_OUT, "TimedOut"), (interpreter::CANCELLED, "Cancelled")] {
        let outcome =
            instance(&endless, Limits::default()).call_interruptible(first(), [], &AtomicU8::new(flag));
        assert_eq!(show(outcome), expected);
    }
}

#[test]
fn the_heap_limit_counts_live_blocks() {
    let items = function(
        0,
        &[],
        "u64",
        "%v0: u64 = const u64 60 %v1: ptr<u8> = call sysv64 ptr<u8> @f1(%v0) %v2: u64 = ptrtoint ptr<u8> %v1 to u64 ret u64 %v2",
    ) + r#"declare @f1 "malloc": sysv64 (u64) -> ptr<u8>, linkage external, link_name "malloc""#;
    let program = instance(&items, Limits { max_heap: Some(100), ..Limits::default() });
    let gives_null = || show(program.call(first(), [])) == "0";
    assert_eq!([gives_null(), gives_null()], [false, true]);
    program.reset();
    assert!(!gives_null());
}

#[test]
fn an_instance_moves_between_threads() {
    let program = instance(&function(0, &[], "void", "ret void"), Limits::default());
    assert_eq!(std::thread::spawn(move || program.call(first(), [])).join().unwrap(), Ok(None));
}
