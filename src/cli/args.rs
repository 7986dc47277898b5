//! The commands and their flags. The comments on them are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use whale::Pass;

/// A native compiler for Whale IR and C: fast x86-64 code in which every fault is a precise trap
#[derive(Parser)]
#[command(
    name = "whale",
    version,
    args_override_self = true,
    after_help = "\
Examples:
  whale jit program.json                     Compile and run the entry
  whale aot program.json -o program.o        Write an object that plain cc links
  whale cc main.c list.c -o app              Build C with every access checked
  whale ir lower program.json                Show the IR"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How errors and traps are written to standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", display_order = 100)]
    pub error_format: ErrorFormat,
    /// Write the time of each stage to standard error
    #[arg(long, global = true, display_order = 100)]
    pub timings: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a program and run it
    #[command(after_help = "\
Examples:
  whale jit program.json
  whale jit program.wir --function add --arg 40 --arg 2
  whale jit main.c list.c --timeout 5 -- first second
  whale jit program.json --emit asm")]
    Jit(JitArgs),
    /// Compile a program to an object, a library or an executable
    #[command(after_help = "\
Examples:
  whale aot program.json -o program.o && cc main.c program.o
  whale aot program.json --exe -o program
  whale aot program.wir --export add=my_add -o libadd.so --header add.h")]
    Aot(AotArgs),
    /// Lower, verify, print or interpret IR
    #[command(subcommand)]
    Ir(IrCommand),
    /// Act as a C compiler
    #[command(disable_help_flag = true)]
    Cc {
        /// A C compiler's usual flags and files; see `whale cc --help`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Write a shell's completion script
    #[command(after_help = "Example:\n  source <(whale completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum IrCommand {
    /// Translate AST JSON, or C, to text IR
    #[command(after_help = "Example:\n  whale ir lower program.json -o program.wir")]
    Lower {
        #[command(flatten)]
        print: PrintArgs,
        /// The target that the module names
        #[arg(long, default_value = "x86_64-whale-linux")]
        target: String,
        /// Do not verify the result
        #[arg(long)]
        no_verify: bool,
    },
    /// Check every rule of a module
    #[command(after_help = "Example:\n  whale ir verify program.wir")]
    Verify(InputArgs),
    /// Verify a module and print it in canonical form
    #[command(after_help = "Example:\n  whale ir print old.wir --format-version 8 -o new.wir")]
    Print(PrintArgs),
    /// Run a program on the reference interpreter
    #[command(after_help = "Example:\n  whale ir run program.wir --function @f1 --arg 41 --max-steps 1000")]
    Run(InterpretArgs),
}

#[derive(Args)]
pub struct InputArgs {
    /// A .json, .wir or .c file, several .c files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The input's language, whatever its name
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Input")]
    pub input_format: Option<InputFormat>,
    /// The largest input to accept [default: 8M for JSON, else 256M]
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes, help_heading = "Input")]
    pub max_input: Option<usize>,
    /// C: search this folder for headers
    #[arg(short = 'I', value_name = "DIR", help_heading = "Input")]
    pub include_dirs: Vec<PathBuf>,
    /// C: define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Input")]
    pub defines: Vec<String>,
    /// C: undefine a macro
    #[arg(short = 'U', value_name = "NAME", help_heading = "Input")]
    pub undefines: Vec<String>,
    /// C: the language standard, such as c17 or gnu89
    #[arg(long, value_name = "STANDARD", help_heading = "Input")]
    pub std: Option<String>,
    /// C: refuse what gcc accepts only as an extension of ISO C
    #[arg(long, help_heading = "Input")]
    pub pedantic_errors: bool,
    /// C: a rule of the language to change
    #[arg(short = 'f', value_name = "RULE", help_heading = "Input")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Rule {
    /// Read bytes that were never written as zeros, and do not trap
    ZeroUnset,
}

#[derive(Args)]
pub struct CallArgs {
    /// The function to call [default: main, else the only one, else the only one without parameters]
    #[arg(long, value_name = "NAME|@fN")]
    pub function: Option<String>,
    /// An argument: an IR literal or a decimal float
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    pub arguments: Vec<String>,
    /// Trap once the program has run this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct CodeArgs {
    /// 0 compiles soonest, and the others optimise; every check stays on
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3", "s"])]
    level: String,
    /// Describe lines and variables to debuggers
    #[arg(short = 'g')]
    pub debug: bool,
    /// Write this form of the program, and nothing else
    #[arg(long, value_name = "FORM")]
    pub emit: Option<Emit>,
    /// With --emit clif: show it as this pass leaves it
    #[arg(long, value_name = "PASS", requires = "emit", value_parser = pass_by_name())]
    pub after: Option<Pass>,
}

