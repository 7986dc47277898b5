//! Unit tests in Rust for code that Whale compiles: `cargo test --example harness`.
//!
//! Whatever the code under test does wrong comes back as a [`whale::Trap`], and the other tests go on.

use std::time::Duration;

const UNDER_TEST: &str = "
void reverse(int *items, long count) {
    for (long i = 0, j = count - 1; i < j; i++, j--) {
        int kept = items[i];
        items[i] = items[j];
        items[j] = kept;
    }
}

long find(const int *items, int wanted) {
    long i = 0;
    while (items[i] != wanted) i++;
    return i;
}

int collatz_steps(unsigned long n) {
    int steps = 0;
    for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}";

fn program(timeout: Duration) -> Result<whale::Program, whale::Error> {
    whale::Jit::new().timeout(timeout).max_heap(64 << 20).compile(whale::from_c(UNDER_TEST)?)
}

fn main() -> Result<(), whale::Error> {
    for function in program(Duration::MAX)?.functions() {
        println!("{}: {}", function.name, function.signature);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use whale::{Cause, Error};

    use super::*;

    const AMPLE: Duration = Duration::from_secs(60);

    #[test]
    fn reverse_works_in_place() -> Result<(), Error> {
        let mut items = [1, 2, 3, 4];
        program(AMPLE)?.function::<(&mut [i32], i64), ()>("reverse")?.call((&mut items, 4))?;
        assert_eq!(items, [4, 3, 2, 1]);
        Ok(())
    }

    #[test]
    fn find_runs_off_the_end_if_nothing_matches() -> Result<(), Error> {
        let find = program(AMPLE)?.function::<(&[i32], i32), i64>("find")?;
        assert_eq!(find.call((&[5, 6, 7], 7))?, 2);

        let trap = find.call((&[5, 6, 7], 8)).unwrap_err();
        assert_eq!(trap.cause, Cause::OutOfBounds);
        assert_eq!(trap.source.as_ref().map(|place| place.line), Some(12));
        assert_eq!(trap.allocation.as_ref().map(|allocation| allocation.offset), Some(12));
        Ok(())
    }

    #[test]
    fn collatz_never_ends_for_zero() -> Result<(), Error> {
        let steps = program(Duration::from_millis(20))?.function::<u64, i32>("collatz_steps")?;
        assert_eq!(steps.call(0).unwrap_err().cause, Cause::TimeLimit);
        Ok(())
    }
}
