//! A program that grows, as in a read-eval-print loop.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use backend::jit::{self, Imports, LateFunction};
use ir::{FunctionId, FunctionSignature, Initializer};

use crate::input::Quoted;
use crate::{Diagnostic, Error, Function, IntoModule, Jit, Module, Params, Program, Return};

/// Modules that are compiled one by one, and share one heap and one set of link names.
///
/// Every call of an exported function reaches its latest definition. A function may be imported before it is defined;
/// until then a call of it traps. Exported storage is defined once. Code that was replaced is freed when nothing
/// leads to it.
pub struct Session {
    jit: Jit,
    /// What all parts are linked with.
    base: Program,
    names: HashMap<String, Name>,
    /// The part that exports each storage item.
    storage: HashMap<String, Arc<Program>>,
    /// Parts that export nothing any more. Memory may still point into them.
    retired: Vec<Program>,
    /// How many of those there may be before memory is searched.
    most_retired: usize,
}

/// The link name of a function.
#[derive(Default)]
struct Name {
    /// One for each signature under which it is called or defined.
    entries: Vec<Arc<LateFunction>>,
    definition: Option<(Arc<Program>, FunctionId)>,
}

impl Name {
    fn entry(&mut self, base: &jit::Program, name: &str, signature: &FunctionSignature) -> Arc<LateFunction> {
        self.entries.retain(|entry| Arc::strong_count(entry) > 1);
        self.entries.iter().find(|entry| entry.signature() == signature).cloned().unwrap_or_else(|| {
            self.entries.push(LateFunction::new(base, name, signature));
            self.entries[self.entries.len() - 1].clone()
        })
    }
}

const FEWEST_RETIRED: usize = 32;
/// Each holds a mapping, of which a process has few.
const MOST_RETIRED: usize = 8192;
/// Each part that retires pays for a search of so many bytes.
const BYTES_PER_PART: usize = 64 << 10;

fn compiled(program: &Program) -> &jit::Program {
    program.compiled().expect("a session compiles its parts")
}

impl Jit {
    /// A session without modules, which will compile them with these settings and imports.
    pub fn session(&self) -> Result<Session, Error> {
        let mut jit = self.clone();
        jit.settings.entries.clear();
        let base = jit.compile(ir::Module::new(
            ir::Target::X86_64_LINUX.name(),
            ir::Target::X86_64_LINUX.data_layout(),
        ))?;
        let (names, storage, retired) = Default::default();
        Ok(Session { jit, base, names, storage, retired, most_retired: FEWEST_RETIRED })
    }
}

impl Session {
    /// Compiles a module, makes its exports the current ones, and runs its constructors. If it does not compile,
    /// nothing changes.
    ///
    /// The result calls the module's own functions, whether they are exported or not.
    pub fn define(&mut self, module: impl IntoModule) -> Result<Program, Error> {
        let (module, exports) = module.into_module()?.with_exports_imported()?;
        let imports = self.imports(&module, &exports)?;
        let part = Arc::new(self.jit.load(module.clone(), &imports)?);
        for (link_name, id) in exports {
            let name = self.names.entry(link_name.clone()).or_default();
            let entry = name.entry(compiled(&self.base), &link_name, &module.declarations[id].signature);
            entry.define(compiled(&part), id).map_err(|misuse| Error::Mismatch(misuse.to_string()))?;
            name.entries
                .iter()
                .filter(|other| !Arc::ptr_eq(other, &entry))
                .for_each(|other| other.undefine());
            let replaced = name.definition.replace((part.clone(), id));
            self.retired.extend(replaced.and_then(|(part, _)| Arc::into_inner(part)));
        }
        self.storage.extend(exported_storage(&module).map(|(name, _)| (name.clone(), part.clone())));
        let program = Program::clone(&part);
        self.retired.extend(Arc::into_inner(part));
        self.sweep();
        program.started()
    }

    /// A handle of the definition that a link name has now. It does not follow later ones, but its callees do.
    pub fn function<P: Params, R: Return>(&self, link_name: &str) -> Result<Function<P, R>, Error> {
        let (part, id) = self.definition(link_name)?;
        part.function(id)
    }

