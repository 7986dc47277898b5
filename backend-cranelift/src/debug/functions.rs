//! The entries for functions, their inlined calls and their variables.

use cranelift_codegen::gimli;
use cranelift_codegen::gimli::write::{
    Address, AttributeValue as Value, Expression, Range, RangeList, UnitEntryId,
};
use ir::{Function, FunctionId, Linkage, Type, ValueId};
use rustc_hash::FxHashMap;

use super::scopes::{Part, Scopes, WHOLE};
use super::writer::{Shown, Writer};
use crate::arch;
use crate::code::Code;

impl Writer<'_> {
    pub(super) fn function(&mut self, start: Address, code: &Code, function: &Function) -> UnitEntryId {
        let entry = self.subprogram(function.id);
        self.set(entry, gimli::DW_AT_low_pc, Value::Address(start));
        self.set(entry, gimli::DW_AT_high_pc, Value::Udata(code.end().into()));
        let mut base = Expression::new();
        base.op(gimli::DW_OP_call_frame_cfa);
        self.set(entry, gimli::DW_AT_frame_base, Value::Exprloc(base));
        let signature = &self.module.declarations[function.id].signature;
        if signature.ret.is_aggregate() || signature.ret == ir::Type::F80 {
            // Otherwise `finish` would show what lies where C returns it.
            self.set(entry, gimli::DW_AT_calling_convention, Value::CallingConvention(gimli::DW_CC_nocall));
        }
        self.lines(start, code, function);

        let tree = Scopes::new(code, function);
        let mut entries = vec![Some(entry)];
        for part in &tree.parts[WHOLE + 1..] {
            let parent = entries[part.parent].filter(|_| !part.ranges.is_empty());
            entries.push(parent.map(|parent| self.part(parent, start, part)));
        }
        self.variables(entry, tree.homes.iter().map(|&home| entries[home]), code, function);
        if signature.variadic {
            self.add(entry, gimli::DW_TAG_unspecified_parameters);
        }
        entry
    }

    fn subprogram(&mut self, id: FunctionId) -> UnitEntryId {
        let declaration = &self.module.declarations[id];
        let (name, result) = match self.descriptions.get(&id) {
            Some(source) => (&source.name, Shown::Source(source.ty)),
            None => (&declaration.name, Shown::Ir(declaration.signature.ret.clone())),
        };
        let location = self.module.body(id).map_or(declaration.location, |body| body.location);
        let entry = self.declare((self.root, gimli::DW_TAG_subprogram), name, result, location);
        self.set_flag(entry, gimli::DW_AT_external, declaration.linkage == Linkage::External);
        self.set(entry, gimli::DW_AT_prototyped, Value::FlagPresent);
        entry
    }

    fn part(&mut self, parent: UnitEntryId, start: Address, part: &Part) -> UnitEntryId {
        let tag = part.call.map_or(gimli::DW_TAG_lexical_block, |_| gimli::DW_TAG_inlined_subroutine);
        let entry = self.add(parent, tag);
        let pair =
            |it: &std::ops::Range<u32>| Range::OffsetPair { begin: it.start.into(), end: it.end.into() };
        let ranges = [Range::BaseAddress { address: start }].into_iter().chain(part.ranges.iter().map(pair));
        let ranges = self.dwarf.unit.ranges.add(RangeList(ranges.collect()));
        self.set(entry, gimli::DW_AT_ranges, Value::RangeListRef(ranges));
        if let Some((callee, call)) = part.call {
            let original = self.original(callee);
            self.set(entry, gimli::DW_AT_abstract_origin, Value::UnitRef(original));
            self.set_place(
                entry,
                [gimli::DW_AT_call_file, gimli::DW_AT_call_line],
                self.module.location(call),
            );
        }
        entry
    }

    fn original(&mut self, id: FunctionId) -> UnitEntryId {
        if let Some(&known) = self.originals.get(&id) {
            return known;
        }
        let entry = self.subprogram(id);
        self.set(entry, gimli::DW_AT_inline, Value::Inline(gimli::DW_INL_inlined));
        self.originals.insert(id, entry);
        entry
    }

    /// `homes` holds the entry of each variable's scope, unless that has no code.
    fn variables(
        &mut self,
        entry: UnitEntryId,
        homes: impl Iterator<Item = Option<UnitEntryId>>,
        code: &Code,
        function: &Function,
    ) {
        let mirrors: FxHashMap<_, _> = code.variables.iter().map(|it| (it.0.value, it)).collect();
        let declarations = &function.blocks[function.entry].instructions;
        let places: FxHashMap<_, _> =
            declarations.iter().filter_map(|it| Some((it.result?, it.location))).collect();
        let mut add = |place, name: &str, ty, value: ValueId| {
            let entry = self.declare(place, name, ty, places.get(&value).copied().unwrap_or_default());
            if let Some((mirror, offset)) = mirrors.get(&value) {
                let mut address = Expression::new();
                address.op_fbreg(i64::from(*offset) - arch::FRAME_RECORD);
                if mirror.by_address {
                    address.op_deref();
                }
                self.set(entry, gimli::DW_AT_location, Value::Exprloc(address));
            }
        };
        let parameter = (entry, gimli::DW_TAG_formal_parameter);
        if !function.variables.iter().any(|variable| variable.is_parameter) {
            for param in &function.params {
                add(parameter, &param.name, Shown::Ir(function.type_of(param.value).clone()), param.value);
            }
        }
        for (variable, home) in function.variables.iter().zip(homes) {
            let place = match home {
                _ if variable.is_parameter => parameter,
                Some(home) => (home, gimli::DW_TAG_variable),
                None => continue,
            };
            let held = || function.type_of(variable.slot).pointee().cloned().unwrap_or(Type::Void);
            add(
                place,
                &variable.name,
                variable.ty.map_or_else(|| Shown::Ir(held()), Shown::Source),
                variable.slot,
            );
        }
    }
}
