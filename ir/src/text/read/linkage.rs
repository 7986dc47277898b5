//! How an item is linked and loaded.

use super::Reader;
use super::error::Read;
use crate::text::format::Feature;
use crate::{Alias, Exposure, Linkage, Linking, Precedence, Visibility};

impl Reader<'_> {
    /// The end of a declaration or storage item. Gives its link name too.
    pub(super) fn linkage(&mut self) -> Read<(Linkage, Option<String>, Linking)> {
        self.scan.attribute("linkage")?;
        let linkage = self.scan.choice("linkage", Linkage::from_word)?;
        let (mut link_name, mut linking, position) = (None, Linking::default(), self.scan.position());
        while self.scan.eat(",") {
            if self.scan.eat_keyword("alias") {
                linking.aliases.push(Alias { link_name: self.scan.string()?, exposure: self.exposure() });
            } else if !linking.is_kept && self.scan.eat_keyword("kept") {
                linking.is_kept = true;
            } else if linking.section.is_none() && self.scan.eat_keyword("section") {
                linking.section = Some(self.scan.string()?);
            } else if linking.constructor.is_none() && self.scan.eat_keyword("constructor") {
                linking.constructor = Some(self.scan.number()?);
            } else if linking.destructor.is_none() && self.scan.eat_keyword("destructor") {
                linking.destructor = Some(self.scan.number()?);
            } else if link_name.is_none() {
                self.scan.keyword("link_name")?;
                (link_name, linking.exposure) = (Some(self.scan.string()?), self.exposure());
            } else {
                return Err(self.scan.expected("a linking attribute"));
            }
        }
        if !linking.is_default() {
            self.require(Feature::LINKING, position)?;
        }
        Ok((linkage, link_name, linking))
    }

    fn exposure(&mut self) -> Exposure {
        let precedence = |word: &str| Precedence::from_word(word).filter(|it| *it != Precedence::Strong);
        let visibility = |word: &str| Visibility::from_word(word).filter(|it| *it != Visibility::Default);
        Exposure {
            precedence: self.scan.eat_word(precedence).unwrap_or_default(),
            visibility: self.scan.eat_word(visibility).unwrap_or_default(),
        }
    }
}
