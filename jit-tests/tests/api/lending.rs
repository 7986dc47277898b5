//! Slices that the host lends, and pointers that programs return.

use whale::{Cause, Jit, Pointer, Value};

use crate::{assert_error, c, engines};

#[test]
fn a_slice_has_exactly_its_bounds_and_rights() {
    let module = c("void fill(int *to, long n) { for (long i = 0; i < n; i++) to[i] = 7; }
                    int get(const int *from, long i) { return from[i]; }");
    for program in engines!(module) {
        let fill = program.function::<(&mut [i32], i64), ()>("fill").unwrap();
        let mut numbers = vec![0; 5];
        fill.call((&mut numbers, 1)).unwrap();
        let trap = fill.call((&mut numbers[2..4], 3)).unwrap_err();
        assert_eq!((trap.cause, &numbers[..]), (Cause::OutOfBounds, &[7, 0, 7, 7, 0][..]));
        assert_eq!(
            trap.allocation.as_ref().map(|it| (it.size, it.offset, it.made.is_none())),
            Some((8, 8, true))
        );

        let get = program.function::<(&[i32], i64), i32>("get").unwrap();
        assert_eq!(get.call((&numbers[1..], 1)), Ok(7));
        assert_eq!(get.call((&numbers[1..], -1)).unwrap_err().cause, Cause::OutOfBounds);
        assert_eq!(get.call((&[], 0)).unwrap_err().cause, Cause::OutOfBounds);

        let fill_shared = program.function::<(&[i32], i64), ()>("fill").unwrap();
        assert_eq!(fill_shared.call((&numbers[1..], 1)).unwrap_err().cause, Cause::PermissionDenied);
        assert_eq!(numbers[1], 0);
        assert_eq!(
            program.untyped("get").unwrap().call_with(vec![numbers[..].into(), 0i64.into()]).unwrap(),
            Value::I32(7)
        );
    }
}

#[test]
fn arrays_are_lent_too_and_elements_are_checked() {
    let module = cases::wir(
        r#"declare @f0 "corner": whale (ptr<array<f32, 2>>) -> f32, linkage internal
        fn @f0 "corner"(%v0 "rows": ptr<array<f32, 2>>) -> f32, entry %b0 { %b0 "entry":
        %v1: i32 = const i32 1 %v2: ptr<f32> = gep %v0, %v1, %v1 %v3: f32 = load f32, ptr<f32> %v2, align 4 ret f32 %v3 }"#,
    );
    for program in engines!(module) {
        assert_eq!(
            program.function::<&[[f32; 2]], f32>("corner").unwrap().call(&[[1.0, 2.0], [3.0, 4.0]]),
            Ok(4.0)
        );
        assert_error(program.function::<&[f64], f32>("corner"), "it is not");
    }
}

#[test]
fn a_loan_ends_with_its_call() {
    let module = c("void free(void *); static int *kept; static unsigned long address;
                    int *keep(int *p) { address = (unsigned long)p; return kept = p; }
                    void poke_kept(void) { *kept = 1; }
                    void poke_address(void) { *(int *)address = 1; }
                    void poke(int *p) { *p = 1; }
                    void release(int *p) { free(p); }");
    for program in engines!(module) {
        let mut numbers = [0];
        let returned = program.function::<&mut [i32], Pointer>("keep").unwrap().call(&mut numbers).unwrap();
        let cause =
            |name, arguments: &[Value]| program.call(name, arguments).unwrap_err().trap().unwrap().cause;
        assert_eq!(cause("poke_kept", &[]), Cause::LifetimeEnded);
        assert_eq!(cause("poke", &[returned.into()]), Cause::LifetimeEnded);
        assert_eq!(cause("poke_address", &[]), Cause::RawPointer);
        let release = program.function::<&mut [i32], ()>("release").unwrap();
        assert_eq!(release.call(&mut numbers).unwrap_err().cause, Cause::NotHeapBlock);
        assert_eq!(numbers, [0]);
    }
}

#[test]
fn bytes_without_a_value_come_back_as_zeros() {
    let module = c("void *malloc(unsigned long), *memcpy(void *, const void *, unsigned long), free(void *);
                    void put(void *to) {
                        long *old = malloc(8); *old = -1; free(old);
                        char *part = malloc(8); part[1] = 7; memcpy(to, part, 4);
                    }");
    for program in engines!(module) {
        let mut bytes = [9u8; 5];
        program.function::<&mut [u8], ()>("put").unwrap().call(&mut bytes).unwrap();
        assert_eq!(bytes, [0, 7, 0, 0, 9]);
    }
}

#[test]
fn an_address_written_by_the_host_has_no_authority() {
    let mut secret = 5;
    let forged = [&raw mut secret as u64];
    for program in engines!(c("void poke(int **cell) { **cell = 1; }")) {
        let poke = program.function::<&[u8], ()>("poke").unwrap();
        // SAFETY: the bytes of one initialised integer.
        let bytes = unsafe { std::slice::from_raw_parts(forged.as_ptr().cast(), 8) };
        assert_eq!(poke.call(bytes).unwrap_err().cause, Cause::RawPointer);
    }
    assert_eq!(secret, 5);
}

#[test]
fn returned_pointers_go_back_only_to_their_own_program() {
    let module = c("void *malloc(unsigned long); int *make(int x) { int *p = malloc(4); *p = x; return p; }
                    int get(int *p) { return *p; }");
    let programs = engines!(module);
    for (index, program) in programs.iter().enumerate() {
        let pointer = program.function::<i32, Pointer>("make").unwrap().call(9).unwrap();
        for (other_index, other) in programs.iter().enumerate() {
            let got = other.function::<&Pointer, i32>("get").unwrap().call(&pointer);
            assert_eq!(got.ok(), (index == other_index).then_some(9));
        }
        let get = program.function::<&Pointer, i32>("get").unwrap();
        assert_eq!(get.call(&Pointer::NULL).unwrap_err().cause, Cause::NullPointer);
        program.reset().unwrap();
        assert_eq!(get.call(&pointer).unwrap_err().cause, Cause::LifetimeEnded);
    }
}

#[test]
fn foreign_memory_and_symbols_are_the_host_s_to_vouch_for() {
    extern "C" fn triple(x: i32) -> i32 {
        3 * x
    }
    let module = c("int triple(int); int abs(int); void f(int *p) { *p = abs(triple(*p)); }");
    let mut number = -4;
    // SAFETY: the module declares both functions truly, and writes one `int`.
    let (jit, pointer) = unsafe {
        (
            Jit::new().symbol("triple", triple as *const ()).process_symbols(),
            Pointer::foreign(&raw mut number),
        )
    };
    jit.compile(module).unwrap().call("f", &[pointer.into()]).unwrap();
    assert_eq!(number, 12);
}
