//! What a trap tells.

use cases::Workshop;
use whale::{Cause, Frame};

use crate::engines;

#[test]
fn a_trap_names_its_place_its_callers_and_its_allocation() {
    let shop = Workshop::default();
    let source = "static int get(int *p, int i) {\n  return p[i];\n}\nstatic int middle(int *p, int i) { return get(p, i) + 1; }\n\
                  int outer(int i) {\n  int numbers[3] = {0};\n  return middle(numbers, i);\n}\n";
    let module = whale::load(shop.write("deep.c", source)).unwrap();
    let traps =
        engines!(module).map(|program| program.function::<i32, i32>("outer").unwrap().call(3).unwrap_err());
    let line = |frame: &Frame| (frame.function.clone(), frame.source.as_ref().unwrap().line);
    for trap in &traps {
        assert_eq!(
            (trap.cause, &*trap.function, trap.source.as_ref().unwrap().line),
            (Cause::OutOfBounds, "get", 2)
        );
        assert_eq!(
            trap.callers.iter().map(line).collect::<Vec<_>>(),
            [("middle".into(), 4), ("outer".into(), 7)]
        );
        let allocation = trap.allocation.as_ref().unwrap();
        assert_eq!((allocation.size, allocation.offset), (12, 12));
        assert_eq!(allocation.made.as_ref().map(line), Some(("outer".into(), 6)));
        assert_eq!(trap.to_string(), traps[0].to_string());
        assert!(trap.to_string().starts_with(&format!("trap at {}: {}\n", trap.site, trap.reason)));
        assert!(format!("{trap:#}").contains("| return p[i];") && !trap.to_string().contains("return"));
    }
}

#[test]
fn a_trap_tells_where_a_block_was_freed() {
    let shop = Workshop::default();
    let source = "void *malloc(unsigned long), free(void *); int *volatile other;\nint get(int later) {\n\
                  int *volatile p = malloc(8);\nfree(p);\nwhile (later--) free(other = malloc(8));\nreturn p[1];\n}\n";
    for program in engines!(whale::load(shop.write("freed.c", source)).unwrap()) {
        for later in [0, 100] {
            let trap = program.function::<i32, i32>("get").unwrap().call(later).unwrap_err();
            let allocation = trap.allocation.as_ref().unwrap();
            let line = |frame: &Option<Frame>| frame.as_ref().map(|it| it.source.as_ref().unwrap().line);
            assert_eq!((line(&allocation.made), line(&allocation.freed)), (Some(3), Some(4)));
            assert!(trap.to_string().contains("\n  freed by get at "), "{trap}");
        }
    }
}

#[test]
fn an_explicit_trap_gives_its_own_text() {
    let module = cases::wir(
        r#"declare @f7 "stop": whale () -> void, linkage internal
        fn @f7 "stop"() -> void, entry %b3 { %b3 "entry": trap reason="a \"b\"\n" }"#,
    );
    for program in engines!(module) {
        let trap = program.function::<(), ()>("stop").unwrap().call(()).unwrap_err();
        assert_eq!((trap.cause, &*trap.reason), (Cause::Explicit, "a \"b\"\n"));
        assert_eq!(trap.to_string().lines().next(), Some(r#"trap at @f7 %b3 instruction 0: "a \"b\"\n""#));
    }
}
