//! The checked C library, as a host meets it.

use std::sync::{Arc, OnceLock};

use whale::{Cause, Error, Jit, Program, Value};

use crate::{assert_error, c, engines, refusals};

#[test]
fn the_safe_api_has_what_touches_only_checked_memory() {
    let module = c("#include <stdlib.h>\n#include <string.h>
        long parse(void) { return strtol(strchr(strdup(\"a=12\"), '=') + 1, 0, 10); }");
    for program in engines!(module) {
        assert_eq!(program.call("parse", &[]).unwrap(), Value::I64(12));
    }
    for call in ["strtok(0, \"\")", "getenv(\"\")", "puts(\"\")", "sprintf(0, \"\")", "longjmp(0, 1)"] {
        for refusal in refusals(&c(&format!("void f(void) {{ {call}; }}"))) {
            assert_error(refusal, "unresolved import");
        }
    }
}

#[test]
fn a_caller_that_zeroes_unset_bytes_is_spared_their_checks() {
    let function = |id, name, flag| {
        format!(
            r#"declare @f{id} "{name}": whale () -> u64, linkage internal
            fn @f{id} "{name}"() -> u64, entry %b0{flag} {{ %b0 "entry":
            %v0: u64 = const u64 4096 %v1: u64 = const u64 1
            %v2: ptr<u8> = call sysv64 ptr<u8> @f0(%v0, %v1) uninit u8, ptr<u8> %v2, align 1
            %v3: u64 = call sysv64 u64 @f1(%v2) ret u64 %v3 }}"#
        )
    };
    let module = whale::from_wir(&format!(
        r#"module {{ format_version 9 semantics_version 1 target "x86_64-whale-linux"
        datalayout {{ ptr=64, endian=little }} extension c
        declare @f0 "calloc": sysv64 (u64, u64) -> ptr<u8>, linkage external, link_name "calloc"
        declare @f1 "strlen": sysv64 (ptr<u8>) -> u64, linkage external, link_name "strlen"
        {} {} }}"#,
        function(2, "strict", ""),
        function(3, "lenient", ", zero_unset"),
    ));
    for program in engines!(module.unwrap(), entry("strict").entry("lenient")) {
        assert_error(program.call("strict", &[]), "uninitialized byte");
        assert_eq!(program.call("lenient", &[]).unwrap(), Value::U64(0));
    }
}

#[test]
fn longjmp_never_leaves_a_host_function() {
    let module = c("#include <setjmp.h>
        int host(void); static jmp_buf target;
        int outer(void) { return setjmp(target) ? -1 : host(); }
        void inner(void) { longjmp(target, 1); }");
    let shared = Arc::new(OnceLock::<Program>::new());
    let program = Arc::downgrade(&shared);
    let host = move || match program.upgrade().unwrap().get().unwrap().call("inner", &[]) {
        Err(Error::Trap(trap)) => i32::from(trap.cause == Cause::JumpOverHost),
        _ => 0,
    };
    // SAFETY: the program uses only `setjmp` and `longjmp`, which are checked.
    let jit = unsafe { Jit::new().import("host", host).process_symbols() };
    let program = shared.get_or_init(|| jit.compile(&module).unwrap());
    assert_eq!(program.call("outer", &[]).unwrap(), Value::I32(1));
}
