//! The state of one decoding or encoding. Derived code passes none along, so the thread holds it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Deserializer};

use super::FORMATS;
use super::error::{Fallible, InterchangeError, InterchangeErrorKind as Kind, fault};
use crate::Position;
use crate::lower_ast::ast::{At, Name};
use crate::lower_ast::well_formed::{Annotations, Depth};

thread_local! {
    /// Without a destructor, it can be used while the thread ends.
    static CONTEXT: ManuallyDrop<RefCell<Option<Context>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    static START: Cell<Position> = const { Cell::new(Position { line: 0, column: 0 }) };
}

#[derive(Default)]
pub(super) struct Context {
    pub depth: Depth,
    pub annotations: Annotations,
    pub has_arrays: bool,
    /// For each format, a node that it brought.
    pub newcomers: [Option<(&'static str, Position)>; *FORMATS.end() as usize + 1],
    /// The first part of the `native` feature.
    pub native: Option<(&'static str, Position)>,
    /// The first fault. Serde's own errors hold only text.
    pub fault: Option<Box<InterchangeError>>,
    names: FxHashSet<Name>,
}

impl Context {
    /// Runs `work` in a new context, and returns that too.
    pub fn around<R>(work: impl FnOnce() -> R) -> (R, Context) {
        CONTEXT.with(|context| context.replace(Some(Context::default())));
        let result = work();
        START.take();
        (result, CONTEXT.with(|context| context.take()).unwrap_or_default())
    }

    /// Does nothing if serde was called by someone else.
    #[inline]
    pub fn with<R>(action: impl FnOnce(&mut Context) -> R) -> Option<R> {
        CONTEXT.try_with(|context| context.borrow_mut().as_mut().map(action)).ok().flatten()
    }

    /// The oldest format that has all the nodes.
    pub fn oldest_format(&self) -> u64 {
        self.newcomers.iter().rposition(Option::is_some).map_or(*FORMATS.start(), |format| format as u64)
    }

    /// Refuses nodes that are newer than the `stated` format, the oldest of them first.
    pub fn fit_format(&self, stated: u64) -> Fallible<()> {
        for required in stated + 1..=*FORMATS.end() {
            if let Some((node, position)) = self.newcomers[required as usize] {
                return Err(fault(position, Kind::NewerNode { node, stated, required }));
            }
        }
        Ok(())
    }
}

#[inline]
pub(super) fn set_start(position: Position) {
    _ = START.try_with(|start| start.set(position));
}

/// Where the key or value at hand starts; after the last entry of an object, where the object does.
#[inline]
pub(in crate::lower_ast) fn start() -> At {
    At(START.get())
}

/// Reads a name, which shares its storage with the equal names before it.
pub(in crate::lower_ast) fn interned<'de, D: Deserializer<'de>>(input: D) -> Result<Name, D::Error> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

    let Text(text) = Text::deserialize(input)?;
    Ok(Context::with(|context| context.names.get(&*text).cloned()).flatten().unwrap_or_else(|| {
        let name = Name::from(text);
        Context::with(|context| context.names.insert(name.clone()));
        name
    }))
}

/// Reads a value that may be `null`.
pub(in crate::lower_ast) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// Reads one of the program's lists that only the `native` feature has.
pub(in crate::lower_ast) fn native_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let At(position) = start();
    Context::with(|context| _ = context.native.get_or_insert(("this list", position)));
    or_default(input)
}