    /// The part that defines a link name now, and its function there.
    pub fn definition(&self, link_name: &str) -> Result<(&Program, FunctionId), Error> {
        let found = self.names.get(link_name).and_then(|name| name.definition.as_ref());
        let missing = || Error::NotFound(format!("the session defines no function {}", Quoted(link_name)));
        found.map(|(part, id)| (&**part, *id)).ok_or_else(missing)
    }

    fn imports(&mut self, module: &Module, exports: &[(String, FunctionId)]) -> Result<Imports, Error> {
        if let Some((name, item)) =
            exported_storage(module).find(|(name, _)| self.storage.contains_key(*name))
        {
            let message = format!("the session has a storage item {} already; import it", Quoted(name));
            return Err(Error::Compile(Diagnostic::new(message, module.sources.resolve(item.location))));
        }
        let is_taken =
            |name: &Name| name.entries.iter().any(|it| Arc::strong_count(it) > 1 && it.is_bypassed());
        if let Some((name, id)) = exports.iter().find(|(name, _)| self.names.get(name).is_some_and(is_taken))
        {
            let message = format!(
                "an earlier module calls {} of the host or of C; define it before its callers",
                Quoted(name)
            );
            return Err(Error::Compile(Diagnostic::new(
                message,
                module.sources.resolve(module.declarations[*id].location),
            )));
        }
        let (mut imports, base) = (self.jit.imports()?, compiled(&self.base));
        imports.late_base(base);
        let owners =
            module.storage.entries().iter().filter_map(|item| self.storage.get(item.link_name.as_ref()?));
        owners.for_each(|part| _ = imports.program(compiled(part)));
        let exports: HashMap<_, _> = exports.iter().map(|(name, id)| (name, *id)).collect();
        for (_, import) in module.declarations.iter().filter(|(id, _)| module.body(*id).is_none()) {
            let Some(link_name) = &import.link_name else { continue };
            let name = self.names.entry(link_name.clone()).or_default();
            let signature = match (exports.get(link_name), &name.definition) {
                (Some(&own), _) => Some(module.declarations[own].signature.clone()),
                (None, known) => {
                    known.as_ref().map(|(part, id)| part.module().declarations[*id].signature.clone())
                }
            };
            let entry = name.entry(base, link_name, signature.as_ref().unwrap_or(&import.signature));
            imports.late(link_name, entry, signature.is_some());
        }
        Ok(imports)
    }

    /// Frees the retired parts that no memory leads to, once they are enough to pay for the search.
    fn sweep(&mut self) {
        if self.retired.len() < self.most_retired {
            return;
        }
        // One that a handle keeps may still run, and so counts as in use.
        let (held, unheld): (Vec<_>, Vec<_>) = self.retired.drain(..).partition(Program::is_shared);
        let found = compiled(&self.base).find_referenced(&unheld.iter().map(compiled).collect::<Vec<_>>());
        let stays = |index: usize| found.as_ref().is_none_or(|(is_referenced, _)| is_referenced[index]);
        self.retired = held;
        self.retired
            .extend(unheld.into_iter().enumerate().filter(|(index, _)| stays(*index)).map(|(_, part)| part));
        if let Some((_, bytes)) = found {
            let spacing = self.retired.len().max(bytes / BYTES_PER_PART).clamp(FEWEST_RETIRED, MOST_RETIRED);
            self.most_retired = self.retired.len() + spacing;
        }
    }
}

fn exported_storage(module: &Module) -> impl Iterator<Item = (&String, &ir::Storage)> {
    let defined = module.storage.entries().iter().filter(|item| item.initializer != Initializer::Imported);
    defined.filter_map(|item| Some((item.link_name.as_ref()?, item)))
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Session ")?;
        out.debug_set()
            .entries(self.names.iter().filter(|(_, it)| it.definition.is_some()).map(|(name, _)| name))
            .finish()
    }
}
