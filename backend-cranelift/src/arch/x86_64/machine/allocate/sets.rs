//! Sets that only ever merge. Each goes by the name of one of its members.

use cranelift_codegen::entity::{EntityRef, PrimaryMap};

/// By member, the name of its set, or a step on the way there.
pub struct Sets<K: EntityRef>(PrimaryMap<K, K>);

impl<K: EntityRef> Sets<K> {
    /// Takes all keys of a map, of which each starts alone.
    pub fn new(members: impl Iterator<Item = K>) -> Self {
        Sets(members.collect())
    }

    pub fn name(&mut self, mut member: K) -> K {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Adds the set with this name to that of another member.
    pub fn merge(&mut self, name: K, into: K) {
        self.0[name] = into;
    }
}
