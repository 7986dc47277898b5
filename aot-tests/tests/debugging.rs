//! Unwinders, gdb and perf's map see generated code. The tests with gdb need the feature `gdb`.
//!
//! For tests of the JIT, this program starts itself as the host: see [`host`].

use std::os::unix::fs::symlink;
use std::{env, fs};

use cases::{LEVELS, Workshop};
use libtest_mimic::{Arguments, Trial};
use whale::{Aot, Format, Jit, Loader, Module, Source};

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),*]
    };
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    if arguments.get(1).is_some_and(|first| first == "--host") {
        return host(&arguments[2..]);
    }
    let mut trials = trials![
        backtrace_passes_through_our_frames,
        debug_information_is_the_same_each_time,
        perf_map_names_each_function_on_one_line,
        perf_map_is_written_only_on_request,
        perf_map_follows_no_link,
    ];
    if cfg!(feature = "gdb") {
        trials.extend(trials![
            breakpoints_have_one_place,
            steps_follow_the_source,
            variables_have_the_types_of_the_source,
            long_doubles_are_shown_and_set,
            names_mean_the_innermost_variable,
            gdb_calls_functions_and_sets_variables,
            steps_lead_from_c_and_back,
            every_instruction_has_a_backtrace,
            traps_have_a_backtrace,
            inlined_calls_are_frames,
            text_ir_is_its_own_source,
            located_nodes_name_their_source,
            jit_code_has_lines_and_variables,
            jit_code_has_names_until_it_is_dropped,
        ]);
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// Runs `start` of a file in the JIT, drops the program and aborts if asked to. Prints its process id first.
fn host(arguments: &[String]) {
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    println!("{}", std::process::id());
    if has("--plant-link") {
        symlink(env::current_dir().unwrap().join("victim"), map_path(std::process::id())).unwrap();
    }
    let jit = Jit::new().optimize(false).debug(has("-g"));
    let program = jit.compile(whale::load(&arguments[0]).unwrap()).unwrap();
    println!("{}", program.function::<(), i32>("start").unwrap().call(()).unwrap());
    drop(program);
    if has("--abort") {
        std::process::abort();
    }
}

fn host_command(arguments: &str) -> String {
    format!("'{}' --host {arguments}", env::current_exe().unwrap().display())
}

const LIST: &str = r#"struct node { int value; struct node *next; };
enum colour { RED, GREEN = 5 };
struct mixed { char name[4]; double weight; unsigned low : 3, high : 7; union { int i; unsigned u; }; enum colour colour; };
const char *greeting = "hello";
int sum(struct node *node, int total) {
    static int calls = 40;
    calls++;
    for (; node; node = node->next) {
        if (node->value > 50)
            break;
        total += node->value;
    }
    return total;
}
static int weigh(struct mixed m, int n) {
    int x = 1;
    if (n) {
        int x = 2;
        n += x;
    } else {
        n = 9;
    }
    return n + x + m.low;
}
int start(void) {
    struct node third = {60, 0}, second = {20, &third}, first = {10, &second};
    struct mixed s = {"abc", 1.5, 5, 99, {3}, GREEN};
    int total = sum(&first, 1);
    total += weigh(s, 4);
    return total;
}
int main(int count, char **arguments) {
    int results[2] = {start(), 0};
    return results[count + 1];
}
"#;

/// Calls `inner` in C, through a stack check and an adapter.
const MIDDLE: &str = "int inner(int *);
int middle(int depth) {
    int local = depth;
    return depth ? middle(depth - 1) + 1 : inner(&local);
}
";

const OUTER: &str = "#include <execinfo.h>
int middle(int);
static void *caller;
int inner(int *unused) {
    void *frames[32];
    for (int count = backtrace(frames, 32); count--;)
        if (frames[count] == caller) return 0;
    return 100;
}
int main(void) {
    caller = __builtin_return_address(0);
    int depth = middle(1);
    return depth - 1;
}
";

const ODD_NAME: &str = r#"module {
  format_version 3
  semantics_version 1
  target "x86_64-whale-linux"
  datalayout { ptr=64, endian=little }
  declare @f0 "h\"älf\n1 2 x": whale (i32) -> i32, linkage internal
  declare @f1 "start": whale () -> i32, linkage internal
  fn @f0 "h\"älf\n1 2 x"(%v0 "n": i32) -> i32, entry %b0 {
  %b0 "entry":
    %v1: i32 = const i32 2
    %v2: i32 = sdiv i32 %v0, %v1
    ret i32 %v2
  }
  fn @f1 "start"() -> i32, entry %b1 {
  %b1 "entry":
    %v3: i32 = const i32 84
    %v4: i32 = call whale i32 @f0(%v3)
    ret i32 %v4
  }
}
"#;

