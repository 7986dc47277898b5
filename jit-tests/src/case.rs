//! One file's expectations.

use std::fs;
use std::path::PathBuf;

use whale::ir::FunctionId;
use whale::{Error, Format, Interpreter, Module, Selector, Value};

use crate::{Finished, Workshop};

/// A module and what must come of running it.
pub struct Case {
    /// Its file.
    pub path: PathBuf,
    /// The module.
    pub module: Module,
    /// Calls of single functions.
    pub calls: Vec<Call>,
    /// The run of a C program from its `main`.
    pub program: Option<ProgramRun>,
}

/// A `run:` line.
pub struct Call {
    /// The function.
    pub function: FunctionId,
    /// Its arguments.
    pub arguments: Vec<Value>,
    /// What must come of it.
    pub expected: Expected,
    text: String,
}

/// What must come of a C program.
pub struct ProgramRun {
    /// Its standard output.
    pub output: String,
    /// Its status, as an `i32` result, or its trap.
    pub expected: Expected,
    /// Whether the file states this, or the system's compiler was asked.
    pub is_stated: bool,
}

/// An expected end.
#[derive(Debug)]
pub enum Expected {
    /// A result, as it prints.
    Result(String),
    /// A trap with this reason, on this line if one is given.
    Trap(String, Option<u32>),
}

/// How a call ended.
pub type Outcome = Result<Value, TrapSeen>;

/// What a trap's report says in its first two lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrapSeen {
    site: String,
    reason: String,
    place: String,
}

impl TrapSeen {
    /// Reads a report.
    pub fn parse(report: &str) -> Option<Self> {
        let mut lines = report.lines();
        let (site, reason) = lines.next()?.strip_prefix("trap at ")?.split_once(": ")?;
        let place = lines.next()?.strip_prefix("  in ")?;
        Some(TrapSeen { site: site.into(), reason: reason.into(), place: place.into() })
    }

    /// The outcome of a call in this process.
    pub fn outcome(result: Result<Value, Error>) -> Outcome {
        result
            .map_err(|error| Self::parse(&error.to_string()).unwrap_or_else(|| panic!("not a trap: {error}")))
    }

    /// The trap that ended a process, if one did.
    pub fn of_process(process: &Finished) -> Option<Self> {
        Self::parse(&process.err).filter(|_| process.status == 134)
    }

    fn line(&self) -> Option<u32> {
        self.place.rsplit(':').nth(1)?.parse().ok()
    }
}

impl Expected {
    /// Checks one engine's outcome; a trap must also be where the interpreter's is.
    #[track_caller]
    pub fn judge(&self, context: &str, outcome: &Outcome, reference: Option<&Outcome>) {
        let holds = match (self, outcome) {
            (Expected::Result(text), Ok(value)) => value.to_string().split(" (").next() == Some(text),
            (Expected::Trap(reason, line), Err(trap)) => {
                let fits = match reason.split_once('*') {
                    Some((start, end)) => trap.reason.starts_with(start) && trap.reason.ends_with(end),
                    None => trap.reason == *reason,
                };
                fits && line.is_none_or(|line| trap.line() == Some(line))
            }
            _ => false,
        };
        assert!(holds, "{context}: expected {self:?}, got {outcome:?}");
        if let (Err(trap), Some(Err(reference))) = (outcome, reference)
            && trap.reason != "stack overflow"
        {
            assert_eq!(
                (&trap.site, &trap.place),
                (&reference.site, &reference.place),
                "{context}: the site differs"
            );
        }
    }
}

impl Call {
    /// Names the call and the engine in a failure.
    pub fn context(&self, engine: &str) -> String {
        format!("`{}` on {engine}", self.text)
    }
}

impl ProgramRun {
    /// Checks a process that ran the program.
    #[track_caller]
    pub fn judge(&self, engine: &str, process: &Finished, reference: Option<&Outcome>) {
        let outcome = TrapSeen::of_process(process).map_or(Ok(Value::I32(process.status)), Err);
        self.expected.judge(&format!("{engine} ({})", process.err), &outcome, reference);
        assert_eq!(process.out, self.output, "{engine}: the output differs");
    }
}

