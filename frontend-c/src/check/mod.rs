//! Resolves names and checks types, turning an [`Ast`] into a [`Checked`] unit.

mod argument_pack;
mod assembly;
pub(crate) mod atomic;
pub(crate) mod builtin;
mod call;
mod constant;
mod conversion;
mod declaration;
mod declarator;
mod expression;
mod function;
mod image;
mod initializer;
pub(crate) mod library;
mod operator;
mod record;
pub(crate) mod spelling;
mod statement;
mod symbol;
pub(crate) mod tree;
pub(crate) mod types;

use std::sync::Arc;

use ir::Table;
use rustc_hash::FxHashMap;
pub use tree::Checked;
use tree::{Definition, Expr, ExprId, ExprKind, Object, ObjectId, Storage};
use types::{Basic, Kind, Type, UnsupportedType};

use crate::Pos;
use crate::error::Result;
use crate::lex::{Name, PREDECLARED};
use crate::parse::ast::Ast;
use crate::support::Scopes;

pub(crate) fn check(ast: &Ast) -> Result<Checked> {
    let (exprs, objects) =
        (Table::with_capacity(2 * ast.exprs.len()), Table::with_capacity(ast.specifiers.len()));
    let mut unit = Checked { exprs, objects, fenv_access: ast.dialect.fenv_access, ..Checked::default() };
    let va_list_element = record::va_list_element(&mut unit.types);
    let mut checker = Checker {
        ast,
        unit,
        names: Scopes::new(&ast.names),
        tags: Scopes::new(&ast.names),
        local_labels: Scopes::new(&ast.names),
        linked: FxHashMap::default(),
        library: FxHashMap::default(),
        strings: FxHashMap::default(),
        lengths: Vec::new(),
        lengths_declared: 0,
        function: None,
        in_static_initializer: false,
        va_list_element,
        packs: Default::default(),
    };
    checker.predeclare();
    for item in &ast.items {
        checker.declaration(item, &mut Vec::new())?;
    }
    checker.define_pack_copies()?;
    checker.complete_tentative_definitions()?;
    checker.settle_symbols()?;
    Ok(checker.unit)
}

/// What an ordinary identifier means.
#[derive(Clone, Copy)]
enum Meaning {
    Object(ObjectId),
    Typedef(Type),
    Enumerator(i128, Basic),
}

#[derive(Clone, Copy)]
enum Tag {
    Record(types::RecordId),
    Enum { ty: Type, is_defined: bool },
}

struct Checker<'a> {
    ast: &'a Ast,
    unit: Checked,
    names: Scopes<Meaning>,
    tags: Scopes<Tag>,
    local_labels: Scopes<tree::LabelId>,
    /// The objects with linkage, whether in scope or not.
    linked: FxHashMap<Name, ObjectId>,
    /// The library functions that are used without a declaration.
    library: FxHashMap<Arc<str>, ObjectId>,
    strings: FxHashMap<(Basic, Vec<u8>), ObjectId>,
    /// Assignments of array lengths, which must run before the type at hand is used.
    lengths: Vec<ExprId>,
    lengths_declared: usize,
    function: Option<function::Context>,
    in_static_initializer: bool,
    va_list_element: Type,
    packs: argument_pack::ArgumentPacks,
}

impl Checker<'_> {
    fn predeclare(&mut self) {
        for (name, &spelling) in self.ast.names.ids().zip(PREDECLARED) {
            let ty = match spelling {
                "__builtin_va_list" => {
                    self.unit.types.array_of(self.va_list_element, types::Length::Known(1))
                }
                "__int128_t" => Basic::Int128.into(),
                "__uint128_t" => Basic::UnsignedInt128.into(),
                "_Float16" => Kind::Unsupported(UnsupportedType::Float16).into(),
                "_Float32" => Basic::Float.into(),
                "_Float32x" | "_Float64" => Basic::Double.into(),
                "_Float64x" | "__float80" => Basic::LongDouble.into(),
                _ => Kind::Unsupported(UnsupportedType::Float128).into(),
            };
            self.names.bind(name, Meaning::Typedef(ty));
        }
    }

    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.names.enter();
        self.tags.enter();
        self.local_labels.enter();
        let cleanups = self.function.as_ref().map(|function| function.cleanups);
        let checked = check(self);
        if let Some((function, cleanups)) = self.function.as_mut().zip(cleanups) {
            function.cleanups = cleanups;
        }
        self.local_labels.leave();
        self.tags.leave();
        self.names.leave();
        checked
    }

    fn add_object(&mut self, name: Option<Name>, ty: Type, storage: Storage, pos: Pos) -> ObjectId {
        self.unit.objects.push(Object {
            name: name.map(|name| self.ast.names[name].clone()),
            ty,
            pos,
            storage,
            is_thread_local: false,
            align: 1,
            symbol: None,
            definition: Definition::Absent,
            is_inline_only: false,
            is_gnu_inline: false,
            attributes: Default::default(),
            linking: Default::default(),
            never_returns: false,
            zero_unset: false,
            inlining: ir::Inlining::Unstated,
            unsupported: None,
        })
    }

    fn add(&mut self, kind: ExprKind, ty: Type, pos: Pos) -> ExprId {
        self.unit.exprs.push(Expr { kind, ty, pos })
    }

    fn type_of(&self, id: ExprId) -> Type {
        self.unit.exprs[id].ty
    }

    fn pos_of(&self, id: ExprId) -> Pos {
        self.unit.exprs[id].pos
    }

    fn show(&self, ty: Type) -> String {
        self.unit.types.show(ty)
    }
}
