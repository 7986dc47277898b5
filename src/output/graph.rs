//! A module's control flow in Graphviz's language.

use std::fmt::Write;

use ir::{BlockId, Constant, Function, Terminator};
use runtime::trap::Text;

use crate::Module;

/// A Graphviz picture of each function's blocks, with their instructions and the branches between them.
pub fn control_flow_graph(module: &Module) -> String {
    // The newest format holds every module, and prints each instruction on one line that is indented so.
    let text = ir::print_module_as(module, ir::NEWEST_TEXT_FORMAT).unwrap_or_default();
    let mut instructions = text.lines().filter_map(|line| line.strip_prefix("    "));
    let mut graph = String::from("digraph module {\n  node [shape=box, fontname=\"monospace\"];\n");
    for function in &module.functions {
        let ir::FunctionDeclaration { number, name, .. } = &module.declarations[function.id];
        let node = |block: BlockId| format!("f{number}_b{}", function.blocks[block].number);
        let _ = writeln!(graph, "  subgraph cluster_f{number} {{\n    label=\"@f{number} {}\";", label(name));
        for (id, block) in function.blocks.iter() {
            let _ = write!(graph, "    {} [label=\"%b{} {}:\\l", node(id), block.number, label(&block.name));
            for line in instructions.by_ref().take(block.instructions.len() + 1) {
                let _ = write!(graph, "  {}\\l", label(line));
            }
            graph.push_str(if id == function.entry { "\", style=bold];\n" } else { "\"];\n" });
            for (target, condition) in block.terminator.iter().flat_map(|last| edges(function, last)) {
                let _ = writeln!(graph, "    {} -> {} [label=\"{condition}\"];", node(id), node(target));
            }
        }
        graph.push_str("  }\n");
    }
    graph + "}\n"
}

fn edges(function: &Function, terminator: &Terminator) -> Vec<(BlockId, String)> {
    match terminator {
        Terminator::Br(target) => vec![(*target, String::new())],
        Terminator::Cbr(_, yes, no) => vec![(*yes, "true".into()), (*no, "false".into())],
        Terminator::Switch { value, default, cases } => {
            let key = |bits| Constant::from_bits(function.type_of(*value).clone(), bits);
            let cases = cases.iter().filter_map(|&(bits, target)| Some((target, key(bits)?.to_string())));
            cases.chain([(*default, "default".into())]).collect()
        }
        Terminator::Ret(_) | Terminator::TailCall(..) | Terminator::Trap(_) => Vec::new(),
    }
}

/// Text that stays text inside a quoted label.
fn label(text: &str) -> String {
    format!("{:#}", Text(&Text(text).to_string())).replace('&', "&amp;")
}