fn pass_by_name() -> impl TypedValueParser<Value = Pass> {
    let names = PossibleValuesParser::new(Pass::all().map(Pass::name));
    names.try_map(|name| Pass::all().find(|pass| pass.name() == name).ok_or("no such pass"))
}

impl CodeArgs {
    pub fn optimize(&self) -> bool {
        self.level != "0"
    }
}

#[derive(Args)]
pub struct JitArgs {
    #[command(flatten)]
    pub call: CallArgs,
    #[command(flatten)]
    pub code: CodeArgs,
    /// Resolve imports to this shared library too
    #[arg(long, value_name = "LIB.so")]
    pub load: Vec<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    /// The arguments of a C program
    #[arg(last = true, value_name = "ARGS")]
    pub program_arguments: Vec<OsString>,
}

#[derive(Args)]
pub struct AotArgs {
    /// The file to write: a library if its name ends in .so or .a, else an object
    #[arg(short, long, value_name = "OUT", required_unless_present = "emit")]
    pub output: Option<PathBuf>,
    /// Link an executable; unless the entry is C's main, it prints the entry's result
    #[arg(long)]
    pub exe: bool,
    /// Also export this function, with the C convention
    #[arg(long, value_name = "NAME[=SYMBOL]")]
    pub export: Vec<String>,
    /// The entry [default: main, else the only function, else the only one without parameters]
    #[arg(long, value_name = "NAME|@fN")]
    pub function: Option<String>,
    /// Also export each function as NAME_try, which returns a status in place of a trap
    #[arg(long)]
    pub catch: bool,
    /// Write a C header that declares the exports
    #[arg(long, value_name = "OUT.h")]
    pub header: Option<PathBuf>,
    /// The instructions that the code may use
    #[arg(long, value_name = "NAME", default_value = "x86-64")]
    pub cpu: CpuName,
    #[command(flatten)]
    pub code: CodeArgs,
    /// Link an executable or shared library with this library
    #[arg(short = 'l', value_name = "NAME")]
    pub libraries: Vec<OsString>,
    /// Search this folder for libraries
    #[arg(short = 'L', value_name = "DIR")]
    pub library_dirs: Vec<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Args)]
pub struct PrintArgs {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// The text format, 2 to 9 [default: that of the input, else the oldest that loses nothing]
    #[arg(long, value_name = "N")]
    pub format_version: Option<u32>,
    /// Refuse to write more text than this
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    pub max_output: Option<usize>,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Args)]
pub struct InterpretArgs {
    #[command(flatten)]
    pub call: CallArgs,
    /// Stop after this many instructions
    #[arg(long, value_name = "N")]
    pub max_steps: Option<u64>,
    /// Stop when live allocations take more than this
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes)]
    pub max_memory: Option<usize>,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ErrorFormat {
    #[value(alias = "human")]
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum InputFormat {
    Json,
    Wir,
    C,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Emit {
    /// Text IR
    Wir,
    /// Cranelift IR, after Whale's own passes
    Clif,
    /// A listing of the machine code
    Asm,
    /// The control flow, for Graphviz
    #[value(aliases = ["cfg", "graphviz"])]
    Dot,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CpuName {
    #[value(name = "x86-64", aliases = ["baseline", "x86-64-v1", "x86_64"])]
    Baseline,
    #[value(name = "x86-64-v2")]
    V2,
    #[value(name = "x86-64-v3")]
    V3,
    #[value(name = "x86-64-v4")]
    V4,
    Native,
}

impl From<CpuName> for whale::Cpu {
    fn from(name: CpuName) -> Self {
        match name {
            CpuName::Baseline => Self::Baseline,
            CpuName::V2 => Self::V2,
            CpuName::V3 => Self::V3,
            CpuName::V4 => Self::V4,
            CpuName::Native => Self::Native,
        }
    }
}

/// A count of bytes, such as `1000`, `64K`, `16M` or `2GiB`.
pub fn parse_bytes(text: &str) -> Result<usize, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale: Option<usize> = match unit.to_ascii_uppercase().trim_end_matches('B').trim_end_matches('I') {
        "" => Some(1),
        "K" => Some(1 << 10),
        "M" => Some(1 << 20),
        "G" => Some(1 << 30),
        _ => None,
    };
    let bytes = scale.and_then(|scale| scale.checked_mul(digits.parse().ok()?));
    bytes.ok_or_else(|| "expected a number of bytes, which may end in K, M or G".into())
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0);
    seconds
        .and_then(|it| Duration::try_from_secs_f64(it).ok())
        .ok_or_else(|| "expected a positive number of seconds".into())
}
