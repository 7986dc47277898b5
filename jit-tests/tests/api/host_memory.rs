//! Closures that take and give a program's memory.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use whale::{Cause, Jit, Pointer, Program, Value};

use crate::{assert_error, c, engines};

const LIBRARY: &str =
    "typedef unsigned long size; void *malloc(size); void free(void *); size strlen(const char *);";

fn with_library(source: &str) -> whale::Module {
    c(&format!("{LIBRARY}{source}"))
}

#[track_caller]
fn trap(program: &Program, function: &str) -> whale::Trap {
    program.call(function, &[]).unwrap_err().trap().unwrap().clone()
}

#[test]
fn text_and_slices_are_checked_before_the_closure_runs() {
    let module = with_library(
        r#"void print(const char *, size); void put(const unsigned char *); long sum(const int *, size);
        long good(void) {
            char changing[] = "grüß"; int numbers[] = {1, 2, 3};
            print("one", 3), print(changing, 6), print(0, 0), put((unsigned char *)changing);
            return sum(numbers, 3);
        }
        void too_long(void) { print("one", 5); }
        void huge(void) { int one = 1; sum(&one, 1ul << 62); }
        void null(void) { print(0, 1); }
        void forged(void) { print((char *)0x10000000, 1); }
        void unset(void) { char half[2]; half[0] = 'a'; print(half, 2); }
        void freed(void) { char *block = malloc(1); *block = 'a'; free(block); print(block, 1); }
        void open(void) { unsigned char letters[] = {1, 2}; put(letters); }
        void split(void) { print("ü", 1); }"#,
    );
    let log = Arc::new(Mutex::new(Vec::new()));
    let (printed, put) = (log.clone(), log.clone());
    let print = move |text: &str| printed.lock().unwrap().push(text.to_owned());
    let put = move |text: &CStr| put.lock().unwrap().push(text.to_string_lossy().into());
    let sum = |numbers: &[i32]| numbers.iter().map(|&it| i64::from(it)).sum::<i64>();
    for program in
        engines!(&module, import("print", print.clone()).import("put", put.clone()).import("sum", sum))
    {
        assert_eq!(program.call("good", &[]).unwrap(), Value::I64(6));
        for (function, cause) in [
            ("too_long", Cause::OutOfBounds),
            ("huge", Cause::OutOfBounds),
            ("null", Cause::NullPointer),
            ("forged", Cause::RawPointer),
            ("unset", Cause::Uninitialized),
            ("freed", Cause::LifetimeEnded),
            ("open", Cause::OutOfBounds),
            ("split", Cause::Host),
        ] {
            let trap = trap(&program, function);
            assert_eq!((trap.cause, trap.function.as_str()), (cause, function));
        }
        assert_eq!(std::mem::take(&mut *log.lock().unwrap()), ["one", "grüß", "", "grüß"]);
    }
    assert_error(Jit::new().import("print", |_: &CStr| {}).entry("null").compile(&module), "is provided as");
}

#[test]
fn a_mutable_slice_is_written_back_and_counts_as_set() {
    let module = with_library(
        "void fill(short *, size);
        int good(void) { short cells[3]; cells[0] = 5; fill(cells, 2); return cells[0] * 10 + cells[1]; }
        int past(void) { short cells[3]; fill(cells, 2); return cells[2]; }
        void constant(void) { static const short cells[1]; fill((short *)cells, 1); }",
    );
    for program in
        engines!(module, import("fill", |cells: &mut [i16]| cells.iter_mut().for_each(|it| *it += 1)))
    {
        assert_eq!(program.call("good", &[]).unwrap(), Value::I32(61));
        assert_eq!(trap(&program, "past").cause, Cause::Uninitialized);
        assert_eq!(trap(&program, "constant").cause, Cause::PermissionDenied);
    }
}

#[test]
fn an_error_is_a_trap_with_its_message() {
    let module = with_library(
        r#"long parse(const char *, size);
        long good(void) { return parse("-12", 3); }
        long bad(void) { return parse("x", 1); }"#,
    );
    for program in engines!(module, import("parse", |text: &str| text.parse::<i64>())) {
        assert_eq!(program.call("good", &[]).unwrap(), Value::I64(-12));
        let trap = trap(&program, "bad");
        assert_eq!((trap.cause, trap.reason.as_str()), (Cause::Host, "invalid digit found in string"));
        assert_eq!(trap.source.as_ref().unwrap().line, 3);
    }
}

