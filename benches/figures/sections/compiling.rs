//! How soon the code is ready.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use whale::ir::{ModuleBuilder, Type};

use crate::inputs::twins;
use crate::measure::{best, ensure_equal, race};
use crate::table::{Goal, Seconds, row};
use crate::tools::{self, Level, clang, executable, gcc, output_of, whale, with};

/// AST JSON, against the same program in C.
pub fn generated() -> Result<()> {
    for count in [100, 1000] {
        let program = twins::functions(count);
        let json = tools::write(&format!("twins-{count}.json"), &program.json)?;
        let c = tools::write(&format!("twins-{count}.c"), &program.c)?;
        let caller = tools::write("twins-caller.c", &twins::caller(count))?;
        for (level, goal) in [(Level::O0, 0.5), (Level::O2, 0.05)] {
            let goal = if count == 1000 { Goal::AtMost(goal) } else { Goal::None };
            against_clang(&format!("{count} functions"), [&json, &c], Some(&caller), level, goal)?;
        }
    }
    Ok(())
}

/// Real C, whose time includes the system's preprocessor.
pub fn examples() -> Result<()> {
    for (name, path) in tools::c_files("examples")? {
        against_clang(&format!("`{name}`"), [&path, &path], None, Level::O2, Goal::None)?;
    }
    Ok(())
}

/// Times both compilers up to an object file, and checks that the two objects print the same.
fn against_clang(
    name: &str,
    sources: [&Path; 2],
    caller: Option<&Path>,
    level: Level,
    goal: Goal,
) -> Result<()> {
    let objects = ["whale.o", "clang.o"].map(tools::path);
    let ([ours], _) = race(5, [with!(whale(), "aot", level.flag(), sources[0], "-o", objects[0])])?;
    let ([theirs], _) = race(5, [with!(clang()?, "-c", "-w", level.flag(), sources[1], "-o", objects[1])])?;
    let run = |object| {
        let mut linker = with!(gcc()?, object);
        linker.args(caller);
        output_of(&mut executable("compiled", linker)?)
    };
    ensure_equal(name, &[run(&objects[0])?, run(&objects[1])?])?;
    let from = format_args!("{}, clang {}", Seconds(ours), Seconds(theirs));
    row(format_args!("{name}, {level}, against clang {level}"), ours / theirs, "×", goal, from);
    Ok(())
}

pub fn start_up() -> Result<()> {
    let json = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/answer.json");
    let c = tools::write("empty.c", "int main(void) { return 0; }")?;
    let jit = |path: &Path| -> Command { with!(whale(), "jit", path) };
    let ([from_json, from_c, tcc], outputs) =
        race(200, [jit(&json), jit(&c), with!(tools::peer(&["tcc"])?, "-run", c)])?;
    ensure!(outputs == ["i32 42\n", "", ""], "the smallest programs print {outputs:?}");
    for (language, ours) in [("JSON", from_json), ("C", from_c)] {
        let figure = format_args!("Start-up of `whale jit` on {language}, against `tcc -run`");
        row(
            figure,
            ours / tcc,
            "×",
            Goal::AtMost(1.5),
            format_args!("{}, tcc {}", Seconds(ours), Seconds(tcc)),
        );
    }
    Ok(())
}

/// From an empty builder to a handle, in this process.
pub fn small_function() -> Result<()> {
    for level in Level::BOTH {
        let (seconds, function) =
            best(2000, || level.jit().compile(ten_instructions())?.function::<(u64, u64), u64>("mix"))?;
        ensure!(function.call((1, 2))? == 198, "the small function gives a wrong result");
        let figure = format_args!("Building and compiling ten instructions from Rust, {level}");
        row(figure, seconds * 1e6, "µs", Goal::AtMost(200.0), "");
    }
    Ok(())
}

fn ten_instructions() -> ModuleBuilder {
    let mut module = ModuleBuilder::default();
    let params = ["a", "b"].map(|name| (name.into(), Type::U64)).into();
    let mut f = module.begin_function("mix", params, Type::U64);
    let (mut a, mut b) = (f.param(0), f.param(1));
    for _ in 0..3 {
        a = f.add(Type::U64, a, b);
        let product = f.mul(Type::U64, a, b);
        b = f.sub(Type::U64, product, a);
    }
    f.ret(Some(b));
    f.finish();
    module
}
