//! Tests of the builder, the verifier and text IR, through the public API.

mod builder;
mod flow;
mod fold;
mod mutation;
mod reader;
mod round_trip;
mod rules;
mod tampering;

use ir::{DataLayout, Module, ModuleBuilder};

/// Valid modules, as the printer writes them, that between them use all syntax.
const SAMPLES: [&str; 5] = [EVERYTHING, EXTENSION, MOVES, IMPLICIT, LINKING];
const EVERYTHING: &str = include_str!("modules/everything.wir");
const EXTENSION: &str = include_str!("modules/extension.wir");
const LINKING: &str = include_str!("modules/linking.wir");
const MOVES: &str = include_str!("modules/moves.wir");
const IMPLICIT: &str = include_str!("modules/implicit.wir");

fn new_module() -> ModuleBuilder {
    ModuleBuilder::new("x86_64-whale-linux", DataLayout::default_64bit_le())
}

/// A module whose items begin on line 2.
fn module_text(format: u32, items: &str) -> String {
    let target = r#"target "x86_64-whale-linux" datalayout { ptr=64, endian=little }"#;
    format!("module {{ format_version {format} semantics_version 1 {target}\n{items}\n}}")
}

#[track_caller]
fn parse(text: &str) -> Module {
    ir::parse_module(text).unwrap_or_else(|error| panic!("{error}\n{text}")).module
}

#[track_caller]
fn assert_refused(module: &Module, cause: &str) {
    let message = ir::verify_module(module).expect_err(cause).to_string();
    assert!(message.contains(cause), "expected {cause:?}, got {message:?}");
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }
}
