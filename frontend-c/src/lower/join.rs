//! Decides, as a linker would, which symbol of which unit stands behind each name.

use ir::{Exposure, Precedence};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::error::Fault;
use crate::tacky::{Data, Function, Program, Symbol, SymbolId, SymbolKind};

/// A unit's position and one of its symbols.
pub(super) type Key = (usize, SymbolId);

/// What the units' names come to.
pub(super) struct Joined<'a> {
    programs: &'a [Program],
    /// For each link name, the symbol that says most.
    pub externals: FxHashMap<&'a str, Key>,
    /// For each link name, what all its symbols say together.
    exposures: FxHashMap<&'a str, Exposure>,
    /// By definition: the aliases that no other symbol has replaced.
    aliases: FxHashMap<Key, Vec<Key>>,
}

impl<'a> Joined<'a> {
    pub fn new(programs: &'a [Program]) -> Result<Self, Error> {
        let externals = join_externals(programs)?;
        let mut joined =
            Joined { programs, externals, exposures: FxHashMap::default(), aliases: FxHashMap::default() };
        for (key, symbol) in all_symbols(programs) {
            if let Some(target) = symbol.alias_of.filter(|_| joined.chosen(key) == key) {
                joined.aliases.entry((key.0, target)).or_default().push(key);
            }
            let Some(name) = symbol.link_name.as_deref() else { continue };
            let chosen = joined.symbol(joined.chosen(key));
            let (all, own) =
                (joined.exposures.entry(name).or_insert(chosen.linking.exposure), symbol.linking.exposure);
            all.visibility = all.visibility.max(own.visibility);
            // An import may be null only if every unit allows that.
            if strength(chosen) <= Strength::Declared && own.precedence == Precedence::Strong {
                all.precedence = Precedence::Strong;
            }
        }
        Ok(joined)
    }

    pub fn symbol(&self, (unit, id): Key) -> &'a Symbol {
        &self.programs[unit].symbols[id]
    }

    fn chosen(&self, key: Key) -> Key {
        self.symbol(key).link_name.as_deref().map_or(key, |name| self.externals[name])
    }

    /// What a use of a symbol reaches. That is an alias only if the module must import it, since the system's linker
    /// may yet part it from its target's name.
    pub fn resolve(&self, used: Key) -> Key {
        let key = self.chosen(used);
        let Some(target) = self.symbol(key).alias_of.map(|target| (key.0, target)) else { return key };
        let is_weak = |key| self.link_name(key).is_some() && self.symbol(key).linking.is_weak();
        if is_weak(key) || is_weak(target) && self.link_name(key).is_some() { key } else { target }
    }

    /// Whether the module holds a definition: one that has given way stays if an alias still names it.
    pub fn is_needed(&self, key: Key) -> bool {
        self.chosen(key) == key || self.aliases.contains_key(&key)
    }

    pub fn link_name(&self, key: Key) -> Option<&'a str> {
        self.symbol(key).link_name.as_deref().filter(|_| self.chosen(key) == key)
    }

    pub fn linking(&self, key: Key) -> ir::Linking {
        let symbol = self.symbol(key);
        if symbol.alias_of.is_some() {
            return ir::Linking::default();
        }
        let alias = |&key| {
            self.link_name(key)
                .map(|name| ir::Alias { link_name: name.into(), exposure: self.exposures[name] })
        };
        ir::Linking {
            exposure: self.link_name(key).map(|name| self.exposures[name]).unwrap_or_default(),
            aliases: self.aliases.get(&key).into_iter().flatten().filter_map(alias).collect(),
            ..symbol.linking.clone()
        }
    }
}

pub(super) fn all_symbols(programs: &[Program]) -> impl Iterator<Item = (Key, &Symbol)> {
    let units = programs.iter().enumerate();
    units.flat_map(|(unit, program)| program.symbols.iter().map(move |(id, symbol)| ((unit, id), symbol)))
}

/// How much a symbol says of the thing that it names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    UnknownParameters,
    Declared,
    Weak,
    Tentative { size: u64 },
    Defined,
}

pub(super) fn strength(symbol: &Symbol) -> Strength {
    let strength = match &symbol.kind {
        _ if symbol.alias_of.is_some() => Strength::Defined,
        SymbolKind::Data(Data { is_tentative: true, layout, .. }) => {
            Strength::Tentative { size: layout.layout().map_or(0, |layout| layout.size) }
        }
        SymbolKind::Data(Data { initializers: Some(_), .. })
        | SymbolKind::Function(Function { body: Some(_), .. }) => Strength::Defined,
        SymbolKind::Function(function) if function.is_variadic && function.parameters.is_empty() => {
            Strength::UnknownParameters
        }
        _ => Strength::Declared,
    };
    if symbol.linking.is_weak() { strength.min(Strength::Weak) } else { strength }
}

fn join_externals(programs: &[Program]) -> Result<FxHashMap<&str, Key>, Error> {
    let mut externals = FxHashMap::default();
    for (key, symbol) in all_symbols(programs) {
        let Some(name) = symbol.link_name.as_deref() else { continue };
        let chosen: &mut Key = externals.entry(name).or_insert(key);
        let (earlier, earlier_unit) = (&programs[chosen.0].symbols[chosen.1], &programs[chosen.0].unit);
        let clash = if std::mem::discriminant(&earlier.kind) != std::mem::discriminant(&symbol.kind) {
            "is both a function and a variable; the other is at"
        } else if let (SymbolKind::Data(one), SymbolKind::Data(other)) = (&earlier.kind, &symbol.kind)
            && one.is_thread_local != other.is_thread_local
        {
            "is thread-local in only one of two units; the other is at"
        } else if *chosen != key && strength(earlier).min(strength(symbol)) == Strength::Defined {
            "is defined twice; the first is at"
        } else {
            *chosen = if strength(symbol) > strength(earlier) { key } else { *chosen };
            continue;
        };
        let Error { file, line, .. } = earlier_unit.explain(Fault::new(earlier.pos, ""));
        let fault = Fault::new(symbol.pos, format!("`{name}` {clash} {file}:{line}"));
        return Err(programs[key.0].unit.explain(fault));
    }
    Ok(externals)
}
