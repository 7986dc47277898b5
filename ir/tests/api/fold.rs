//! Literals and constant expressions.

use ir::{Constant, Type};

use crate::{assert_refused, module_text, parse};

fn global(value: &str, tree: &str) -> String {
    let (ty, _) = value.split_once(' ').unwrap();
    module_text(8, &format!(r#"global @g0 "g": {ty} = const {value}, align 1, init_expr {tree}"#))
}

#[test]
fn literals_must_fit_their_type() {
    let valid = [
        (Type::I1, "-1", "-1"),
        (Type::I8, "-128", "-128"),
        (Type::I8, "-0", "0"),
        (Type::U8, "00255", "255"),
        (Type::I128, "-170141183460469231731687303715884105728", "-170141183460469231731687303715884105728"),
        (Type::F16, "0x7E01", "0x7e01"),
        (Type::Bool, "true", "true"),
    ];
    for (ty, text, printed) in valid {
        assert_eq!(Constant::parse(ty, text).unwrap().to_string(), printed);
    }
    let invalid: [(Type, &[&str]); 7] = [
        (Type::I1, &["1", "-2"]),
        (Type::I8, &["128", "-129", "+1", "0x1", "", "-", "1 "]),
        (Type::U8, &["-0", "256"]),
        (Type::U128, &["340282366920938463463374607431768211456"]),
        (Type::F32, &["1.0", "0x0", "0X00000000", "0x+0000000", "0x000000000"]),
        (Type::Bool, &["1"]),
        (Type::ptr(Type::U8), &["0"]),
    ];
    for (ty, texts) in invalid {
        texts.iter().for_each(|text| assert!(Constant::parse(ty.clone(), text).is_err(), "{ty} {text}"));
    }
    assert_eq!(Constant::from(-1i16).bits(), 0xffff);
}

#[test]
fn trees_compute_as_instructions_do() {
    for (tree, value) in [
        ("add(u8 200, u8 100)", "u8 44"),
        ("mul(i1 -1, i1 -1)", "i1 -1"),
        ("div(i8 -128, i8 -1)", "i8 -128"),
        ("rem(i8 -7, i8 2)", "i8 -1"),
        ("div(u8 255, u8 2)", "u8 127"),
        ("shift_left(i8 1, i8 -1)", "i8 -128"),
        ("shift_right(i8 -128, i8 9)", "i8 -64"),
        ("shift_right(u8 128, u8 7)", "u8 1"),
        ("bit_xor(bit_or(u8 1, u8 6), bit_and(u8 3, bit_not(u8 1)))", "u8 5"),
        ("lt(i8 -1, i8 0)", "bool true"),
        ("ge(u8 255, u8 0)", "bool true"),
        ("logical_or(bool true, eq(div(u8 1, u8 0), u8 0))", "bool true"),
        ("logical_and(bool false, eq(rem(u8 1, u8 0), u8 0))", "bool false"),
        ("add(f16 0x6800, f16 0x3c00)", "f16 0x6800"),
        ("add(f16 0xfc01, f16 0x0000)", "f16 0x7e00"),
        ("div(f32 0x00000000, f32 0x80000000)", "f32 0x7fc00000"),
        ("neg(f32 0x7f800001)", "f32 0xff800001"),
        ("ne(f16 0x7e00, f16 0x7e00)", "bool true"),
        ("le(f16 0x7e00, f16 0x7e00)", "bool false"),
        ("eq(f16 0x8000, f16 0x0000)", "bool true"),
    ] {
        assert_eq!(ir::verify_module(&parse(&global(value, tree))), Ok(()), "{tree}");
    }
}

#[test]
fn float_remainders_equal_the_host_s() {
    let edges = [0.0, 5e-324, 1.5e-323, f64::MIN_POSITIVE, 0.1, 2.0, 3.0, 1e300, f64::MAX, f64::INFINITY];
    let signed = || edges.into_iter().flat_map(|edge| [edge, -edge]);
    for (a, b) in signed().flat_map(|a| signed().map(move |b| (a, b))) {
        let expected = if (a % b).is_nan() { f64::from_bits(0x7ff8 << 48) } else { a % b };
        assert_eq!(
            ir::fold::binary(ir::ConstOp::Rem, &a.into(), &b.into()),
            Ok(expected.into()),
            "{a:e} % {b:e}"
        );
    }
}

#[test]
fn faulty_trees_are_refused() {
    for (tree, value, cause) in [
        ("add(u8 1, u8 1)", "u8 3", "stated value 3 differs from the computed 2"),
        ("f16 0x8000", "f16 0x0000", "differs"),
        ("u8 1", "i8 1", "expected i8, found u8"),
        ("add(u8 1, i8 1)", "u8 2", "u8 and i8"),
        ("div(u8 1, u8 0)", "u8 0", "division by zero"),
        ("logical_and(bool true, eq(rem(u8 1, u8 0), u8 0))", "bool false", "remainder by zero"),
        ("logical_or(bool true, lt(bool true, bool true))", "bool true", "`lt` does not take bool"),
        ("bit_not(f16 0x0000)", "f16 0xffff", "does not take f16"),
        ("u8 @g0", "u8 0", "cycle"),
    ] {
        assert_refused(&parse(&global(value, tree)), cause);
    }
}

#[test]
fn a_tree_may_be_very_deep() {
    const DEPTH: usize = 20_000;
    let leaning_left = "add(".repeat(DEPTH) + "u16 0" + &", u16 1)".repeat(DEPTH);
    let leaning_right = "add(u16 1, ".repeat(DEPTH) + "u16 0" + &")".repeat(DEPTH);
    for tree in [leaning_left, leaning_right] {
        let module = parse(&global("u16 20000", &tree)).verify().unwrap();
        assert!(ir::print_module(&module).contains(&tree));
    }
}
