//! The C declarations of what an object exports.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use backend::object::{Export, catching_signature, catching_symbol};
use ir::{CallingConvention, FunctionId, FunctionSignature, Initializer, Type};

use crate::Module;

/// Words that cannot name anything in C or C++, or that compilers and our includes define as macros.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t \
    char16_t char32_t class compl concept const consteval constexpr constinit const_cast continue co_await \
    co_return co_yield decltype default delete do double dynamic_cast else enum explicit export extern false \
    float for friend goto if inline int linux long mutable namespace new noexcept not not_eq nullptr operator \
    or or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof \
    static static_assert static_cast struct switch template this thread_local throw true try typedef typeid \
    typename typeof typeof_unqual union unix unsigned using virtual void volatile wchar_t while xor xor_eq \
    _Alignas _Alignof _Atomic _Bool _Complex _Float16 _Generic _Imaginary _Noreturn _Pragma _Static_assert \
    _Thread_local __asm __attribute __cplusplus __inline __int128 __restrict __thread __typeof";

const CATCHING: &str =
    "/* Each NAME_try calls NAME and returns 0, or 1 if that trapped. After the arguments it takes where the
   result goes, if there is one, and a buffer for the report of a trap with its size. Either may be null. */
";

pub fn write(module: &Module, exports: &[Export], name: &str, catches: bool) -> String {
    let mut header = Header { prefix: identifier_from(name).to_lowercase(), catches, ..Header::default() };
    header.items += if catches { CATCHING } else { "" };
    for item in module.storage.entries().iter().filter(|item| item.initializer != Initializer::Imported) {
        if let Some(symbol) = &item.link_name {
            let qualifier = if item.readonly { "const " } else { "" };
            header.item(symbol, |header, name| {
                // The qualifier goes on the variable, not on what it may point to.
                let declared = if item.ty.is_pointer() { format!("{qualifier}{name}") } else { name.into() };
                let lead = if item.ty.is_pointer() { "" } else { qualifier };
                let class = if item.thread_local { "extern __thread" } else { "extern" };
                format!("{class} {lead}{}", header.declare(&item.ty, declared))
            });
        }
    }
    let mut seen = HashSet::new();
    for body in &module.functions {
        let function = &module.declarations[body.id];
        match &function.link_name {
            Some(symbol) if function.signature.convention == CallingConvention::SysV64 => {
                seen.insert(symbol);
                header.function(module, body.id, symbol);
            }
            Some(symbol) => header.omit(symbol, "has the whale convention, which C cannot call"),
            None => {}
        }
    }
    for Export { function, symbol } in exports.iter().filter(|export| seen.insert(&export.symbol)) {
        header.function(module, *function, symbol);
    }
    let Header { prefix, types, items, .. } = header;
    let guard = format!("WHALE_{}_H", prefix.to_uppercase());
    format!(
        "/* Written by Whale. */\n#ifndef {guard}\n#define {guard}\n\n#include <stdbool.h>\n#include <stdint.h>\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{types}{items}\n#ifdef __cplusplus\n}}\n#endif\n\n#endif\n"
    )
}

#[derive(Default)]
struct Header {
    prefix: String,
    catches: bool,
    structs: HashMap<Type, usize>,
    types: String,
    items: String,
    renamed: usize,
}

