//! Declaration specifiers, with the bodies of structs, unions and enums.

use super::Parser;
use super::ast::*;
use super::declaration::Naming;
use crate::dialect::Standard;
use crate::error::{Result, fail};
use crate::lex::{Keyword, Punct, TokenKind};

/// The keywords of a basic type, which may come in any order.
#[derive(Clone, Copy, Default, PartialEq)]
struct TypeKeywords {
    main: Option<Keyword>,
    sign: Option<Keyword>,
    shorts: u8,
    longs: u8,
}

impl TypeKeywords {
    fn basic(self) -> Option<Basic> {
        use Basic::*;
        let either =
            |signed, unsigned| Some(if self.sign == Some(Keyword::Unsigned) { unsigned } else { signed });
        match (self.main.unwrap_or(Keyword::Int), self.shorts, self.longs, self.sign) {
            (Keyword::Int, 0, 0, _) => either(Int, UnsignedInt),
            (Keyword::Int, 1, 0, _) => either(Short, UnsignedShort),
            (Keyword::Int, 0, 1, _) => either(Long, UnsignedLong),
            (Keyword::Int, 0, 2, _) => either(LongLong, UnsignedLongLong),
            (Keyword::Int128, 0, 0, _) => either(Int128, UnsignedInt128),
            (Keyword::Char, 0, 0, None) => Some(Char),
            (Keyword::Char, 0, 0, _) => either(SignedChar, UnsignedChar),
            (Keyword::Void, 0, 0, None) => Some(Void),
            (Keyword::Bool, 0, 0, None) => Some(Bool),
            (Keyword::Float, 0, 0, None) => Some(Float),
            (Keyword::Double, 0, 0, None) => Some(Double),
            (Keyword::Double, 0, 1, None) => Some(LongDouble),
            _ => None,
        }
    }
}

fn storage_class(keyword: Keyword) -> Option<StorageClass> {
    Some(match keyword {
        Keyword::Typedef => StorageClass::Typedef,
        Keyword::Extern => StorageClass::Extern,
        Keyword::Static => StorageClass::Static,
        Keyword::Auto => StorageClass::Auto,
        Keyword::Register => StorageClass::Register,
        _ => return None,
    })
}