/// Writes a file, and reads it under that name.
fn module(shop: &Workshop, name: &str, text: &str) -> Module {
    let format = Format::of(&shop.write(name, text)).unwrap();
    Loader::new().parse(&[Source::new(name, format, text)]).unwrap().verify().unwrap()
}

fn debuggable(optimize: bool) -> Aot {
    Aot::new().optimize(optimize).debug(true)
}

/// A workshop that holds `program`.
fn linked(aot: Aot, name: &str, text: &str) -> Workshop {
    let shop = Workshop::default();
    shop.write("ours.o", aot.compile(module(&shop, name, text)).unwrap());
    shop.write("outer.c", if text == MIDDLE { OUTER } else { "" });
    shop.cc("-g outer.c ours.o -o program");
    shop
}

/// Checks that what gdb prints holds each line of `expected`, in order, and gives it.
#[track_caller]
fn check(shop: &Workshop, program: &str, commands: &str, expected: &str) -> String {
    shop.write("commands", commands.replace("; ", "\n"));
    let process = shop.shell(&format!("gdb -nx -batch -x commands --args {program} 2>&1"));
    assert!(process.status == 0 && !process.out.contains("Internal error"), "{}", process.out);
    expected.lines().map(str::trim).fold(&*process.out, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing in:\n{}", process.out)).1
    });
    process.out
}

/// The numbers of the source lines that gdb showed.
fn lines_shown(output: &str) -> Vec<u32> {
    output.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect()
}

fn backtrace_passes_through_our_frames() {
    for aot in [Aot::new(), debuggable(false)] {
        let shop = linked(aot, "middle.c", MIDDLE);
        shop.cc("-shared -Wl,-z,text ours.o -o libours.so");
        for way in ["ours.o -pie", "ours.o -no-pie", "ours.o -static", "./libours.so"] {
            shop.cc(&format!("outer.c {way} -o program"));
            shop.shell("./program").success();
        }
    }
}

fn debug_information_is_the_same_each_time() {
    for optimize in LEVELS {
        let compile = || debuggable(optimize).compile(module(&Workshop::default(), "list.c", LIST)).unwrap();
        assert!(compile() == compile());
    }
}

fn map_path(process: impl std::fmt::Display) -> String {
    format!("/tmp/perf-{process}.map")
}

/// Runs the host, and takes the map that it left.
fn perf_map(shop: &Workshop, variables: &str, flag: &str) -> Option<String> {
    shop.write("odd.wir", ODD_NAME);
    let command = host_command(&format!("odd.wir {flag}"));
    let output =
        shop.shell(&format!("env -u PERF_BUILDID_DIR -u WHALE_PERF_MAP {variables} {command}")).success();
    let path = map_path(output.strip_suffix("\n42\n").unwrap());
    let map = fs::read_to_string(&path).ok()?;
    fs::remove_file(path).unwrap();
    Some(map)
}

fn perf_map_names_each_function_on_one_line() {
    for variables in ["WHALE_PERF_MAP=1", "PERF_BUILDID_DIR=."] {
        let map = perf_map(&Workshop::default(), variables, "").unwrap();
        let name = |line| {
            let [start, size, name] = str::splitn(line, 3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{map}")
            };
            assert!([start, size].iter().all(|number| u64::from_str_radix(number, 16).unwrap() > 0));
            name
        };
        assert_eq!(map.lines().map(name).collect::<Vec<_>>()[..2], ["h\"älf\\n1 2 x", "start"]);
    }
}

fn perf_map_is_written_only_on_request() {
    assert_eq!(perf_map(&Workshop::default(), "", "-g"), None);
}

