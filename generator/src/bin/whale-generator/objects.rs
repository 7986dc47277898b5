//! Linking many cases into one program, whose C `main` makes each call in a process of its own.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use generator::{Call, Case};
use ir::Type;
use whale::{Aot, Module};

use crate::engines::{TRAP, Transcript, portable};

const PRELUDE: &str = r#"
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FROM_BITS(type, high, low) \
    (union { unsigned __int128 bits; type value; }){ (unsigned __int128)(high) << 64 | (low) }.value

void observe(unsigned long seen) { printf("observe %lx\n", seen); }

static void result(const void *value, size_t size) {
    unsigned long words[2] = { 0, 0 };
    memcpy(words, value, size);
    printf("result %016lx%016lx\n", words[1], words[0]);
}

static void isolated(void (*calls)(void)) {
    int status;
    if (fork() == 0) {
        alarm(60);
        dup2(1, 2);
        calls();
        fflush(stdout);
        _exit(0);
    }
    wait(&status);
    if (status != 0 && status != 134 << 8) printf("wait status %d\n", status);
    puts("end");
    fflush(stdout);
}
"#;

/// Writes and compiles `driver.o`.
pub fn compile_driver(cases: &[(&Module, &Case)], folder: &Path) -> Result<()> {
    let (mut source, mut main) = ([PRELUDE, generator::PEER_SOURCE].concat(), String::new());
    let calls =
        cases.iter().flat_map(|&(module, case)| case.calls.iter().map(move |call| (module, case, call)));
    for (number, (module, case, call)) in calls.enumerate() {
        let statements = [call].into_iter().chain(&case.report).map(|call| c_call(module, call));
        source +=
            &format!("static void calls{number}(void) {{\n{}}}\n", statements.collect::<Result<String>>()?);
        main += &format!("    isolated(calls{number});\n");
    }
    fs::write(folder.join("driver.c"), format!("{source}int main(void) {{\n{main}}}\n"))?;
    output(Command::new("cc").args(["-c", "driver.c"]).current_dir(folder)).map(drop)
}

/// Links the cases with `driver.o` and runs them. After a trap there is no report.
pub fn run(
    cases: &[(&Module, &Case)],
    folder: &Path,
    optimize: bool,
    valgrind: bool,
) -> Result<Vec<Transcript>> {
    let mut link = Command::new("cc");
    for (number, (module, _)) in cases.iter().enumerate() {
        let object = format!("{number}.o");
        fs::write(folder.join(&object), Aot::new().optimize(optimize).compile(*module)?)?;
        link.arg(object);
    }
    output(link.args(["driver.o", "-lm", "-pthread", "-o", "program"]).current_dir(folder))?;
    let program = folder.join("program");
    let printed = match valgrind {
        true => output(Command::new("valgrind").args(["-q", "--log-fd=1"]).arg(program))?,
        false => output(&mut Command::new(program))?,
    };
    let mut calls = printed.split_terminator("end\n").map(|call| {
        let lines = call.lines().filter(|line| !line.starts_with("  "));
        lines.map(|line| line.find(TRAP).map_or(line.into(), |start| portable(&line[start..]))).collect()
    });
    Ok(cases.iter().map(|(_, case)| calls.by_ref().take(case.calls.len()).collect()).collect())
}

pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(
        output.status.success(),
        "a command failed\n{command:?}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// A C block that declares the function, calls it and prints the result.
fn c_call(module: &Module, Call { entry, arguments }: &Call) -> Result<String> {
    let declared = module.declarations.entries().iter().find(|declared| declared.name == *entry);
    let ret = &declared.context("no such entry")?.signature.ret;
    let types: Vec<_> = arguments.iter().map(|argument| c_type(argument.ty())).collect();
    let values = arguments.iter().zip(&types).map(|(argument, ty)| {
        format!("FROM_BITS({ty}, {:#x}ul, {:#x}ul)", argument.bits() >> 64, argument.bits() as u64)
    });
    let call = format!("{entry}({})", values.collect::<Vec<_>>().join(", "));
    let printing = match ret {
        Type::Void => format!("{call}; result(\"\", 0);"),
        _ => format!("{} value = {call}; result(&value, sizeof value);", c_type(ret)),
    };
    Ok(format!("    {{ {} {entry}({}); {printing} }}\n", c_type(ret), types.join(", ")))
}

fn c_type(ty: &Type) -> String {
    let sign = if ty.is_signed() { "signed" } else { "unsigned" };
    match (ty, ty.bits()) {
        (_, None) => "void".into(),
        (_, Some(1)) => "_Bool".into(),
        (Type::F16, _) => "_Float16".into(),
        (Type::F32, _) => "float".into(),
        (Type::F64, _) => "double".into(),
        (_, Some(8)) => format!("{sign} char"),
        (_, Some(16)) => format!("{sign} short"),
        (_, Some(32)) => format!("{sign} int"),
        (_, Some(64)) => format!("{sign} long"),
        _ => format!("{sign} __int128"),
    }
}
