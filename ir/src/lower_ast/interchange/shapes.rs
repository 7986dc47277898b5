//! The JSON shape of each node, stated once for the decoder and the encoder.

use super::error::{Fallible, InterchangeErrorKind as Kind, fault};
use super::wire::{Decoder, Encoder, NodeKind, Survey, Tagged, Wire, unknown};
use crate::lower_ast::ast::*;
use crate::lower_ast::well_formed::{Depth, Malformed, float_type, integer_type, literal_value};
use crate::{CallingConvention, Linkage, Position};

/// Reads an object with these keys, in any order, into variables of the same names.
macro_rules! read_fields {
    ($input:ident: $($key:ident),*) => {
        let start = $input.reader.position();
        $(let mut $key = None;)*
        let mut more = $input.reader.open(*b"{}", "an object")?;
        while more {
            let position = $input.reader.position();
            match &*$input.reader.key()? {
                $(stringify!($key) => $input.field(&mut $key, stringify!($key), position)?,)*
                other => return Err(unknown("key", other, position, &[$(stringify!($key)),*])),
            }
            more = $input.reader.more(b'}')?;
        }
        $(let $key = required($key, stringify!($key), start)?;)*
    };
}

macro_rules! write_fields {
    ($output:ident: $($key:ident),*) => {
        $output.text.push('{');
        $(
            $output.separate();
            $output.text.push_str(concat!('"', stringify!($key), "\":"));
            $key.write($output)?;
        )*
        $output.text.push('}');
    };
}

/// Structs are objects. A field after `;` takes the object's position.
macro_rules! records {
    ($($name:ident { $($key:ident),* $(; $at:ident)? })*) => {$(
        impl Wire for $name {
            fn read(input: &mut Decoder) -> Fallible<Self> {
                $(let $at = At(input.reader.position());)?
                read_fields!(input: $($key),*);
                Ok($name { $($key,)* $($at)? })
            }

            fn write(&self, output: &mut Encoder) -> Fallible<()> {
                let $name { $($key,)* $($at: _)? } = self;
                write_fields!(output: $($key),*);
                Ok(())
            }
        }
    )*};
}

/// Variants are objects of one key. Those without data may also be strings, and are written so.
macro_rules! variants {
    ($($name:ident, $article:literal $what:literal {
        $(units: $($unit:ident),*;)?
        $(values: $($single:ident),*;)?
        $(records: $($record:ident { $($key:ident),* }),*;)?
    })*) => {$(
        impl Tagged for $name {
            fn tag(&self) -> &'static str {
                match self {
                    $($(Self::$unit => stringify!($unit),)*)?
                    $($(Self::$single(_) => stringify!($single),)*)?
                    $($(Self::$record { .. } => stringify!($record),)*)?
                }
            }
        }

        impl Wire for $name {
            fn read(input: &mut Decoder) -> Fallible<Self> {
                const TAGS: &[&str] =
                    &[$($(stringify!($unit),)*)? $($(stringify!($single),)*)? $($(stringify!($record),)*)?];
                let variant = input.begin_variant(concat!($article, " ", $what))?;
                let value = match &*variant.name {
                    $($(stringify!($unit) => match !variant.has_data || input.reader.take_word("null") {
                        true => Self::$unit,
                        false => return Err(input.reader.mismatch("null")),
                    },)*)?
                    $($(stringify!($single) if variant.has_data => Self::$single(Wire::read(input)?),)*)?
                    $($(stringify!($record) if variant.has_data => {
                        // A function of its own keeps the frames of a deep recursion small.
                        #[inline(never)]
                        fn record(input: &mut Decoder) -> Fallible<$name> {
                            read_fields!(input: $($key),*);
                            Ok($name::$record { $($key),* })
                        }
                        record(input)?
                    })*)?
                    other => return Err(match TAGS.iter().find(|&&tag| tag == other) {
                        Some(tag) => fault(variant.position, Kind::MissingData(tag)),
                        None => unknown($what, other, variant.position, TAGS),
                    }),
                };
                input.end_variant(&variant)?;
                Ok(value)
            }

            fn write(&self, output: &mut Encoder) -> Fallible<()> {
                match self {
                    $($(Self::$unit => output.text.extend(["\"", self.tag(), "\""]),)*)?
                    $($(Self::$single(value) => {
                        output.text.extend(["{\"", self.tag(), "\":"]);
                        value.write(output)?;
                        output.text.push('}');
                    })*)?
                    $($(Self::$record { $($key),* } => {
                        output.text.extend(["{\"", self.tag(), "\":"]);
                        write_fields!(output: $($key),*);
                        output.text.push('}');
                    })*)?
                }
                Ok(())
            }
        }
    )*};
}

#[inline]
pub(super) fn required<T: Wire>(value: Option<T>, key: &'static str, object: Position) -> Fallible<T> {
    value.or(T::ABSENT).ok_or_else(|| fault(object, Kind::MissingKey(key)))
}