impl Parser<'_> {
    /// Whether specifiers start at the token that is `ahead` of the next.
    pub(super) fn sees_specifiers(&self, ahead: usize) -> bool {
        use Keyword::*;
        match self.peek_at(ahead) {
            TokenKind::Identifier(name) => self.is_typedef.get(name) == Some(true),
            TokenKind::Keyword(
                Void | Bool | Char | Short | Int | Long | Int128 | Float | Double | Signed | Unsigned
                | Complex | Struct | Union | Enum | Typeof | AutoType | Const | Volatile | Restrict | Atomic
                | Inline | Noreturn | ThreadLocal | Alignas | Attribute | Constexpr | TypeofUnqual,
            ) => true,
            TokenKind::Keyword(keyword) => storage_class(keyword).is_some(),
            _ => false,
        }
    }

    pub(super) fn specifiers(&mut self) -> Result<SpecifiersId> {
        use Keyword::*;
        let pos = self.pos();
        let (mut words, mut named, mut is_complex) = (TypeKeywords::default(), None, false);
        let (mut storage, mut is_inline, mut is_thread_local) = (None, false, false);
        let mut is_constexpr = false;
        let (mut qualifiers, mut attributes) = (Qualifiers::default(), Vec::new());
        loop {
            self.qualifiers(&mut qualifiers, &mut attributes)?;
            let here = self.pos();
            let keyword = match self.peek() {
                _ if !self.sees_specifiers(0) => break,
                TokenKind::Keyword(keyword) => keyword,
                _ if named.is_some() || words != TypeKeywords::default() => break,
                _ => {
                    named = Some(BaseType::Typedef(self.identifier()?));
                    continue;
                }
            };
            self.extension_if(keyword == Int128, "ISO C has no `__int128`")?;
            self.advance();
            let mut is_repeated = false;
            match keyword {
                Void | Bool | Char | Int | Int128 | Float | Double => {
                    is_repeated = words.main.replace(keyword).is_some()
                }
                Signed | Unsigned => is_repeated = words.sign.replace(keyword).is_some(),
                Short => words.shorts = words.shorts.saturating_add(1),
                Long => words.longs = words.longs.saturating_add(1),
                Complex => is_complex = true,
                Inline => is_inline = true,
                Constexpr => is_constexpr = true,
                Noreturn => attributes.push(super::ast::Attribute::NeverReturns),
                ThreadLocal => is_thread_local = true,
                Alignas => attributes
                    .push(super::ast::Attribute::Alignas(self.nested(|it| it.parenthesized(Self::operand))?)),
                Struct | Union | Enum | Typeof | TypeofUnqual | Atomic | AutoType => {
                    qualifiers.is_atomic |= keyword == Atomic;
                    is_repeated = named.replace(self.nested(|parser| parser.named_type(keyword))?).is_some();
                }
                _ if storage.is_some() => fail!(here, "a declaration can have only one storage class"),
                _ => storage = storage_class(keyword),
            }
            if is_repeated || words.basic().is_none() || (named.is_some() && words != TypeKeywords::default())
            {
                fail!(here, "`{}` does not go with the type before it", keyword.spelling());
            }
        }
        let lacks_type = named.is_none() && words == TypeKeywords::default() && !is_complex;
        if lacks_type && storage == Some(StorageClass::Auto) && self.ast.dialect.standard == Standard::C23 {
            (named, storage) = (Some(BaseType::Inferred), None);
        } else if lacks_type {
            self.refuse_unknown_type()?;
            self.ast.dialect.only_in(Standard::C90, self.pos(), || self.expected("a type").message)?;
        }
        if is_constexpr {
            if matches!(storage, Some(StorageClass::Typedef | StorageClass::Extern)) {
                fail!(pos, "`constexpr` does not go with this storage class");
            }
            // What static storage holds for good is a constant already.
            storage = Some(StorageClass::Static);
        }
        let base = match (named, words.basic().unwrap_or(Basic::Int)) {
            (Some(_), _) if is_complex => BaseType::Complex(Basic::LongDouble),
            (None, basic) if is_complex => BaseType::Complex(words.main.map_or(Basic::Double, |_| basic)),
            (Some(named), _) => named,
            (None, Basic::Char) => BaseType::Basic(self.ast.dialect.char()),
            (None, basic) => BaseType::Basic(basic),
        };
        Ok(self.ast.specifiers.push(Specifiers {
            pos,
            storage,
            base,
            qualifiers,
            is_inline,
            is_thread_local,
            is_constexpr,
            attributes,
        }))
    }

    /// Where a type is missing, a name before a declarator was meant as one.
    fn refuse_unknown_type(&self) -> Result<()> {
        use TokenKind::Identifier;
        if let [Identifier(name), Identifier(_) | TokenKind::Punct(Punct::Star)] =
            [self.peek(), self.peek_at(1)]
        {
            fail!(self.pos(), "unknown type name `{}`", self.ast.names[name]);
        }
        Ok(())
    }

    /// Only a declaration at file scope may do without any specifier.
    pub(super) fn require_specifiers(&self, wanted: &str) -> Result<()> {
        if self.sees_specifiers(0) {
            return Ok(());
        }
        self.refuse_unknown_type()?;
        Err(self.expected(wanted))
    }

    pub(super) fn qualifiers(
        &mut self,
        found: &mut Qualifiers,
        attributes: &mut Vec<Attribute>,
    ) -> Result<()> {
        while let TokenKind::Keyword(keyword) = self.peek() {
            match keyword {
                Keyword::Const => found.is_const = true,
                Keyword::Volatile => found.is_volatile = true,
                Keyword::Atomic if self.peek_at(1) != Punct::OpenParen.into() => found.is_atomic = true,
                Keyword::Restrict => {}
                Keyword::Attribute => {
                    self.attributes(attributes)?;
                    continue;
                }
                _ => break,
            }
            self.advance();
        }
        Ok(())
    }

    /// A type name or an expression.
    pub(super) fn operand(&mut self) -> Result<Operand> {
        Ok(if self.sees_specifiers(0) {
            Operand::Type(self.type_name()?)
        } else {
            Operand::Expr(self.expression()?)
        })
    }

    /// What follows the keyword that starts a type.
    fn named_type(&mut self, keyword: Keyword) -> Result<BaseType> {
        let (pos, mut attributes) = (self.pos(), Vec::new());
        match keyword {
            Keyword::AutoType => return Ok(BaseType::Inferred),
            Keyword::TypeofUnqual => return Ok(BaseType::TypeofUnqual(self.parenthesized(Self::operand)?)),
            Keyword::Typeof | Keyword::Atomic => {
                return Ok(BaseType::Typeof(self.parenthesized(Self::operand)?));
            }
            _ => self.attributes(&mut attributes)?,
        }
        let tag = self.optional_identifier();
        let fixed = if keyword == Keyword::Enum { self.fixed_type()? } else { None };
        let has_body = self.eat(Punct::OpenBrace);
        if tag.is_none() && !has_body {
            return Err(self.expected("a tag or `{`"));
        }
        if keyword == Keyword::Enum {
            let enumerators = has_body.then(|| self.enumerators()).transpose()?;
            if has_body {
                self.attributes(&mut attributes)?;
            }
            return Ok(BaseType::Enum(Box::new(EnumSpecifier { fixed, tag, enumerators, attributes })));
        }
        let members = has_body.then(|| self.members()).transpose()?;
        let pragmas =
            &self.packing[..self.packing.partition_point(|&(at, _)| at < self.tokens[self.at - 1].pos)];
        let max_align = pragmas.last().and_then(|&(_, max_align)| max_align);
        if has_body {
            self.attributes(&mut attributes)?;
        }
        let is_union = keyword == Keyword::Union;
        Ok(BaseType::Record(Box::new(RecordSpecifier { pos, is_union, tag, members, attributes, max_align })))
    }

    /// A `:` after an enum's tag may also start the width of a bit-field.
    fn fixed_type(&mut self) -> Result<Option<SpecifiersId>> {
        if !self.sees(Punct::Colon) || !self.sees_specifiers(1) {
            return Ok(None);
        }
        let pos = self.advance();
        self.ast.dialect.only_in(Standard::C23, pos, || "an enum with a fixed type needs C23")?;
        self.type_specifiers().map(Some)
    }

    fn enumerators(&mut self) -> Result<Vec<(Identifier, Option<ExprId>)>> {
        if self.sees(Punct::CloseBrace) {
            return Err(self.expected("an enumerator"));
        }
        self.until_brace(|parser| {
            let identifier = parser.identifier()?;
            parser.skip_attributes()?;
            let value = parser.eat(Punct::Assign).then(|| parser.conditional()).transpose()?;
            parser.is_typedef.bind(identifier.name, false);
            Ok((identifier, value))
        })
    }

    fn members(&mut self) -> Result<Vec<MemberDeclaration>> {
        self.extension_if(self.sees(Punct::CloseBrace), "a struct or union needs a member")?;
        let mut members = Vec::new();
        while !self.eat(Punct::CloseBrace) {
            if self.sees(Punct::Semicolon) {
                self.extension("expected a member, found `;`")?;
                self.advance();
            } else {
                members.push(self.maybe_exempt(Self::member)?);
            }
        }
        Ok(members)
    }

    fn member(&mut self) -> Result<MemberDeclaration> {
        if self.eat(Keyword::StaticAssert) {
            let (condition, message) = self.static_assertion()?;
            return Ok(MemberDeclaration::StaticAssert(condition, message));
        }
        let specifiers = self.type_specifiers()?;
        if self.sees(Punct::Semicolon) {
            if !matches!(&self.ast.specifiers[specifiers].base, BaseType::Record(record) if record.tag.is_none())
            {
                self.extension("this member needs a name")?;
            }
            self.advance();
            return Ok(MemberDeclaration::Names(specifiers, Vec::new()));
        }
        let declarators = self.separated(|parser| {
            let naming = if parser.sees(Punct::Colon) { Naming::Forbidden } else { Naming::Required };
            let mut declarator = parser.declarator(naming)?;
            if declarator.is_function() {
                fail!(declarator.pos, "a member cannot be a function");
            }
            let width = parser.eat(Punct::Colon).then(|| parser.conditional()).transpose()?;
            parser.attributes(&mut declarator.attributes)?;
            Ok((declarator, width))
        })?;
        if self.sees(Punct::CloseBrace) {
            self.extension("expected `;`, found `}`")?;
        } else {
            self.expect(Punct::Semicolon)?;
        }
        Ok(MemberDeclaration::Names(specifiers, declarators))
    }

    /// The specifiers of a member or a type name.
    pub(super) fn type_specifiers(&mut self) -> Result<SpecifiersId> {
        self.require_specifiers("a type")?;
        let id = self.specifiers()?;
        match &self.ast.specifiers[id] {
            Specifiers { storage: Some(_), pos, .. } => fail!(*pos, "a storage class is not allowed here"),
            _ => Ok(id),
        }
    }
}
