//! How Rust values map to JSON, in both directions.

use std::borrow::Cow;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::FORMATS;
use super::error::{Fallible, InterchangeError, InterchangeErrorKind as Kind, fault};
use super::reader::Reader;
use crate::Position;
use crate::lower_ast::ast::{At, Name, Node};
use crate::lower_ast::node::with_stack;
use crate::lower_ast::well_formed::{Annotations, Depth, Malformed};
use crate::lower_ast::wording::{Quoted, nearest};

/// A value that has a JSON form.
pub(super) trait Wire: Sized {
    /// What a missing key stands for, if it may be missing.
    const ABSENT: Option<Self> = None;

    fn read(input: &mut Decoder) -> Fallible<Self>;

    fn write(&self, output: &mut Encoder) -> Fallible<()>;
}

/// The content of a [`Node`].
pub(super) trait NodeKind: Wire + Default {
    /// The counter that nodes of this sort add to.
    fn level(depth: &mut Depth) -> &mut u32 {
        &mut depth.nodes
    }

    /// Applies the rules that the node keeps by itself, and returns the format that brought it.
    fn admit(&self, survey: &mut Survey) -> Result<u64, Malformed>;

    /// What messages call it.
    fn label(&self) -> &'static str;
}

/// An enum whose variants have names in JSON.
pub(super) trait Tagged {
    fn tag(&self) -> &'static str;
}

/// What is learnt of a program while it is read or written.
#[derive(Default)]
pub(super) struct Survey {
    depth: Depth,
    pub annotations: Annotations,
    pub has_arrays: bool,
    /// For each format, a node that it brought.
    newcomers: [Option<(&'static str, Position)>; *FORMATS.end() as usize + 1],
}

pub(super) struct Decoder<'a> {
    pub reader: Reader<'a>,
    pub survey: Survey,
    names: FxHashSet<Name>,
}

#[derive(Default)]
pub(super) struct Encoder {
    pub text: String,
    pub survey: Survey,
}

/// The start of an enum's value: `"Name"` or `{"Name":`.
pub(super) struct Variant<'a> {
    pub name: Cow<'a, str>,
    pub position: Position,
    pub has_data: bool,
}

impl Survey {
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

    #[inline]
    fn enter<K: NodeKind>(&mut self, at: At) -> Fallible<()> {
        *K::level(&mut self.depth) += 1;
        self.depth.check().map_err(|cause| fault(at.0, cause))
    }

    #[inline]
    fn leave<K: NodeKind>(&mut self, node: &Node<K>) -> Fallible<()> {
        *K::level(&mut self.depth) -= 1;
        let format = node.kind.admit(self).map_err(|cause| fault(node.at.0, cause))?;
        self.newcomers[format as usize].get_or_insert_with(|| (node.kind.label(), node.at.0));
        Ok(())
    }
}

impl<'a> Decoder<'a> {
    pub fn new(source: &'a str) -> Self {
        Decoder { reader: Reader::new(source), survey: Survey::default(), names: FxHashSet::default() }
    }

    /// Reads the value of `key` into `slot`, which must be empty.
    #[inline]
    pub fn field<T: Wire>(&mut self, slot: &mut Option<T>, key: &str, position: Position) -> Fallible<()> {
        if slot.is_some() {
            return Err(fault(position, Kind::DuplicateKey(key.into())));
        }
        *slot = Some(T::read(self)?);
        Ok(())
    }