fn perf_map_follows_no_link() {
    let shop = Workshop::default();
    shop.write("victim", "untouched");
    assert_eq!(perf_map(&shop, "WHALE_PERF_MAP=1", "--plant-link").unwrap(), "untouched");
}

fn breakpoints_have_one_place() {
    let commands =
        "break main; break sum; break list.c:10; break list.c:8; run; continue; continue; continue";
    let output = check(&linked(debuggable(false), "list.c", LIST), "program", commands, "main (count=1,");
    assert_eq!(lines_shown(&output), [33, 7, 8, 10], "{output}");
    assert!(!output.contains("locations"), "{output}");
    let shop = linked(debuggable(true), "list.c", LIST);
    check(&shop, "program", "break main; run; continue", "Breakpoint 1 at\n file list.c\n main (\n exited");
}

fn steps_follow_the_source() {
    let shop = linked(debuggable(false), "list.c", LIST);
    let output = check(&shop, "program", &format!("break start; run{}", "; step".repeat(22)), "");
    let expected = [26, 27, 28, 7, 8, 9, 11, 8, 9, 11, 8, 9, 10, 13, 29, 16, 17, 18, 19, 23, 30, 34];
    assert_eq!(lines_shown(&output)[..expected.len()], expected, "{output}");
    let output =
        check(&shop, "program", "break start; run; next; next; next; step; finish", "returned is $1 = 12");
    assert_eq!(lines_shown(&output), [26, 27, 28, 29, 16, 29], "{output}");
}

fn variables_have_the_types_of_the_source() {
    check(
        &linked(debuggable(false), "list.c", LIST),
        "program",
        "break sum; run; print node->next->value; print calls; print greeting; up; print s; whatis sum",
        r#"total=1) at list.c:7
           $1 = 20
           $2 = 40
           "hello"
           $4 = {name = "abc", weight = 1.5, low = 5, high = 99, {i = 3, u = 3}, colour = GREEN}
           type = int (struct node *, int)"#,
    );
}

fn long_doubles_are_shown_and_set() {
    let source =
        "long double twice(long double x) {\n  return 2 * x;\n}\nint main(void) { return twice(1.25) < 0; }";
    let commands = "tbreak twice; run; whatis x; set var x = 3; print x; finish";
    let expected = "twice (x=1.25)\n type = long double\n $1 = 3\n Cannot determine contents";
    check(&linked(debuggable(false), "twice.c", source), "program", commands, expected);
}

fn names_mean_the_innermost_variable() {
    let commands = "break list.c:19; run; print x; next; print x; print m.high";
    check(
        &linked(debuggable(false), "list.c", LIST),
        "program",
        commands,
        "n=4)\n $1 = 2\n $2 = 1\n $3 = 99",
    );
}

fn gdb_calls_functions_and_sets_variables() {
    let commands = "tbreak sum; run; print sum(0, 8); set var total = 100; finish";
    check(&linked(debuggable(false), "list.c", LIST), "program", commands, "$1 = 8\n returned is $2 = 130");
}

fn steps_lead_from_c_and_back() {
    let shop = linked(debuggable(false), "middle.c", MIDDLE);
    let output = check(&shop, "program", "break outer.c:12; run; step; next; next", "middle (depth=1)");
    assert_eq!(lines_shown(&output), [12, 3, 4, 13], "{output}");
}

/// Goes through prologues, epilogues, adapters and the runtime's stubs.
fn every_instruction_has_a_backtrace() {
    for aot in [Aot::new(), debuggable(false)] {
        let shop = linked(aot, "middle.c", MIDDLE);
        // The first call sets the runtime up, which takes long.
        let commands = "break outer.c:12; run; call (void)((int (*)(int))middle)(0); \
                        while $pc != inner; stepi; backtrace -1; end; finish; \
                        while !$_caller_is(\"main\", 0); backtrace -1; stepi; end";
        let output = check(&shop, "program", commands, "");
        let outermost: Vec<_> = output.lines().filter(|line| line.starts_with('#')).collect();
        assert!(outermost.len() > 50, "{output}");
        assert!(outermost.iter().all(|frame| frame.contains(" main () at outer.c:12")), "{output}");
    }
}

