//! Declarations, declarators, initialisers and function definitions.

use super::Parser;
use super::ast::*;
use crate::dialect::Standard;
use crate::error::{Fault, Result, fail};
use crate::lex::{Keyword, Number, Punct, TokenKind};
use crate::scalar::UnaryOperator;

/// Whether a declarator has a name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    Required,
    Optional,
    Forbidden,
}

impl Declarator {
    pub(super) fn is_function(&self) -> bool {
        self.derivations.first().is_some_and(Derivation::is_function)
    }

    /// Whether it declares a function whose parameters have only names.
    fn lists_names(&self) -> bool {
        matches!(&self.derivations[..], [Derivation::OldStyle(names), ..] if !names.is_empty())
    }
}

impl Derivation {
    fn is_function(&self) -> bool {
        matches!(self, Derivation::Prototype { .. } | Derivation::OldStyle(_))
    }
}

impl Parser<'_> {
    /// Something at file scope.
    pub(super) fn item(&mut self) -> Result<Option<Declaration>> {
        match self.peek() {
            TokenKind::Punct(Punct::Semicolon) => {
                self.extension("expected a declaration, found `;`")?;
                self.advance();
                Ok(None)
            }
            TokenKind::Keyword(Keyword::Asm) => Err(Fault::unsupported(self.pos(), "inline assembly")),
            TokenKind::Keyword(Keyword::StaticAssert)
            | TokenKind::Identifier(_)
            | TokenKind::Punct(Punct::Star | Punct::OpenParen) => self.declaration().map(Some),
            _ if self.sees_specifiers(0) => self.declaration().map(Some),
            _ => Err(self.expected("a declaration")),
        }
    }

    fn sees_body_of(&self, declarator: &Declarator) -> bool {
        declarator.is_function()
            && (self.sees(Punct::OpenBrace) || declarator.lists_names() && self.sees_specifiers(0))
    }

    fn function(&mut self, specifiers: SpecifiersId, declarator: Declarator) -> Result<FunctionDefinition> {
        if let [Derivation::Prototype { parameters, .. }, ..] = declarator.derivations[..] {
            let names =
                self.ast.parameters[parameters].iter().filter_map(|parameter| parameter.declarator.name);
            names.for_each(|name| self.is_typedef.bind(name, false));
        }
        let mut parameter_declarations = Vec::new();
        while self.sees_specifiers(0) {
            parameter_declarations.push(self.declaration()?);
        }
        let body = self.block()?;
        let end = self.tokens[self.at - 1].pos;
        Ok(FunctionDefinition { specifiers, declarator, parameter_declarations, body, end })
    }

    pub(super) fn declaration(&mut self) -> Result<Declaration> {
        if self.eat(Keyword::StaticAssert) {
            let (condition, message) = self.static_assertion()?;
            return Ok(Declaration::StaticAssert(condition, message));
        }
        let specifiers = self.specifiers()?;
        match self.first_declarator(specifiers)? {
            Some(declarator) if self.sees_body_of(&declarator) => {
                let pos = declarator.pos;
                let function =
                    |parser: &mut Self| parser.scoped(|parser| parser.function(specifiers, declarator));
                Ok(match self.is_typedef.at_file_scope() {
                    true => Declaration::Function(Box::new(function(self)?)),
                    false => self.nested(function).map(|_| Declaration::NestedFunction(pos))?,
                })
            }
            first => self.rest_of_declaration(specifiers, first),
        }
    }

    /// What follows `_Static_assert`.
    pub(super) fn static_assertion(&mut self) -> Result<(ExprId, String)> {
        let assertion = self.parenthesized(|parser| {
            let condition = parser.conditional()?;
            Ok((condition, if parser.eat(Punct::Comma) { parser.text_literal()? } else { String::new() }))
        })?;
        self.expect(Punct::Semicolon)?;
        Ok(assertion)
    }

    fn first_declarator(&mut self, specifiers: SpecifiersId) -> Result<Option<Declarator>> {
        if !self.sees(Punct::Semicolon) {
            return self.declared(specifiers).map(Some);
        }
        if !matches!(self.ast.specifiers[specifiers].base, BaseType::Record(_) | BaseType::Enum(_)) {
            self.extension("this declaration needs a name")?;
        }
        Ok(None)
    }

    /// A declarator whose name comes into scope.
    fn declared(&mut self, specifiers: SpecifiersId) -> Result<Declarator> {
        let mut declarator = self.declarator(Naming::Required)?;
        self.trailing_attributes(&mut declarator.attributes)?;
        if let Some(name) = declarator.name {
            self.is_typedef
                .bind(name, self.ast.specifiers[specifiers].storage == Some(StorageClass::Typedef));
        }
        Ok(declarator)
    }

    fn rest_of_declaration(
        &mut self,
        specifiers: SpecifiersId,
        mut next: Option<Declarator>,
    ) -> Result<Declaration> {
        let mut declarators = Vec::with_capacity(1);
        while let Some(declarator) = next {
            if declarator.lists_names() {
                self.ast
                    .dialect
                    .extension(declarator.pos, || "the parameters of a declaration need types")?;
            }
            if declarator.is_function() && self.sees(Punct::Assign) {
                fail!(self.pos(), "a function cannot have an initialiser");
            }
            let initializer = self.eat(Punct::Assign).then(|| self.initializer()).transpose()?;
            declarators.push((declarator, initializer));
            next = self.eat(Punct::Comma).then(|| self.declared(specifiers)).transpose()?;
        }
        self.expect(Punct::Semicolon)?;
        Ok(Declaration::Names(specifiers, declarators))
    }

    pub(super) fn type_name(&mut self) -> Result<Box<TypeName>> {
        self.nested(|parser| {
            Ok(Box::new(TypeName {
                specifiers: parser.type_specifiers()?,
                declarator: parser.declarator(Naming::Forbidden)?,
            }))
        })
    }

    pub(super) fn declarator(&mut self, naming: Naming) -> Result<Declarator> {
        let mut declarator =
            Declarator { name: None, pos: self.pos(), derivations: Vec::new(), attributes: Vec::new() };
        self.derivations(&mut declarator, naming)?;
        if declarator
            .derivations
            .windows(2)
            .any(|pair| pair[1].is_function() && !matches!(pair[0], Derivation::Pointer(_)))
        {
            fail!(declarator.pos, "a function cannot be returned, or be an array's element");
        }
        Ok(declarator)
    }

    fn derivations(&mut self, declarator: &mut Declarator, naming: Naming) -> Result<()> {
        self.attributes(&mut declarator.attributes)?;
        let mut pointers = Vec::new();
        while self.eat(Punct::Star) {
            let mut qualifiers = Qualifiers::default();
            self.qualifiers(&mut qualifiers, &mut declarator.attributes)?;
            pointers.push(Derivation::Pointer(qualifiers));
        }
        if self.sees(Punct::OpenParen) && (naming == Naming::Required || !self.sees_parameters()) {
            self.nested(|parser| parser.parenthesized(|parser| parser.derivations(declarator, naming)))?;
        } else if naming == Naming::Required
            || naming == Naming::Optional && matches!(self.peek(), TokenKind::Identifier(_))
        {
            let Identifier { name, pos } = self.identifier()?;
            (declarator.name, declarator.pos) = (Some(name), pos);
        }
        loop {
            let suffix = match self.peek() {
                TokenKind::Punct(Punct::OpenBracket) => self.array_suffix()?,
                TokenKind::Punct(Punct::OpenParen) => {
                    self.nested(|parser| parser.scoped(|parser| parser.parenthesized(Self::parameters)))?
                }
                TokenKind::Keyword(Keyword::Attribute) => {
                    self.attributes(&mut declarator.attributes)?;
                    continue;
                }
                _ => break,
            };
            declarator.derivations.push(suffix);
            if declarator.derivations.last().is_some_and(Derivation::is_function)
                && self.sees(Punct::OpenBracket)
            {
                fail!(self.pos(), "a function cannot return an array");
            }
        }
        declarator.derivations.extend(pointers.into_iter().rev());
        Ok(())
    }

    /// Whether the `(` at hand opens parameters, and not an inner declarator.
    fn sees_parameters(&mut self) -> bool {
        let start = self.at;
        self.advance();
        while self.eat(Keyword::Attribute) && self.skip_parentheses().is_ok() {}
        let opens_parameters =
            self.sees(Punct::CloseParen) || self.sees(Punct::Ellipsis) || self.sees_specifiers(0);
        self.at = start;
        opens_parameters
    }

    fn array_suffix(&mut self) -> Result<Derivation> {
        self.advance();
        let mut qualifiers = Qualifiers::default();
        self.qualifiers(&mut qualifiers, &mut Vec::new())?;
        self.eat(Keyword::Static);
        self.qualifiers(&mut qualifiers, &mut Vec::new())?;
        let length = if self.sees(Punct::CloseBracket) {
            ArrayLength::Absent
        } else if self.peek_at(1) == Punct::CloseBracket.into() && self.eat(Punct::Star) {
            ArrayLength::Unspecified
        } else {
            ArrayLength::Given(self.array_length()?)
        };
        self.expect(Punct::CloseBracket)?;
        Ok(Derivation::Array(length, qualifiers))
    }

    /// A length that is wrong at first sight is refused here, and any other by the checker.
    fn array_length(&mut self) -> Result<ExprId> {
        let (pos, length) = (self.pos(), self.assignment()?);
        let kind = |id| &self.ast.exprs[id].kind;
        match *kind(length) {
            ExprKind::Number(Number::Float(_) | Number::Double(_)) => {
                fail!(pos, "an array's length must be an integer")
            }
            ExprKind::Unary(UnaryOperator::Negate, operand)
                if matches!(
                    kind(operand),
                    ExprKind::Number(Number::Integer {
                        value: 1..,
                        is_decimal: true,
                        is_unsigned: false,
                        ..
                    })
                ) =>
            {
                fail!(pos, "an array cannot have a negative length")
            }
            _ => Ok(length),
        }
    }

    fn parameters(&mut self) -> Result<Derivation> {
        if self.ast.dialect.standard == Standard::C23
            && (self.sees(Punct::CloseParen) || self.sees(Punct::Ellipsis))
        {
            let is_variadic = self.eat(Punct::Ellipsis);
            return Ok(Derivation::Prototype {
                parameters: self.ast.parameters.push(Vec::new()),
                is_variadic,
            });
        }
        if self.sees(Punct::CloseParen) {
            return Ok(Derivation::OldStyle(Vec::new()));
        }
        let is_listed = matches!(self.peek_at(1), TokenKind::Punct(Punct::Comma | Punct::CloseParen));
        if is_listed && !self.sees_specifiers(0) {
            return Ok(Derivation::OldStyle(self.separated(Self::identifier)?));
        }
        let (mut parameters, mut is_variadic) = (Vec::with_capacity(4), false);
        parameters.push(self.parameter()?);
        while !is_variadic && self.eat(Punct::Comma) {
            is_variadic = self.eat(Punct::Ellipsis);
            parameters.extend((!is_variadic).then(|| self.parameter()).transpose()?);
        }
        Ok(Derivation::Prototype { parameters: self.ast.parameters.push(parameters), is_variadic })
    }

    fn parameter(&mut self) -> Result<TypeName> {
        self.require_specifiers("a parameter")?;
        let specifiers = self.specifiers()?;
        let Specifiers { storage, pos, .. } = self.ast.specifiers[specifiers];
        if storage.is_some_and(|storage| storage != StorageClass::Register) {
            fail!(pos, "the only storage class of a parameter is `register`");
        }
        let declarator = self.declarator(Naming::Optional)?;
        if let Some(name) = declarator.name {
            self.is_typedef.bind(name, false);
        }
        Ok(TypeName { specifiers, declarator })
    }

    pub(super) fn initializer(&mut self) -> Result<InitializerId> {
        let pos = self.pos();
        let initializer = if self.eat(Punct::OpenBrace) {
            if self.sees(Punct::CloseBrace) {
                self.ast.dialect.only_in(Standard::C23, pos, || "an initialiser list needs a value")?;
            }
            let entry = |parser: &mut Self| Ok((parser.designation()?, parser.initializer()?));
            Initializer::List(pos, self.nested(|parser| parser.until_brace(entry))?)
        } else {
            Initializer::Expr(self.assignment()?)
        };
        Ok(self.ast.initializers.push(initializer))
    }

    fn designation(&mut self) -> Result<Vec<Designator>> {
        // GNU's older forms are `member: value` and `[index] value`.
        if self.peek_at(1) == Punct::Colon.into()
            && let Some(member) = self.optional_identifier()
        {
            self.extension("ISO C writes this designator as `.member =`")?;
            self.advance();
            return Ok(vec![Designator::Member(member)]);
        }
        let designators = self.designators(Vec::new())?;
        match designators[..] {
            [] => {}
            [Designator::Index(..)] if !self.sees(Punct::Assign) => {
                self.extension("ISO C needs `=` after a designator")?
            }
            _ => _ = self.expect(Punct::Assign)?,
        }
        Ok(designators)
    }

    pub(super) fn designators(&mut self, mut designators: Vec<Designator>) -> Result<Vec<Designator>> {
        loop {
            if self.eat(Punct::Dot) {
                designators.push(Designator::Member(self.identifier()?));
            } else if self.eat(Punct::OpenBracket) {
                let (first, last) = self.range()?;
                self.expect(Punct::CloseBracket)?;
                designators.push(Designator::Index(first, last));
            } else {
                return Ok(designators);
            }
        }
    }

    /// A constant expression, or two with `...` between them.
    pub(super) fn range(&mut self) -> Result<(ExprId, Option<ExprId>)> {
        let first = self.conditional()?;
        self.extension_if(self.sees(Punct::Ellipsis), "ISO C has no ranges")?;
        Ok((first, self.eat(Punct::Ellipsis).then(|| self.conditional()).transpose()?))
    }
}
