//! An adapter between `serde_json` and the derived code, which keeps a [`Cursor`] in step with the two.
//!
//! It gives nodes their positions, and refuses an array in place of an object. It takes any failure for a
//! fault of shape: the caller rules out bad syntax afterwards.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::context::set_start;
use super::cursor::Cursor;
use super::refusal::{Names, Refused, bad_variant, mismatch};
use crate::Position;

/// Wraps a deserializer whose value starts at the cursor, or a seed, a visitor or the access to items.
pub(super) struct Strict<'a, 'de, T>(pub T, pub &'a mut Cursor<'de>);

/// For each level that an error passes, `serde_json` counts the lines of a slice from its top; those of a
/// stream it counts as it goes. So variants that nest deeper than this are read as a stream, which is slower.
const MAX_DEPTH_IN_SLICE: u32 = 64;

/// Reads a string, or an object of one key, as a variant.
struct Variant<V>(V);

/// Methods for scalars and, after the `;`, for containers, each with the words for what it expects.
macro_rules! expecting {
    ($($method:ident: $expected:literal),*; $($nesting:ident: $container:literal),*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
            let value = self.0.$method(visitor).map_err(|_| mismatch(self.1, $expected))?;
            self.1.pass_word();
            Ok(value)
        })*
        $(fn $nesting<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
            self.0.$nesting(Strict(visitor, self.1)).map_err(|_| mismatch(self.1, $container))?
        })*
    };
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Strict<'_, 'de, D> {
    type Error = Refused;

    expecting! {
        deserialize_unit: "null",
        deserialize_bool: "a boolean",
        deserialize_u16: "a whole number from 0 to 65535",
        deserialize_u32: "a whole number from 0 to 4294967295",
        deserialize_u64: "a whole number from 0 to 18446744073709551615";
        deserialize_seq: "an array",
        deserialize_map: "an object"
    }

    // Of these, the format has only strings.
    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 f64 char str string bytes byte_buf unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
        self.0.deserialize_str(Strict(visitor, self.1)).map_err(|_| mismatch(self.1, "a string"))?
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Refused> {
        match self.1.peek() {
            Some(b'n') => <()>::deserialize(self).and_then(|()| visitor.visit_none()),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Result<V::Value, Refused> {
        self.deserialize_map(visitor)
    }

    /// The AST renames each enum to what messages call it.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        what: &'static str,
        tags: Names,
        visitor: V,
    ) -> Result<V::Value, Refused> {
        let Strict(json, cursor) = self;
        let (start, visitor) = (cursor.clone(), Variant(visitor));
        cursor.depth += 1;
        let value = match cursor.peek() {
            Some(b'{') if cursor.depth == MAX_DEPTH_IN_SLICE => as_stream(json, cursor, visitor),
            Some(b'{') => json.deserialize_map(Strict(visitor, cursor)).unwrap_or(Err(Refused)),
            Some(b'"') => Strict(json, cursor).deserialize_str(visitor),
            _ => Err(mismatch(cursor, what)),
        };
        cursor.depth -= 1;
        value.map_err(|_| bad_variant(start, cursor, what, tags))
    }
}

/// Reads the object that `json` has next from a stream of its own, and then lets `json` pass it.
#[cold]
fn as_stream<'de, V: Visitor<'de>>(
    json: impl Deserializer<'de>,
    cursor: &mut Cursor<'de>,
    visitor: V,
) -> Result<V::Value, Refused> {
    let mut stream = serde_json::Deserializer::from_reader(cursor.rest().as_bytes());
    stream.disable_recursion_limit();
    let value = stream.deserialize_map(Strict(visitor, cursor)).unwrap_or(Err(Refused))?;
    IgnoredAny::deserialize(json).map(|_| value).or(Err(Refused))
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Strict<'_, 'de, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<S::Value, D::Error> {
        set_start(self.1.seek());
        self.0.deserialize(Strict(json, self.1)).map_err(Error::custom)
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Strict<'_, 'de, V> {
    type Value = Result<V::Value, Refused>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(out)
    }

    #[inline]
    fn visit_borrowed_str<E>(self, content: &'de str) -> Result<Self::Value, E> {
        self.1.pass(content);
        self.1.advance(2);
        Ok(self.0.visit_borrowed_str(content))
    }

    /// A copy may be spelled otherwise in the text.
    fn visit_str<E>(self, content: &str) -> Result<Self::Value, E> {
        self.1.pass(self.1.peek_text());
        Ok(self.0.visit_str(content))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        self.1.take(b'[');
        Ok(self.0.visit_seq(Strict(items, self.1)))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        let start = self.1.position();
        self.1.advance(1);
        Ok(self.0.visit_map(Strict((entries, start), self.1)))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Strict<'_, 'de, A> {
    type Error = Refused;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Refused> {
        self.0.next_element_seed(Strict(seed, self.1)).or(Err(Refused))
    }

    /// Many lists have one item, and would otherwise take the room of four.
    fn size_hint(&self) -> Option<usize> {
        Some((self.1.peek() != Some(b']')).into())
    }
}

/// The entries of the object that starts at this position.
impl<'de, A: MapAccess<'de>> MapAccess<'de> for Strict<'_, 'de, (A, Position)> {
    type Error = Refused;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Refused> {
        let Strict((entries, start), cursor) = self;
        let key = entries.next_key_seed(Strict(seed, cursor)).or(Err(Refused))?;
        if key.is_none() {
            set_start(*start);
        }
        Ok(key)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Refused> {
        self.0.0.next_value_seed(Strict(seed, self.1)).or(Err(Refused))
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Variant<V> {
    type Value = V::Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(out)
    }

    fn visit_str<E: Error>(self, tag: &str) -> Result<V::Value, E> {
        self.0.visit_enum(StrDeserializer::new(tag))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(MapAccessDeserializer::new(entries))
    }
}
