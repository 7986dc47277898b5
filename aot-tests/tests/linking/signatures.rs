//! Seeded C functions with random signatures, which check what they are given and what they get back.

use std::fmt::Write;

use fastrand::Rng;

/// Integer types, and their widths.
const INTEGERS: &[(&str, u32)] = &[
    ("_Bool", 1),
    ("signed char", 8),
    ("unsigned short", 16),
    ("int", 32),
    ("unsigned long", 64),
    ("__int128", 128),
];
const FLOATS: &[&str] = &["float", "float", "double", "long double"];

/// Records that random choices seldom give, each with the members that hold a value.
const RARE: &[(&str, &str)] = &[
    ("struct __attribute__((packed)) NAME { float a, b; char c; }", ".a .b .c"),
    ("struct __attribute__((packed)) NAME { double a; short b; }", ".a .b"),
    ("struct __attribute__((packed)) NAME { char a; float b; short c; }", ".a .b .c"),
    ("struct __attribute__((packed)) NAME { char a; short b; }", ".a .b"),
    ("struct __attribute__((packed)) NAME { long double a; }", ".a"),
    ("struct NAME { long double a[1]; }", ".a[0]"),
    ("union NAME { long double a; int b; }", ".a"),
    ("union NAME { long double a; double b[2]; }", ".a"),
    ("union NAME { long double a; long b[2]; }", ".a"),
    ("struct __attribute__((aligned(16))) NAME { double a; }", ".a"),
    ("struct __attribute__((packed)) NAME { struct { _Alignas(16) double a; } in; }", ".in.a"),
    ("struct __attribute__((packed)) NAME { float a; struct { _Alignas(8) float b; } in; }", ".a .in.b"),
    ("struct __attribute__((packed)) NAME { char a; struct { _Alignas(8) char b; } in; }", ".a .in.b"),
    ("struct __attribute__((aligned(256))) NAME { char a; }", ".a"),
    ("struct NAME { float a; int : 8; double b; }", ".a .b"),
];

const PRELUDE: &str = r#"#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "%s: %s\n", __func__, #holds), exit(1)))
extern char anchor[100];
"#;

#[derive(Clone, Copy)]
enum Leaf {
    Integer(u32),
    Float,
    Pointer,
}

/// A type, and the paths to the scalars that hold its value.
#[derive(Clone)]
struct Shape {
    name: String,
    leaves: Vec<(String, Leaf)>,
}

struct Maker {
    rng: Rng,
    declarations: String,
    records: Vec<Shape>,
}

impl Maker {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn scalar(&mut self) -> Shape {
        let (name, leaf) = match self.rng.u8(..10) {
            0 => ("char *", Leaf::Pointer),
            1..5 => (self.pick(FLOATS), Leaf::Float),
            _ => {
                let (name, width) = self.pick(INTEGERS);
                (name, Leaf::Integer(width))
            }
        };
        Shape { name: name.into(), leaves: vec![(String::new(), leaf)] }
    }

    /// A record with few scalars, or else a scalar.
    fn shape(&mut self, records_in_ten: u8) -> Shape {
        let record = &self.records[self.rng.usize(..self.records.len())];
        if self.rng.u8(..10) < records_in_ten && record.leaves.len() < 9 {
            record.clone()
        } else {
            self.scalar()
        }
    }

    fn member(&mut self, name: &str) -> (String, Vec<(String, Leaf)>) {
        let shape = self.shape(2);
        let within =
            |path: String| shape.leaves.iter().map(move |(rest, leaf)| (format!("{path}{rest}"), *leaf));
        match self.rng.u8(..10) {
            0 => {
                let width = self.rng.u32(1..=32);
                (format!("unsigned {name} : {width};"), vec![(format!(".{name}"), Leaf::Integer(width))])
            }
            // gcc classifies only the first element of an array, so later ones must not be misaligned alone.
            1 if shape.leaves[0].0.is_empty() => {
                let len = self.rng.usize(1..=3);
                let leaves = (0..len).flat_map(|at| within(format!(".{name}[{at}]")));
                (format!("{} {name}[{len}];", shape.name), leaves.collect())
            }
            choice => {
                let attribute = if choice == 2 { " __attribute__((packed))" } else { "" };
                (format!("{} {name}{attribute};", shape.name), within(format!(".{name}")).collect())
            }
        }
    }

