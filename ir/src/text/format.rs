//! Which format brought which construct.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::spelling::{is_raw_label, is_raw_name, is_raw_parameter};
use crate::{
    ConstNode, ConstOp, ConstTree, Function, Initializer, IntPredicate, Module, Op, Piece, Predicate, Since,
    Storage, Type,
};

/// The oldest format of text IR.
pub const OLDEST_TEXT_FORMAT: u32 = 2;

/// The newest format of text IR.
pub const NEWEST_TEXT_FORMAT: u32 = 9;

/// A construct, and the first format that has it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Feature {
    pub(super) since: u32,
    pub(super) name: &'static str,
}

impl Feature {
    const BASIC: Feature = Feature { since: OLDEST_TEXT_FORMAT, name: "a module" };
    const NUMBERS: Feature = Feature { since: 3, name: "the numbering of parameters or blocks" };
    const ENTRY: Feature = Feature { since: 3, name: "an entry block that is not the first" };
    const QUOTES: Feature = Feature { since: 3, name: "a name that must be quoted" };
    pub(super) const STORAGE: Feature = Feature { since: 6, name: "storage" };
    pub(super) const SOURCES: Feature = Feature { since: 7, name: "a source record" };
    pub(super) const C_EXTENSION: Feature = Feature { since: 8, name: "the C extension" };
    pub(super) const FENV_ACCESS: Feature = Feature { since: 9, name: "fenv_access" };
    pub(super) const F80: Feature = Feature { since: 9, name: "f80" };
    pub(super) const PACKED: Feature = Feature { since: 9, name: "a packed struct" };
    pub(super) const ZERO_UNSET: Feature = Feature { since: 9, name: "zero_unset" };
    pub(super) const THREAD_LOCAL: Feature = Feature { since: 9, name: "thread_local" };
    pub(super) const INLINING: Feature = Feature { since: 9, name: "advice on inlining" };
    pub(super) const NATIVE: Feature = Feature { since: 9, name: "the native extension" };
    pub(super) const TAIL_CALL: Feature = Feature { since: 9, name: "tail_call" };
    pub(super) const LINKING: Feature = Feature { since: 9, name: "a linking attribute" };

    /// `on_pointers` tells whether a comparison's operands are data pointers.
    pub(super) fn of_op(op: &Op, result: Option<&Type>, on_pointers: impl Fn() -> bool) -> Feature {
        if let Op::ConstDecl(declared) = op {
            Feature::of_tree(&declared.tree)
        } else if let Op::Compare(Predicate::Cmp(predicate) | Predicate::Icmp(predicate), ..) = op
            && !matches!(predicate, IntPredicate::Eq | IntPredicate::Ne)
            && on_pointers()
        {
            Feature { since: 6, name: "ordering pointers" }
        } else if matches!(op, Op::LoadPartial(_)) && result.is_some_and(|ty| !ty.is_aggregate()) {
            Feature { since: 9, name: "load_partial of a scalar" }
        } else {
            match op.facts() {
                (_, _, Since::C(since)) if since == Feature::C_EXTENSION.since => Feature::C_EXTENSION,
                (name, _, Since::C(since) | Since::Core(since)) => Feature { since, name },
            }
        }
    }

    pub(super) fn of_tree(tree: &ConstTree) -> Feature {
        use ConstOp::*;
        newest(tree.nodes.iter().map(|node| match *node {
            ConstNode::Op(Add | Sub | Mul | Eq | Ne | Lt | Le | Gt | Ge) => Feature::BASIC,
            ConstNode::Op(op @ (BitAnd | BitOr | BitXor | BitNot | Div | Rem | ShiftLeft | ShiftRight))
            | ConstNode::Op(op @ (LogicalAnd | LogicalOr)) => Feature { since: 5, name: op.word() },
            ConstNode::Op(Neg) => Feature { since: 8, name: Neg.word() },
            ConstNode::Literal(ref literal) if *literal.ty() == Type::F80 => Feature::F80,
            ConstNode::Literal(_) | ConstNode::Global(_) | ConstNode::Value(_) => Feature::BASIC,
        }))
    }

    pub(super) fn of_initializer(initializer: &Initializer) -> Feature {
        match initializer {
            Initializer::Uninitialized | Initializer::Value(_) => Feature::STORAGE,
            Initializer::Image(_) | Initializer::Imported => Feature::C_EXTENSION,
        }
    }

    /// Where the pointers of an image lead.
    pub(super) fn of_targets(module: &Module, item: &Storage) -> Feature {
        let Initializer::Image(pieces) = &item.initializer else { return Feature::BASIC };
        let strays = pieces.iter().any(|(_, piece)| {
            let Piece::Address(target, moved) = *piece else { return false };
            module.storage.get(target).is_some_and(|target| match target.initializer {
                Initializer::Imported => moved.cast_signed() < 0,
                _ => target.ty.layout().is_some_and(|layout| moved > layout.size),
            })
        });
        if strays {
            Feature { since: 9, name: "an image's pointer outside its target" }
        } else {
            Feature::BASIC
        }
    }

