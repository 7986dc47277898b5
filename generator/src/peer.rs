//! Functions of C that the interpreter cannot call. A module holds a model of each that it uses, in Whale IR.

use ir::{FunctionDeclaration, FunctionSignature, Linkage, Module, Type};

use crate::world::c_signature;

/// The C source of those that the C library does not have.
pub const PEER_SOURCE: &str = include_str!("peers.c");

/// What the name of a model starts with. The rest is the symbol of the function that it stands for.
pub const MODEL_PREFIX: &str = "model.";

/// Whether the function is a model.
pub fn is_model(declared: &FunctionDeclaration) -> bool {
    declared.name.starts_with(MODEL_PREFIX)
}

/// The module with an import in the place of each model. All sites keep their names.
pub fn without_models(module: &Module) -> Module {
    let mut native = module.clone();
    native.functions.retain(|function| !is_model(&module.declarations[function.id]));
    for declared in native.declarations.entries_mut() {
        if let Some(symbol) = declared.name.strip_prefix(MODEL_PREFIX) {
            (declared.linkage, declared.link_name) = (Linkage::External, Some(symbol.into()));
        }
    }
    native
}

/// `peers.c` says what the first ones do. A modelled thread runs to its end when it is created.
#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Sum,
    Fill,
    Advance,
    Link,
    Follow,
    Keep,
    Poke,
    Table,
    Apply,
    CreateThread,
    JoinThread,
}

impl Peer {
    pub const ALL: [Peer; 11] = {
        use Peer::*;
        [Sum, Fill, Advance, Link, Follow, Keep, Poke, Table, Apply, CreateThread, JoinThread]
    };

    /// The bytes that [`Peer::Table`] points to.
    pub const TABLE: [u8; 16] = *b"foreign memory!\0";

    pub fn symbol(self) -> &'static str {
        match self {
            Peer::Sum => "peer_sum",
            Peer::Fill => "peer_fill",
            Peer::Advance => "peer_advance",
            Peer::Link => "peer_link",
            Peer::Follow => "peer_follow",
            Peer::Keep => "peer_keep",
            Peer::Poke => "peer_poke",
            Peer::Table => "peer_table",
            Peer::Apply => "peer_apply",
            Peer::CreateThread => "pthread_create",
            Peer::JoinThread => "pthread_join",
        }
    }

    pub fn signature(self) -> FunctionSignature {
        use Type::{I32, U8, U64, Void};
        let (bytes, worker) = (|| Type::ptr(U8), || Type::fn_ptr(worker_signature()));
        let (params, ret) = match self {
            Peer::Sum => (vec![bytes(), U64], U64),
            Peer::Fill => (vec![bytes(), U8, U64], Void),
            Peer::Advance => (vec![bytes(), U64], bytes()),
            Peer::Link => (vec![Type::ptr(bytes()), bytes()], Void),
            Peer::Follow => (vec![Type::ptr(bytes()), U8], Void),
            Peer::Keep => (vec![bytes()], Void),
            Peer::Poke => (vec![U8], Void),
            Peer::Table => (vec![], bytes()),
            Peer::Apply => (vec![worker(), bytes()], Void),
            Peer::CreateThread => (vec![Type::ptr(U64), bytes(), worker(), bytes()], I32),
            Peer::JoinThread => (vec![U64, bytes()], I32),
        };
        c_signature(params, ret)
    }
}

/// That of a thread's first function.
pub fn worker_signature() -> FunctionSignature {
    c_signature(vec![Type::ptr(Type::U8)], Type::ptr(Type::U8))
}