    fn add_record(&mut self) {
        let kind = self.pick(&["struct", "struct", "struct", "union"]);
        let attributes = [
            "",
            "",
            "",
            "packed",
            "packed",
            "packed, aligned(4)",
            "aligned(16)",
            "aligned(32)",
            "aligned(64)",
        ];
        let (attributes, number) = (self.pick(&attributes), self.records.len());
        let members: Vec<_> = (0..self.rng.u8(1..=3)).map(|at| self.member(&format!("m{at}"))).collect();
        let body: String = members.iter().map(|member| &member.0[..]).collect();
        writeln!(self.declarations, "{kind} __attribute__(({attributes})) r{number} {{ {body} }};").unwrap();
        let leaves = match kind {
            "union" => self.pick(&members).1,
            _ => members.into_iter().flat_map(|member| member.1).collect(),
        };
        self.records.push(Shape { name: format!("{kind} r{number}"), leaves });
    }

    /// Statements that give a variable a value, and statements that check it.
    fn value(&mut self, shape: &Shape, variable: &str) -> (String, String) {
        let (mut fill, mut check) = (format!("{} {variable}; ", shape.name), String::new());
        for (path, leaf) in &shape.leaves {
            let place = format!("{variable}{path}");
            let value = match *leaf {
                Leaf::Integer(128) => {
                    format!("((__int128){} << 64 | {})", self.rng.u32(..), self.rng.u32(..))
                }
                Leaf::Integer(1) => self.rng.u8(..2).to_string(),
                Leaf::Integer(width) => self.rng.u64(..1 << (width - 1)).to_string(),
                Leaf::Float => format!("(__typeof__({place}))({}.0L / 7)", self.rng.u8(7..120)),
                Leaf::Pointer => format!("anchor + {}", self.rng.u8(..100)),
            };
            write!(fill, "{place} = {value}; ").unwrap();
            write!(check, "CHECK({place} == {value}); ").unwrap();
            if let Leaf::Pointer = leaf {
                write!(check, "CHECK(!*{place}); ").unwrap();
            }
        }
        (fill, check)
    }

    /// A function's definition, and a block that calls it by name and through a pointer.
    fn function(&mut self, number: usize) -> (String, String) {
        let (result, count) = (self.shape(7), self.rng.usize(1..=12));
        let fixed = if self.rng.u8(..3) == 0 { self.rng.usize(1..=count) } else { count };
        let (mut parameters, mut fills, mut checks) = (Vec::new(), String::new(), String::new());
        for at in 0..count {
            let mut shape = self.shape(6);
            while at + 1 >= fixed
                && fixed < count
                && ["_Bool", "signed char", "unsigned short", "float"].contains(&&*shape.name)
            {
                shape = self.shape(6);
            }
            let ((fill, check), ty) = (self.value(&shape, &format!("p{at}")), &shape.name);
            if at < fixed {
                parameters.push(format!("{ty} p{at}"));
            } else {
                write!(checks, "{ty} p{at} = va_arg(list, {ty}); ").unwrap();
            }
            fills += &fill;
            checks += &check;
        }
        if fixed < count {
            parameters.push("...".into());
            checks = format!("va_list list; va_start(list, p{}); {checks} va_end(list);", fixed - 1);
        }
        let ((fill, check), ty) = (self.value(&result, "result"), &result.name);
        let head = format!("{ty} f{number}({})", parameters.join(", "));
        writeln!(self.declarations, "{head};").unwrap();
        let arguments = (0..count).map(|at| format!("p{at}")).collect::<Vec<_>>().join(", ");
        let calls = format!(
            "static void call{number}(void) {{ {fills} {ty} result = f{number}({arguments}); {check}
              __typeof__(f{number}) *volatile pointer = f{number}; result = pointer({arguments}); {check} }}\n"
        );
        (format!("{head} {{ {checks} {fill} return result; }}\n"), calls)
    }
}

/// Two units: one defines the functions, and the `main` of the other calls them all.
pub fn units(seed: u64, count: usize) -> [String; 2] {
    let mut maker = Maker { rng: Rng::with_seed(seed), declarations: PRELUDE.into(), records: Vec::new() };
    for (number, (definition, members)) in RARE.iter().enumerate() {
        writeln!(maker.declarations, "{};", definition.replace("NAME", &format!("r{number}"))).unwrap();
        let name = format!("{} r{number}", definition.split(' ').next().unwrap());
        maker
            .records
            .push(Shape { name, leaves: members.split(' ').map(|it| (it.into(), Leaf::Float)).collect() });
    }
    (0..count).for_each(|_| maker.add_record());
    let (callees, callers): (String, String) = (0..count).map(|number| maker.function(number)).unzip();
    let calls: String = (0..count).map(|number| format!("call{number}(); ")).collect();
    let shared = maker.declarations;
    [
        format!("{shared}char anchor[100];\n{callees}"),
        format!("{shared}{callers}int main(void) {{ {calls} }}\n"),
    ]
}
