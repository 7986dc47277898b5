//! The `whale` command.

mod cli;

fn main() {
    cli::main()
}
