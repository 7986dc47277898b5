//! The instructions of an `asm` statement that need no assembler.

/// All that such instructions do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// They only take time, or place the code.
    Nothing,
    /// They order accesses.
    Fence,
}

/// What a template does; `None` if it may do more.
pub(crate) fn effect_of(template: &str) -> Option<Effect> {
    let template = template.to_ascii_lowercase().replace("%%", "%");
    let lines = template.lines().map(|line| line.split('#').next().unwrap_or_default());
    let mut statements = lines.flat_map(|line| line.split(';')).map(str::trim).filter(|it| !it.is_empty());
    let mut whole = Effect::Nothing;
    while let Some(statement) = statements.next() {
        let (word, rest) = first_word(statement);
        // A prefix may stand as a statement of its own.
        let mut prefixed = || if rest.is_empty() { statements.next() } else { Some(rest) };
        whole = whole.max(match word {
            "nop" | "pause" if rest.is_empty() => Effect::Nothing,
            "rep" | "repz" | "repe" if prefixed()? == "nop" => Effect::Nothing,
            ".align" | ".balign" | ".p2align" if is_plain_alignment(rest) => Effect::Nothing,
            "mfence" | "lfence" | "sfence" if rest.is_empty() => Effect::Fence,
            "lock" if leaves_the_stack_as_it_is(prefixed()?) => Effect::Fence,
            _ => return None,
        });
    }
    Some(whole)
}

fn first_word(statement: &str) -> (&str, &str) {
    statement.split_once(char::is_whitespace).map_or((statement, ""), |(word, rest)| (word, rest.trim()))
}

/// The second operand would choose the bytes of the padding, which are run.
fn is_plain_alignment(operands: &str) -> bool {
    operands.split(',').nth(1).is_none_or(|fill| matches!(fill.trim(), "" | "0x90"))
}

/// `addl $0, (%rsp)` and its kin, which with `lock` are the usual cheap fence.
fn leaves_the_stack_as_it_is(instruction: &str) -> bool {
    let (word, operands) = first_word(instruction);
    let operands: String = operands.split_whitespace().collect();
    let offset = operands.strip_prefix("$0,").and_then(|rest| rest.strip_suffix("(%rsp)"));
    matches!(word, "addl" | "addq" | "orl" | "orq")
        && offset.is_some_and(|offset| offset.is_empty() || offset.parse::<i8>().is_ok())
}
