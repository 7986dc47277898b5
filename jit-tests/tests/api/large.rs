//! Functions so large that they are compiled in another way.

use crate::{c, engines};

#[test]
fn a_thousand_values_outlive_as_many_branches() {
    let each = |text: fn(usize) -> String| (0..1000).map(text).collect::<String>();
    let declarations = each(|i| {
        format!("{} v{i} = n * {i};\n", ["long", "char", "double", "__int128", "float", "short"][i % 6])
    });
    let branches = each(|i| format!("if (seen % 3 != {i} % 3) seen += {i} / n;\n"));
    let sum = each(|i| format!("sum = sum * 3 + (long)v{i};\n"));
    let module = c(&format!(
        "volatile long seen = 1;
        long run(long n) {{ long sum = 0; for (int turn = 0; turn < 2; turn++, n--) {{
        {declarations}{branches}{sum} }} return sum + seen; }}"
    ));
    let [interpreted, plain, optimised] = engines!(module).map(|program| {
        let run = program.function::<i64, i64>("run").unwrap();
        (run.call(77).unwrap(), run.call(1).unwrap_err().to_string())
    });
    assert!(interpreted.1.contains("division by zero"));
    assert_eq!([plain, optimised], [interpreted.clone(), interpreted]);
}
