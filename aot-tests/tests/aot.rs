//! Runs every case as an object that the system's `cc` links.

use std::fmt::Write;

use cases::{Case, LEVELS, TrapSeen, Workshop};
use whale::ir::Type;
use whale::{Aot, Value};

fn main() {
    cases::check_all(check)
}

fn check(case: &Case) {
    let shop = Workshop::default();
    let engine = |optimize| if optimize { "an object at -O2" } else { "an object at -O0" };
    if !case.calls.is_empty() {
        let exported = |aot: Aot, (index, call): (usize, &cases::Call)| {
            aot.export_as(call.function, format!("case_{index}"))
        };
        let aot = case.calls.iter().enumerate().fold(Aot::new(), exported);
        shop.write("driver.c", driver(case));
        shop.cc("-c driver.c");
        for optimize in LEVELS {
            shop.write("case.o", aot.clone().optimize(optimize).compile(&case.module).unwrap());
            shop.cc(&format!("driver.o case.o -Wl,--wrap=main -lm -o calls-{optimize}"));
        }
    }
    for (index, call) in case.calls.iter().enumerate() {
        let reference = case.interpret(call.function, &call.arguments);
        let result = &case.module.declarations[call.function].signature.ret;
        for optimize in LEVELS {
            let process = shop.shell(&format!("exec ./calls-{optimize} {index}"));
            let outcome = TrapSeen::of_process(&process).map(Err).unwrap_or_else(|| {
                let bits = u128::from_str_radix(process.success().lines().last().unwrap(), 16).unwrap();
                Ok(Value::from_pattern(result, bits))
            });
            call.expected.judge(&call.context(engine(optimize)), &outcome, reference.as_ref());
        }
    }
    if let Some(program) = &case.program {
        let reference = case.interpret_program();
        for optimize in LEVELS {
            shop.write("program.o", Aot::new().optimize(optimize).compile(&case.module).unwrap());
            shop.cc("program.o -lm -o program");
            program.judge(engine(optimize), &shop.shell("exec ./program"), reference.as_ref());
        }
    }
}

/// A C program that makes the call whose number it is given, and prints the bits of the result. The linker
/// starts it in place of any `main` of the case.
fn driver(case: &Case) -> String {
    let mut text = String::from(
        "#include <stdio.h>\n#include <stdlib.h>\ntypedef unsigned __int128 bits;\n\
         #define AS(T, high, low) ((union { bits all; T value; }){(bits)high << 64 | low}).value\n\
         int __wrap_main(int argc, char **argv) {\n  bits result = 0;\n  switch (atoi(argv[1])) {\n",
    );
    for (index, call) in case.calls.iter().enumerate() {
        let signature = &case.module.declarations[call.function].signature;
        let params: Vec<_> = signature.params.iter().map(c_type).collect();
        let argument = |(ty, value): (&String, &Value)| {
            // C holds an `i1` as 0 or -1.
            let constant = value.constant().unwrap();
            let bits =
                if constant.ty().is_signed() { constant.signed_bits() as u128 } else { constant.bits() };
            format!("AS({ty}, {}ul, {}ul)", bits >> 64, bits as u64)
        };
        let arguments: Vec<_> = params.iter().zip(&call.arguments).map(argument).collect();
        let (ret, invocation) = (c_type(&signature.ret), format!("case_{index}({})", arguments.join(", ")));
        let statement = match signature.ret {
            Type::Void => invocation,
            _ => format!("{ret} value = {invocation}; __builtin_memcpy(&result, &value, sizeof value)"),
        };
        writeln!(
            text,
            "  case {index}: {{ {ret} case_{index}({}); {statement}; break; }}",
            params.join(", ")
        )
        .unwrap();
    }
    text + "  }\n  printf(\"\\n%016lx%016lx\\n\", (long)(result >> 64), (long)result);\n  return 0;\n}\n"
}

fn c_type(ty: &Type) -> String {
    let sign = if ty.is_signed() { "signed" } else { "unsigned" };
    match (ty, ty.bits()) {
        (Type::Void, _) => "void".into(),
        (Type::Bool, _) => "_Bool".into(),
        (Type::F16 | Type::F32 | Type::F64, Some(bits)) => format!("_Float{bits}"),
        (Type::F80, _) => "long double".into(),
        (_, Some(1 | 8)) => format!("{sign} char"),
        (_, Some(16)) => format!("{sign} short"),
        (_, Some(32)) => format!("{sign} int"),
        (_, Some(64)) => format!("{sign} long"),
        _ => format!("{sign} __int128"),
    }
}
