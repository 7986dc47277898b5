//! Several units in one module.

use frontend_c::{Error, Options};

use crate::compile_files;

fn link(first: &str, second: &str) -> Result<ir::Module, Error> {
    compile_files(&[("a.c", first.as_bytes()), ("b.c", second.as_bytes())], &Options::default())
}

#[test]
fn statics_stay_apart_and_externals_join() {
    let module = link(
        "static int own(void) { return 1; } int shared; extern int table[]; int g();
         int f(void) { return own() + g(1L) + table[1]; }",
        "int own(void) { return 2; } int shared = 3, table[2]; int g(int n) { return own() + shared; }",
    )
    .unwrap();
    let mut symbols: Vec<_> =
        module.declarations.entries().iter().map(|it| it.link_name.as_deref()).collect();
    symbols.sort();
    assert_eq!(symbols, [None, Some("f"), Some("g"), Some("own")]);
    assert_eq!((module.functions.len(), module.storage.len()), (4, 2));
    assert!(
        module.storage.entries().iter().all(|item| matches!(item.initializer, ir::Initializer::Image(_)))
    );
}

#[test]
fn clashes_name_both_places() {
    let message = |first, second| link(first, second).unwrap_err().to_string();
    assert_eq!(message("int x = 1;", "\nint x = 1;"), "b.c:2:5: `x` is defined twice; the first is at a.c:1");
    assert_eq!(
        message("int x;", "void x(void) {}"),
        "b.c:1:6: `x` is both a function and a variable; the other is at a.c:1"
    );
}

#[test]
fn the_allocator_keeps_its_true_signature() {
    let module =
        link("char *malloc(); char *f(void) { return malloc(3); }", "void g(void *p) { free(p); }").unwrap();
    let tracked: Vec<_> = module.declarations.entries().iter().filter_map(ir::TrackedImport::of).collect();
    assert_eq!(tracked, [ir::TrackedImport::Malloc, ir::TrackedImport::Free]);
}
