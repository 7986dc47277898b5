//! Types as messages show them.

use super::types::{Basic, Kind, Length, Type, Types, UnsupportedType};

/// Longer spellings are cut short.
const MAX_LEN: usize = 120;

impl Types {
    /// The type as C writes it, in backquotes.
    pub(super) fn show(&self, ty: Type) -> String {
        format!("`{}`", self.spell(ty, 2))
    }

    /// Shows parameter lists that lie up to `lists` deep.
    fn spell(&self, mut ty: Type, lists: u32) -> String {
        let mut declarator = String::new();
        let base = loop {
            let qualifiers = [(ty.qualifiers.is_const, "const "), (ty.qualifiers.is_volatile, "volatile ")];
            let qualifiers: String =
                qualifiers.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect();
            if declarator.len() > MAX_LEN {
                break "...".into();
            }
            if declarator.starts_with('*') && (ty.is_array() || ty.is_function()) {
                declarator = format!("({})", declarator.trim_end());
            }
            if let Some(pointee) = self.pointee(ty) {
                (ty, declarator) = (pointee, format!("*{qualifiers}{declarator}"));
            } else if let Some((element, length)) = self.array(ty) {
                declarator += &match length {
                    Length::Known(length) => format!("[{length}]"),
                    Length::Unknown => "[]".into(),
                    Length::Variable(_) => "[*]".into(),
                };
                ty = element;
            } else if let Some(signature) = self.signature(ty) {
                let shown = signature.parameters.iter().take(if lists > 0 { 8 } else { 0 });
                let mut parts: Vec<_> = shown.map(|&parameter| self.spell(parameter, lists - 1)).collect();
                if signature.is_variadic || parts.len() < signature.parameters.len() {
                    parts.push("...".into());
                } else if parts.is_empty() && signature.is_prototype {
                    parts.push("void".into());
                }
                (ty, declarator) = (signature.result, format!("{declarator}({})", parts.join(", ")));
            } else {
                break qualifiers + &self.spell_base(ty);
            }
        };
        format!("{base} {declarator}").trim_end().into()
    }

    fn spell_base(&self, ty: Type) -> String {
        match (ty.kind, self.record(ty)) {
            (_, Some(record)) => {
                let keyword = if record.is_union { "union" } else { "struct" };
                format!("{keyword} {}", record.tag.as_deref().unwrap_or("<anonymous>"))
            }
            (Kind::Basic(basic), _) => spell_basic(basic).into(),
            (Kind::Unsupported(UnsupportedType::Complex(part)), _) => {
                format!("{} _Complex", spell_basic(part))
            }
            _ => "<unsupported>".into(),
        }
    }
}

pub(crate) fn spell_basic(basic: Basic) -> &'static str {
    match basic {
        Basic::Void => "void",
        Basic::Bool => "_Bool",
        Basic::Char | Basic::CharWithoutSign => "char",
        Basic::SignedChar => "signed char",
        Basic::UnsignedChar => "unsigned char",
        Basic::Short => "short",
        Basic::UnsignedShort => "unsigned short",
        Basic::Int => "int",
        Basic::UnsignedInt => "unsigned int",
        Basic::Long => "long",
        Basic::UnsignedLong => "unsigned long",
        Basic::LongLong => "long long",
        Basic::UnsignedLongLong => "unsigned long long",
        Basic::Int128 => "__int128",
        Basic::UnsignedInt128 => "unsigned __int128",
        Basic::Float => "float",
        Basic::Double => "double",
        Basic::LongDouble => "long double",
    }
}
