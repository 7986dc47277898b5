//! Damaged programs are refused, or else give a module that verifies; nothing panics.

use ir::Target;
use ir::lower_ast::interchange::{decode, encode, path_at};
use ir::lower_ast::lower;

use crate::json::*;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

/// Variants that can stand for one another; the `@` in each takes the node that it replaces.
fn sorts() -> [(&'static [&'static str], Vec<String>); 3] {
    let callback = signature(&list![I32], &pair(), "Whale");
    let fields = list![
        object!(name = text("b"), value = "@"),
        object!(name = text("a"), value = literal(8, false, "7"))
    ];
    let expressions = vec![
        located(900, "@"),
        node!(Neg("@")),
        node!(BitNot("@")),
        node!(Deref(node!(AddressOf("@")))),
        node!(VolatileLoad(node!(AddressOf("@")))),
        node!(Cast: value = node!(Cast: value = "@", ty = U8, kind = text("Checked")), ty = I32, kind = text("Numeric")),
        binary("@", "LogicalAnd", "@"),
        binary("@", "ShiftRight", "@"),
        node!(Index: base = node!(Array: ty = array(I32, 1), elements = "[@]"), index = "@"),
        node!(Field: base = node!(Struct: ty = pair(), fields = fields), layout = pair(), name = text("b")),
        node!(Field: base = node!(Call: callee = node!(Indirect(node!(NullFunction(callback)))), args = "[@]"), layout = pair(), name = text("b")),
    ];
    let statements = vec![
        node!(Located: annotation = object!(id = 901), statement = "@"),
        node!(While: cond = TRUE, body = r#"[@,"Break",@,"Continue"]"#),
        node!(If: cond = TRUE, then_body = "[@]", else_body = "[@]"),
        format!("{},@", constant("i", I32, int(3))),
    ];
    let mut types = vec![node!(Ptr("@")), array("@", 0), array("@", 1 << 60), pair(), node!(FnPtr(callback))];
    types.extend([VOID, BOOL, U8, F32].map(String::from));
    [
        (
            &[r#"{"Var":"#, r#"{"Lit":"#, r#"{"Binary":"#, r#"{"Cmp":"#, r#"{"Index":"#, r#"{"Call":"#],
            expressions,
        ),
        (&[r#"{"VarDecl":"#, r#"{"Assign":"#, r#"{"Store":"#, r#"{"Return":"#, r#"{"While":"#], statements),
        (&[r#"{"Int":{"bits":32,"signed":true}}"#, r#"{"Ptr":"#, r#"{"Array":{"elem""#], types),
    ]
}

/// The text of a random object that opens in one of these ways.
fn some_node<'a>(source: &'a str, openings: &[&str], random: &mut Random) -> Option<(usize, &'a str)> {
    let starts: Vec<_> = source.match_indices(random.pick(openings)).map(|(start, _)| start).collect();
    let start = *starts.get(random.below(starts.len().max(1)))?;
    let mut depth = 0;
    let length = source[start..].bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some((start, &source[start..=start + length]))
}

/// Tells whether the text lowered.
fn check(source: &str) -> bool {
    let tree = match decode(source) {
        Ok(tree) => tree,
        Err(error) => {
            assert!(error.position.line > 0 && !error.to_string().contains('\n'), "{error}\n{source}");
            return false;
        }
    };
    assert!(decode(&encode(&tree).unwrap()).unwrap() == tree, "{source}");
    match lower(&tree, Target::X86_64_LINUX) {
        Ok(module) => {
            ir::verify_module(&module).map(|()| true).unwrap_or_else(|error| panic!("{error}\n{source}"))
        }
        Err(error) => {
            path_at(source, error.position).map(|_| false).unwrap_or_else(|| panic!("{error}\n{source}"))
        }
    }
}

/// `WHALE_AST_MUTATIONS` sets the number of rounds.
#[test]
fn mutated_programs_are_refused_or_verify() {
    let rounds = std::env::var("WHALE_AST_MUTATIONS").map_or(1000, |rounds| rounds.parse().unwrap());
    let compact = |sample: &String| encode(&decode(sample).unwrap()).unwrap();
    let mut seeds: Vec<_> = samples().iter().map(compact).collect();
    seeds
        .iter_mut()
        .for_each(|seed| seed.replace_range(..r#"{"format_version":2"#.len(), r#"{"format_version":5"#));
    let (sorts, mut random, mut lowered) = (sorts(), Random(1), 0);
    for _ in 0..rounds {
        let seed = random.below(seeds.len());
        let mut source = seeds[seed].clone();
        let (openings, templates) = random.pick(&sorts);
        if let Some((start, old)) = some_node(&source, openings, &mut random) {
            let new = match some_node(&source, openings, &mut random) {
                Some((_, other)) if random.below(2) == 0 => other.to_owned(),
                _ => random.pick(templates).replace('@', old),
            };
            source = match random.below(8) {
                0 => source.replace(old, &new),
                _ => [&source[..start], &new, &source[start + old.len()..]].concat(),
            };
        }
        if check(&source) {
            lowered += 1;
            // Survivors breed, so that nodes meet in ever new ways.
            if source.len() < 8000 {
                seeds.push(source.clone());
            }
        }

        let start = random.below(source.len());
        let end = (start + random.below(3)).min(source.len());
        let noise =
            ["", "\"", "\\", "\\u", "{", "}", "[", "]", ",", ":", "-", "0", "e", "\n", "é", "\0", "null"];
        source.replace_range(start..end, noise[random.below(noise.len())]);
        check(&source);
    }
    assert!(lowered > rounds / 10, "only {lowered} of {rounds} programs lowered");
}
