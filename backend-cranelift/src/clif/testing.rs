//! Bodies from Cranelift's text, for tests.

use cranelift_codegen::ir::{ExternalName, GlobalValueData, SourceLoc};
use ir::{FunctionId, Id};

use super::{Body, Callee, Symbol, Tables};

/// Reads one function. The callee `%f3` is function 3, and the symbol `%f3` is its authority.
pub fn parse(text: &str) -> Body {
    let mut func = cranelift_reader::parse_functions(text).expect("the text is a function").remove(0);
    func.params.ensure_base_srcloc(SourceLoc::new(0));
    let mut tables = Tables::default();
    for callee in std::mem::take(&mut func.dfg.ext_funcs).values() {
        let signature = func.dfg.signatures[callee.signature].clone();
        tables.declare_callee(&mut func, Callee::Symbol(Symbol::Function(id(&callee.name))), || signature);
    }
    for global in std::mem::take(&mut func.global_values).values() {
        let GlobalValueData::Symbol { name, .. } = global else { panic!("{global} is no symbol") };
        tables.declare_symbol(&mut func, Symbol::FunctionAuthority(id(name)));
    }
    let blank = Body::new(func.signature.clone());
    let body = Body { func, tables, ..blank };
    crate::clif::verify(&body, "parsing");
    body
}

fn id(name: &ExternalName) -> FunctionId {
    FunctionId::from_raw(
        name.display(None).to_string()["%f".len()..].parse().expect("the name holds a number"),
    )
}
