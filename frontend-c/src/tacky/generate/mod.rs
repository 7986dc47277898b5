//! Translates a checked unit to TACKY, starting from what it exports.
//!
//! What Whale leaves out of C is refused here, so that it may stand in code that nothing uses.

mod atomic;
mod bit_field;
mod call;
mod escapes;
mod expression;
mod layout;
mod lifetimes;
mod moves;
mod passing;
mod place;
mod statement;
mod validated;

use ir::{Id, Table};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::*;
use crate::check::tree::{self, Checked, Definition, ExprId, Image, ObjectId, Storage};
use crate::check::types;
use crate::error::{Fault, Result, fail};

use layout::IrLayouts;

pub(crate) fn generate(checked: Checked, unit: &Preprocessed) -> Result<Program> {
    let mut symbols = translate_needed(&checked, unit.zero_unset())?;
    validated::renew(&mut symbols);
    Ok(Program { symbols, types: checked.types, names: checked.names, unit: unit.clone() })
}

fn translate_needed(checked: &Checked, zero_unset: bool) -> Result<Table<SymbolId, Symbol>> {
    let mut symbols = Symbols {
        checked,
        layouts: IrLayouts::new(&checked.types),
        needed: Vec::new(),
        ids: FxHashMap::default(),
        zero_unset,
    };
    // The order of their definitions is that in which they run, or lie in their section.
    let is_listed = |it: &ir::Linking| it.is_kept || it.constructor.or(it.destructor).is_some();
    let mut listed: Vec<_> = checked.objects.iter().filter(|(_, it)| is_listed(&it.linking)).collect();
    listed.sort_by_key(|(_, object)| object.pos);
    let exported = checked.objects.iter().filter(|(_, it)| it.is_defined() && it.is_external());
    for (id, object) in listed.into_iter().chain(exported) {
        symbols.id(id, object.pos)?;
    }
    let mut done = Table::default();
    while let Some(&object) = symbols.needed.get(done.len()) {
        done.push(symbols.translate(object)?);
    }
    Ok(done)
}

/// The static objects that the program needs, in the order of their first mention.
struct Symbols<'a> {
    checked: &'a Checked,
    layouts: IrLayouts<'a>,
    needed: Vec<ObjectId>,
    ids: FxHashMap<ObjectId, SymbolId>,
    /// Whether every function reads unset bytes as zeros.
    zero_unset: bool,
}

impl<'a> Symbols<'a> {
    /// Notes that the code at `pos` needs an object.
    fn id(&mut self, id: ObjectId, pos: Pos) -> Result<SymbolId> {
        if let Some(&known) = self.ids.get(&id) {
            return Ok(known);
        }
        let object = &self.checked.objects[id];
        let name = object.name.as_deref().unwrap_or_default();
        let is_import = !object.is_defined();
        if let Some(feature) = object.unsupported {
            let subject = if name.is_empty() { String::new() } else { format!(" (`{name}`)") };
            return Err(Fault::unsupported(pos, &format!("{feature}{subject}")));
        } else if is_import && object.storage != Storage::External {
            fail!(pos, "`{name}` is `static`, and is not defined");
        }
        if let Some(signature) = self.checked.types.signature(object.ty) {
            for &ty in signature.parameters.iter().chain([&signature.result]).filter(|ty| !ty.is_void()) {
                self.layouts.value_type(ty, pos)?;
            }
        }
        let symbol = SymbolId::from_raw(self.needed.len() as u32);
        self.needed.push(id);
        self.ids.insert(id, symbol);
        Ok(symbol)
    }

    fn translate(&mut self, id: ObjectId) -> Result<Symbol> {
        let object = &self.checked.objects[id];
        let kind = match object.ty.is_function() {
            true => SymbolKind::Function(self.function(id)?),
            false => SymbolKind::Data(self.data(object)?),
        };
        let link_name = object.symbol_name().filter(|_| object.is_external()).cloned();
        let alias_of = match object.definition {
            Definition::Alias(target) => Some(self.id(target, object.pos)?),
            _ => None,
        };
        let linking = object.linking.clone();
        let (name, is_local) = (object.name.clone(), object.storage == Storage::Unlinked);
        Ok(Symbol {
            name,
            link_name,
            linking,
            alias_of,
            pos: object.pos,
            kind,
            declared: object.ty,
            is_local,
        })
    }

