//! Programs that are large in one way. Each defines `i64 run(i64)`.

use super::each;

/// Text IR: a chain of diamonds, each joined by a phi.
pub fn blocks(count: usize) -> String {
    let diamonds = count / 3;
    let body = each(diamonds, |diamond| {
        let [top, left, right, next] = [0, 1, 2, 3].map(|n| 3 * diamond + n);
        let [x, bound, is_low, raised, tripled, joined] = [0, 1, 2, 3, 4, 5].map(|n| 5 * diamond + n);
        format!(
            "    %v{bound}: i64 = const i64 {diamond}
    %v{is_low}: bool = cmp slt i64 %v{x}, %v{bound}
    cbr bool %v{is_low}, label %b{left}, label %b{right}
  %b{left} \"low{top}\":
    %v{raised}: i64 = add i64 %v{x}, %v0
    br label %b{next}
  %b{right} \"high{top}\":
    %v{tripled}: i64 = mul i64 %v{x}, %v{bound}
    br label %b{next}
  %b{next} \"join{top}\":
    %v{joined}: i64 = phi i64 [ %v{raised}, %b{left} ], [ %v{tripled}, %b{right} ]\n"
        )
    });
    text_ir(&body, 5 * diamonds)
}

/// Text IR: one block, in which each instruction uses the last one and an earlier one.
pub fn instructions(count: usize) -> String {
    let body = each(count, |last| {
        let operation = ["add", "mul", "xor", "sub", "add"][last % 5];
        // The parameter keeps the products from decaying to zero.
        let earlier = if last % 5 == 0 { 0 } else { last.saturating_sub(2 + last % 7) };
        format!("    %v{}: i64 = {operation} i64 %v{last}, %v{earlier}\n", last + 1)
    });
    text_ir(&body, count)
}

fn text_ir(body: &str, result: usize) -> String {
    format!(
        "module {{
  format_version 3
  semantics_version 1
  target \"x86_64-whale-linux\"
  datalayout {{ ptr=64, endian=little }}
  declare @f0 \"run\": whale (i64) -> i64, linkage internal
  fn @f0 \"run\"(%v0 \"n\": i64) -> i64, entry %b0 {{
  %b0 \"entry\":
{body}    ret i64 %v{result}
  }}
}}\n"
    )
}

/// C: loads and stores whose indices and bounds are known only when it runs.
pub fn accesses(count: usize) -> String {
    let body = each(count / 2, |n| format!("x = x * 3 + cells[(x + {n}) & n]; cells[x & n] = x;\n"));
    format!(
        "void *calloc(unsigned long, unsigned long);
long run(long n) {{ long *cells = calloc(n + 1, 8), x = 1;\n{body}return x; }}"
    )
}

/// C: variables that are all live around a loop.
pub fn live_variables(count: usize) -> String {
    let declarations = each(count, |n| format!("long v{n} = n * {n};\n"));
    let updates = each(count, |n| format!("v{n} += v{} ^ i;\n", (n + 1) % count));
    let sum = each(count, |n| format!("sum = sum * 3 + v{n};\n"));
    format!(
        "long run(long n) {{\n{declarations}for (long i = 0; i < n; i++) {{\n{updates}}}\nlong sum = 0;\n{sum}return sum; }}"
    )
}

/// C: variables that are all live while each is tested.
pub fn live_across_branches(count: usize) -> String {
    let declarations = each(count, |n| format!("long v{n} = n * {n};\n"));
    let tests = each(count, |n| format!("if (v{n} & 8) v{} /= n;\n", (7 * n + 1) % count));
    let sum = each(count, |n| format!("sum = sum * 3 + v{n};\n"));
    format!("long run(long n) {{\n{declarations}{tests}long sum = 0;\n{sum}return sum; }}")
}

/// C: a switch in a loop, as in an interpreter.
pub fn switch(count: usize) -> String {
    let cases = each(count, |n| format!("case {n}: x = x * {} + y; y ^= {n}; break;\n", 2 * n + 3));
    format!(
        "long run(long n) {{ unsigned long x = n, y = 1;
for (long i = 0; i < n; i++) switch (x % {count}) {{\n{cases}}}\nreturn x + y; }}"
    )
}

/// C: small functions, all of which `run` reaches through a tree of calls.
pub fn functions(count: usize) -> String {
    tree_of_calls(count, 0)
}

/// C: the same functions, of which `run` reaches one.
pub fn unreached_functions(count: usize) -> String {
    tree_of_calls(count, count - 1)
}

fn tree_of_calls(count: usize, root: usize) -> String {
    let functions = each(count, |from_last| {
        let n = count - 1 - from_last;
        let children = [2 * n + 1, 2 * n + 2].into_iter().filter(|&child| child < count);
        let calls: String = children.map(|child| format!(" x += f{child}(x);")).collect();
        format!("long f{n}(long x) {{ for (long i = x & 7; i; i--) x = x * 5 + {n};{calls} return x; }}\n")
    });
    format!("{functions}long run(long n) {{ return f{root}(n); }}")
}

/// C as people write it, without headers, so that all of it reaches the IR.
pub fn list_walks(count: usize) -> String {
    let functions = each(count, |n| {
        format!(
            "long walk{n}(struct cell *cell, long *sums, int count) {{
    long total = {n};
    for (int i = 0; cell && i < count; i++) {{
        if (cell->key % 3 == 0)
            sums[i] += cell->key;
        else
            total -= sums[i] * 2;
        cell = cell->next;
    }}
    return total;
}}\n"
        )
    });
    format!(
        "struct cell {{ long key; struct cell *next; }};\n{functions}long run(long n) {{ return walk0(0, 0, n); }}"
    )
}
