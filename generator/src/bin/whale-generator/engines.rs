//! Running a case in this process, and writing down all that can be seen of it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use generator::{Case, MODEL_PREFIX, OBSERVE};
use whale::{Error, Interpreter, Jit, Module, Program, Trap, Value};

/// For each call of a case, a line for each side effect, result and trap, those of the report included.
pub type Transcript = Vec<Vec<String>>;

/// What each line that states a trap begins with.
pub const TRAP: &str = "trap at ";

/// What a damaged module may use.
const TIME: Duration = Duration::from_millis(20);
const BYTES: usize = 1 << 24;

#[derive(Clone, Copy)]
pub enum Engine<'a> {
    Interpreter,
    /// With the library of peers, the module may call C.
    Jit {
        optimize: bool,
        peers: Option<&'a Path>,
    },
}

/// `None` if the interpreter's budget ran out. A `damaged` module may not end, so its time is limited.
pub fn run(engine: Engine, module: &Module, case: &Case, damaged: bool) -> Result<Option<Transcript>, Error> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let push = {
        let lines = lines.clone();
        move |line| lines.lock().expect("no panic under the lock").push(line)
    };
    let observe = {
        let push = push.clone();
        move |seen: u64| push(format!("observe {seen:x}"))
    };
    let program: Program = match engine {
        Engine::Interpreter => {
            // Generated recursion that ends is far shallower.
            let interpreter = Interpreter::new().import(OBSERVE, observe).max_depth(500);
            match damaged {
                true => interpreter.timeout(TIME).max_memory(BYTES as u64).compile(module)?,
                false => interpreter.max_steps(10_000_000).compile(module)?,
            }
        }
        Engine::Jit { optimize, peers } => {
            let mut jit = Jit::new().import(OBSERVE, observe).optimize(optimize);
            if let Some(peers) = peers {
                // SAFETY: the interpreter has run the same calls, and no model of a C function trapped.
                jit = unsafe { jit.process_symbols().library(peers)? };
            }
            if damaged { jit.timeout(TIME).max_heap(BYTES) } else { jit }.compile(module)?
        }
    };

    let mut transcript = Vec::new();
    for call in &case.calls {
        program.reset()?;
        for call in [call].into_iter().chain(&case.report) {
            let arguments: Vec<_> = call.arguments.iter().cloned().map(Value::from).collect();
            push(match program.call(call.entry.as_str(), &arguments) {
                Ok(result) => format!("result {:032x}", result.constant().map_or(0, |result| result.bits())),
                Err(Error::Trap(trap)) if trap.over_budget => return Ok(None),
                Err(Error::Trap(trap)) if !damaged && is_in_model(&trap) => return Err(Error::Trap(trap)),
                Err(Error::Trap(trap)) => portable(trap.to_string().lines().next().unwrap_or_default()),
                Err(other) => return Err(other),
            });
        }
        transcript.push(std::mem::take(&mut *lines.lock().expect("no panic under the lock")));
    }
    Ok(Some(transcript))
}

/// Whether C would have done harm, or a trap would have ended the process. Only shrinking leads to that.
fn is_in_model(trap: &Trap) -> bool {
    let mut functions =
        [&trap.function].into_iter().chain(trap.callers.iter().map(|caller| &caller.function));
    functions.any(|function| function.starts_with(MODEL_PREFIX))
}

/// A trap's first line without what engines may differ in: an address, and where the stack ran out.
pub fn portable(line: &str) -> String {
    if line.ends_with(": stack overflow") {
        return format!("{TRAP}any site: stack overflow");
    }
    line.split(' ')
        .map(|word| if word.starts_with("0x") && line.contains("alignment") { "ADDRESS" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}