fn traps_have_a_backtrace() {
    for optimize in LEVELS {
        let shop = linked(debuggable(optimize), "list.c", LIST);
        check(
            &shop,
            "program",
            "break whale_trap; run; backtrace",
            "#0\n whale_trap\n in main (\n at list.c:34",
        );
    }
    let shop = linked(Aot::new(), "list.c", LIST);
    check(&shop, "program", "break whale_trap; run; backtrace", "#0\n whale_trap\n in main ()");
    let shop = linked(debuggable(false), "deep.c", "int main(void) {\n  return main() + 1;\n}\n");
    check(&shop, "program", "break whale_trap; run; backtrace 2", "#1\n in main () at deep.c:1");
}

fn inlined_calls_are_frames() {
    let source = "static int divide(int a, int b) {\n  return a / b;\n}\n\
                  int main(int count, char **arguments) {\n  return divide(7, count - 1);\n}\n";
    let shop = linked(debuggable(true), "inline.c", source);
    let commands = "break whale_trap; run; backtrace; up; info frame";
    check(
        &shop,
        "program",
        commands,
        "#1\n divide () at inline.c:2\n #2  main (\n at inline.c:5\n inlined into frame 2",
    );
}

fn text_ir_is_its_own_source() {
    let shop = linked(debuggable(false).entry("start").executable(true), "odd.wir", ODD_NAME);
    check(
        &shop,
        "program",
        "break odd.wir:11; run; backtrace",
        "älf\n (n=84) at odd.wir:11\n start () at odd.wir:17",
    );
}

fn located_nodes_name_their_source() {
    let int = r#"{"Int": {"bits": 32, "signed": true}}"#;
    let located = |line: u32, statement: &str| {
        let source = format!(
            r#""file": "main.wave", "line": {line}, "column": 1, "end_line": {line}, "end_column": 2"#
        );
        format!(
            r#"{{"Located": {{"annotation": {{"id": {line}, "source": {{{source}}}}}, "statement": {statement}}}}}"#
        )
    };
    let point = format!(r#"{{"Struct": {{"fields": [{{"name": "x", "ty": {int}}}]}}}}"#);
    let (x, seven) = (
        format!(r#"{{"Field": {{"base": {{"Var": "p"}}, "layout": {point}, "name": "x"}}}}"#),
        r#"{"Lit": {"Int": {"bits": 32, "signed": true, "value": "7"}}}"#,
    );
    let body = [
        located(1, &format!(r#"{{"VarDecl": {{"name": "p", "ty": {point}}}}}"#)),
        located(2, &format!(r#"{{"Store": {{"place": {x}, "value": {seven}}}}}"#)),
        located(3, &format!(r#"{{"Return": {x}}}"#)),
    ];
    let json = format!(
        r#"{{"format_version": 5, "semantics_version": 1, "features": [], "program": {{"declarations": [], "globals": [],
            "functions": [{{"name": "main", "convention": "Whale", "linkage": "Internal", "parameters": [],
            "return_type": {int}, "body": [{}]}}]}}}}"#,
        body.join(",")
    );
    let shop = linked(debuggable(false).executable(true), "main.json", &json);
    shop.write("main.wave", "var p\np.x = 7\nreturn p.x\n");
    let commands = "break main; break main.wave:3; run; continue; print p";
    check(&shop, "program", commands, "Breakpoint 1, main () at main.wave:1\n return p.x\n $1 = {x = 7}");
}

fn jit_code_has_lines_and_variables() {
    let shop = Workshop::default();
    shop.write("list.c", LIST);
    let commands = "set breakpoint pending on; break list.c:7; run; backtrace; print *node; print greeting; \
                    finish; next; step; print &greeting";
    let expected =
        "in start () at list.c:28\n value = 10\n \"hello\"\n returned is $3 = 31\n n=4) at list.c:16";
    check(&shop, &host_command("list.c -g"), commands, expected);
}

fn jit_code_has_names_until_it_is_dropped() {
    let shop = Workshop::default();
    shop.write("list.c", LIST);
    let commands = "set breakpoint pending on; break weigh; run; backtrace; set $weigh = $pc; continue; \
                    info symbol $weigh";
    let expected = "#0\n in weigh ()\n in start ()\n debugging::host\n SIGABRT\n No symbol matches";
    check(&shop, &host_command("list.c --abort"), commands, expected);
}
