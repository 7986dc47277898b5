//! `whale jit` and `whale ir run`: choose a function, call it and show what came of it.

use std::mem::ManuallyDrop;
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result, bail};
use runtime::trap::Text;
use whale::ir::{FunctionId, Type};
use whale::{Argument, Interpreter, Jit, Module, Selector, Value};

use super::args::{CallArgs, InterpretArgs, JitArgs};
use super::report::Reporter;
use super::{Session, Usage, aot, output, process, status};

pub fn jit(args: &JitArgs, session: &mut Session) -> Result<i32> {
    let module = args.input.load(&mut session.timings)?;
    let mut jit =
        Jit::new().optimize(args.code.optimize()).debug(args.code.debug).on_demand(is_large(&module));
    jit = args.call.timeout.into_iter().fold(jit, Jit::timeout);
    if let Some(form) = args.code.emit {
        let jit = args.call.function.iter().fold(jit, Jit::entry);
        let text = session.timings.time("compile", || {
            aot::emit(form, args.code.after, &module, |stage| jit.listing(&*module, stage))
        })?;
        return output::print(text).map(|()| status::SUCCESS);
    }

    let call = Call::new(&module, &args.call)?;
    let main_arguments = match call.arguments.clone() {
        Some(_) if !args.program_arguments.is_empty() => {
            bail!(Usage(
                "only a C program takes arguments after `--`; give a function its own with --arg".into()
            ))
        }
        Some(_) => Vec::new(),
        None => {
            let name = args.input.files[0].clone().into_os_string();
            // SAFETY: whoever runs a program with this command trusts it as they would an executable.
            let all = unsafe {
                process::main_arguments(iter::once(name).chain(args.program_arguments.iter().cloned()))
            };
            all.into()
        }
    };
    let arguments = call
        .arguments
        .clone()
        .unwrap_or_else(|| main_arguments.iter().take(call.parameter_count).cloned().collect());
    // SAFETY: as above, for the program and for the libraries that were named with it.
    let jit =
        unsafe { args.load.iter().try_fold(jit.process_symbols(), |jit, library| jit.library(library))? };
    // The handlers that a program registers with `atexit` need its code until the process ends.
    let program = ManuallyDrop::new(
        session
            .timings
            .time("compile", || jit.entry(call.function).defer_constructors().compile(&*module))?,
    );
    let function = program.untyped(call.function)?;
    if let Some(timeout) = args.call.timeout {
        end_if_stuck_in_c(timeout, session.reporter);
    }
    // SAFETY: it has the process's symbols, and is never reset.
    unsafe { program.run_destructors_at_exit()? };
    let run = || program.run_constructors(&main_arguments).and_then(|()| function.call(&arguments));
    match session.timings.time("run", || process::run_program(run)) {
        Err(whale::Error::Trap(trap)) => runtime::trap::end_process(|| {
            session.reporter.trap("", &trap);
            session.timings.print();
        }),
        result => call.finish(result?),
    }
}

/// A smaller program is compiled whole in a fraction of a second, and its calls then need no jump.
fn is_large(module: &Module) -> bool {
    module.functions.iter().map(|function| function.values.len()).sum::<usize>() > 50_000
}

pub fn interpret(args: &InterpretArgs, session: &mut Session) -> Result<i32> {
    let module = args.input.load(&mut session.timings)?;
    let call = Call::new(&module, &args.call)?;
    let mut interpreter = Interpreter::new().entry(call.function).defer_constructors();
    interpreter = args.call.timeout.into_iter().fold(interpreter, Interpreter::timeout);
    interpreter = args.max_steps.into_iter().fold(interpreter, Interpreter::max_steps);
    interpreter = args.max_memory.into_iter().fold(interpreter, |it, bytes| it.max_memory(bytes as u64));
    let program = ManuallyDrop::new(interpreter.compile(&*module)?);
    let function = program.untyped(call.function)?;
    // C allows a `main` without any words: `argv` and `envp` then hold only a null pointer.
    let no_words: &[u8] = &[0; 16];
    let no_words = &no_words[no_words.as_ptr().align_offset(8)..][..8];
    let arguments = match &call.arguments {
        Some(values) => values.iter().map(Argument::from).collect(),
        None => {
            [0i32.into(), no_words.into(), no_words.into()].into_iter().take(call.parameter_count).collect()
        }
    };
    let run = || {
        program.run_constructors(&[])?;
        let result = function.call_with(arguments)?;
        program.run_destructors().map(|()| result)
    };
    match session.timings.time("run", run) {
        Err(whale::Error::Trap(trap)) => {
            let file = args.input.files[0].to_string_lossy();
            session.reporter.trap(format_args!("Error: {}: ", Text(&file)), &trap);
            Ok(status::REFUSED)
        }
        result => call.finish(result?),
    }
}

/// The call that a command line asks for.
struct Call {
    function: FunctionId,
    parameter_count: usize,
    /// `None` for the `main` of a C program.
    arguments: Option<Vec<Value>>,
}

impl Call {
    fn new(module: &Module, args: &CallArgs) -> Result<Self> {
        let main = whale::c_main(module).filter(|_| module.c_extension);
        let function = match (&args.function, main) {
            (Some(name), _) => Selector::from(name).find(module)?,
            (None, Some(main)) => main,
            (None, None) => {
                whale::entry(module).map_err(|error| anyhow::anyhow!("{error} (see --function)"))?
            }
        };
        let declared = &module.declarations[function];
        let (name, signature) = (&declared.name, &declared.signature);
        let (parameter_count, given) = (signature.params.len(), args.arguments.len());
        if main == Some(function) && given == 0 {
            return Ok(Call { function, parameter_count, arguments: None });
        }
        let result = Some(&signature.ret).filter(|ty| **ty != Type::Void);
        if let Some(ty) = signature.params.iter().chain(result).find(|ty| ty.bits().is_none()) {
            bail!(
                "the entry {name:?} takes or returns {ty}, but the command line passes only integers, floats and bools"
            );
        }
        if given != parameter_count {
            bail!(
                "wrong argument count: {name:?} is {signature}, so it needs {parameter_count} --arg, not {given}"
            );
        }
        let parse = |(index, (ty, text)): (usize, (&Type, &String))| {
            Value::parse(ty, text).with_context(|| format!("invalid argument {} of {name:?}", index + 1))
        };
        let arguments =
            signature.params.iter().zip(&args.arguments).enumerate().map(parse).collect::<Result<_>>()?;
        Ok(Call { function, parameter_count, arguments: Some(arguments) })
    }

    /// Shows the result, and gives the status.
    fn finish(&self, result: Value) -> Result<i32> {
        if self.arguments.is_none() {
            return Ok(result.constant().map_or(status::SUCCESS, |status| status.bits() as i32));
        }
        output::print(format!("{result}\n")).map(|()| status::SUCCESS)
    }
}

/// Our code polls for the time limit, but a C function that sleeps or waits for input does not.
fn end_if_stuck_in_c(timeout: Duration, reporter: Reporter) {
    const GRACE: Duration = Duration::from_millis(500);
    thread::spawn(move || {
        thread::sleep(timeout.saturating_add(GRACE));
        // The stuck function may hold a stream's lock.
        thread::spawn(process::flush_c_streams);
        thread::sleep(GRACE / 5);
        reporter.timeout_in_c();
        process::exit_at_once(status::TRAP)
    });
}
