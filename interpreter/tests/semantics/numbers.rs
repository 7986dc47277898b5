//! Arithmetic, conversions and control flow.

use interpreter::Limits;

use crate::{first, function, instance, show};

/// Each row is `OP TYPE A [B | to TYPE] = RESULT`. A `*_chk` gives its overflow flag.
#[track_caller]
fn check(rows: &str) {
    for row in rows.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let (operation, expected) = row.split_once(" = ").unwrap();
        let constant = |id: u32, ty: &str, literal: &str| format!("%v{id}: {ty} = const {ty} {literal}\n");
        let pair = |ty, a, b| constant(0, ty, a) + &constant(1, ty, b);
        let (ret, body) = match operation.split(' ').collect::<Vec<_>>()[..] {
            [op, ty, a] => (ty, format!("{}%v9: {ty} = {op} {ty} %v0", constant(0, ty, a))),
            [op, ty, a, "to", to] => (to, format!("{}%v9: {to} = {op} {ty} %v0 to {to}", constant(0, ty, a))),
            [op, ty, a, b] if op.ends_with("_chk") => {
                let checked = format!("%v2: tuple<{ty}, bool> = {op} {ty} %v0, %v1");
                ("bool", format!("{}{checked} %v9: bool = extract %v2, 1", pair(ty, a, b)))
            }
            [op, ty, a, b] => (ty, format!("{}%v9: {ty} = {op} {ty} %v0, %v1", pair(ty, a, b))),
            [op, how, ty, a, b] => {
                ("bool", format!("{}%v9: bool = {op} {how} {ty} %v0, %v1", pair(ty, a, b)))
            }
            _ => panic!("{row}"),
        };
        let program = instance(&function(0, &[], ret, &format!("{body} ret {ret} %v9")), Limits::default());
        assert_eq!(show(program.call(first(), [])), expected, "{row}");
    }
}

#[test]
fn integers() {
    check(
        "add i8 127 1 = -128
        sub u16 0 1 = 65535
        mul u64 18446744073709551615 3 = 18446744073709551613
        add i1 -1 -1 = 0
        neg i8 -128 = -128
        not u8 5 = 250
        sdiv i8 -7 2 = -3
        srem i8 -7 2 = -1
        sdiv i8 -128 -1 = -128
        sdiv i1 -1 -1 = -1
        sdiv i128 -170141183460469231731687303715884105728 -1 = -170141183460469231731687303715884105728
        srem i128 -170141183460469231731687303715884105728 -1 = 0
        udiv u8 255 2 = 127
        udiv u8 1 0 = DivisionByZero
        srem i64 1 0 = RemainderByZero
        shl i8 1 -1 = -128
        shl u1 1 1 = 1
        lshr i8 -128 9 = 64
        ashr u8 128 1 = 192
        sadd_chk i8 127 1 = true
        ssub_chk i8 -1 127 = false
        smul_chk i1 -1 -1 = true
        usub_chk u32 0 1 = true
        umul_chk u64 4294967296 4294967295 = false
        umul_chk u128 18446744073709551616 18446744073709551616 = true
        smul_chk i128 -18446744073709551616 9223372036854775808 = false
        cmp slt i1 -1 0 = true
        icmp ult u8 1 255 = true
        sext u8 128 to u16 = 65408
        zext i8 -1 to i16 = 255
        trunc u16 511 to i8 = -1
        checked_int i16 -128 to i8 = -128
        checked_int i16 128 to i8 = ConversionOutOfRange
        checked_int i8 -1 to u128 = ConversionOutOfRange
        checked_int u128 170141183460469231731687303715884105728 to i128 = ConversionOutOfRange",
    );
}

#[test]
fn floats() {
    check(
        "fadd f16 0x6800 0x3c00 = 0x6800
        fadd f16 0x6801 0x3c00 = 0x6802
        fmul f16 0x0001 0x3800 = 0x0000
        fmul f16 0x7bff 0x4000 = 0x7c00
        fdiv f32 0x3f800000 0x40400000 = 0x3eaaaaab
        fdiv f32 0xbf800000 0x00000000 = 0xff800000
        fadd f32 0xffc01234 0x3f800000 = 0x7fc00000
        fsub f64 0x7ff0000000000000 0x7ff0000000000000 = 0x7ff8000000000000
        frem f32 0xc0800000 0x40000000 = 0x80000000
        frem f16 0x4500 0x7c00 = 0x4500
        frem f16 0x4500 0x0000 = 0x7e00
        neg f32 0x7f800001 = 0xff800001
        mov f16 0x7c01 = 0x7c01
        fext f16 0xfc01 to f64 = 0x7ff8000000000000
        fext f16 0x0001 to f32 = 0x33800000
        ftrunc f64 0x3ff0020000000001 to f16 = 0x3c01
        itof_u u64 9223372586610589697 to f32 = 0x5f000001
        itof_u u128 340282366920938463463374607431768211455 to f32 = 0x7f800000
        itof_s i32 65519 to f16 = 0x7bff
        itof_s i32 65520 to f16 = 0x7c00
        itof_s i1 -1 to f16 = 0xbc00
        ftoi_s f32 0x42ffcccd to i8 = 127
        ftoi_s f32 0x43000000 to i8 = ConversionOutOfRange
        ftoi_s f32 0xc300e666 to i8 = -128
        ftoi_u f32 0xbf000000 to u8 = 0
        ftoi_u f32 0xbf800000 to u8 = ConversionOutOfRange
        ftoi_u f64 0x47f0000000000000 to u128 = ConversionOutOfRange
        ftoi_s f16 0x7e00 to i128 = ConversionOutOfRange
        cmp feq f32 0x00000000 0x80000000 = true
        cmp fne f16 0x7e00 0x7e00 = true
        fcmp one f16 0x7e00 0x3c00 = false
        fcmp ult f16 0x7e00 0x3c00 = true",
    );
}

#[test]
fn phis_read_before_they_write() {
    let swaps_once = "%v0: u8 = const u8 0 %v1: u8 = const u8 1 br label %b1
        %b1 \"loop\":
        %v2: u8 = phi u8 [ %v0, %b0 ], [ %v3, %b1 ]
        %v3: u8 = phi u8 [ %v1, %b0 ], [ %v2, %b1 ]
        switch u8 %v2, label %b2 [ 0: %b1 ]
        %b2 \"done\": ret u8 %v3";
    assert_eq!(show(instance(&function(0, &[], "u8", swaps_once), Limits::default()).call(first(), [])), "0");
}