impl Header {
    /// Declares a symbol: under its own name if C allows that, else under another with an assembler label.
    fn item(&mut self, symbol: &str, declare: impl FnOnce(&mut Self, &str) -> String) {
        let is_label = symbol.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c))
            && !symbol.starts_with(|c: char| c.is_ascii_digit() || ".$".contains(c));
        let line = if is_identifier(symbol) {
            declare(self, symbol)
        } else if is_label {
            self.renamed += 1;
            let name = format!("{}_{}_{}", self.prefix, identifier_from(symbol), self.renamed);
            format!("{} __asm__(\"{}\")", declare(self, &name), escaped(symbol))
        } else {
            return self.omit(symbol, "cannot be named in C; find it with dlsym");
        };
        let _ = writeln!(self.items, "{}{line};", extension_mark(&line));
    }

    fn omit(&mut self, symbol: &str, why: &str) {
        let _ = writeln!(self.items, "/* \"{}\" {why}. */", escaped(symbol));
    }

    fn function(&mut self, module: &Module, id: FunctionId, symbol: &str) {
        let mut taken = HashSet::new();
        let params =
            module.body(id).into_iter().flat_map(|body| &body.params).map(|param| param.name.as_str());
        let usable = |name: &str| is_identifier(name) && name.starts_with(|c: char| c.is_ascii_lowercase());
        let names: Vec<_> =
            params.map(|name| if usable(name) && taken.insert(name) { name } else { "" }).collect();
        let signature = &module.declarations[id].signature;
        self.item(symbol, |header, name| header.declare_function(signature, name, &names));
        if self.catches && !signature.variadic {
            self.item(&catching_symbol(symbol), |header, name| {
                // A buffer of `int8_t` would need a cast.
                let declaration = header.declare_function(&catching_signature(signature), name, &names);
                let (start, end) = declaration.rsplit_once("int8_t *").unwrap_or_default();
                format!("{start}char *{end}")
            });
        }
    }

    fn declare_function(
        &mut self,
        signature: &FunctionSignature,
        name: &str,
        param_names: &[&str],
    ) -> String {
        let names = param_names.iter().chain(std::iter::repeat(&""));
        let mut params: Vec<_> = signature
            .params
            .iter()
            .zip(names)
            .map(|(ty, name)| self.by_value(ty, name.to_string()))
            .collect();
        match (params.is_empty(), signature.variadic) {
            (true, false) => params.push("void".into()),
            (false, true) => params.push("...".into()),
            _ => {}
        }
        self.by_value(&signature.ret, format!("{name}({})", params.join(", ")))
    }

    /// C passes an array by value only inside a struct.
    fn by_value(&mut self, ty: &Type, declarator: String) -> String {
        match ty {
            Type::Array(..) => self.declare(&Type::structure(vec![ty.clone()]), declarator),
            _ => self.declare(ty, declarator),
        }
    }

    /// Wraps a declarator in a type, from the inside out.
    fn declare(&mut self, ty: &Type, declarator: String) -> String {
        let base = match ty {
            Type::Ptr(pointee) if pointee.layout().is_none() => return format!("void *{declarator}"),
            Type::Ptr(pointee) if matches!(**pointee, Type::Array(..)) => {
                return self.declare(pointee, format!("(*{declarator})"));
            }
            Type::Ptr(pointee) => return self.declare(pointee, format!("*{declarator}")),
            Type::FnPtr(signature) if signature.convention == CallingConvention::SysV64 => {
                return self.declare_function(signature, &format!("(*{declarator})"), &[]);
            }
            Type::FnPtr(_) => return format!("void *{declarator}"),
            Type::Array(element, len) => return self.declare(element, format!("{declarator}[{len}]")),
            Type::Struct(fields) | Type::Tuple(fields) => self.define_struct(ty, fields),
            Type::Void | Type::Bool => ty.to_string(),
            Type::F16 => "_Float16".into(),
            Type::F32 => "float".into(),
            Type::F64 => "double".into(),
            Type::F80 => "long double".into(),
            Type::I128 => "__int128".into(),
            Type::U128 => "unsigned __int128".into(),
            _ => format!("{}int{}_t", if ty.is_signed() { "" } else { "u" }, ty.bits().unwrap_or(0).max(8)),
        };
        format!("{base} {declarator}").trim_end().into()
    }

    fn define_struct(&mut self, ty: &Type, fields: &ir::Fields) -> String {
        if !self.structs.contains_key(ty) {
            let lines: String = fields
                .types()
                .iter()
                .zip(0..)
                .map(|(ty, index)| format!("    {};\n", self.declare(ty, format!("f{index}"))))
                .collect();
            let mark = extension_mark(&lines);
            let packing = fields.packing().map(|align| format!(" __attribute__((packed, aligned({align})))"));
            let packing = packing.unwrap_or_default();
            let _ = writeln!(
                self.types,
                "{mark}struct {}_s{} {{\n{lines}}}{packing};\n",
                self.prefix,
                self.structs.len()
            );
            self.structs.insert(ty.clone(), self.structs.len());
        }
        format!("struct {}_s{}", self.prefix, self.structs[ty])
    }
}

/// Keeps `-pedantic` quiet about a declaration with types that ISO C lacks.
fn extension_mark(declaration: &str) -> &'static str {
    if declaration.contains("__int128") || declaration.contains("_Float16") { "__extension__ " } else { "" }
}

fn is_identifier(name: &str) -> bool {
    identifier_from(name) == name && !is_reserved(name)
}

/// Besides single words: compilers' own names, the types and macros of `stdint.h`, and our include guards.
fn is_reserved(name: &str) -> bool {
    let fits = |starts: &[&str], ends: &[&str]| {
        starts.iter().any(|it| name.starts_with(it)) && ends.iter().any(|it| name.ends_with(it))
    };
    let limited = ["INT", "UINT", "PTRDIFF_", "SIG_ATOMIC_", "SIZE_", "WCHAR_", "WINT_"];
    RESERVED.split(' ').any(|word| word == name)
        || name.ends_with("_t")
        || fits(&["__"], &["__"])
        || fits(&limited, &["_MIN", "_MAX", "_WIDTH", "_C"])
        || fits(&["WHALE_"], &["_H"])
}

fn identifier_from(name: &str) -> String {
    let letters = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let needs_lead = !name.starts_with(|c: char| !c.is_ascii_digit());
    needs_lead.then_some('_').into_iter().chain(letters).collect()
}

/// The contents of a C string that can also stand in a comment.
fn escaped(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" _.$-+:<>()".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") })
        .collect()
}
