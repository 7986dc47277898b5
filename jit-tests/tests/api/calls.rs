//! Typed and untyped calls, and storage.

use std::fmt::Debug;

use whale::ir::{ModuleBuilder, Type};
use whale::{F16, I1, Jit, Pointer, Scalar, U1, Value};

use crate::{assert_error, c, engines, refusals, stateless};

/// Passes values to the program, on to a host closure and back.
fn round_trip<T: Scalar + Debug>(values: &[T]) {
    let ty = T::TYPE;
    let module = cases::wir(&format!(
        r#"declare @f0 "echo": sysv64 ({ty}) -> {ty}, linkage external, link_name "echo"
        declare @f1 "relay": whale ({ty}) -> {ty}, linkage internal
        fn @f1 "relay"(%v0 "x": {ty}) -> {ty}, entry %b0 {{
        %b0 "entry": %v1: {ty} = call sysv64 {ty} @f0(%v0) ret {ty} %v1 }}"#
    ));
    for program in engines!(module, import("echo", |value: T| value)) {
        for &value in values {
            let typed = program.function::<(T,), T>("relay").unwrap().call((value,)).unwrap();
            assert_eq!(typed.to_pattern(), value.to_pattern(), "{value:?}");
            assert_eq!(program.call("relay", &[value.into()]).unwrap(), value.into());
        }
    }
}

#[test]
fn every_scalar_type_keeps_its_bits() {
    macro_rules! integers {
        ($($ty:ty),*) => { $(round_trip(&[<$ty>::MIN, 1, !0, <$ty>::MAX]);)* };
    }
    integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128);
    round_trip(&[false, true]);
    round_trip(&[I1(false), I1(true)]);
    round_trip(&[U1(false), U1(true)]);
    round_trip(&[F16::from_f64(1.5), F16::from_bits(0xfc01)]);
    round_trip(&[-0.0, f32::from_bits(0x7f80_0001)]);
    round_trip(&[1.5, f64::from_bits(0xfff0_0000_0000_0123)]);
}

#[test]
fn arguments_beyond_the_registers_arrive() {
    type Many = (i8, f64, i64, i64, i64, i64, i128, f32, u16, i128, f64, i64);
    let module = c("double sum(signed char a, double b, long c, long d, long e, long f, __int128 g, float h,
                    unsigned short i, __int128 j, double k, long l) {
                        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * (long)(g >> 64) + 8 * h + 9 * i
                            + 10 * (long)(j >> 64) + 11 * k + 12 * l; }");
    for program in engines!(module) {
        let arguments = (-1, 2.0, 3, 4, 5, 6, 7 << 64, 8.0, 9, 10 << 64, 11.0, 12);
        assert_eq!(program.function::<Many, f64>("sum").unwrap().call(arguments), Ok(648.0));
    }
}

#[test]
fn a_builder_goes_straight_to_an_engine() {
    let mut module = ModuleBuilder::default();
    let mut function = module.begin_function("answer", vec![], Type::I32);
    let answer = function.const_i32(42);
    function.ret(Some(answer));
    let id = function.finish();
    assert_eq!(Jit::new().compile(module).unwrap().function::<(), i32>(id).unwrap().call(()), Ok(42));

    let mut module = ModuleBuilder::default();
    module.begin_function("unfinished", vec![], Type::I32).finish();
    assert_error(Jit::new().compile(module), "no terminator");
}

#[test]
fn names_and_signatures_are_checked() {
    for program in engines!(stateless()) {
        assert_eq!(program.functions().map(|it| it.name.as_str()).collect::<Vec<_>>(), ["divide", "spin"]);
        assert_eq!(program.call("@f0", &[84.into(), 2.into()]).unwrap(), Value::I32(42));
        assert_error(program.function::<(i32, u32), i32>("divide"), "whale (i32, i32) -> i32");
        assert_error(program.function::<i32, i32>("divide"), "it is not i32 -> i32");
        assert_error(program.function::<(i32, i32), ()>("divide"), "it is not");
        assert_error(program.untyped("devide"), "did you mean \"divide\"?");
        assert_error(program.call("divide", &[1.into()]), "count must be 2, not 1");
        assert_error(program.call("divide", &[1.into(), Pointer::NULL.into()]), "argument 2 is no i32");
    }
    for program in engines!(c("struct s { int x; }; int take(struct s s) { return s.x; }")) {
        assert_error(program.untyped("take"), "aggregates need a typed call");
    }
}

#[test]
fn only_what_the_entries_reach_is_resolved() {
    let module = c("int absent(void); int used(void) { return 1; } int unused(void) { return absent(); }");
    refusals(&module).into_iter().for_each(|refusal| assert_error(refusal, "unresolved import \"absent\""));
    for program in engines!(&module, entry("used")) {
        assert_eq!(program.call("used", &[]).unwrap(), Value::I32(1));
        assert_error(program.untyped("unused"), "not among the program's entries");
    }
}

#[test]
fn a_handle_keeps_its_program() {
    let divide = Jit::new().compile(stateless()).unwrap().function::<(i32, i32), i32>("divide").unwrap();
    assert_eq!(divide.call((84, 2)), Ok(42));
}

#[test]
fn storage_is_read_written_and_reset() {
    let module =
        c("int total = 5; const long fixed = 9; double row[2]; int bump(void) { return total += row[1]; }");
    for program in engines!(module) {
        program.write_storage("row", [0.0, 2.0]).unwrap();
        assert_eq!(program.call("bump", &[]).unwrap(), Value::I32(7));
        assert_eq!(program.read_storage::<i32>("total").unwrap(), 7);
        assert_eq!(program.read_storage_bytes("fixed").unwrap(), 9i64.to_le_bytes());
        assert_error(program.write_storage("fixed", 1i64), "read-only");
        assert_error(program.read_storage::<i64>("total"), "cannot read");
        assert_error(program.write_storage_bytes("total", &[0; 5]), "4 bytes, not 5");
        assert_error(program.read_storage::<i32>("totl"), "did you mean \"total\"?");
        program.reset().unwrap();
        assert_eq!(program.call("bump", &[]).unwrap(), Value::I32(5));
    }
}

#[test]
fn values_are_parsed_and_printed() {
    let show = |ty, text| Value::parse(&ty, text).map(|value| value.to_string());
    assert_eq!(show(Type::F64, "1.5").unwrap(), "f64 0x3ff8000000000000 (1.5)");
    assert_eq!(show(Type::F32, "-inf").unwrap(), "f32 0xff800000 (-inf)");
    // Through an f64, this would be a tie and round down.
    assert_eq!(show(Type::F16, "1.00048828125000000000001").unwrap(), "f16 0x3c01 (1.001)");
    assert_eq!(show(Type::I1, "-1").unwrap(), "i1 -1");
    assert_error(show(Type::U8, "256"), "out of range");
    assert_error(show(Type::F32, "one"), "decimal number");
}
