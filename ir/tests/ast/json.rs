//! Short spellings for the JSON of test programs. A `^` marks the place that a test expects to be blamed.

use ir::lower_ast::interchange::decode;
use ir::lower_ast::lower;
use ir::{Module, Position, Target};

pub const BOOL: &str = r#""Bool""#;
pub const VOID: &str = r#""Void""#;
pub const I32: &str = r#"{"Int":{"bits":32,"signed":true}}"#;
pub const U8: &str = r#"{"Int":{"bits":8,"signed":false}}"#;
pub const F32: &str = r#"{"Float":{"bits":32}}"#;
pub const TRUE: &str = r#"{"Lit":{"Bool":true}}"#;
pub const X: &str = r#"{"Var":"x"}"#;

/// `node!(Name: key = json, ...)` is a variant with fields, and `node!(Name(json))` one with a value.
macro_rules! node {
    ($name:ident($value:expr)) => {
        format!(r#"{{"{}":{}}}"#, stringify!($name), $value)
    };
    ($name:ident: $($key:ident = $value:expr),*) => {
        node!($name(object!($($key = $value),*)))
    };
}

macro_rules! object {
    ($($key:ident = $value:expr),*) => {
        format!("{{{}}}", [$(format!(r#""{}":{}"#, stringify!($key), $value)),*].join(","))
    };
}

macro_rules! list {
    ($($item:expr),*) => {
        format!("[{}]", <[String]>::join(&[$($item.to_string()),*], ","))
    };
}
pub(crate) use {list, node, object};

pub fn text(content: &str) -> String {
    format!("\"{content}\"")
}

pub fn mark(json: impl AsRef<str>) -> String {
    format!("^{}", json.as_ref())
}

pub fn literal(bits: u32, signed: bool, value: &str) -> String {
    node!(Lit(node!(Int: bits = bits, signed = signed, value = text(value))))
}

pub fn int(value: i64) -> String {
    literal(32, true, &value.to_string())
}

pub fn float(pattern: &str) -> String {
    node!(Lit(node!(Float: bits = 32, value = text(pattern))))
}

pub fn var(name: &str) -> String {
    node!(Var(text(name)))
}

pub fn binary(left: impl AsRef<str>, op: &str, right: impl AsRef<str>) -> String {
    let operands = object!(left = left.as_ref(), op = text(op), right = right.as_ref());
    if op.len() == 2 { node!(Cmp(operands)) } else { node!(Binary(operands)) }
}

pub fn call(name: &str, args: impl AsRef<str>) -> String {
    node!(Call: callee = node!(Direct(text(name))), args = args.as_ref())
}

pub fn declare(name: &str, ty: impl AsRef<str>, init: impl AsRef<str>) -> String {
    node!(VarDecl: name = text(name), ty = ty.as_ref(), init = init.as_ref())
}

pub fn constant(name: &str, ty: &str, init: impl AsRef<str>) -> String {
    node!(ConstDecl: name = text(name), ty = ty, init = init.as_ref())
}

pub fn array(elem: &str, len: u64) -> String {
    node!(Array: elem = elem, len = len)
}

pub fn member(name: &str, ty: &str) -> String {
    object!(name = text(name), ty = ty)
}

/// `struct { a: u8, b: i32 }`
pub fn pair() -> String {
    node!(Struct: fields = list![member("a", U8), member("b", I32)])
}

pub fn signature(params: &str, ret: &str, convention: &str) -> String {
    object!(params = params, ret = ret, convention = text(convention), variadic = false)
}

/// An annotation whose span starts on line `id`.
pub fn annotation(id: u32, file: &str) -> String {
    object!(
        id = id,
        source = object!(file = text(file), line = id, column = 5, end_line = id, end_column = 9)
    )
}

pub fn located(id: u32, expression: impl AsRef<str>) -> String {
    node!(Located: annotation = annotation(id, "main.wave"), expression = expression.as_ref())
}

pub fn function(name: &str, parameters: &str, ret: &str, body: impl AsRef<str>) -> String {
    let (convention, linkage) = (text("Whale"), text("Internal"));
    let (name, body) = (text(name), body.as_ref());
    object!(
        name = name,
        parameters = parameters,
        return_type = ret,
        body = body,
        convention = convention,
        linkage = linkage
    )
}

pub fn document(format: u32, declarations: &str, globals: &str, functions: &str) -> String {
    let program = object!(declarations = declarations, globals = globals, functions = functions);
    object!(format_version = format, semantics_version = 1, features = "[]", program = program)
}

/// A program of format 5 with one function, `f(x: ty) -> void`.
pub fn program(ty: impl AsRef<str>, body: impl AsRef<str>) -> String {
    document(5, "[]", "[]", &list![function("f", &list![member("x", ty.as_ref())], VOID, body)])
}

/// A [`program`] that only evaluates `expression`.
pub fn evaluating(ty: impl AsRef<str>, expression: impl AsRef<str>) -> String {
    program(ty, list![node!(ExprStmt(expression.as_ref()))])
}

/// The text without its `^`, and the position that the `^` had.
pub fn unmarked(marked: &str) -> (String, Position) {
    let (before, after) = marked.split_once('^').expect("the test marks a place");
    let column = before.chars().rev().take_while(|&character| character != '\n').count() as u32 + 1;
    (format!("{before}{after}"), Position { line: before.split('\n').count() as u32, column })
}

/// Decodes, lowers and verifies.
#[track_caller]
pub fn module(source: &str) -> Module {
    let module = lower(&decode(source).unwrap(), Target::X86_64_LINUX).unwrap();
    ir::verify_module(&module).unwrap();
    module
}

/// The programs that the repository ships.
pub fn samples() -> Vec<String> {
    let folders = ["../examples", "../jit-tests/cases/json", "tests/fixtures"]
        .map(|folder| std::fs::read_dir(folder).unwrap());
    let mut paths: Vec<_> = folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    assert!(paths.len() >= 8);
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}
