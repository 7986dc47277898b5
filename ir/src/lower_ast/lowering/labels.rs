//! Labels, and the jumps to them.

use rustc_hash::FxHashMap;

use super::body::Body;
use super::error::{Fallible, LowerError, LowerErrorKind as Kind};
use crate::BlockId;
use crate::lower_ast::ast::{At, Name};
use crate::lower_ast::wording::nearest;

/// A function's labels. A *region* is a `Block` expression, numbered from 1 in the order in which they begin; 0 is the
/// function. No jump enters one, since the operands before it would then have no value.
#[derive(Default)]
pub(super) struct Labels<'a> {
    /// The block of each, and its region once it is defined.
    targets: FxHashMap<&'a str, (BlockId, Option<usize>)>,
    /// The label and region of each `Goto`, and an error at its place that lacks only the cause.
    jumps: Vec<(&'a Name, usize, Box<LowerError>)>,
    /// For each region from 1, the last that lies in it.
    ends: Vec<usize>,
    region: usize,
    /// The label that the previous statement was.
    pub latest: Option<&'a str>,
}

impl<'a> Body<'a, '_> {
    pub fn label(&mut self, name: &'a Name, at: At) -> Fallible<()> {
        let block = self.label_block(name);
        if let Some((_, Some(_))) = self.labels.targets.insert(name, (block, Some(self.labels.region))) {
            return Err(self.cx.fault(at, Kind::DuplicateLabel(name.clone())));
        }
        self.emit(at).br(block);
        self.builder.switch_to_block(block);
        self.labels.latest = Some(name);
        Ok(())
    }

    pub fn goto(&mut self, name: &'a Name, at: At) {
        let block = self.label_block(name);
        self.labels.jumps.push((
            name,
            self.labels.region,
            self.cx.fault(at, Kind::JumpIntoBlock(name.clone())),
        ));
        self.emit(at).br(block);
    }

    fn label_block(&mut self, name: &'a str) -> BlockId {
        self.labels
            .targets
            .entry(name)
            .or_insert_with(|| (self.builder.create_block(name.to_owned()), None))
            .0
    }

    pub fn in_region<T>(&mut self, lower: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        self.labels.ends.push(0);
        let (outer, own) = (self.labels.region, self.labels.ends.len());
        self.labels.region = own;
        let lowered = lower(self)?;
        (self.labels.region, self.labels.ends[own - 1]) = (outer, self.labels.ends.len());
        Ok(lowered)
    }

    pub fn check_labels(&mut self) -> Fallible<()> {
        let Labels { targets, jumps, ends, .. } = std::mem::take(&mut self.labels);
        for (name, from, mut error) in jumps {
            match targets[&**name].1 {
                Some(region) if region == 0 || (region..=ends[region - 1]).contains(&from) => continue,
                Some(_) => {}
                None => {
                    let defined =
                        targets.iter().filter(|(_, target)| target.1.is_some()).map(|(name, _)| *name);
                    error.kind = Kind::UnknownLabel {
                        name: name.clone(),
                        suggestion: nearest(name, defined).map(Name::from),
                    };
                }
            }
            return Err(error);
        }
        Ok(())
    }
}
