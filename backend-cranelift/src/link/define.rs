//! The one path over [`Module`], for `JITModule` and `ObjectModule` alike.

use cranelift_codegen::ir::Signature;
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId, Linkage, Module, ModuleReloc};
use rustc_hash::FxHashMap;

use crate::clif::Symbol;
use crate::code::{Code, Data, Image, Relocation, RelocationKind};
use crate::{Error, arch};

/// How a module knows a symbol.
pub enum Resolution {
    /// As the image defines it.
    Anonymous,
    /// Likewise, under a name that no other has.
    Named(String, Linkage),
    /// By a name that the system's linker looks up. With `is_near`, it lies in the same program or library.
    Imported { name: String, is_near: bool },
    /// By its address in this process, which only data can hold.
    Address(usize),
}

/// What the module calls each definition of an image.
pub type Definitions = FxHashMap<Symbol, FuncOrDataId>;

#[derive(Clone, Copy)]
enum Target {
    Declared { id: FuncOrDataId, offset: u32, is_near: bool },
    Address(usize),
}

struct Linker<'a> {
    module: &'a mut dyn Module,
    resolve: &'a dyn Fn(&Symbol) -> Resolution,
    /// A module looks at signatures only to compare those of one name.
    signature: Signature,
    definitions: Definitions,
    /// Spares making their names again.
    imports: FxHashMap<Symbol, Target>,
}

/// Declares and defines everything in the image. Its data is used up.
pub fn define(
    module: &mut dyn Module,
    image: &mut Image,
    resolve: &dyn Fn(&Symbol) -> Resolution,
) -> Result<Definitions, Error> {
    let signature = module.make_signature();
    let definitions =
        Definitions::with_capacity_and_hasher(image.functions.len() + image.data.len(), Default::default());
    let mut linker = Linker { module, resolve, signature, definitions, imports: Default::default() };
    let (mut functions, data) = (std::mem::take(&mut image.functions), std::mem::take(&mut image.data));
    let function_ids: Vec<_> =
        functions.iter().map(|(symbol, _)| linker.declare_function(symbol)).collect::<Result<_, _>>()?;
    let data_ids: Vec<_> =
        data.iter().map(|(symbol, data)| linker.declare_data(symbol, data)).collect::<Result<_, _>>()?;

    for (id, (_, code)) in function_ids.into_iter().zip(&mut functions) {
        let relocs = linker.relocate(image, &mut code.bytes, &code.relocations)?;
        let align = code.align.max(Code::ALIGN).into();
        linker.module.define_function_bytes(id, align, &code.bytes, &relocs)?;
    }
    for (id, (_, mut data)) in data_ids.into_iter().zip(data) {
        let mut description = DataDescription::new();
        for reloc in linker.relocate(image, &mut data.bytes, &data.relocations)? {
            // Unlike `write_function_addr`, this takes an addend.
            let target = description.import_global_value(reloc.name);
            description.write_data_addr(reloc.offset, target, reloc.addend);
        }
        match data.bytes.is_empty() && data.section.is_none() {
            true => description.define_zeroinit(data.size as usize),
            false => description.define(data.bytes.into()),
        }
        description.custom_section = data.section;
        description.set_align(data.align);
        linker.module.define_data(id, &description)?;
    }
    image.functions = functions;
    Ok(linker.definitions)
}

impl Linker<'_> {
    fn declare_function(&mut self, symbol: &Symbol) -> Result<FuncId, Error> {
        let id = match (self.resolve)(symbol) {
            Resolution::Named(name, linkage) => {
                self.module.declare_function(&name, linkage, &self.signature)?
            }
            _ => self.module.declare_anonymous_function(&self.signature)?,
        };
        self.definitions.insert(symbol.clone(), FuncOrDataId::Func(id));
        Ok(id)
    }

    fn declare_data(&mut self, symbol: &Symbol, data: &Data) -> Result<DataId, Error> {
        let id = match (self.resolve)(symbol) {
            Resolution::Named(name, linkage) => {
                self.module.declare_data(&name, linkage, data.is_writable, data.is_thread_local)?
            }
            _ => self.module.declare_anonymous_data(data.is_writable, data.is_thread_local)?,
        };
        self.definitions.insert(symbol.clone(), FuncOrDataId::Data(id));
        Ok(id)
    }

    fn relocate(
        &mut self,
        image: &Image,
        bytes: &mut [u8],
        relocations: &[Relocation],
    ) -> Result<Vec<ModuleReloc>, Error> {
        let mut relocs = Vec::with_capacity(relocations.len());
        for &Relocation { offset, kind, ref target, addend } in relocations {
            match self.target(image, target)? {
                Target::Declared { id, offset: inside, is_near } => {
                    let (kind, bias) = arch::elf::reloc(kind, is_near, bytes, offset);
                    let addend = addend.wrapping_add(bias + i64::from(inside));
                    relocs.push(ModuleReloc { offset, kind, name: id.into(), addend });
                }
                Target::Address(address) if kind == RelocationKind::Absolute => {
                    let word = address.wrapping_add(addend as usize).to_le_bytes();
                    bytes[offset as usize..][..word.len()].copy_from_slice(&word);
                }
                Target::Address(_) => return Err(Error::internal(format_args!("{target:?} has no stub"))),
            }
        }
        Ok(relocs)
    }

    fn target(&mut self, image: &Image, symbol: &Symbol) -> Result<Target, Error> {
        if let Some(&target) = self.imports.get(symbol) {
            return Ok(target);
        }
        let own = |is_near| {
            let (definition, offset) = image.place(symbol);
            let id = self.definitions.get(definition);
            let id = *id.ok_or_else(|| Error::internal(format_args!("nothing defines {symbol:?}")))?;
            Ok::<_, Error>(Target::Declared { id, offset, is_near })
        };
        Ok(match (self.resolve)(symbol) {
            Resolution::Anonymous => own(true)?,
            // C and we must agree on the address of an export, which the dynamic linker picks.
            Resolution::Named(_, linkage) => own(linkage != Linkage::Export)?,
            Resolution::Address(address) => Target::Address(address),
            Resolution::Imported { name, is_near } => {
                // ELF does not tell an undefined function from undefined data, unless that is thread-local.
                let id = match self.module.get_name(&name) {
                    Some(id) => id,
                    None if matches!(symbol, Symbol::ThreadStorage(_)) => {
                        FuncOrDataId::Data(self.module.declare_data(&name, Linkage::Import, true, true)?)
                    }
                    None => FuncOrDataId::Func(self.module.declare_function(
                        &name,
                        Linkage::Import,
                        &self.signature,
                    )?),
                };
                *self.imports.entry(symbol.clone()).or_insert(Target::Declared { id, offset: 0, is_near })
            }
        })
    }
}
