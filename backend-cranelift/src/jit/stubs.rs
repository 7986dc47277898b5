//! What lies outside a program's code may be any distance away, and is reached through a stub beside that code.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::arch::stubs::{TARGET_WORD, far_jump};
use crate::clif::Symbol;
use crate::code::{Code, Image, Relocation, RelocationKind};

/// Adds [`Symbol::Stubs`], and leads all such relocations there.
pub fn add(image: &mut Image) {
    let near: FxHashSet<Symbol> = image.functions.iter().map(|(symbol, _)| symbol.clone()).collect();
    let (mut stubs, mut offsets) = (Code::raw(Vec::new()), FxHashMap::default());
    for relocation in image.functions.iter_mut().flat_map(|(_, code)| &mut code.relocations) {
        if near.contains(&relocation.target) || image.aliases.contains_key(&relocation.target) {
            continue;
        }
        let target = std::mem::replace(&mut relocation.target, Symbol::Stubs);
        let offset = *offsets.entry(target).or_insert_with_key(|target| {
            let offset = stubs.end();
            stubs.bytes.extend(far_jump(0));
            stubs.relocations.push(Relocation::new(
                offset + TARGET_WORD,
                RelocationKind::Absolute,
                target.clone(),
            ));
            offset
        });
        relocation.addend = offset.into();
        if relocation.kind == RelocationKind::Address {
            (relocation.kind, relocation.addend) = (RelocationKind::Load, (offset + TARGET_WORD).into());
        }
    }
    image.functions.extend((!offsets.is_empty()).then_some((Symbol::Stubs, stubs)));
}
