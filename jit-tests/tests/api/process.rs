//! What programs do to the address space. Each test gets a process of its own, where nothing else allocates.

use std::process::Command;
use std::{env, fs, ptr, thread};

use whale::{Cause, Jit};

use crate::{c, stateless};

fn in_own_process(test: impl FnOnce()) {
    const MARK: &str = "WHALE_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let report =
        cases::run(child.args(["--exact", thread::current().name().unwrap()]).env(MARK, "1")).success();
    assert!(report.contains("1 passed"), "{report}");
}

/// Pages of address space for field 0, and resident ones for field 1.
fn statm(field: usize) -> usize {
    fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(field).unwrap().parse().unwrap()
}

/// Resident kibibytes, and the number of mappings.
fn footprint() -> (usize, usize) {
    (statm(1) * 4, fs::read_to_string("/proc/self/maps").unwrap().lines().count())
}

#[track_caller]
fn assert_flat(rounds: i32, mut work: impl FnMut(i32)) {
    (0..rounds / 20).for_each(&mut work);
    let before = footprint();
    (rounds / 20..rounds).for_each(work);
    let after = footprint();
    assert!(
        after.0 <= before.0 + 512 && after.1 <= before.1 + 2,
        "from {before:?} to {after:?} (KiB, mappings)"
    );
}

#[test]
fn ten_thousand_programs_leave_nothing_behind() {
    in_own_process(|| {
        let with_state = c(
            "void *malloc(unsigned long); int *kept; int divide(int a, int b) { kept = malloc(999); return a / b; }",
        );
        let modules = [stateless(), with_state];
        assert_flat(10_000, |round| {
            let jit = Jit::new().optimize(round % 3 == 0).entry("divide");
            let program = jit.compile(&modules[usize::from(round % 8 == 0)]).unwrap();
            let divisor = round % 5;
            let quotient = program.function::<(i32, i32), i32>("divide").unwrap().call((round, divisor));
            assert_eq!(quotient.ok(), round.checked_div(divisor));
        });
    });
}

#[test]
fn a_trap_leaks_nothing() {
    in_own_process(|| {
        let module = c("void *calloc(unsigned long, unsigned long); static int *escaped;
            static int deep(int *lent, int n) {
                int local[300] = {0}; escaped = local;
                char *block = calloc(1, 4000); block[3999] = 1;
                return n ? deep(lent, n - 1) + block[0] : lent[1];
            }
            int run(int *lent) { return deep(lent, 3); }");
        let run = Jit::new().compile(module).unwrap().function::<&[i32], i32>("run").unwrap();
        assert_flat(4000, |_| assert_eq!(run.call(&[1]).unwrap_err().cause, Cause::OutOfBounds));
    });
}

#[test]
fn a_trap_frees_the_old_block_that_only_its_call_held() {
    in_own_process(|| {
        let module = c("void *calloc(unsigned long, unsigned long); static char *job;
            void post(void) { job = calloc(1, 4000); job[3999] = 1; }
            int work(int at) { char *taken = job; job = 0; return taken[at]; }");
        let program = Jit::new().compile(module).unwrap();
        let work = program.function::<i32, i32>("work").unwrap();
        assert_flat(4000, |_| {
            program.call("post", &[]).unwrap();
            assert_eq!(work.call(4000).unwrap_err().cause, Cause::OutOfBounds);
        });
    });
}

#[test]
fn a_copy_that_runs_out_of_memory_forges_no_pointer() {
    in_own_process(|| {
        let module = c("void *malloc(unsigned long), *memcpy(void *, const void *, unsigned long);
            static unsigned long *large; static int own, *pair[2] = {&own, &own};
            void make(unsigned long address) { large = malloc(64 << 20); *large = address; large[1] = address; }
            void copy(unsigned long len) {
                int above = (unsigned long)large > (unsigned long)pair;
                // The whole pointer is copied first, whichever way the copy goes.
                memcpy((char *)large + 5 * above, (char *)pair + 5 * above, len);
            }
            void poke(int at) { *((int **)large)[at] = 1; }");
        let program = Jit::new().compile(module).unwrap();
        program.function::<u64, ()>("make").unwrap().call(64).unwrap();
        let copy = program.function::<u64, ()>("copy").unwrap();
        let poke = program.function::<i32, ()>("poke").unwrap();
        copy.call(0).unwrap();
        // No room for the table that a part of a pointer needs.
        let bytes = (statm(0) * 4096 + (256 << 10)) as u64;
        // SAFETY: only limits this process.
        unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) };
        assert_eq!(copy.call(11).unwrap_err().cause, Cause::OutOfMemory);
        assert!(poke.call(0).is_err() && poke.call(1).is_err());
    });
}

#[test]
fn host_functions_may_be_far_from_the_code() {
    extern "C" fn increment(x: i32) -> i32 {
        x + 1
    }
    in_own_process(|| {
        // The system maps new code near the C library. With the room there taken, it is far from that too.
        for size in [256 << 20, 1 << 20, 4 << 10] {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: a new mapping, which nothing uses.
            let take = || unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) }.addr();
            while take().abs_diff(libc::toupper as *const () as usize) < 3 << 30 {}
        }
        let module = c("int increment(int), twice(int), toupper(int);
                        int run(int x) { return toupper(twice(increment(x))); }
                        unsigned long where(void) { return (unsigned long)run; }");
        // SAFETY: the module declares both C functions truly.
        let jit = unsafe { Jit::new().symbol("increment", increment as *const ()).process_symbols() };
        let program = jit.import("twice", |x: i32| 2 * x).compile(module).unwrap();
        let code = program.function::<(), u64>("where").unwrap().call(()).unwrap();
        for host in [increment as *const (), libc::toupper as *const ()] {
            assert!(code.abs_diff(host as u64) > 2 << 30, "{code:#x} is near {host:?}");
        }
        assert_eq!(program.function::<i32, i32>("run").unwrap().call(48), Ok(i32::from(b'B')));
    });
}