impl Wire for Program {
    fn read(input: &mut Decoder) -> Fallible<Self> {
        read_fields!(input: declarations, globals, functions);
        Ok(Program { declarations, globals, functions, loads_whole_arrays: false })
    }

    fn write(&self, output: &mut Encoder) -> Fallible<()> {
        let Program { declarations, globals, functions, loads_whole_arrays: _ } = self;
        write_fields!(output: declarations, globals, functions);
        Ok(())
    }
}

records! {
    Declaration { name, signature, linkage, link_name; at }
    Global { name, ty, init; at }
    Function { name, parameters, return_type, body, convention, linkage, link_name; at }
    Member { name, ty; at }
    Signature { params, ret, convention, variadic }
    FieldValue { name, value; at }
    Annotation { id, source }
    SourceSpan { file, line, column, end_line, end_column }
}

variants! {
    TypeKind, "a" "type" {
        units: Void, Bool;
        values: Ptr, FnPtr, Opaque;
        records: Int { bits, signed }, Float { bits }, Array { elem, len }, Struct { fields };
    }
    ExprKind, "an" "expression" {
        values: Var, Lit, FunctionRef, NullFunction, BitNot, Neg, AddressOf, Deref, VolatileLoad;
        records:
            Binary { left, op, right }, Cmp { left, op, right }, Call { callee, args },
            Located { annotation, expression }, Cast { value, ty, kind },
            Struct { ty, fields }, Array { ty, elements },
            Field { base, layout, name }, Index { base, index }, PointerOffset { base, index };
    }
    StmtKind, "a" "statement" {
        units: Break, Continue;
        values: Return, ExprStmt;
        records:
            ConstDecl { name, ty, init }, VarDecl { name, ty, init }, Assign { name, value },
            If { cond, then_body, else_body }, While { cond, body }, Located { annotation, statement },
            Store { place, value }, VolatileStore { pointer, value };
    }
    Literal, "a" "literal" {
        values: Bool;
        records: Int { bits, signed, value }, Float { bits, value };
    }
    Callee, "a" "callee" { values: Direct, Indirect; }
    BinaryOperator, "a" "binary operator" {
        units: Add, Sub, Mul, BitAnd, BitOr, BitXor, Div, Rem, ShiftLeft, ShiftRight, LogicalAnd, LogicalOr;
    }
    Comparison, "a" "comparison" { units: Eq, Ne, Lt, Le, Gt, Ge; }
    CastKind, "a" "kind of cast" { units: Numeric, Checked; }
    CallingConvention, "a" "convention" { units: Whale, SysV64; }
    Linkage, "a" "linkage" { units: Internal, External; }
}

impl NodeKind for TypeKind {
    fn level(depth: &mut Depth) -> &mut u32 {
        &mut depth.types
    }

    fn admit(&self, survey: &mut Survey) -> Result<u64, Malformed> {
        match *self {
            TypeKind::Int { bits, signed } => integer_type(bits, signed).map(|_| 2),
            TypeKind::Float { bits } => float_type(bits).map(|_| 2),
            TypeKind::Array { .. } => {
                survey.has_arrays = true;
                Ok(2)
            }
            TypeKind::Struct { .. } => Ok(5),
            _ => Ok(2),
        }
    }

    fn label(&self) -> &'static str {
        self.tag()
    }
}

impl NodeKind for ExprKind {
    fn admit(&self, survey: &mut Survey) -> Result<u64, Malformed> {
        use ExprKind::*;
        match self {
            Lit(literal) => literal_value(literal).map(|_| 2),
            Var(_) | Cmp { .. } | FunctionRef(_) | NullFunction(_) | Call { .. } => Ok(2),
            Binary { op: BinaryOperator::Add | BinaryOperator::Sub | BinaryOperator::Mul, .. } => Ok(2),
            Binary { .. } | BitNot(_) => Ok(3),
            Located { annotation, .. } => survey.annotations.admit(annotation).map(|()| 4),
            Neg(_) | Cast { .. } | Struct { .. } | Array { .. } | Field { .. } | Index { .. } => Ok(5),
            PointerOffset { .. } | AddressOf(_) | Deref(_) | VolatileLoad(_) => Ok(5),
        }
    }

    fn label(&self) -> &'static str {
        if let ExprKind::Binary { op, .. } = self { op.tag() } else { self.tag() }
    }
}

impl NodeKind for StmtKind {
    fn admit(&self, survey: &mut Survey) -> Result<u64, Malformed> {
        match self {
            StmtKind::Located { annotation, .. } => survey.annotations.admit(annotation).map(|()| 4),
            StmtKind::Store { .. } | StmtKind::VolatileStore { .. } => Ok(5),
            _ => Ok(2),
        }
    }

    fn label(&self) -> &'static str {
        self.tag()
    }
}
