//! The checked C library among other objects, and against the system's headers.

use std::fmt::Write;

use cases::{LEVELS, Workshop};
use whale::Aot;
use whale::ir::LibraryFunction;
use whale::ir::library::{Amount, Role};

use crate::compile;

const HEADERS: &str = "assert ctype dirent errno fcntl inttypes locale malloc math poll pthread semaphore setjmp threads stdio
    stdlib string strings sys/mman sys/random sys/resource sys/socket sys/stat sys/time sys/wait syslog time ucontext unistd utime";

fn includes() -> String {
    let lines = HEADERS.split_whitespace().map(|header| format!("#include <{header}.h>\n"));
    format!("#define _GNU_SOURCE\n{}", lines.collect::<String>())
}

/// Each name that the headers declare, as a C program imports it, is recognised as its row.
#[test]
fn the_table_has_the_signatures_of_the_headers() {
    let shop = Workshop::default();
    shop.write("headers.c", includes());
    let declared = shop.shell("cc -E -P headers.c").success();
    let is_declared =
        |name: &str| [" ", "*", "\n"].iter().any(|before| declared.contains(&format!("{before}{name} (")));
    let mut source = includes() + "void (*all[])(void) = {\n";
    let (mut count, mut lacking) = (0, Vec::new());
    for (name, function) in LibraryFunction::all() {
        assert_eq!(LibraryFunction::named(name), Some(function), "`{name}` has two rows");
        if is_declared(name) {
            count += 1;
            writeln!(source, "(void (*)(void)){name},").unwrap();
        } else {
            lacking.push(name);
        }
    }
    // The others are what macros and redirections lead to.
    assert!(lacking.iter().all(|name| name.starts_with("__") || *name == "sigsetjmp"), "{lacking:?}");
    let module = whale::from_c(&(source + "};")).unwrap();
    assert!(module.declarations.len() > count / 2);
    for import in module.declarations.entries() {
        assert!(LibraryFunction::of(import).is_some(), "{} is {}", import.name, import.signature);
    }
}

#[test]
fn the_table_has_the_sizes_of_the_headers() {
    let mut source = includes();
    for (name, position, ty) in [
        ("stat", 1, "struct stat"),
        ("getrusage", 1, "struct rusage"),
        ("fgetpos", 1, "fpos_t"),
        ("clock_gettime", 1, "struct timespec"),
        ("gettimeofday", 0, "struct timeval"),
        ("setitimer", 1, "struct itimerval"),
        ("utime", 1, "struct utimbuf"),
        ("localtime_r", 1, "struct tm"),
        ("strftime", 3, "struct tm"),
        ("poll", 0, "struct pollfd"),
        ("tmpnam", 0, "char[L_tmpnam]"),
        ("pthread_attr_init", 0, "pthread_attr_t"),
        ("pthread_mutex_lock", 0, "pthread_mutex_t"),
        ("pthread_mutex_init", 1, "pthread_mutexattr_t"),
        ("pthread_cond_wait", 0, "pthread_cond_t"),
        ("pthread_rwlock_init", 0, "pthread_rwlock_t"),
        ("pthread_rwlock_init", 1, "pthread_rwlockattr_t"),
        ("pthread_barrier_wait", 0, "pthread_barrier_t"),
        ("sem_init", 0, "sem_t"),
    ] {
        let size = match LibraryFunction::named(name).unwrap().roles().nth(position).unwrap() {
            Role::Locks(size) | Role::Updates(Amount::Each(_, size)) => size.into(),
            Role::Reads(Amount::Bytes(size))
            | Role::Moves(Amount::Bytes(size))
            | Role::Updates(Amount::Bytes(size))
            | Role::Writes(Amount::Bytes(size), _) => size,
            other => panic!("`{name}` has no size in {other:?}"),
        };
        writeln!(source, "_Static_assert(sizeof({ty}) == {size}, \"{name}\");").unwrap();
    }
    let shop = Workshop::default();
    shop.write("sizes.c", source + "_Static_assert(sizeof(jmp_buf) == 200, \"setjmp\");");
    shop.cc("-fsyntax-only sizes.c");
}

#[test]
fn a_definition_in_another_object_wins() {
    const OWN: &str = "unsigned long strlen(const char *text) { return 40; }
        int printf(const char *format, ...) { return *format; }";
    const CLIENT: &str = "unsigned long strlen(const char *); int printf(const char *, ...);
        int main(void) { char bare[1] = {2}; return strlen(bare) + printf(bare); }";
    let shop = Workshop::default();
    for optimize in LEVELS {
        compile(&shop, "own.o", &Aot::new().optimize(optimize), OWN);
        compile(&shop, "client.o", &Aot::new().optimize(optimize), CLIENT);
        shop.cc("client.o own.o -o both");
        assert_eq!(shop.shell("./both").status, 42);
    }
}

#[test]
fn either_side_may_jump_to_the_other() {
    const CATCHER: &str = "#include <setjmp.h>
        void fail(jmp_buf, int);
        int main(void) { jmp_buf target; int code = setjmp(target); if (code < 3) fail(target, code); return code; }";
    const THROWER: &str = "#include <setjmp.h>
        void fail(jmp_buf target, int code) { longjmp(target, code + 1); }";
    let shop = Workshop::default();
    for (ours, theirs) in [(CATCHER, THROWER), (THROWER, CATCHER)] {
        compile(&shop, "ours.o", &Aot::new(), ours);
        shop.write("theirs.c", theirs);
        shop.cc("ours.o theirs.c -o both");
        assert_eq!(shop.shell("./both").status, 3);
    }
}
