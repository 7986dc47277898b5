//! The rules for how items are linked and loaded.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::{Checked, Place, VerifyError, VerifyErrorKind as Kind, require, rules};
use crate::{
    CallingConvention, FunctionDeclaration, FunctionId, FunctionSignature, Initializer, Linkage, Linking,
    Module, Precedence, Storage, Table, Type,
};

/// What a link name stands for.
#[derive(Clone, Copy, PartialEq)]
enum Named<'m> {
    Function(&'m FunctionSignature),
    Storage { thread_local: bool },
}

struct Item<'m> {
    named: Named<'m>,
    link_name: Option<&'m str>,
    linking: &'m Linking,
    is_defined: bool,
}

pub(super) fn check(module: &Module, has_body: &Table<FunctionId, bool>) -> Result<(), VerifyError> {
    let items = || {
        let functions = module.declarations.iter().map(|(id, it)| {
            let (named, link_name) = (Named::Function(&it.signature), it.link_name.as_deref());
            (Place::Function(id), Item { named, link_name, linking: &it.linking, is_defined: has_body[id] })
        });
        functions.chain(module.storage.iter().map(|(id, it)| {
            let (link_name, is_defined) = (it.link_name.as_deref(), it.initializer != Initializer::Imported);
            (
                Place::Storage(id),
                Item {
                    named: Named::Storage { thread_local: it.thread_local },
                    link_name,
                    linking: &it.linking,
                    is_defined,
                },
            )
        }))
    };
    let by_name = LazyCell::new(|| items().filter_map(|(_, it)| Some((it.link_name?, it))).collect());
    let mut aliases = HashSet::new();
    for (place, item) in items().filter(|(_, item)| !item.linking.is_default()) {
        let (own_rules, location) = match place {
            Place::Function(id) => {
                (check_function(&module.declarations[id]), module.declarations[id].location)
            }
            Place::Storage(id) => (check_storage(&module.storage[id]), module.storage[id].location),
            _ => continue,
        };
        let checked = require(module.c_extension, || Kind::NeedsCExtension("a linking attribute"))
            .and(own_rules)
            .and_then(|()| check_item(&item, &by_name, &mut aliases));
        checked.map_err(|kind| VerifyError::new(module, kind, place, location))?;
    }
    Ok(())
}

fn rule(holds: bool, text: &'static str) -> Checked {
    require(holds, || Kind::InvalidLinking(text))
}

fn check_item<'m>(
    item: &Item<'m>,
    by_name: &HashMap<&str, Item<'m>>,
    aliases: &mut HashSet<&'m str>,
) -> Checked {
    let Linking { exposure, .. } = *item.linking;
    rule(
        item.link_name.is_some() || exposure == Default::default(),
        "an internal item has no precedence or visibility",
    )?;
    rule(
        item.is_defined || *item.linking == Linking { exposure, ..Linking::default() },
        "an import has only a precedence and a visibility",
    )?;
    for alias in &item.linking.aliases {
        let name = alias.link_name.as_str();
        rules::link_name(Linkage::External, Some(name))?;
        rule(alias.exposure.precedence != Precedence::Common, "an alias cannot be common")?;
        let is_free = by_name.get(name).is_none_or(|other| !other.is_defined && other.named == item.named);
        require(is_free && aliases.insert(name), || Kind::DuplicateLinkName(name.to_owned()))?;
    }
    Ok(())
}

fn check_function(FunctionDeclaration { signature, linking, .. }: &FunctionDeclaration) -> Checked {
    rule(signature.convention == CallingConvention::SysV64, "only a sysv64 function has linking attributes")?;
    rule(linking.exposure.precedence != Precedence::Common, "a function cannot be common")?;
    rule(linking.section.is_none(), "a function has no section")?;
    let takes_mains = match &signature.params[..] {
        [] => true,
        [count, lists @ ..] => {
            *count == Type::I32 && lists.len() <= 2 && lists.iter().all(|ty| ty.pointee().is_some())
        }
    };
    let is_callable = takes_mains && !signature.variadic && !signature.ret.is_aggregate();
    rule(
        is_callable || linking.constructor.or(linking.destructor).is_none(),
        "a constructor or destructor takes at most the parameters of `main`, and returns no aggregate",
    )
}

fn check_storage(Storage { initializer, readonly, thread_local, linking, .. }: &Storage) -> Checked {
    let is_placed = linking.section.is_some() || linking.exposure.precedence == Precedence::Common;
    rule(!(*thread_local && is_placed), "thread-local storage is not common, and has no section")?;
    rule(linking.constructor.or(linking.destructor).is_none(), "storage is no constructor or destructor")?;
    if linking.exposure.precedence == Precedence::Common {
        let is_blank = matches!(initializer, Initializer::Image(pieces) if pieces.is_empty()) && !readonly;
        rule(
            is_blank && linking.section.is_none() && linking.aliases.is_empty(),
            "common storage is a writable, empty image without a section or an alias",
        )?;
    }
    let Some(section) = &linking.section else { return Ok(()) };
    rule(Linking::is_section_name(section), "a section's name has only letters, digits and `_.$-`")?;
    rule(matches!(initializer, Initializer::Image(_)), "storage in a section is an image")
}
