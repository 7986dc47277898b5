//! What attributes, pragmas and flags say of an object's symbol.

use std::sync::Arc;

use ir::{Exposure, Linking, Precedence};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::tree::{Definition, Object, ObjectId, Storage};
use crate::error::{Fault, Result, fail};
use crate::parse::ast::{ExprId, SymbolAttribute};

/// What the declarations of an object say of its symbol.
#[derive(Clone, Debug, Default)]
pub(crate) struct SymbolAttributes {
    pub is_weak: bool,
    is_weak_reference: bool,
    is_common: Option<bool>,
    is_kept: bool,
    /// Whether it takes on another's attributes, which means nothing for an alias.
    copies: bool,
    returns_twice: bool,
    pub visibility: Option<ir::Visibility>,
    section: Option<String>,
    /// The symbol that it is an alias of, or a weak reference to.
    target: Option<Arc<str>>,
    constructor: Option<u16>,
    destructor: Option<u16>,
}

impl SymbolAttributes {
    /// Adds what a further declaration says.
    pub(super) fn merge(&mut self, later: &SymbolAttributes) {
        self.is_weak |= later.is_weak;
        self.is_weak_reference |= later.is_weak_reference;
        self.is_kept |= later.is_kept;
        self.copies |= later.copies;
        self.returns_twice |= later.returns_twice;
        self.is_common = later.is_common.or(self.is_common);
        self.visibility = later.visibility.or(self.visibility);
        self.section = self.section.take().or_else(|| later.section.clone());
        self.target = self.target.take().or_else(|| later.target.clone());
        self.constructor = later.constructor.or(self.constructor);
        self.destructor = later.destructor.or(self.destructor);
    }

    /// Whether the object's address may turn out to be null.
    pub(super) fn may_be_null(&self) -> bool {
        self.is_weak || self.is_weak_reference
    }
}

impl Object {
    /// The name by which the assembler would know it.
    pub fn symbol_name(&self) -> Option<&Arc<str>> {
        self.symbol.as_ref().or(self.name.as_ref())
    }

    /// Whether the unit defines it, as itself or as an alias.
    pub fn is_defined(&self) -> bool {
        !matches!(self.definition, Definition::Absent | Definition::Implicit)
    }

    /// Whether other units see its definition, or provide it.
    pub fn is_external(&self) -> bool {
        self.storage == Storage::External
            && !(self.is_inline_only && matches!(self.definition, Definition::Function(_)))
    }
}

