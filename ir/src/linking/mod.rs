//! What a linker and a loader are told of a function or storage item, beyond its link name.

mod resolve;

use serde::{Deserialize, Serialize};

pub use self::resolve::{Part, SelfContained};
use crate::{FunctionId, Initializer, Module, Storage};

/// Which of several definitions of one link name counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a precedence")]
pub enum Precedence {
    /// There may be no other strong one.
    #[default]
    Strong,
    /// Storage of zeros that is merged with others of its kind, and gives way to a strong definition.
    Common,
    /// A definition gives way to any other. An import that nothing provides is null.
    Weak,
}

crate::spelled! { impl Precedence { Strong "strong", Common "common", Weak "weak", } }

/// Who sees a link name outside its executable or shared library, from the widest to the narrowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename = "a visibility")]
pub enum Visibility {
    /// Everyone.
    #[default]
    Default,
    /// Everyone, but no definition from outside takes its place.
    Protected,
    /// No one.
    Hidden,
}

crate::spelled! { impl Visibility { Default "default", Protected "protected", Hidden "hidden", } }

/// How a link name meets those of other objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exposure {
    /// Against other definitions.
    pub precedence: Precedence,
    /// Towards other libraries.
    pub visibility: Visibility,
}

/// A further link name of a definition. The module may import it, and so reach whatever takes its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    /// The symbol.
    pub link_name: String,
    /// It is not [`Precedence::Common`].
    #[serde(default)]
    pub exposure: Exposure,
}

/// How an item is linked and loaded. All but the default needs [`Module::c_extension`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Linking {
    /// That of an external item's link name.
    pub exposure: Exposure,
    /// A definition's further link names.
    pub aliases: Vec<Alias>,
    /// Whether an object holds the definition even if nothing uses it.
    #[serde(rename = "kept")]
    pub is_kept: bool,
    /// The storage items of one section lie side by side, between the imports `__start_NAME` and `__stop_NAME`.
    pub section: Option<String>,
    /// The priority with which the function runs when the program is loaded; the lowest runs first.
    pub constructor: Option<u16>,
    /// The priority with which the function runs when the program ends; the lowest runs last.
    pub destructor: Option<u16>,
}

impl Linking {
    /// The priority of a constructor or destructor that states none.
    pub const LAST_PRIORITY: u16 = u16::MAX;

    /// Whether it says nothing.
    pub fn is_default(&self) -> bool {
        *self == Linking::default()
    }

    /// Whether the item's own link name is [`Precedence::Weak`].
    pub fn is_weak(&self) -> bool {
        self.exposure.precedence == Precedence::Weak
    }

    /// Whether a string can name a section.
    pub fn is_section_name(name: &str) -> bool {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$-".contains(&byte))
    }
}

/// An end of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionBound {
    /// `__start_NAME`
    Start,
    /// `__stop_NAME`
    Stop,
}

impl SectionBound {
    /// The section of which a symbol marks an end, and which end.
    pub fn of(symbol: &str) -> Option<(&str, SectionBound)> {
        let prefixes = [("__start_", SectionBound::Start), ("__stop_", SectionBound::Stop)];
        prefixes.into_iter().find_map(|(prefix, bound)| Some((symbol.strip_prefix(prefix)?, bound)))
    }
}

impl Storage {
    /// The section of which the item imports an end, and which end.
    pub fn section_bound(&self) -> Option<(&str, SectionBound)> {
        SectionBound::of(self.link_name.as_deref().filter(|_| self.initializer == Initializer::Imported)?)
    }

    /// Whether the module settles the item's size and place, and reaches it through no other item.
    pub fn stands_alone(&self) -> bool {
        let Linking { exposure, aliases, section, .. } = &self.linking;
        self.initializer != Initializer::Imported
            && exposure.precedence != Precedence::Common
            && aliases.is_empty()
            && section.is_none()
    }
}

impl Module {
    /// The constructors and their priorities, in the order in which they run.
    pub fn constructors(&self) -> Vec<(FunctionId, u16)> {
        self.by_priority(|linking| linking.constructor)
    }

    /// The destructors and their priorities, in the reverse of the order in which they run.
    pub fn destructors(&self) -> Vec<(FunctionId, u16)> {
        self.by_priority(|linking| linking.destructor)
    }

    /// The constructors and the destructors.
    pub fn hooks(&self) -> impl Iterator<Item = FunctionId> + use<> {
        self.constructors().into_iter().chain(self.destructors()).map(|(id, _)| id)
    }

    fn by_priority(&self, priority: fn(&Linking) -> Option<u16>) -> Vec<(FunctionId, u16)> {
        let ranked = |id| Some((id, priority(&self.declarations.get(id)?.linking)?));
        let mut functions: Vec<_> = self.functions.iter().filter_map(|body| ranked(body.id)).collect();
        functions.sort_by_key(|&(_, priority)| priority);
        functions
    }
}
