//! Finds functions and storage by name, and chooses a module's entry.

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use ir::{FunctionId, StorageId};
use runtime::trap::Text;

use super::Module;
use crate::Error;

/// Names a function of a module: by its name, its link name, as `@fN`, or by the id that the builder gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// A name, a link name or `@fN`.
    Name(String),
    /// An id.
    Id(FunctionId),
}

impl From<&str> for Selector {
    fn from(name: &str) -> Self {
        Selector::Name(name.into())
    }
}

impl From<&String> for Selector {
    fn from(name: &String) -> Self {
        Selector::Name(name.clone())
    }
}

impl From<String> for Selector {
    fn from(name: String) -> Self {
        Selector::Name(name)
    }
}

impl From<FunctionId> for Selector {
    fn from(id: FunctionId) -> Self {
        Selector::Id(id)
    }
}

impl Selector {
    /// The function that this names; it must have a body.
    pub fn find(&self, module: &Module) -> Result<FunctionId, Error> {
        Names::default().find(module, self)
    }
}

/// An index of one module's function names, built on first use, so that many look-ups take linear time.
#[derive(Debug, Default)]
pub struct Names(OnceLock<HashMap<String, FunctionId>>);

impl Names {
    pub fn find(&self, module: &Module, selector: &Selector) -> Result<FunctionId, Error> {
        let id = match selector {
            Selector::Id(id) => *id,
            Selector::Name(name) => *self.0.get_or_init(|| index(module)).get(name).ok_or_else(|| {
                let defined = module.functions.iter().map(|body| module.declarations[body.id].name.as_str());
                unknown("function", name, defined)
            })?,
        };
        match (module.body(id), module.declarations.get(id)) {
            (Some(_), _) => Ok(id),
            (None, Some(import)) => {
                Err(Error::NotFound(format!("function {} has no body", Quoted(&import.name))))
            }
            (None, None) => Err(Error::NotFound("the function belongs to another module".into())),
        }
    }
}

/// Later entries win: `@fN` over a name, and a name over a link name.
fn index(module: &Module) -> HashMap<String, FunctionId> {
    let all = || module.declarations.iter();
    let link_names = all().filter_map(|(id, function)| Some((function.link_name.clone()?, id)));
    let names = all().map(|(id, function)| (function.name.clone(), id));
    link_names
        .chain(names)
        .chain(all().map(|(id, function)| (format!("@f{}", function.number), id)))
        .collect()
}

/// The function that runs if none is named: `main`, else the only one, else the only one without parameters.
pub fn entry(module: &Module) -> Result<FunctionId, Error> {
    let defined = || module.functions.iter().map(|body| (body.id, &module.declarations[body.id]));
    if let Some((main, _)) = defined().find(|(_, function)| function.name == "main") {
        return Ok(main);
    }
    let parameterless: Vec<_> =
        defined().filter(|(_, function)| function.signature.params.is_empty()).collect();
    let candidates = if parameterless.is_empty() { defined().collect() } else { parameterless };
    match candidates[..] {
        [(only, _)] => Ok(only),
        [] => Err(Error::NotFound("the module has no entry: it defines no function".into())),
        _ => {
            let names = list(candidates.iter().map(|(_, function)| function.name.as_str()));
            Err(Error::NotFound(format!("the module has no clear entry; the candidates are {names}")))
        }
    }
}

/// The storage item with that name or link name.
pub fn find_storage(module: &Module, name: &str) -> Result<StorageId, Error> {
    let items = || module.storage.iter();
    let named = items().find(|(_, item)| item.name == name);
    let found = named.or_else(|| items().find(|(_, item)| item.link_name.as_deref() == Some(name)));
    found.map(|(id, _)| id).ok_or_else(|| {
        unknown("storage item", name, module.storage.entries().iter().map(|item| item.name.as_str()))
    })
}

fn unknown<'a>(what: &str, name: &str, known: impl ExactSizeIterator<Item = &'a str> + Clone) -> Error {
    let hint = match ir::lower_ast::nearest(name, known.clone()) {
        Some(near) => format!("; did you mean {}?", Quoted(near)),
        None if known.len() == 0 => String::new(),
        None => format!("; the module defines {}", list(known)),
    };
    Error::NotFound(format!("unknown {what} {}{hint}", Quoted(name)))
}

fn list<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let hidden = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).map(|name| Quoted(name).to_string()).collect::<Vec<_>>().join(", ");
    if hidden == 0 { shown } else { format!("{shown} and {hidden} more") }
}

/// A name in a message: in quotes, on one line, and cut short if it is long.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.floor_char_boundary(120));
        write!(out, "\"{:#}{}\"", Text(shown), if rest.is_empty() { "" } else { "..." })
    }
}