#[test]
fn strings_and_buffers_come_back_on_the_heap() {
    let module = with_library(
        "struct squares { int *items; size count; };
        char *repeat(char, int); struct squares squares(int);
        size text(void) { char *it = repeat('a', 3); size len = strlen(it); free(it); return len; }
        int none(void) { return !repeat('a', -1); }
        void nul(void) { repeat(0, 1); }
        int last(void) { struct squares it = squares(4); int last = it.items[it.count - 1]; free(it.items); return last; }
        int past(void) { return squares(4).items[4]; }",
    );
    let repeat = |letter: i8, count: i32| {
        usize::try_from(count).ok().map(|n| char::from(letter as u8).to_string().repeat(n))
    };
    let squares = |count: i32| (0..count).map(|it| it * it).collect::<Vec<_>>();
    for program in engines!(module, import("repeat", repeat).import("squares", squares)) {
        let results = ["text", "none", "last"].map(|name| program.call(name, &[]).unwrap());
        assert_eq!(results, [Value::U64(3), Value::I32(1), Value::I32(9)]);
        assert_eq!(trap(&program, "nul").reason, "the host's string has a NUL in it");
        assert_eq!(trap(&program, "past").cause, Cause::OutOfBounds);
    }
}

#[test]
fn a_closure_calls_back_and_its_arguments_do_not_change_under_it() {
    let module = with_library(
        r#"char *kept; void visit(const char *, size); void edit(char *, size); void *second(void *, void *);
        void spoil(void) { kept[0] = -1; free(kept); }
        static void make(void) { kept = malloc(1), *kept = 'a'; }
        void reads(void) { make(), visit(kept, 1); }
        void writes(void) { make(), edit(kept, 1); }
        int picks(void) { int a = 1, b = 2; return *(int *)second(&a, &b); }"#,
    );
    let visit = |program: &Program, text: &str| program.call("spoil", &[]).map(|_| assert_eq!(text, "a"));
    let edit = |program: &Program, _: &mut [u8]| program.call("spoil", &[]).map(drop);
    let second = |_: Pointer, second: Pointer| second;
    for program in engines!(module, import("visit", visit).import("edit", edit).import("second", second)) {
        program.call("reads", &[]).unwrap();
        assert_eq!(trap(&program, "writes").cause, Cause::LifetimeEnded);
        assert_eq!(program.call("picks", &[]).unwrap(), Value::I32(2));
    }
}

#[test]
fn a_pointer_that_a_closure_keeps_ends_with_its_target() {
    let kept = Arc::new(Mutex::new(Pointer::NULL));
    let (keeps, gives) = (kept.clone(), kept.clone());
    let (keep, give) =
        (move |it: Pointer| *keeps.lock().unwrap() = it, move || gives.lock().unwrap().clone());
    let module = c(
        "void keep(int *); int *give(void); void lend(int *it) { keep(it); } int use(void) { return *give(); }",
    );
    let programs = engines!(module, import("keep", keep.clone()).import("give", give.clone()));
    for (index, program) in programs.iter().enumerate() {
        program.function::<&[i32], ()>("lend").unwrap().call(&[1]).unwrap();
        assert_eq!(trap(program, "use").cause, Cause::LifetimeEnded);
        assert_error(program.read::<i32>(&kept.lock().unwrap()), "lifetime has ended");
        assert_eq!(trap(&programs[(index + 1) % 3], "use").cause, Cause::Host);
    }
}

#[test]
fn endless_calls_through_the_host_overflow_the_stack() {
    let depth = Arc::new(AtomicU32::new(0));
    let counted = depth.clone();
    let again = move |program: &Program| {
        counted.fetch_add(1, Ordering::Relaxed);
        program.function::<(), ()>("f").unwrap().call(()).map_err(|trap| trap.reason.clone())
    };
    for program in engines!(c("void again(void); void f(void) { again(); }"), import("again", again.clone()))
    {
        assert_eq!(trap(&program, "f").reason, "stack overflow");
        assert!(depth.swap(0, Ordering::Relaxed) > 10);
    }
}
