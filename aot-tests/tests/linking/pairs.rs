//! Generated callers and callees: one side is built by Whale and the other by `cc`, in both directions.
//!
//! `PAIRS_SEED` picks other signatures.

use std::fmt::Write;

use cases::{LEVELS, Workshop};
use fastrand::Rng;
use whale::Aot;

use crate::compile;

const FUNCTIONS: usize = 60;
const SCALARS: &[&str] = &[
    "signed char",
    "unsigned char",
    "short",
    "int",
    "unsigned",
    "long",
    "_Bool",
    "float",
    "float",
    "double",
    "double",
    "char *",
    "__int128",
];

/// A C type, and the scalars in it: the path to each, and its type.
#[derive(Clone)]
struct Shape {
    name: String,
    leaves: Vec<(String, &'static str)>,
}

impl Shape {
    fn scalar(name: &'static str) -> Self {
        Shape { name: name.into(), leaves: vec![(String::new(), name)] }
    }
}

struct Generator {
    dice: Rng,
    /// What both sides see.
    shared: String,
    aggregates: usize,
}

impl Generator {
    fn shape(&mut self, depth: u32) -> Shape {
        if depth == 0 || self.dice.u8(..3) == 0 {
            return Shape::scalar(self.dice.choice(SCALARS).unwrap());
        }
        let is_union = self.dice.u8(..6) == 0;
        let (mut members, mut leaves) = (String::new(), Vec::new());
        for index in 0..self.dice.choice([1, 2, 2, 2, 3, 4]).unwrap() {
            let inner = if self.dice.u8(..4) == 0 { depth - 1 } else { 0 };
            let (member, length) =
                (self.shape(inner), (self.dice.u8(..5) == 0).then(|| self.dice.usize(1..4)));
            let subscripts: Vec<_> =
                length.map_or(vec![String::new()], |n| (0..n).map(|at| format!("[{at}]")).collect());
            write!(
                members,
                "{} m{index}{}; ",
                member.name,
                length.map_or(String::new(), |n| format!("[{n}]"))
            )
            .unwrap();
            for subscript in subscripts.iter().filter(|_| !is_union || index == 0) {
                leaves.extend(
                    member.leaves.iter().map(|(path, ty)| (format!(".m{index}{subscript}{path}"), *ty)),
                );
            }
        }
        self.aggregates += 1;
        let name = format!("{} a{}", if is_union { "union" } else { "struct" }, self.aggregates);
        writeln!(self.shared, "{name} {{ {members}}};").unwrap();
        Shape { name, leaves }
    }

    /// Statements that fill a variable, and statements that check it.
    fn values(&mut self, variable: &str, shape: &Shape) -> (String, String) {
        let (mut fill, mut check) = (format!("{} {variable}; ", shape.name), String::new());
        for (path, ty) in &shape.leaves {
            let value = match *ty {
                "char *" => format!("text + {}", self.dice.u8(..8)),
                "_Bool" => self.dice.u8(..2).to_string(),
                "__int128" => format!("(__int128){} << 64 | {}", self.dice.u32(..), self.dice.u32(..)),
                "float" | "double" => format!("{}.5", self.dice.i16(..)),
                _ => format!("({ty}){}L", self.dice.i64(..) / 2),
            };
            write!(fill, "{variable}{path} = {value}; ").unwrap();
            let read = if *ty == "char *" { format!(" && *{variable}{path}") } else { String::new() };
            write!(check, "expect({variable}{path} == ({value}){read}, \"{variable}{path}\"); ").unwrap();
        }
        (fill, check)
    }

    /// The statement that calls a function, and its definition.
    fn pair(&mut self, index: usize) -> (String, String) {
        // These leave zero, one or two registers of each class for what follows.
        let (integers, floats) =
            (self.dice.choice([0, 0, 4, 5, 6]).unwrap(), self.dice.choice([0, 0, 6, 7, 8]).unwrap());
        let mut params =
            [vec![Shape::scalar("long"); integers], vec![Shape::scalar("double"); floats]].concat();
        params.extend((0..self.dice.usize(1..5)).map(|_| self.shape(2)).collect::<Vec<_>>());
        let fixed = if self.dice.u8(..3) == 0 { self.dice.usize(1..=params.len()) } else { usize::MAX };
        for promoted in params.iter_mut().skip(fixed - 1) {
            match &*promoted.name {
                "float" => *promoted = Shape::scalar("double"),
                "signed char" | "unsigned char" | "short" | "_Bool" => *promoted = Shape::scalar("int"),
                _ => {}
            }
        }
        let result = self.shape(2);
        let names: Vec<_> = (0..params.len()).map(|at| format!("f{index}_p{at}")).collect();
        let mut declared: Vec<_> =
            params.iter().zip(&names).take(fixed).map(|(it, name)| format!("{} {name}", it.name)).collect();
        let (mut caller, mut callee) = (String::new(), String::new());
        if let Some(last) = names.get(fixed - 1) {
            declared.push("...".into());
            write!(callee, "__builtin_va_list rest; __builtin_va_start(rest, {last}); ").unwrap();
        }
        for (at, (shape, name)) in params.iter().zip(&names).enumerate() {
            let (fill, check) = self.values(name, shape);
            if at >= fixed {
                write!(callee, "{0} {name} = __builtin_va_arg(rest, {0}); ", shape.name).unwrap();
            }
            caller += &fill;
            callee += &check;
        }
        let returned = format!("f{index}_result");
        let (fill, check) = self.values(&returned, &result);
        let head = format!("{} f{index}({})", result.name, declared.join(", "));
        writeln!(self.shared, "{head};").unwrap();
        (
            format!("{{ {caller}{} {returned} = f{index}({}); {check}}}\n", result.name, names.join(", ")),
            format!("{head} {{ {callee}{fill}return {returned}; }}\n"),
        )
    }
}

#[test]
fn generated_pairs_agree_with_cc() {
    let seed = std::env::var("PAIRS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let shared = "extern char text[]; void expect(int holds, const char *what);\n".into();
    let mut generator = Generator { dice: Rng::with_seed(seed), shared, aggregates: 0 };
    let (calls, definitions): (Vec<_>, String) = (0..FUNCTIONS).map(|index| generator.pair(index)).unzip();
    let callers: String =
        calls.iter().enumerate().map(|(at, call)| format!("static void call{at}(void) {call}")).collect();
    let all: String = (0..FUNCTIONS).map(|at| format!("call{at}(); ")).collect();
    let caller = format!("{}{callers}int main(void) {{ {all}return 0; }}", generator.shared);
    let callee = generator.shared + &definitions;

    let shop = Workshop::default();
    shop.write("caller.c", &caller);
    shop.write("callee.c", &callee);
    shop.write("expect.c", "#include <stdio.h>\nchar text[] = \"12345678\";\nvoid expect(int holds, const char *what) { if (!holds) puts(what); }");
    shop.cc("-Wno-psabi -c caller.c callee.c expect.c");
    for optimize in LEVELS {
        compile(&shop, "our-caller.o", &Aot::new().optimize(optimize), &caller);
        compile(&shop, "our-callee.o", &Aot::new().optimize(optimize), &callee);
        for halves in ["our-caller.o callee.o", "caller.o our-callee.o", "our-caller.o our-callee.o"] {
            shop.cc(&format!("{halves} expect.o -o pair"));
            assert_eq!(shop.shell("./pair").success(), "", "{halves}, optimised: {optimize}, seed {seed}");
        }
    }
}
