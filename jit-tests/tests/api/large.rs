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

#[test]
fn an_unset_local_traps_whichever_way_it_became_values() {
    // The first locals are variables of the builder, and the last ones lie past its budget.
    const COUNT: usize = 600;
    let each = |text: fn(usize) -> String| (0..COUNT).map(text).collect::<String>();
    let module = c(&format!(
        "long run(long n) {{ long sum = 0; for (int turn = 0; turn < 2; turn++) {{\n{}{}}} return sum; }}",
        each(|i| format!("long v{i}; if (n != {i} || !turn) v{i} = {i};\n")),
        each(|i| format!("sum += v{i} * 2;\n")),
    ));
    for program in engines!(module) {
        let run = program.function::<i64, i64>("run").unwrap();
        assert_eq!(run.call(-1).unwrap(), 2 * (COUNT * (COUNT - 1)) as i64);
        for unset in [0, COUNT / 2, COUNT - 1] {
            let report = run.call(unset as i64).unwrap_err().to_string();
            assert!(report.contains(&format!(":{}:", COUNT + 2 + unset)), "{unset}: {report}");
        }
    }
}
