//! Takes constants from the context where it has them.

use runtime::Context;

use super::Machine;
use super::instruction::{Address, Binary, Link, Operand, Operator};
use super::register::Register;

impl Machine {
    /// Needs a function that has a context all along.
    pub(super) fn share_constants(&mut self) {
        let mut is_any_left = false;
        for instruction in &mut self.instructions {
            let Link::Data(origin) = instruction.link else { continue };
            let bytes =
                self.bytes[origin as usize..].first_chunk().filter(|_| self.constants.contains(&origin));
            let position = bytes
                .and_then(|&bytes| Context::COMMON_WORDS.iter().position(|it| it.to_le_bytes() == bytes));
            match instruction.binary().filter(|it| it.operator != Operator::Address).zip(position) {
                Some((binary, position)) => {
                    let shared = Operand::Memory(Address::at(
                        Register::CONTEXT,
                        (Context::WORDS + 8 * position) as i32,
                    ));
                    let [to, from] =
                        [binary.to, binary.from].map(|it| if it.address().is_some() { shared } else { it });
                    instruction.rewrite(Binary { to, from, ..binary }, &mut self.bytes);
                    instruction.link = Link::None;
                }
                None => is_any_left |= self.constants.contains(&origin),
            }
        }
        if !is_any_left {
            (self.constants.end, self.align) = (self.constants.start, 1);
        }
    }
}
