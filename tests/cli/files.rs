//! A failure leaves earlier files whole.

use crate::Shell;

const WRITERS: [&str; 4] = ["aot in.c -o", "aot in.c --exe -o", "cc in.c -c -o", "ir print in.c -o"];

fn shell() -> Shell {
    let body = "n = n * 3 + 1; ".repeat(100);
    Shell::with(&[
        ("in.c", &format!("int main(void) {{ int n = 1; {body} return n & 0; }}")),
        ("kept", "earlier"),
    ])
}

#[track_caller]
fn assert_untouched(shell: &Shell) {
    assert_eq!(shell.out("cat kept; ls -A | grep -c whale || true"), "earlier0\n");
}

#[test]
fn a_refused_input_touches_nothing() {
    let shell = shell();
    shell.out("echo 'int main(' > in.c");
    for writer in WRITERS {
        shell.fails(&format!("whale {writer} kept"), 1, "expected");
    }
    shell.out("echo 'int absent(void); int main(void) { return absent(); }' > in.c");
    shell.fails("whale cc in.c -o kept", 1, "undefined reference to `absent'");
    assert_untouched(&shell);
}

#[test]
fn a_full_disk_or_a_bad_folder_is_reported() {
    let shell = shell();
    for writer in WRITERS {
        // A limit on the size of files fails a write halfway, as a full disk does.
        shell.fails(&format!("ulimit -f 2; whale {writer} kept"), 1, "cannot write");
        shell.fails(&format!("whale {writer} /dev/full"), 1, "No space left");
        shell.fails(&format!("whale {writer} absent/out"), 1, "cannot write absent/out: No such file");
        shell.fails(&format!("whale {writer} examples"), 1, "is a directory");
    }
    shell.fails("whale aot in.c -o kept --header absent/in.h", 1, "cannot write absent/in.h");
    shell.fails("whale aot in.c -o absent/", 1, "cannot write absent/");
    for printer in
        ["whale jit examples/gcd.json", "whale --help", "whale aot examples/gcd.json --exe -o gcd; ./gcd"]
    {
        shell.fails(&format!("{printer} > /dev/full"), 1, "cannot write to standard output");
    }
    assert_untouched(&shell);
}

#[test]
fn a_read_only_folder_is_reported() {
    let shell = shell();
    // Root may write anywhere until it gives up its capabilities.
    let is_root = shell.out("id -u") == "0\n";
    let user = if is_root { "setpriv --bounding-set=-all --inh-caps=-all" } else { "" };
    shell.out("chmod a-w .");
    for writer in WRITERS {
        assert!(
            shell.fails(&format!("{user} whale {writer} kept"), 1, "cannot write kept").contains("denied")
        );
    }
    shell.out("chmod u+w .");
    assert_untouched(&shell);
}

#[test]
fn a_closed_pipe_is_reported() {
    let closed_first = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; whale ir print in.c >&4";
    shell().fails(closed_first, 1, "Broken pipe");
}

#[test]
fn the_output_is_never_the_input() {
    let shell = shell();
    let before = shell.out("ln -s in.c soft; ln in.c hard; cat in.c");
    for (writer, output) in WRITERS.into_iter().zip(["in.c", "soft", "hard", "./in.c"]) {
        shell.fails(&format!("whale {writer} {output}"), 1, "same file as the input");
    }
    shell.fails("whale aot - --input-format c -o in.c < in.c", 1, "same file as the input");
    shell.fails("whale aot in.c -o kept --header ./kept", 2, "same file");
    shell.fails("mkdir sub; whale aot in.c -o new --header sub/../new", 2, "same file");
    assert_eq!(shell.out("cat in.c"), before);
}

#[test]
fn no_output_replaces_a_file_that_was_read() {
    let shell = shell();
    shell
        .out("echo 'int f(void);' | tee it.h > saved; sed -i '1i #include \"it.h\"' in.c; echo in.c > words");
    let others =
        ["aot in.c -o new --header", "ir lower in.c -o", "cc in.c -o", "cc -S in.c -o", "cc -E -P in.c -o"];
    let rules = ["cc -MM in.c -o", "cc -M in.c -MF", "cc -c -MD in.c -MF"];
    for writer in WRITERS.iter().chain(&others).chain(&rules) {
        shell.fails(&format!("whale {writer} it.h"), 1, "same file as the input");
    }
    shell.fails("whale cc -c in.c -Wp,-MD,in.c", 1, "same file as the input");
    shell.fails("whale cc @words -o words", 1, "same file as the input");
    shell.fails("whale cc in.c -Wl,--version-script=kept -o kept", 1, "same file as the input");
    shell.fails("touch libit.a; whale cc in.c -L. -lit -o libit.a", 1, "same file as the input");
    shell.out("cmp it.h saved");
}

#[test]
fn an_interrupt_leaves_no_temporary_files() {
    let shell = shell();
    // This stand-in for the linker interrupts the command that started it, and is slow to end.
    shell.out(
        "mkdir bin tmp; printf '#!/bin/sh\\nkill -TERM $PPID; exec sleep 1\\n' > bin/cc; chmod +x bin/cc",
    );
    assert_eq!(shell.run("TMPDIR=$PWD/tmp PATH=$PWD/bin:$PATH exec whale cc in.c -o kept").status, -15);
    assert_eq!(shell.out("ls -A tmp"), "");
    assert_untouched(&shell);
}

#[test]
fn a_kill_halfway_leaves_the_earlier_file() {
    let shell = shell();
    // This stand-in for the linker kills the command that started it.
    shell.out("mkdir bin; printf '#!/bin/sh\\nkill -KILL $PPID\\n' > bin/cc; chmod +x bin/cc");
    assert_eq!(shell.run("TMPDIR=$PWD/bin PATH=$PWD/bin:$PATH exec whale aot in.c --exe -o kept").status, -9);
    assert_untouched(&shell);
}

#[test]
fn links_and_streams_are_written_through() {
    let shell = shell();
    shell.out("ln -s kept link; umask 022; whale aot in.c -o link && whale aot in.c -o /dev/null && whale aot in.c -o - | cmp - kept");
    assert_eq!(shell.out("test -L link && test -c /dev/null && stat -c %a kept"), "644\n");
    shell.out("ln -s new early; whale aot in.c -o early && test -L early && cmp new kept");
    shell.fails("ln -s loop loop; whale aot in.c -o loop", 1, "cannot write loop");
}
