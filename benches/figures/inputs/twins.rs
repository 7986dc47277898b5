//! One program as AST JSON and as C: mid-size functions with loops, branches and calls.

use super::each;

const U64: &str = r#"{"Int":{"bits":64,"signed":false}}"#;
const VARIABLES: [&str; 4] = ["a", "b", "c", "d"];

/// The same piece of a program in both languages.
#[derive(Clone)]
pub struct Twins {
    pub json: String,
    pub c: String,
}

/// Exports `u64 fN(u64, u64)` for each N below `count`.
pub fn functions(count: usize) -> Twins {
    let mut dice = Dice(1);
    let Twins { json, c } = list((0..count).map(|index| dice.function(index)));
    Twins {
        json: format!(
            r#"{{"format_version":3,"semantics_version":1,"features":[],"program":{{"declarations":[],"globals":[],"functions":[{json}]}}}}"#
        ),
        c: format!("typedef unsigned long u64;\n{c}"),
    }
}

/// A C program that prints a hash of what all those functions give.
pub fn caller(count: usize) -> String {
    let calls = each(count, |n| format!("u64 f{n}(u64, u64); hash = hash * 31 + f{n}(hash, {n});\n"));
    format!(
        "#include <stdio.h>\ntypedef unsigned long u64;\nint main(void) {{ u64 hash = 7;\n{calls}printf(\"%lu\", hash); }}"
    )
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn function(&mut self, index: usize) -> Twins {
        let [a, b, c, d] = VARIABLES.map(variable);
        let mut body = vec![declare("c", operate(&a, "+", &b)), declare("d", operate(&a, "*", &b))];
        body.extend(["i", "j", "k"].into_iter().flat_map(|counter| self.counted_loop(counter)));
        if index > 0 {
            body.push(add_to("c", call(self.below(index), &c, &d)));
        }
        let sum = operate(&operate(&a, "+", &b), "+", &operate(&c, "+", &d));
        body.push(Twins { json: format!(r#"{{"Return":{}}}"#, sum.json), c: format!("return {};\n", sum.c) });
        let Twins { json, c } = list(body);
        Twins {
            json: format!(
                r#"{{"name":"f{index}","convention":"SysV64","linkage":"External","link_name":"f{index}","parameters":[{{"name":"a","ty":{U64}}},{{"name":"b","ty":{U64}}}],"return_type":{U64},"body":[{json}]}}"#
            ),
            c: format!("u64 f{index}(u64 a, u64 b) {{\n{c}}}\n"),
        }
    }

    fn counted_loop(&mut self, counter: &str) -> [Twins; 2] {
        let is_late = operate(&literal(20 + self.below(70)), "<", &variable(counter));
        let leave = Twins { json: r#""Break""#.into(), c: "break;\n".into() };
        let body = list([
            self.update(),
            branch(operate(&self.term(), "<", &self.term()), self.update(), self.update()),
            add_to(counter, literal(1)),
            branch(is_late, leave, list([])),
        ]);
        let goes_on = operate(&variable(counter), "<", &variable("d"));
        let repeat = Twins {
            json: format!(r#"{{"While":{{"cond":{},"body":[{}]}}}}"#, goes_on.json, body.json),
            c: format!("while ({}) {{\n{}}}\n", goes_on.c, body.c),
        };
        [declare(counter, literal(0)), repeat]
    }

    fn update(&mut self) -> Twins {
        add_to(VARIABLES[self.below(4)], operate(&self.term(), "*", &self.term()))
    }

    fn term(&mut self) -> Twins {
        let right = match VARIABLES.get(self.below(5)) {
            Some(name) => variable(name),
            None => literal(2 + self.below(998)),
        };
        operate(&variable(VARIABLES[self.below(4)]), ["+", "-", "*"][self.below(3)], &right)
    }
}

fn list(items: impl IntoIterator<Item = Twins>) -> Twins {
    let (json, c): (Vec<_>, String) = items.into_iter().map(|item| (item.json, item.c)).unzip();
    Twins { json: json.join(","), c }
}

fn variable(name: &str) -> Twins {
    Twins { json: format!(r#"{{"Var":"{name}"}}"#), c: name.into() }
}

fn literal(value: usize) -> Twins {
    Twins {
        json: format!(r#"{{"Lit":{{"Int":{{"bits":64,"signed":false,"value":"{value}"}}}}}}"#),
        c: format!("{value}UL"),
    }
}

fn operate(left: &Twins, operator: &str, right: &Twins) -> Twins {
    let (node, name) = match operator {
        "+" => ("Binary", "Add"),
        "-" => ("Binary", "Sub"),
        "*" => ("Binary", "Mul"),
        "<" => ("Cmp", "Lt"),
        _ => unreachable!("no operator {operator}"),
    };
    Twins {
        json: format!(r#"{{"{node}":{{"left":{},"op":"{name}","right":{}}}}}"#, left.json, right.json),
        c: format!("({} {operator} {})", left.c, right.c),
    }
}

fn call(callee: usize, first: &Twins, second: &Twins) -> Twins {
    Twins {
        json: format!(
            r#"{{"Call":{{"callee":{{"Direct":"f{callee}"}},"args":[{},{}]}}}}"#,
            first.json, second.json
        ),
        c: format!("f{callee}({}, {})", first.c, second.c),
    }
}

fn declare(name: &str, Twins { json, c }: Twins) -> Twins {
    Twins {
        json: format!(r#"{{"VarDecl":{{"name":"{name}","ty":{U64},"init":{json}}}}}"#),
        c: format!("u64 {name} = {c};\n"),
    }
}

fn add_to(name: &str, amount: Twins) -> Twins {
    let Twins { json, c } = operate(&variable(name), "+", &amount);
    Twins {
        json: format!(r#"{{"Assign":{{"name":"{name}","value":{json}}}}}"#),
        c: format!("{name} = {c};\n"),
    }
}

fn branch(condition: Twins, yes: Twins, no: Twins) -> Twins {
    Twins {
        json: format!(
            r#"{{"If":{{"cond":{},"then_body":[{}],"else_body":[{}]}}}}"#,
            condition.json, yes.json, no.json
        ),
        c: format!("if ({}) {{\n{}}} else {{\n{}}}\n", condition.c, yes.c, no.c),
    }
}