    fn function(&mut self, id: ObjectId) -> Result<Function> {
        let object = &self.checked.objects[id];
        let definition =
            if let Definition::Function(definition) = &object.definition { Some(definition) } else { None };
        let Some(signature) = self.checked.types.signature(definition.map_or(object.ty, |it| it.ty)) else {
            fail!(object.pos, "this is not a function");
        };
        let mut value_type = |ty| self.layouts.value_type(ty, object.pos);
        let parameters = signature.parameters.iter().map(|&ty| value_type(ty)).collect::<Result<Vec<_>>>()?;
        let result = (!signature.result.is_void()).then(|| value_type(signature.result)).transpose()?;
        let is_variadic = signature.is_variadic || !signature.is_prototype && definition.is_none();
        let body =
            definition.map(|it| Generator::new(self, id, it).run(&signature.parameters)).transpose()?;
        Ok(Function { parameters, result, is_variadic, body })
    }

    fn data(&mut self, object: &tree::Object) -> Result<Data> {
        let mut layout = self.layouts.layout(object.ty);
        let initializers = match &object.definition {
            Definition::Data(image) => {
                if self.checked.types.size(object.ty) != Some(image.size) {
                    layout = ir::Type::array(ir::Type::U8, image.size);
                }
                Some(self.initializers(image, object.pos)?)
            }
            Definition::Tentative => Some(Vec::new()),
            _ => None,
        };
        let (types, is_defined) = (&self.checked.types, initializers.is_some());
        let is_common = object.linking.exposure.precedence == ir::Precedence::Common;
        let is_const = object.ty.qualifiers.is_const && !object.ty.qualifiers.is_volatile && !is_common;
        Ok(Data {
            layout,
            align: if is_defined { self.layouts.object_align(object) } else { types.align(object.ty) },
            is_readonly: is_defined && (is_const || object.storage == Storage::StringLiteral),
            is_thread_local: object.is_thread_local,
            is_tentative: matches!(object.definition, Definition::Tentative),
            initializers,
        })
    }

    fn initializers(&mut self, image: &Image, pos: Pos) -> Result<Vec<(u64, StaticInit)>> {
        let mut parts = Vec::new();
        let add_bytes = |parts: &mut Vec<_>, from: u64, to: u64| {
            let bytes =
                image.bytes.get(from as usize..image.bytes.len().min(to as usize)).unwrap_or_default();
            if let Some(first) = bytes.iter().position(|&byte| byte != 0) {
                parts.push((from + first as u64, StaticInit::Bytes(bytes[first..].to_vec())));
            }
        };
        let mut from = 0;
        for (&offset, &(target, moved)) in &image.addresses {
            if offset % 8 != 0 {
                return Err(Fault::unsupported(pos, "a pointer that is not aligned in a static initialiser"));
            } else if moved != 0 && self.checked.objects[target].ty.is_function() {
                fail!(pos, "an address in this initialiser is outside its function");
            }
            add_bytes(&mut parts, from, offset);
            parts.push((offset, StaticInit::Address(self.id(target, pos)?, moved as u64)));
            from = offset + 8;
        }
        add_bytes(&mut parts, from, u64::MAX);
        Ok(parts)
    }
}

/// Translates one function.
struct Generator<'a, 'b> {
    checked: &'a Checked,
    symbols: &'b mut Symbols<'a>,
    function: &'a tree::Function,
    body: Body,
    variables: FxHashMap<ObjectId, VariableId>,
    /// What `Let` and `Update` have computed; for a struct, its address.
    saved: FxHashMap<ExprId, Value>,
    /// What must be done when the scopes at hand end, outermost first.
    cleanups: Vec<statement::Cleanup>,
    /// Whether the code at hand can run twice in one call.
    may_repeat: bool,
    /// The locals that must end with their block.
    escaping: FxHashSet<ObjectId>,
    scopes: Vec<lifetimes::Scope>,
    /// The position of the innermost block in `scopes`; absent in the function's own.
    scope: Option<usize>,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(symbols: &'b mut Symbols<'a>, id: ObjectId, function: &'a tree::Function) -> Self {
        let mut body = Body {
            parameters: Vec::with_capacity(function.parameters.len()),
            variables: Table::with_capacity(function.expressions.len() / 2),
            labels: Table::with_capacity(function.labels.len() + function.expressions.len() / 8),
            instructions: Vec::with_capacity(function.expressions.len() * 2 / 3),
            zero_unset: symbols.zero_unset || symbols.checked.objects[id].zero_unset,
            fenv_access: symbols.checked.fenv_access,
            inlining: symbols.checked.objects[id].inlining,
        };
        for label in function.labels.entries() {
            body.labels.push(label.name.clone());
        }
        Generator {
            checked: symbols.checked,
            escaping: escapes::escaping(symbols.checked, function),
            scopes: Vec::new(),
            scope: None,
            symbols,
            function,
            variables: FxHashMap::with_capacity_and_hasher(14, FxBuildHasher),
            saved: FxHashMap::with_capacity_and_hasher(14, FxBuildHasher),
            cleanups: Vec::new(),
            may_repeat: body.labels.entries().iter().any(Option::is_some),
            body,
        }
    }

