//! Further instances of a program.

use super::program::{Engine, Maker};
use crate::{Error, Program};

impl Program {
    /// The same code, with new storage and a heap of its own. Its constructors run, unless they were deferred.
    ///
    /// It is linked with new instances of all that this one links, and shares its closures. C cannot tell instances
    /// apart, so a program that exchanges pointers with C through the `unsafe` API is compiled again.
    pub fn instance(&self) -> Result<Program, Error> {
        let Some(compiled) = self.compiled().filter(|compiled| compiled.shares_code()) else {
            return self.compiled_again(&mut Vec::new())?.started();
        };
        let mut linked: Vec<Program> = Vec::new();
        let instance = compiled.instance(&mut |original, instance| {
            let original = self.linked().iter().find(|it| it.compiled().is_some_and(|it| it.is(original)));
            linked.extend(original.map(|it| it.with_engine(Engine::Native(instance.clone()), Vec::new())));
        });
        let instance = instance.map_err(|error| Error::from_backend(error, self.module()))?;
        linked.iter().try_for_each(|program| program.run_constructors(&[]))?;
        self.with_engine(Engine::Native(instance), linked).started()
    }

    /// `known` has each linked program that has its new instance already.
    fn compiled_again(&self, known: &mut Vec<[Program; 2]>) -> Result<Program, Error> {
        let mut jit = match self.maker() {
            Maker::Interpreter(interpreter) => return interpreter.load(self.module().clone()),
            Maker::Jit(jit) => jit.clone(),
        };
        if self.compiled().is_some_and(backend::jit::Program::is_late) {
            return Err(Error::Mismatch("a part of a session has no other instances".into()));
        }
        for linked in &mut jit.linked {
            if !known.iter().any(|[original, _]| original.is(linked)) {
                let instance = linked.compiled_again(known)?;
                instance.run_constructors(&[])?;
                known.push([linked.clone(), instance]);
            }
            *linked =
                known.iter().find(|[original, _]| original.is(linked)).map_or(&*linked, |[_, it]| it).clone();
        }
        jit.load(self.module().clone(), &jit.imports()?)
    }
}
