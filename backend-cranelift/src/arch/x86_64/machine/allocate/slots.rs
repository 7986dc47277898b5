//! Which stores of a plan are made, and which word of the frame each web gets.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_codegen::entity::PrimaryMap;

use super::code::{Code, Value, span};
use super::graph::Graph;
use super::scan::Plan;
use super::state::{Occasion, Place, Step};
use super::webs::Webs;

#[derive(Clone, Copy, Default)]
struct Usage {
    /// How often the value would be stored at its definition, and else.
    stores: [Option<f32>; 2],
    /// For the name of a web: whether its word is ever read, and by how many instructions it is named.
    is_read: bool,
    mentions: u32,
    word: u32,
}

/// Words are counted from the frame pointer. The first have the shortest addresses.
pub struct Slots {
    usages: PrimaryMap<Value, Usage>,
    /// The spare words come after those of webs.
    first_spare: u32,
    pub words: u32,
}

impl Slots {
    pub fn of(graph: &Graph, code: &Code, webs: &Webs, plan: &Plan) -> Self {
        let usages = code.values.keys().map(|_| Usage::default()).collect();
        let (mut slots, mut spares) = (Slots { usages, first_spare: 0, words: 0 }, 0);
        let of_blocks = plan
            .of_blocks
            .iter()
            .map(|(block, steps)| (steps, graph.cost(block, graph.blocks[block].frequency)));
        for (steps, frequency) in of_blocks.chain(
            plan.of_edges
                .iter()
                .map(|(edge, steps)| (steps, graph.cost(graph.edges[edge].from, graph.frequency(edge)))),
        ) {
            for step in &plan.steps[span(steps)] {
                let mut note = |place, is_read| match place {
                    Place::Slot(web) => {
                        slots.usages[web].is_read |= is_read;
                        slots.usages[web].mentions += 1;
                    }
                    Place::Spare(spare) => spares = spares.max(u32::from(spare) + 1),
                    Place::Register(_) | Place::Anew(_) => {}
                };
                match *step {
                    Step::Move { to, from } => {
                        [(to, false), (from, true)].into_iter().for_each(|(it, is_read)| note(it, is_read))
                    }
                    Step::Operation(_, places) => {
                        places.into_iter().flatten().for_each(|place| note(place, true))
                    }
                    Step::Store(value, _, occasion) => {
                        *slots.usages[value].stores[occasion as usize].get_or_insert(0.0) += frequency
                    }
                    Step::Exchange(..) | Step::Cold(_) => {}
                }
            }
        }
        slots.share_words(webs);
        slots.words = slots.first_spare + spares;
        slots
    }

    /// Webs that lie apart share a word.
    fn share_words(&mut self, webs: &Webs) {
        let mut read: Vec<Value> =
            self.usages.iter().filter(|(_, it)| it.is_read).map(|(web, _)| web).collect();
        read.sort_by_key(|&web| webs.extents[web].start);
        let (mut taken, mut free, mut mentions) = (BinaryHeap::new(), BinaryHeap::new(), Vec::new());
        for &web in &read {
            while let Some(&Reverse((_, word))) =
                taken.peek().filter(|Reverse((end, _))| *end <= webs.extents[web].start)
            {
                taken.pop();
                free.push(Reverse(word));
            }
            let Reverse(word) = free.pop().unwrap_or_else(|| {
                mentions.push(0);
                Reverse(mentions.len() - 1)
            });
            taken.push(Reverse((webs.extents[web].end, word)));
            mentions[word] += self.usages[web].mentions;
            self.usages[web].word = word as u32;
        }
        let mut order: Vec<usize> = (0..mentions.len()).collect();
        order.sort_by_key(|&word| Reverse(mentions[word]));
        let mut ranks = vec![0; order.len()];
        (0..).zip(order).for_each(|(rank, word)| ranks[word] = rank);
        read.into_iter().for_each(|web| self.usages[web].word = ranks[self.usages[web].word as usize]);
        self.first_spare = ranks.len() as u32;
    }

    /// `None` for a word that nothing reads.
    pub fn word(&self, place: Place) -> Option<u32> {
        match place {
            Place::Slot(web) => self.usages[web].is_read.then_some(self.usages[web].word),
            Place::Spare(spare) => Some(self.first_spare + u32::from(spare)),
            Place::Register(_) | Place::Anew(_) => None,
        }
    }

    /// On which occasions a value is stored, if on any.
    pub fn occasion(&self, value: Value) -> Option<Occasion> {
        let [definition, evictions] = self.usages[value].stores;
        // One store is shorter than several.
        evictions.map(|all| {
            if definition.is_some_and(|it| it <= 1.05 * all) {
                Occasion::Definition
            } else {
                Occasion::Eviction
            }
        })
    }
}
