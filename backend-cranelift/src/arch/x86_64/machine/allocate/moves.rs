//! Puts in order the moves that are to happen all at once.

use smallvec::SmallVec;

use super::super::register::{Register, Registers};
use super::state::{Place, Step};

/// Each with its destination first. No two have the same.
pub type Moves = SmallVec<[(Place, Place); 16]>;

/// Ordering takes time for each three.
const MOST_MOVES: usize = 200;
/// The spare words that it uses. Those after them are free.
pub const SPARES: u8 = 2;

/// It may change the `free` registers once they have been read, and any destination before its turn. `is_constant` tells of a
/// value that a store can have in it.
pub fn order(
    mut moves: Moves,
    free: Registers,
    is_constant: impl Fn(Place) -> bool,
    steps: &mut Vec<Step>,
) -> Option<()> {
    moves.retain(|&mut (to, from)| to != from);
    (moves.len() <= MOST_MOVES).then_some(())?;
    while !moves.is_empty() {
        let [written, read] = moves.iter().fold([Registers::NONE; 2], |[all, others], (to, from)| {
            [all | to.register(), others | from.register()]
        });
        let spare = ((free | written) - read).iter().next().map(Place::Register);
        let needs_carrier =
            |&(to, from): &(Place, Place)| to.register().or(from.register()).is_none() && !is_constant(from);
        // A store may free a register, which can then carry a word before it gets its own value.
        let rank = |it: &(Place, Place)| match (it.0.register(), it.1.register()) {
            _ if needs_carrier(it) => {
                if spare.is_some() {
                    1
                } else {
                    4
                }
            }
            (None, _) => 0,
            (Some(_), Some(_)) => 2,
            (Some(_), None) => 3,
        };
        let ready = (0..moves.len()).filter(|&at| moves.iter().all(|&(_, source)| source != moves[at].0));
        let (to, from) = match ready.min_by_key(|&at| rank(&moves[at])) {
            Some(at) => moves.swap_remove(at),
            // Only circles are left.
            None if let (Place::Register(to), Place::Register(from)) = moves[0] => {
                steps.push(Step::Exchange(to, from));
                let (to, from) = moves.swap_remove(0);
                moves.iter_mut().filter(|it| it.1 == to).for_each(|it| it.1 = from);
                moves.retain(|&mut (to, from)| to != from);
                continue;
            }
            None => {
                let (first, shelf) = (moves[0].0, spare.unwrap_or(Place::Spare(0)));
                moves.iter_mut().filter(|(_, from)| *from == first).for_each(|(_, from)| *from = shelf);
                (shelf, first)
            }
        };
        let borrowed = Place::Register(Register::RAX);
        let way: &[_] = match spare {
            _ if !needs_carrier(&(to, from)) => &[(to, from)],
            Some(carrier) => &[(carrier, from), (to, carrier)],
            None => {
                &[(Place::Spare(1), borrowed), (borrowed, from), (to, borrowed), (borrowed, Place::Spare(1))]
            }
        };
        steps.extend(way.iter().map(|&(to, from)| Step::Move { to, from }));
    }
    Some(())
}
