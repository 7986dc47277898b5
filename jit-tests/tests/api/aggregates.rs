//! Structs and tuples, by value and in slices.

use bytemuck::{Pod, Zeroable};
use whale::{Callback, Cause, Module, Pointer};

use crate::{assert_error, c, engines};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Body {
    at: [f64; 2],
    id: u32,
    padding: u32,
}
whale::plain!(Body { at, id });

fn body(x: f64, id: u32) -> Body {
    Body { at: [x, -x], id, padding: 0 }
}

const SOURCE: &str = r#"
    struct body { double at[2]; unsigned id; };
    struct pair { _Bool is_set; long value; };
    struct text { const char *start; unsigned long len; };
    struct body moved(struct body it, double by) { struct body new; new.at[0] = it.at[0] + by, new.at[1] = it.at[1] - by, new.id = it.id; return new; }
    void number(struct body *all, int count) { while (count--) all[count].id = count; }
    struct pair twice(struct pair it) { it.value *= 2; return it; }
    void set(struct pair *all, int count) { while (count--) all[count].is_set = 1, all[count].value++; }
    void spoil(struct pair *it) { *(char *)it = 2; }
    struct text name(void) { return (struct text){"whale", 5}; }
    char last(struct text it) { return it.start[it.len - 1]; }
    void skip(struct text *all, int count) { while (count--) all[count].start++, all[count].len--; }
    struct body mirror(struct body);
    double mirrored(double x) { struct body it; it.at[0] = x, it.at[1] = 0, it.id = 1; return mirror(it).at[1]; }
    long through(struct pair (*f)(struct text)) { return f(name()).value; }"#;

fn programs() -> [whale::Program; 3] {
    engines!(c(SOURCE), import("mirror", |it: Body| Body { at: [it.at[1], it.at[0]], ..it }))
}

#[test]
fn structs_cross_by_value_and_in_slices() {
    for program in programs() {
        let moved = program.function::<(Body, f64), Body>("moved").unwrap();
        assert_eq!(moved.call((body(1.0, 7), 2.0)), Ok(body(3.0, 7)));
        let number = program.function::<(&mut [Body], i32), ()>("number").unwrap();
        let mut bodies = [body(1.0, 9); 2];
        number.call((&mut bodies, 2)).unwrap();
        assert_eq!(bodies, [body(1.0, 0), body(1.0, 1)]);
        assert_eq!(number.call((&mut bodies, 3)).unwrap_err().cause, Cause::OutOfBounds);
        assert_eq!(program.function::<f64, f64>("mirrored").unwrap().call(4.0), Ok(4.0));
    }
}

#[test]
fn tuples_cross_as_structs_of_c() {
    for program in programs() {
        let twice = program.function::<((bool, i64),), (bool, i64)>("twice").unwrap();
        assert_eq!(twice.call(((true, 21),)), Ok((true, 42)));
        let mut pairs = [(false, 1), (false, 2)];
        program.function::<(&mut [(bool, i64)], i32), ()>("set").unwrap().call((&mut pairs, 2)).unwrap();
        assert_eq!(pairs, [(true, 2), (true, 3)]);
        let spoil = program.function::<&mut [(bool, i64)], ()>("spoil").unwrap();
        assert_eq!(spoil.call(&mut pairs).unwrap_err().reason, "a bool is neither 0 nor 1");
    }
}

#[test]
fn pointers_in_tuples_keep_their_authority() {
    type Text = (Pointer, u64);
    for program in programs() {
        let name = program.function::<(), Text>("name").unwrap().call(()).unwrap();
        let last = program.function::<(Text,), i8>("last").unwrap();
        assert_eq!(last.call((name.clone(),)), Ok(b'e' as i8));
        assert_eq!(last.call(((name.0.clone(), 7),)).unwrap_err().cause, Cause::OutOfBounds);
        let mut texts = [name];
        program.function::<(&mut [Text], i32), ()>("skip").unwrap().call((&mut texts, 1)).unwrap();
        assert_eq!((program.read_str(&texts[0].0).unwrap(), texts[0].1), ("hale".into(), 4));

        let measure = Callback::new(|program: &whale::Program, (start, _): Text| {
            program.read_str(&start).map(|text| (true, text.len() as i64))
        });
        assert_eq!(program.function::<&Callback, i64>("through").unwrap().call(&measure), Ok(5));
    }
}

fn identity(ty: &str) -> Module {
    cases::wir(&format!(
        r#"declare @f0 "same": whale ({ty}) -> {ty}, linkage internal
        declare @f1 "look": whale (ptr<{ty}>) -> void, linkage internal
        fn @f0 "same"(%v0 "it": {ty}) -> {ty}, entry %b0 {{ %b0 "entry": ret {ty} %v0 }}
        fn @f1 "look"(%v0 "it": ptr<{ty}>) -> void, entry %b0 {{ %b0 "entry": ret void }}"#
    ))
}

#[test]
fn a_layout_is_checked_field_by_field() {
    for program in engines!(identity("struct{f64, f64, u32}")) {
        assert_eq!(program.function::<Body, Body>("same").unwrap().call(body(1.0, 2)), Ok(body(1.0, 2)));
        assert!(program.function::<&[Body], ()>("look").is_ok());
        assert!(program.function::<&[(f64, f64, u32)], ()>("look").is_ok());
        assert_error(program.function::<&[(f64, f64, i32)], ()>("look"), "it is not");
        assert_error(program.function::<Body, (f64, u64, u32)>("same"), "it is not");
        assert_error(program.function::<[f64; 3], Body>("same"), "it is not");
        assert_error(program.untyped("same"), "aggregates need a typed call");
    }
    for program in programs() {
        assert_error(program.function::<((i64, i64, i64),), (bool, i64)>("twice"), "it is not");
    }
}
