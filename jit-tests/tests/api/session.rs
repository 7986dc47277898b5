//! A program that grows.

use std::sync::Arc;

use whale::{Jit, Session};

use crate::{assert_error, c};

fn run(session: &Session, name: &str) -> Result<i32, String> {
    session.function::<(), i32>(name).unwrap().call(()).map_err(|trap| trap.reason.clone())
}

#[test]
fn callers_reach_the_latest_definition() {
    let mut session = Jit::new().import("host", || 100).session().unwrap();
    session
        .define(c(
            "int g(void), host(void); int h(void) { return 1; } int f(void) { return g() + h() + host(); }",
        ))
        .unwrap();
    assert_eq!(run(&session, "f").unwrap_err(), "function \"g\" is not defined as sysv64 () -> i32");
    session.define(c("int g(void) { return 10; }")).unwrap();
    assert_eq!(run(&session, "f"), Ok(111));
    session.define(c("int g(void) { return 20; } int h(void) { return 2; }")).unwrap();
    assert_eq!(run(&session, "f"), Ok(122));

    assert_error(session.define(c("long g(void); long k(void) { return g(); }")), "is provided as");
    assert_error(session.function::<(), i64>("k"), "defines no function \"k\"");
    session.define(c("int g(int x) { return x; }")).unwrap();
    assert!(run(&session, "f").unwrap_err().contains("is not defined as"));
    session.define(c("int g(void) { return 30; }")).unwrap();
    assert_eq!(run(&session, "f"), Ok(132));
}

#[test]
fn storage_is_shared_and_defined_once() {
    let mut session = Jit::new().session().unwrap();
    session.define(c("int total = 1; int get(void) { return total; }")).unwrap();
    let line = session.define(c("extern int total; void line(void) { total += 2; }")).unwrap();
    line.call("line", &[]).unwrap();
    assert_error(
        session.define(c("int total; int get(void) { return 0; }")),
        "storage item \"total\" already",
    );
    assert_eq!(run(&session, "get"), Ok(3));
    assert_error(line.instance(), "a part of a session");
}

#[test]
fn replaced_code_stays_while_memory_leads_to_it_and_no_longer() {
    let alive = Arc::new(());
    let token = alive.clone();
    let mut session = Jit::new().import("count", move || Arc::strong_count(&token) as i32).session().unwrap();
    session
        .define(c("void *malloc(unsigned long); const char **text; int (*code)(void);
        int start(void) { return !(text = malloc(8)); } int use(void) { return **text + code(); }"))
        .unwrap();
    let setter = |n: i32| {
        c(&format!(
            "extern const char **text; extern int (*code)(void); static int own(void) {{ return {n}; }}
        int set(void) {{ *text = \"a\", code = own; return 0; }}"
        ))
    };
    session.define(setter(1)).unwrap();
    assert_eq!((run(&session, "start"), run(&session, "set")), (Ok(0), Ok(0)));
    let mappings = || std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    let (later, before) = (setter(2), mappings());
    for _ in 0..3000 {
        session.define(&later).unwrap();
    }
    assert_eq!(run(&session, "use"), Ok(98));
    assert!(mappings() < before + 1500);
    drop(session);
    assert_eq!(Arc::strong_count(&alive), 1);
}

fn redefine_often(session: &mut Session) {
    let empty = c("int set(void) { return 0; }");
    (0..80).for_each(|_| _ = session.define(&empty).unwrap());
}

#[test]
fn a_boxed_address_keeps_its_block_and_its_code() {
    let block = "union { char *p; unsigned long n; } u = { malloc(1) }; *u.p = 'h';";
    for (set, address) in [
        (format!("{block} box = u.n | 0x7ff9ul << 48;"), "box << 16 >> 16"),
        (format!("{block} box = u.n << 3 | 1;"), "box >> 3"),
        ("box = (unsigned long)\"hi\" << 16 | 1;".into(), "box >> 16"),
    ] {
        let mut session = Jit::new().session().unwrap();
        session
            .define(c(&format!("unsigned long box; int get(void) {{ return *(char *)({address}); }}")))
            .unwrap();
        session.define(c(&format!("void *malloc(unsigned long); extern unsigned long box; int set(void) {{ {set} return 1 / !box; }}"))).unwrap();
        assert_eq!(run(&session, "set").unwrap_err(), "division by zero");
        redefine_often(&mut session);
        assert_eq!(run(&session, "get"), Ok(104), "{set}");
    }
}

#[test]
fn code_that_a_handle_kept_may_leave_pointers_to_itself() {
    let mut session = Jit::new().session().unwrap();
    session.define(c("const char *text; int get(void) { return *text; }")).unwrap();
    let line =
        session.define(c("extern const char *text; int set(void) { return !(text = \"hi\"); }")).unwrap();
    redefine_often(&mut session);
    line.call("set", &[]).unwrap();
    drop(line);
    redefine_often(&mut session);
    assert_eq!(run(&session, "get"), Ok(104));
}

#[test]
fn a_definition_that_earlier_callers_would_miss_is_refused() {
    let mut session = Jit::new().session().unwrap();
    session.define(c("double log(double); double g(double x) { return log(x); }")).unwrap();
    assert_error(session.define(c("double log(double x) { return 42; }")), "an earlier module calls \"log\"");
    session.define(c("double exp(double x) { return 42; }")).unwrap();
}

#[test]
fn a_trap_is_explained_before_its_code_goes() {
    let holder = Arc::new(std::sync::Mutex::new(None));
    let shared = holder.clone();
    let mut session =
        Jit::new().import("quit", move || drop(shared.lock().unwrap().take())).session().unwrap();
    session.define(c("void quit(void); int f(int n) { quit(); return 1 / n; }")).unwrap();
    session.define(c("int f(int); int g(int n) { return f(n) + 1; }")).unwrap();
    let g = session.function::<i32, i32>("g").unwrap();
    *holder.lock().unwrap() = Some(session);
    assert_eq!(g.call(0).unwrap_err().reason, "division by zero");
}
