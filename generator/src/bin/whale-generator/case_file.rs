//! A case as a `.wir` file, with its calls in comments: `// call NAME ARGUMENT...` and `// report NAME`.

use generator::{Call, Case};
use ir::{Constant, Module};

/// The comments that state the calls.
pub fn header(case: &Case) -> String {
    let line = |word: &str, call: &Call| {
        let arguments: String = call.arguments.iter().map(|argument| format!(" {argument}")).collect();
        format!("// {word} {}{arguments}\n", call.entry)
    };
    let calls = case.calls.iter().map(|call| line("call", call));
    calls.chain(case.report.iter().map(|call| line("report", call))).collect()
}

pub fn write(case: &Case) -> String {
    header(case) + &ir::print_module(&case.module)
}

/// Leaves out the calls that no longer fit the module, since shrinking and mutating change it.
pub fn read(text: &str) -> Result<Case, ir::ParseError> {
    let module = ir::parse_module(text)?.module;
    let calls = |word| {
        text.lines().filter_map(|line| read_call(&module, line.strip_prefix(word)?)).collect::<Vec<_>>()
    };
    Ok(Case { calls: calls("// call "), report: calls("// report ").pop(), module })
}

fn read_call(module: &Module, line: &str) -> Option<Call> {
    let mut words = line.split(' ');
    let entry = words.next()?;
    let declared = module.declarations.entries().iter().find(|declared| declared.name == entry)?;
    let arguments =
        declared.signature.params.iter().map(|ty| Constant::parse(ty.clone(), words.next()?).ok());
    Some(Call { entry: entry.into(), arguments: arguments.collect::<Option<_>>()? })
}