    /// The construct that asks for the newest format.
    pub(super) fn of_module(module: &Module) -> Feature {
        let has_sources = !module.sources.files.is_empty() || !module.sources.origins.is_empty();
        let globals = module.globals.entries().iter().map(|global| Feature::of_tree(&global.tree));
        let storage = module.storage.entries().iter().flat_map(|item| {
            let kind = if item.thread_local { Feature::THREAD_LOCAL } else { Feature::STORAGE };
            [kind, Feature::of_initializer(&item.initializer), Feature::of_targets(module, item)]
        });
        let has_linking = module.storage.entries().iter().any(|it| !it.linking.is_default())
            || module.declarations.entries().iter().any(|it| !it.linking.is_default());
        let whole = [
            module.c_extension.then_some(Feature::C_EXTENSION),
            (module.c_extension && module.native).then_some(Feature::NATIVE),
            has_sources.then_some(Feature::SOURCES),
            has_linking.then_some(Feature::LINKING),
        ];
        let items = whole.into_iter().flatten().chain(globals).chain(storage);
        let feature = newest(items.chain(module.functions.iter().map(Feature::of_body)));
        match feature.since {
            OLDEST_TEXT_FORMAT => Feature::of_identities(module),
            ..NEWEST_TEXT_FORMAT if module.c_extension => {
                newest([feature, Feature::of_types(module)].into_iter())
            }
            _ => feature,
        }
    }

    /// Visits each shared list of fields or parameters once.
    fn of_types(module: &Module) -> Feature {
        let signatures = module.declarations.entries().iter().map(|declared| &declared.signature);
        let values = module.functions.iter().flat_map(|function| function.values.entries());
        let mut work: Vec<&Type> = signatures.flat_map(|it| it.params.iter().chain([&it.ret])).collect();
        work.extend(
            values.map(|value| &value.ty).chain(module.storage.entries().iter().map(|item| &item.ty)),
        );
        let mut seen = FxHashSet::default();
        while let Some(ty) = work.pop() {
            match ty {
                Type::F80 => return Feature::F80,
                Type::Struct(fields) if fields.packing().is_some() => return Feature::PACKED,
                Type::Ptr(inner) | Type::Array(inner, _) => work.push(inner),
                Type::Struct(fields) | Type::Tuple(fields) if seen.insert(Arc::as_ptr(fields).addr()) => {
                    work.extend(fields.types())
                }
                Type::FnPtr(signature) if seen.insert(Arc::as_ptr(signature).addr()) => {
                    work.extend(signature.params.iter().chain([&signature.ret]))
                }
                _ => {}
            }
        }
        Feature::BASIC
    }

    fn of_body(function: &Function) -> Feature {
        if function.zero_unset {
            return Feature::ZERO_UNSET;
        } else if function.fenv_access {
            return Feature::FENV_ACCESS;
        } else if function.inlining != crate::Inlining::Unstated {
            return Feature::INLINING;
        } else if function.tail_callees().next().is_some() {
            return Feature::TAIL_CALL;
        }
        newest(function.instructions().map(|instruction| {
            let result = instruction.result.and_then(|result| function.values.get(result));
            Feature::of_op(&instruction.op, result.map(|result| &result.ty), || {
                let Op::Compare(_, left, _) = instruction.op else { return false };
                function.values.get(left).is_some_and(|value| value.ty.pointee().is_some())
            })
        }))
    }

    /// Whether a reader of format 2 would rebuild the names and numbers.
    fn of_identities(module: &Module) -> Feature {
        if !module.globals.entries().iter().all(|global| is_raw_name(&global.name, ':')) {
            return Feature::QUOTES;
        }
        let (mut values, mut blocks) = (0u64.., 0u64..);
        for function in &module.functions {
            let declared = module.declarations.get(function.id);
            if !declared.is_some_and(|declared| is_raw_name(&declared.name, '('))
                || !function.params.iter().all(|param| is_raw_parameter(&param.name))
                || !function.blocks.entries().iter().all(|block| is_raw_label(&block.name))
            {
                return Feature::QUOTES;
            }
            if function.blocks.position(function.entry) != 0 {
                return Feature::ENTRY;
            }
            let mut params = function.params.iter().map(|param| function.values.get(param.value));
            if !params.all(|value| value.map(|value| value.number.into()) == values.next())
                || !function.blocks.entries().iter().all(|block| Some(block.number.into()) == blocks.next())
            {
                return Feature::NUMBERS;
            }
            values.start +=
                function.instructions().filter(|instruction| instruction.result.is_some()).count() as u64;
        }
        Feature::BASIC
    }
}

fn newest(features: impl Iterator<Item = Feature>) -> Feature {
    features.fold(Feature::BASIC, |newest, next| if next.since > newest.since { next } else { newest })
}