impl Checker<'_> {
    pub(super) fn add_symbol_attribute(
        &mut self,
        to: &mut SymbolAttributes,
        attribute: &SymbolAttribute,
    ) -> Result<()> {
        match attribute {
            SymbolAttribute::Weak => to.is_weak = true,
            SymbolAttribute::WeakReference(target) => {
                to.is_weak_reference = true;
                to.target = target.as_deref().map(Into::into).or(to.target.take());
            }
            SymbolAttribute::Alias(target) => to.target = Some(target.as_str().into()),
            SymbolAttribute::Common(is_common) => to.is_common = Some(*is_common),
            SymbolAttribute::Kept => to.is_kept = true,
            SymbolAttribute::Copy => to.copies = true,
            SymbolAttribute::ReturnsTwice => to.returns_twice = true,
            SymbolAttribute::Visibility(visibility) => to.visibility = Some(*visibility),
            SymbolAttribute::Section(name) => to.section = Some(name.clone()),
            SymbolAttribute::Constructor(priority) => to.constructor = Some(self.priority(*priority)?),
            SymbolAttribute::Destructor(priority) => to.destructor = Some(self.priority(*priority)?),
        }
        Ok(())
    }

    fn priority(&mut self, stated: Option<ExprId>) -> Result<u16> {
        let Some(stated) = stated else { return Ok(Linking::LAST_PRIORITY) };
        u16::try_from(self.unsigned_constant(stated, "a priority")?)
            .map_err(|_| Fault::new(self.ast.exprs[stated].pos, "a priority lies between 0 and 65535"))
    }

    /// At the end of a unit, gives each static object its [`Object::linking`], and each alias its target.
    pub(super) fn settle_symbols(&mut self) -> Result<()> {
        self.apply_symbol_pragmas()?;
        self.resolve_aliases()?;
        let objects = &self.unit.objects;
        let bounded: FxHashSet<String> = (objects.ids())
            .filter_map(|id| Some(ir::SectionBound::of(objects[id].symbol_name()?)?.0.to_owned()))
            .collect();
        for id in self.unit.objects.ids() {
            let object = &self.unit.objects[id];
            if object.storage.is_static() {
                let (linking, refused) = (self.linking(object)?, refused_attribute(object, &bounded));
                let object = &mut self.unit.objects[id];
                (object.linking, object.unsupported) = (linking, object.unsupported.or(refused));
            }
        }
        Ok(())
    }

    /// The objects with linkage by a name of theirs. Of several, one that is defined.
    fn linked_by(&self, name: fn(&Object) -> Option<&Arc<str>>) -> FxHashMap<Arc<str>, ObjectId> {
        let mut linked: Vec<_> =
            self.unit.objects.iter().filter(|(_, it)| it.storage.has_linkage()).collect();
        linked.sort_by_key(|(_, it)| it.is_defined() || it.attributes.target.is_some());
        linked.into_iter().filter_map(|(id, it)| Some((name(it)?.clone(), id))).collect()
    }

    fn apply_symbol_pragmas(&mut self) -> Result<()> {
        let pragmas = &self.ast.symbol_pragmas;
        if pragmas.weak.is_empty() && pragmas.renamed.is_empty() {
            return Ok(());
        }
        let named = self.linked_by(|object| object.name.as_ref());
        for (name, symbol) in &pragmas.renamed {
            if let Some(object) = named.get(name).map(|&id| &mut self.unit.objects[id]) {
                object.symbol.get_or_insert_with(|| symbol.clone());
            }
        }
        for (pos, name, target) in &pragmas.weak {
            let id = match (named.get(name), target) {
                (Some(&id), _) => id,
                (None, None) => continue,
                (None, Some(target)) => {
                    let Some(&target) = named.get(target) else { fail!(*pos, "`{target}` is not declared") };
                    let id = self.add_object(None, self.unit.objects[target].ty, Storage::External, *pos);
                    self.unit.objects[id].name = Some(name.clone());
                    id
                }
            };
            let said =
                SymbolAttributes { is_weak: true, target: target.clone(), ..SymbolAttributes::default() };
            self.unit.objects[id].attributes.merge(&said);
        }
        Ok(())
    }

    fn resolve_aliases(&mut self) -> Result<()> {
        let is_alias = |it: &Object| it.storage.is_static() && it.attributes.target.is_some();
        let aliases: Vec<_> =
            self.unit.objects.iter().filter(|(_, it)| is_alias(it)).map(|(id, _)| id).collect();
        if aliases.is_empty() {
            return Ok(());
        }
        let symbols = self.linked_by(Object::symbol_name);
        let find = |object: &Object| symbols.get(object.attributes.target.as_ref()?).copied();
        for &id in &aliases {
            let objects = &self.unit.objects;
            let alias @ Object { pos, attributes, .. } = &objects[id];
            let name = alias.name.as_deref().unwrap_or_default();
            if matches!(alias.definition, Definition::Data(_) | Definition::Function(_)) {
                fail!(*pos, "`{name}` is both defined and an alias");
            }
            // A longer chain is a cycle.
            let chain = std::iter::successors(Some(id), |&link| find(&objects[link])).take(aliases.len() + 1);
            let last = chain.last().unwrap_or(id);
            let (end, wanted) = (&objects[last], objects[last].attributes.target.as_ref());
            let is_defined = wanted.is_none() && end.is_defined();
            let wanted = wanted.or(end.symbol_name()).cloned();
            if attributes.is_weak_reference && (!is_defined || end.is_external()) {
                let alias = &mut self.unit.objects[id];
                (alias.symbol, alias.storage, alias.definition) =
                    (wanted, Storage::External, Definition::Absent);
            } else if !is_defined {
                fail!(
                    *pos,
                    "`{name}` is an alias of `{}`, which this unit does not define",
                    wanted.unwrap_or_default()
                );
            } else if end.ty.is_function() != alias.ty.is_function() {
                fail!(*pos, "the alias `{name}` is between a function and a variable");
            } else if end.is_thread_local != alias.is_thread_local {
                fail!(*pos, "only one of the alias `{name}` and its target is thread-local");
            } else {
                self.unit.objects[id].definition = Definition::Alias(last);
                self.unit.objects[last].attributes.is_common = Some(false);
            }
        }
        Ok(())
    }

    fn linking(&self, object: &Object) -> Result<Linking> {
        let (said, options) = (&object.attributes, self.ast.dialect.symbols);
        if said.is_weak && !said.is_weak_reference && object.storage != Storage::External {
            fail!(object.pos, "a weak declaration must be external");
        }
        let is_function = matches!(object.definition, Definition::Function(_));
        let is_data = matches!(object.definition, Definition::Data(_) | Definition::Tentative);
        let section = said.section.clone().filter(|_| is_data);
        let is_common = matches!(object.definition, Definition::Tentative)
            && section.is_none()
            && !object.is_thread_local
            && said.is_common.unwrap_or(options.common);
        let precedence = match (said.may_be_null(), is_common) {
            (true, _) => Precedence::Weak,
            (false, true) => Precedence::Common,
            (false, false) => Precedence::Strong,
        };
        let visibility =
            said.visibility.or(object.is_defined().then_some(options.visibility)).unwrap_or_default();
        Ok(Linking {
            exposure: if object.is_external() {
                Exposure { precedence, visibility }
            } else {
                Exposure::default()
            },
            aliases: Vec::new(),
            is_kept: said.is_kept && (is_function || is_data) || section.is_some(),
            section,
            constructor: said.constructor.filter(|_| is_function),
            destructor: said.destructor.filter(|_| is_function),
        })
    }
}

/// What Whale cannot honour on this object, though it can on others. The unit names an end of each `bounded` section.
fn refused_attribute(object: &Object, bounded: &FxHashSet<String>) -> Option<&'static str> {
    let said = &object.attributes;
    let section = said.section.as_deref().filter(|_| object.is_defined());
    let is_code = matches!(object.definition, Definition::Function(_));
    let is_known = || object.symbol_name().and_then(|name| ir::LibraryFunction::named(name)).is_some();
    // Other sections only group code, which no program can tell.
    let has_meaning = |name: &str| name.starts_with('.') && name != ".text" && !name.starts_with(".text.");
    if said.copies && said.target.is_none() {
        Some("the `copy` attribute on what is no alias")
    } else if said.returns_twice && !is_known() {
        Some("the `returns_twice` attribute outside the C library")
    } else if is_code && object.align > 16 {
        Some("the `aligned` attribute beyond 16 bytes on a function")
    } else if is_code && section.is_some_and(|name| has_meaning(name) || bounded.contains(name)) {
        Some("the `section` attribute on a function, where its place matters")
    } else if section.is_some_and(|name| !Linking::is_section_name(name)) {
        Some("a `section` whose name has more than letters, digits and `_.$-`")
    } else if section.is_some() && object.is_thread_local {
        Some("the `section` attribute on a thread-local variable")
    } else if section == Some(".preinit_array") {
        Some("the `section` `.preinit_array`, which runs before checks can")
    } else {
        None
    }
}
