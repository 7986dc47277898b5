//! The interpreter, on small programs in text IR.

mod host;
mod memory;
mod numbers;

use interpreter::{HostFunction, Instance, Limits, Stop, Value};
use ir::{FunctionId, Id, VerifiedModule};

/// `@f0` of every module.
fn first() -> FunctionId {
    FunctionId::from_raw(0)
}

fn module(items: &str) -> VerifiedModule {
    let text = format!(
        "module {{ format_version 9 semantics_version 1 target \"x86_64-whale-linux\"
        datalayout {{ ptr=64, endian=little }}\n{items}\n}}"
    );
    let parsed = ir::parse_module(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    parsed.module.verify().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The text of `@fN`, whose parameters are `%v0` and so on.
fn function(number: u32, params: &[&str], ret: &str, body: &str) -> String {
    let named: Vec<_> = params.iter().enumerate().map(|(at, ty)| format!("%v{at} \"p{at}\": {ty}")).collect();
    format!(
        "declare @f{number} \"f{number}\": whale ({}) -> {ret}, linkage internal
        fn @f{number} \"f{number}\"({}) -> {ret}, entry %b0 {{ %b0 \"entry\":\n{body}\n}}\n",
        params.join(", "),
        named.join(", ")
    )
}

fn wording(reason: &interpreter::Reason) -> String {
    format!("{reason:?}")
}

fn instance(items: &str, limits: Limits) -> Instance {
    Instance::new(module(items), Vec::<(_, HostFunction)>::new(), limits, wording).unwrap()
}

/// A number as its literal, and a trap as its reason.
fn show(outcome: Result<Option<Value>, Stop>) -> String {
    match outcome {
        Ok(None) => "void".into(),
        Ok(Some(Value::Constant(constant))) => constant.to_string(),
        Ok(Some(other)) => format!("{other:?}"),
        Err(Stop::Trap(trap)) => format!("{:?}", trap.reason),
        Err(other) => format!("{other:?}"),
    }
}