    #[inline]
    pub fn begin_variant(&mut self, expected: &'static str) -> Fallible<Variant<'a>> {
        let start = self.reader.position();
        if self.reader.peek() == Some(b'"') {
            return Ok(Variant { name: self.reader.string()?, position: start, has_data: false });
        }
        if !self.reader.open(*b"{}", expected)? {
            return Err(fault(start, Kind::Expected { expected, found: "an empty object".into() }));
        }
        let position = self.reader.position();
        Ok(Variant { name: self.reader.key()?, position, has_data: true })
    }

    #[inline]
    pub fn end_variant(&mut self, variant: &Variant) -> Fallible<()> {
        if !variant.has_data || !self.reader.more(b'}')? {
            return Ok(());
        }
        let position = self.reader.position();
        let kind = match self.reader.key()? {
            key if key == variant.name => Kind::DuplicateKey(key.into()),
            key => {
                let found = format!("the second key {}", Quoted(key));
                Kind::Expected { expected: "one key in a variant", found }
            }
        };
        Err(fault(position, kind))
    }
}

impl Encoder {
    /// Writes a comma, unless this is the first item of its object or array.
    pub fn separate(&mut self) {
        if !self.text.ends_with(['{', '[']) {
            self.text.push(',');
        }
    }
}

#[cold]
pub(super) fn unknown(
    what: &'static str,
    name: &str,
    position: Position,
    expected: &'static [&'static str],
) -> Box<InterchangeError> {
    let suggestion = nearest(name, expected.iter().copied());
    fault(position, Kind::Unknown { what, name: name.into(), expected, suggestion })
}

impl<K: NodeKind> Wire for Node<K> {
    fn read(input: &mut Decoder) -> Fallible<Self> {
        let at = At(input.reader.position());
        input.survey.enter::<K>(at)?;
        let node = Node { kind: with_stack(|| K::read(input))?, at };
        input.survey.leave(&node)?;
        Ok(node)
    }

    fn write(&self, output: &mut Encoder) -> Fallible<()> {
        output.survey.enter::<K>(self.at)?;
        with_stack(|| self.kind.write(output))?;
        output.survey.leave(self)
    }
}

impl<T: Wire> Wire for Box<T> {
    fn read(input: &mut Decoder) -> Fallible<Self> {
        T::read(input).map(Box::new)
    }

    fn write(&self, output: &mut Encoder) -> Fallible<()> {
        T::write(self, output)
    }
}

impl<T: Wire> Wire for Option<T> {
    const ABSENT: Option<Self> = Some(None);

    fn read(input: &mut Decoder) -> Fallible<Self> {
        if input.reader.take_word("null") { Ok(None) } else { T::read(input).map(Some) }
    }

    fn write(&self, output: &mut Encoder) -> Fallible<()> {
        match self {
            Some(value) => value.write(output)?,
            None => output.text.push_str("null"),
        }
        Ok(())
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn read(input: &mut Decoder) -> Fallible<Self> {
        let mut more = input.reader.open(*b"[]", "an array")?;
        // Many lists have one item; those never need to be moved.
        let mut items = Vec::with_capacity(more.into());
        while more {
            items.push(T::read(input)?);
            more = input.reader.more(b']')?;
        }
        items.shrink_to_fit();
        Ok(items)
    }

    fn write(&self, output: &mut Encoder) -> Fallible<()> {
        output.text.push('[');
        for item in self {
            output.separate();
            item.write(output)?;
        }
        output.text.push(']');
        Ok(())
    }
}

impl Wire for Name {
    fn read(input: &mut Decoder) -> Fallible<Self> {
        let text = input.reader.string()?;
        if let Some(name) = input.names.get(&*text) {
            return Ok(name.clone());
        }
        let name = Name::from(text);
        input.names.insert(name.clone());
        Ok(name)
    }

    fn write(&self, Encoder { text, .. }: &mut Encoder) -> Fallible<()> {
        text.push('"');
        for character in self.chars() {
            match character {
                '"' | '\\' => text.extend(['\\', character]),
                ..' ' => _ = write!(text, "\\u{:04x}", u32::from(character)),
                _ => text.push(character),
            }
        }
        text.push('"');
        Ok(())
    }
}

macro_rules! scalars {
    ($($ty:ty => |$reader:ident| $read:expr,)*) => {$(
        impl Wire for $ty {
            fn read(Decoder { reader: $reader, .. }: &mut Decoder) -> Fallible<Self> {
                $read
            }

            fn write(&self, output: &mut Encoder) -> Fallible<()> {
                _ = write!(output.text, "{self}");
                Ok(())
            }
        }
    )*};
}

scalars! {
    u32 => |reader| reader.number("a whole number from 0 to 4294967295"),
    u64 => |reader| reader.number("a whole number from 0 to 18446744073709551615"),
    bool => |reader| match reader.take_word("true") {
        value if value || reader.take_word("false") => Ok(value),
        _ => Err(reader.mismatch("a boolean")),
    },
}
