//! Tells debuggers the names, types and scopes of the source.

use ir::{
    Description, FunctionId, ScalarKind, SourceMember, SourceType, SourceTypeId, StorageId, Table, ValueId,
};
use rustc_hash::FxHashMap;

use crate::check::spelling::spell_basic;
use crate::check::types::{Basic, Kind, Length, Type};
use crate::tacky::{Home, Program, Symbol, Variable};

type SourceTypes = Table<SourceTypeId, SourceType>;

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

    pub fn function(&mut self, module: &mut ir::Module, id: FunctionId, symbol: &Symbol) {
        let result = self.program.types.signature(symbol.declared).map_or(Type::VOID, |it| it.result);
        let description = self.item(module, symbol, result, None);
        module.descriptions.functions.extend(description.map(|description| (id, description)));
    }

    pub fn storage(
        &mut self,
        module: &mut ir::Module,
        id: StorageId,
        symbol: &Symbol,
        owner: Option<FunctionId>,
    ) {
        let description = self.item(module, symbol, symbol.declared, owner);
        module.descriptions.storage.extend(description.map(|description| (id, description)));
    }

    fn item(
        &mut self,
        module: &mut ir::Module,
        symbol: &Symbol,
        ty: Type,
        owner: Option<FunctionId>,
    ) -> Option<Description> {
        let name = symbol.name.as_deref()?.into();
        Some(Description { name, ty: self.describe(&mut module.descriptions.types, ty), owner })
    }

    /// A variable that lives in `slot`. `starts` holds the first value of each TACKY instruction.
    pub fn local(
        &mut self,
        module: &mut ir::Module,
        variable: &Variable,
        slot: ValueId,
        starts: &[ValueId],
    ) -> Option<ir::Variable> {
        let (Some(name), Home::Frame(home)) = (&variable.name, &variable.home) else { return None };
        let (types, declared) = (&mut module.descriptions.types, home.declared?);
        let ty = match self.program.types.array(declared) {
            Some((element, _)) if self.program.types.is_variable(declared) => {
                let element = self.describe(types, element);
                types.push(SourceType::Pointer(element))
            }
            _ => self.describe(types, declared),
        };
        let scope = home.scope.as_ref().map(|scope| starts[scope.start]..starts[scope.end]);
        Some(ir::Variable {
            name: (**name).into(),
            slot,
            is_parameter: home.is_parameter,
            ty: Some(ty),
            scope,
        })
    }

    fn describe(&mut self, out: &mut SourceTypes, ty: Type) -> SourceTypeId {
        let id = self.id(out, ty);
        while let Some((ty, id)) = self.pending.pop() {
            out[id] = self.outermost(out, ty);
        }
        id
    }

    fn id(&mut self, out: &mut SourceTypes, ty: Type) -> SourceTypeId {
        *self.known.entry(ty).or_insert_with(|| {
            self.pending.push((ty, out.next_id()));
            out.push(SourceType::Plain(ir::Type::Void))
        })
    }

    fn outermost(&mut self, out: &mut SourceTypes, mut ty: Type) -> SourceType {
        let Program { types, names, .. } = self.program;
        if let Some((element, length)) = types.array(ty) {
            let length = if let Length::Known(length) = length { Some(length) } else { None };
            SourceType::Array(self.id(out, element), length)
        } else if std::mem::take(&mut ty.qualifiers.is_const) {
            SourceType::Const(self.id(out, ty))
        } else if std::mem::take(&mut ty.qualifiers.is_volatile) {
            SourceType::Volatile(self.id(out, ty))
        } else if let Some(pointee) = types.pointee(ty) {
            SourceType::Pointer(self.id(out, pointee))
        } else if let Some(signature) = types.signature(ty) {
            SourceType::Function {
                result: self.id(out, signature.result),
                parameters: signature.parameters.iter().map(|&ty| self.id(out, ty)).collect(),
                is_variadic: signature.is_variadic,
            }
        } else if let Some(record) = types.record(ty) {
            let members = record.body.iter().flat_map(|body| &body.members).map(|member| SourceMember {
                name: member.name.map(|name| (*names[name]).into()),
                ty: self.id(out, member.ty),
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
            SourceType::Enum {
                name: enumeration.tag.map(|tag| (*names[tag]).into()),
                underlying: self.id(out, basic.into()),
                size: basic.size(),
                values: enumeration
                    .values
                    .iter()
                    .map(|&(name, value)| ((*names[name]).into(), value))
                    .collect(),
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
        Basic::UnsignedChar => ScalarKind::UnsignedChar,
        Basic::Float | Basic::Double | Basic::LongDouble => ScalarKind::Float,
        _ if basic.is_signed() => ScalarKind::Signed,
        _ => ScalarKind::Unsigned,
    };
    SourceType::Scalar { name: spell_basic(basic).into(), size: basic.size(), kind }
}
