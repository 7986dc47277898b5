//! Bounds the inlining that a program demands with [`ir::Inlining::Always`].
//!
//! A chain of such functions can double with each link, so all callers draw on one pool that is in proportion to
//! the module. They draw in a fixed order, ahead of the parallel work, so that the code is the same in every run.

use super::{Program, called};
use crate::clif::Body;
use crate::clif::analysis::inspect::{instructions, whole_size};

/// The pool of any module, and what each unit of its size adds.
const POOL: usize = 50_000;
const FACTOR: usize = 40;
/// The most that one caller gets, since allocating registers takes more than linear time.
const MOST: usize = 30_000;

pub struct Pool(usize);

impl Pool {
    pub fn new<'a>(bodies: impl Iterator<Item = &'a Body>) -> Self {
        Pool(POOL + FACTOR * bodies.map(whole_size).sum::<usize>())
    }

    /// How much a caller may grow by callees that must be inlined.
    pub fn draw(&mut self, program: &Program, caller: &Body) -> usize {
        let callees = instructions(&caller.func).filter_map(|inst| program.summary(called(caller, inst)?));
        let wanted: usize = callees.filter(|callee| callee.is_forced()).map(|callee| callee.size).sum();
        let allowance = wanted.min(MOST).min(self.0);
        self.0 -= allowance;
        allowance
    }
}
