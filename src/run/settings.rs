//! What both engines are told in the same words.

use std::collections::{HashMap, HashSet};

use ir::FunctionId;

use super::interrupt::Watch;
use crate::input::{Names, Quoted};
use crate::{Error, HostFunction, Module, Selector};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub imports: HashMap<String, HostFunction>,
    pub entries: Vec<Selector>,
    pub watch: Watch,
    pub max_heap: Option<usize>,
    pub defers_constructors: bool,
}

impl Settings {
    /// The functions that the host may call.
    pub fn roots(&self, module: &Module, names: &Names) -> Result<Vec<FunctionId>, Error> {
        if self.entries.is_empty() {
            return Ok(module.functions.iter().map(|body| body.id).collect());
        }
        self.entries.iter().map(|entry| names.find(module, entry)).chain(module.hooks().map(Ok)).collect()
    }

    /// Why a module cannot be run. Of an import that is missing, it names a closure that may have been meant.
    pub fn refusal(&self, cause: backend::Error, module: &Module) -> Error {
        let mut hint = String::new();
        if let backend::Error::UnresolvedImport { symbol, .. } = &cause {
            let declared: HashSet<_> =
                module.declarations.entries().iter().filter_map(|it| it.link_name.as_deref()).collect();
            let unused = self.imports.keys().map(String::as_str).filter(|name| !declared.contains(name));
            if let Some(near) = ir::lower_ast::nearest(symbol, unused) {
                hint = format!("; the host provides {}", Quoted(near));
            }
        }
        let mut error = Error::from_backend(cause, module);
        if let Error::Compile(diagnostic) = &mut error {
            diagnostic.message += &hint;
        }
        error
    }
}

/// The builder methods that fill an engine's `settings` field.
macro_rules! setters {
    () => {
        /// Provides the import with that link name. It must fit the signature that the module declares.
        pub fn import<Signature>(
            mut self,
            link_name: impl Into<String>,
            closure: impl $crate::IntoHostFunction<Signature>,
        ) -> Self {
            self.settings.imports.insert(link_name.into(), closure.into_host_function());
            self
        }

        /// Names a function that the host will call. Once any is named, no others can be called, and only
        /// what the named ones reach is compiled and has its imports resolved.
        pub fn entry(mut self, function: impl Into<$crate::Selector>) -> Self {
            self.settings.entries.push(function.into());
            self
        }

        /// Makes a call that takes longer trap with "time limit reached". Host functions and C are not cut short.
        pub fn timeout(mut self, per_call: std::time::Duration) -> Self {
            self.settings.watch.timeout = Some(per_call);
            self
        }

        /// Makes calls trap with "cancelled" while the handle is cancelled.
        pub fn cancel_handle(mut self, handle: &$crate::CancelHandle) -> Self {
            self.settings.watch.cancel = Some(handle.clone());
            self
        }

        /// Leaves the module's constructors to [`Program::run_constructors`]. Otherwise `compile` runs them.
        pub fn defer_constructors(mut self) -> Self {
            self.settings.defers_constructors = true;
            self
        }

        /// Bounds the bytes that live heap blocks may take together. Beyond it, `malloc` gives null.
        pub fn max_heap(mut self, bytes: usize) -> Self {
            self.settings.max_heap = Some(bytes);
            self
        }
    };
}
pub(super) use setters;
