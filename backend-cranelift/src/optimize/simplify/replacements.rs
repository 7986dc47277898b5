//! Values that turned out to equal earlier ones.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Function, Value};
use cranelift_codegen::packed_option::PackedOption;

use crate::clif::analysis::{Graph, Inputs};

/// How often the blocks are swept for parameters that always receive one value.
const SWEEPS: usize = 6;

/// What reaches a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Unseen,
    One(Value),
    Several,
}

impl Source {
    fn join(self, other: Source) -> Source {
        match (self, other) {
            (Source::Unseen, only) | (only, Source::Unseen) => only,
            _ if self == other => self,
            _ => Source::Several,
        }
    }
}

/// A forest in which each value points to one that dominates it.
pub struct Replacements(SecondaryMap<Value, PackedOption<Value>>);

impl Replacements {
    /// Starts with the parameters that receive only one value, besides their own.
    pub fn of_trivial_parameters(func: &Function, graph: &Graph, inputs: &Inputs) -> Self {
        let mut replacements = Replacements(SecondaryMap::with_capacity(func.dfg.num_values()));
        let mut blocks: Vec<_> =
            graph.order().iter().filter(|&&block| func.dfg.num_block_params(block) > 0).collect();
        for _ in 0..SWEEPS {
            let mut changed = false;
            for &&block in &blocks {
                for (position, &parameter) in func.dfg.block_params(block).iter().enumerate() {
                    changed |= replacements.merge(parameter, inputs.of(block, position).iter().copied());
                }
            }
            if !changed {
                break;
            }
            // An inner loop's parameters decide those of the loop around it.
            blocks.reverse();
        }
        if graph.has_cycle() {
            replacements.merge_webs(func, graph, inputs);
        }
        replacements
    }

    /// Replaces parameters that feed each other in cycles, where only one value enters from outside.
    fn merge_webs(&mut self, func: &Function, graph: &Graph, inputs: &Inputs) {
        let mut sources = SecondaryMap::<Value, Option<Source>>::new();
        let mut open = Vec::new();
        for &block in &graph.order()[1..] {
            for (position, &parameter) in func.dfg.block_params(block).iter().enumerate() {
                if self.0[parameter].is_none() {
                    sources[parameter] = Some(Source::Unseen);
                    open.push((parameter, inputs.of(block, position)));
                }
            }
        }
        for _ in 0..SWEEPS {
            let mut changed = false;
            open.retain(|&(parameter, inputs)| {
                let all = inputs.iter().fold(sources[parameter].unwrap_or(Source::Unseen), |all, &input| {
                    let input = self.resolve(input);
                    all.join(sources[input].unwrap_or(Source::One(input)))
                });
                changed |= sources[parameter].replace(all) != Some(all);
                all != Source::Several
            });
            if !changed {
                for (parameter, _) in open {
                    if let Some(Source::One(value)) = sources[parameter] {
                        self.replace(parameter, value);
                    }
                }
                return;
            }
        }
    }

    /// Replaces a parameter if its inputs agree, and tells whether that is news.
    pub fn merge(&mut self, parameter: Value, inputs: impl Iterator<Item = Value>) -> bool {
        if self.0[parameter].is_some() {
            return false;
        }
        let mut only = None;
        for input in inputs {
            let input = self.resolve(input);
            if input != parameter && only.replace(input).is_some_and(|other| other != input) {
                return false;
            }
        }
        self.0[parameter] = only.into();
        only.is_some()
    }

    pub fn replace(&mut self, value: Value, by: Value) {
        self.0[value] = by.into();
    }

    /// The value that stands for this one.
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(parent) = self.0[value].expand() {
            let grandparent = self.0[parent].expand().unwrap_or(parent);
            self.0[value] = grandparent.into();
            value = grandparent;
        }
        value
    }
}