    /// `passed` holds the types in which the arguments arrive.
    fn run(mut self, passed: &[types::Type]) -> Result<Body> {
        for (&id, &passed) in self.function.parameters.iter().zip(passed) {
            let tree::Object { ty, pos, .. } = self.checked.objects[id];
            let (variable, arriving) =
                (self.variable(id, pos)?, self.symbols.layouts.value_type(passed, pos)?);
            if let Home::Frame(slot) = &mut self.body.variables[variable].home {
                slot.is_parameter = true;
            }
            if ty.is_scalar() && arriving == self.body.variables[variable].ty {
                self.body.parameters.push(variable);
                continue;
            }
            let argument = self.body.temporary(arriving);
            self.body.parameters.push(argument);
            let argument = Value::Var(argument, pos);
            let value = if ty.is_scalar() { self.convert(argument, ty, pos)? } else { argument };
            self.store(value, place::Place::of_variable(variable, ty), pos)?;
        }
        self.block(self.function.body)?;
        if self.body.instructions.last().is_none_or(|(last, _)| last.falls_through()) {
            self.emit(Instruction::Return(None), self.function.end);
        }
        lifetimes::mark(&mut self.body, self.scopes);
        Ok(self.body)
    }

    fn emit(&mut self, instruction: Instruction, pos: Pos) {
        self.body.instructions.push((instruction, pos));
    }

    fn label(&mut self) -> Label {
        self.body.labels.push(None)
    }

    /// Emits an instruction that gives a scalar to a new temporary.
    fn compute(
        &mut self,
        ty: Scalar,
        pos: Pos,
        instruction: impl FnOnce(VariableId) -> Instruction,
    ) -> Value {
        let result = self.body.temporary(Type::Scalar(ty));
        self.emit(instruction(result), pos);
        Value::Var(result, pos)
    }

    fn scalar_scratch(&mut self, ty: Scalar, pos: Pos) -> VariableId {
        self.body.scratch(Type::Scalar(ty), ty.size(), pos)
    }

    /// The variable of an object. That of a variable-length array holds its address.
    fn variable(&mut self, id: ObjectId, pos: Pos) -> Result<VariableId> {
        if let Some(&known) = self.variables.get(&id) {
            return Ok(known);
        }
        let (object, types) = (&self.checked.objects[id], &self.checked.types);
        let is_variable = types.is_variable(object.ty);
        let layout = self.symbols.layouts.layout(object.ty);
        let scalar = if is_variable { Some(Scalar::DataPointer) } else { types.scalar(object.ty) };
        let ty = scalar.map_or_else(|| Type::Aggregate(layout.clone()), Type::Scalar);
        let home = if object.storage.is_static() {
            Home::Static(self.symbols.id(id, pos)?)
        } else if let Some(feature) = object.unsupported {
            return Err(Fault::unsupported(pos, feature));
        } else {
            let align = if is_variable { 8 } else { self.symbols.layouts.object_align(object) };
            Home::frame(layout, align, object.pos, Some(object.ty))
        };
        let variable = self.body.variables.push(Variable { name: object.name.clone(), ty, home });
        self.variables.insert(id, variable);
        if let Some(scope) = self.scope.filter(|_| !is_variable && self.escaping.contains(&id)) {
            self.scopes[scope].locals.push(variable);
        }
        Ok(variable)
    }

    fn scalar(&self, ty: types::Type, pos: Pos) -> Result<Scalar> {
        self.symbols.layouts.scalar(ty, pos)
    }
}

fn constant(ty: Scalar, bits: impl Into<u128>) -> Value {
    Value::Constant(Constant::new(ty, bits.into()))
}