impl Case {
    /// Reads a case and its expectations.
    pub fn read(path: PathBuf) -> Self {
        let module = whale::load(&path).unwrap();
        let format = Format::of(&path);
        let notes = if format == Some(Format::Json) { path.with_extension("expect") } else { path.clone() };
        let mut case = Case { path, module, calls: Vec::new(), program: None };
        for (number, line) in (1..).zip(String::from_utf8_lossy(&fs::read(notes).unwrap()).lines()) {
            let mut comments = line.split("// ");
            let follows_code = comments.next().is_some_and(|code| !code.trim().is_empty());
            for (key, value) in comments.filter_map(|comment| comment.split_once(':')) {
                case.note(key, value.strip_prefix(' ').unwrap_or(value), follows_code.then_some(number));
            }
        }
        if case.calls.is_empty() && case.program.is_none() {
            assert_eq!(format, Some(Format::C), "the case expects nothing");
            case.program = Some(case.ask_system_compiler());
        }
        case
    }

    fn note(&mut self, key: &str, value: &str, line: Option<u32>) {
        match key {
            "run" => self.calls.push(self.parse_call(value.trim(), line)),
            "prints" => self.stated_program().output += &format!("{value}\n"),
            "exits" => self.stated_program().expected = Expected::Result(format!("i32 {}", value.trim())),
            "traps" => self.stated_program().expected = Expected::Trap(value.trim().into(), line),
            _ => {}
        }
    }

    fn stated_program(&mut self) -> &mut ProgramRun {
        let expected = Expected::Result("i32 0".into());
        self.program.get_or_insert(ProgramRun { output: String::new(), expected, is_stated: true })
    }

    fn parse_call(&self, text: &str, line: Option<u32>) -> Call {
        let (call, end) = text.split_once(" => ").expect("a `run:` line needs ` => `");
        let words: Vec<_> = call.split_whitespace().collect();
        let function = Selector::from(words[0]).find(&self.module).unwrap();
        let params = &self.module.declarations[function].signature.params;
        assert_eq!(params.len(), words.len() - 1, "`{text}` has the wrong number of arguments");
        let arguments =
            params.iter().zip(&words[1..]).map(|(ty, word)| Value::parse(ty, word).unwrap()).collect();
        let expected = end
            .strip_prefix("trap: ")
            .map_or(Expected::Result(end.into()), |it| Expected::Trap(it.into(), line));
        Call { function, arguments, expected, text: call.into() }
    }

    fn ask_system_compiler(&self) -> ProgramRun {
        let shop = Workshop::default();
        shop.cc(&format!("-w -fwrapv -ffp-contract=off '{}' -lm -o peer", self.path.display()));
        let peer = shop.shell("exec ./peer");
        ProgramRun {
            output: peer.out,
            expected: Expected::Result(format!("i32 {}", peer.status)),
            is_stated: false,
        }
    }

    /// What the interpreter makes of a call; `None` if the function reaches C.
    pub fn interpret(&self, function: FunctionId, arguments: &[Value]) -> Option<Outcome> {
        match Interpreter::new().entry(function).compile(&self.module) {
            Err(Error::Compile(refusal)) if refusal.message.starts_with("unresolved import") => None,
            program => Some(TrapSeen::outcome(program.unwrap().call(function, arguments))),
        }
    }

    /// What the interpreter makes of a C program whose expectations are stated.
    pub fn interpret_program(&self) -> Option<Outcome> {
        let main = whale::c_main(&self.module).expect("a program needs `main`");
        let can_run =
            self.program.as_ref()?.is_stated && self.module.declarations[main].signature.params.is_empty();
        let outcome = can_run.then(|| self.interpret(main, &[]))??;
        Some(
            outcome
                .map(|status| Value::I32(status.constant().map_or(0, |status| status.bits() as u8).into())),
        )
    }
}
