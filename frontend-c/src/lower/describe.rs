//! Tells debuggers the names, types and scopes of the source.

use ir::{Description, ModuleBuilder, ScalarKind, SourceMember, SourceType, SourceTypeId, ValueId};
use rustc_hash::FxHashMap;

use crate::check::spelling::spell_basic;
use crate::check::types::{Basic, Kind, Length, Type};
use crate::tacky::{Home, Program, Symbol, Variable};

/// Describes what one unit declares, and each of its types once.
pub(super) struct Describer<'a> {
    program: &'a Program,
    known: FxHashMap<Type, SourceTypeId>,
    /// The types that have an id and no description yet. Records may refer to themselves.
    pending: Vec<(Type, SourceTypeId)>,
}

impl<'a> Describer<'a> {
    pub fn new(program: &'a Program) -> Self {
        Describer { program, known: FxHashMap::default(), pending: Vec::new() }
    }

    /// Describes a symbol that has a name. A function is described by the type of its result.
    pub fn symbol(&mut self, module: &mut ModuleBuilder, symbol: &Symbol) -> Option<Description> {
        let name = symbol.name.as_deref()?.into();
        let ty = self.program.types.signature(symbol.declared).map_or(symbol.declared, |it| it.result);
        Some(Description { name, ty: self.describe(module, ty), owner: None })
    }

    /// A variable that lives in `slot`. `starts` holds the first value of each TACKY instruction.
    pub fn local(
        &mut self,
        module: &mut ModuleBuilder,
        variable: &Variable,
        slot: ValueId,
        starts: &[ValueId],
    ) -> Option<ir::Variable> {
        let (Some(name), Home::Frame(home)) = (&variable.name, &variable.home) else { return None };
        let declared = home.declared?;
        let ty = match self.program.types.array(declared) {
            Some((element, _)) if self.program.types.is_variable(declared) => {
                let element = self.describe(module, element);
                module.add_source_type(SourceType::Pointer(element))
            }
            _ => self.describe(module, declared),
        };
        let scope = home.scope.as_ref().map(|scope| starts[scope.start]..starts[scope.end]);
        let (name, is_parameter) = ((**name).into(), home.is_parameter);
        Some(ir::Variable { name, slot, is_parameter, ty: Some(ty), scope })
    }

    fn describe(&mut self, module: &mut ModuleBuilder, ty: Type) -> SourceTypeId {
        let id = self.id(module, ty);
        while let Some((ty, id)) = self.pending.pop() {
            let described = self.outermost(module, ty);
            module.set_source_type(id, described);
        }
        id
    }

    fn id(&mut self, module: &mut ModuleBuilder, ty: Type) -> SourceTypeId {
        *self.known.entry(ty).or_insert_with(|| {
            let id = module.add_source_type(SourceType::Plain(ir::Type::Void));
            self.pending.push((ty, id));
            id
        })
    }

    fn outermost(&mut self, module: &mut ModuleBuilder, mut ty: Type) -> SourceType {
        let Program { types, names, .. } = self.program;
        if let Some((element, length)) = types.array(ty) {
            let length = if let Length::Known(length) = length { Some(length) } else { None };
            SourceType::Array(self.id(module, element), length)
        } else if std::mem::take(&mut ty.qualifiers.is_const) {
            SourceType::Const(self.id(module, ty))
        } else if std::mem::take(&mut ty.qualifiers.is_volatile) {
            SourceType::Volatile(self.id(module, ty))
        } else if let Some(pointee) = types.pointee(ty) {
            SourceType::Pointer(self.id(module, pointee))
        } else if let Some(signature) = types.signature(ty) {
            SourceType::Function {
                result: self.id(module, signature.result),
                parameters: signature.parameters.iter().map(|&ty| self.id(module, ty)).collect(),
                is_variadic: signature.is_variadic,
            }
        } else if let Some(record) = types.record(ty) {
            let members = record.body.iter().flat_map(|body| &body.members).map(|member| SourceMember {
                name: member.name.map(|name| (*names[name]).into()),
                ty: self.id(module, member.ty),
                offset: member.offset,
                bits: member.bits.map(|bits| bits.shift..bits.shift + bits.width),
            });
            SourceType::Record {
                name: record.tag.as_deref().map(String::from),
                is_union: record.is_union,
                size: record.body.as_ref().map(|body| body.size),
                members: members.collect(),
            }
        } else if let (Some(enumeration), Some(basic)) = (types.enumeration(ty), ty.integer()) {
            let values = enumeration.values.iter().map(|&(name, value)| ((*names[name]).into(), value));
            SourceType::Enum {
                name: enumeration.tag.map(|tag| (*names[tag]).into()),
                underlying: self.id(module, basic.into()),
                size: basic.size(),
                values: values.collect(),
            }
        } else if let Kind::Basic(basic) = ty.kind {
            scalar(basic)
        } else {
            SourceType::Plain(ir::Type::array(ir::Type::U8, types.size(ty).unwrap_or(0)))
        }
    }
}

fn scalar(basic: Basic) -> SourceType {
    let kind = match basic {
        Basic::Void => return SourceType::Plain(ir::Type::Void),
        Basic::Bool => ScalarKind::Bool,
        Basic::Char | Basic::SignedChar => ScalarKind::SignedChar,
        Basic::CharWithoutSign | Basic::UnsignedChar => ScalarKind::UnsignedChar,
        Basic::Float | Basic::Double | Basic::LongDouble => ScalarKind::Float,
        _ if basic.is_signed() => ScalarKind::Signed,
        _ => ScalarKind::Unsigned,
    };
    SourceType::Scalar { name: spell_basic(basic).into(), size: basic.size(), kind }
}
