//! Calls of C functions that no table describes, and the models of those functions.
//!
//! What C is given counts as set from then on, which a model cannot imitate. So those allocations are never
//! pooled, and only their written bytes are read.

use ir::{BinaryOp, Callee, CastOp, Initializer, Op, Type, ValueId};

use super::{Body, Role};
use crate::peer::Peer;
use crate::world::declare_storage;

impl Body<'_, '_> {
    pub(super) fn call_peer(&self, peer: Peer, arguments: &[ValueId]) -> Option<ValueId> {
        let id = self.world.peer(peer);
        let callee =
            if self.dice.percent(10) { Callee::Indirect(self.address_of(id)) } else { Callee::Direct(id) };
        self.call(callee, arguments)
    }

    fn ask_peer(&self, peer: Peer, arguments: &[ValueId]) -> ValueId {
        self.call_peer(peer, arguments).expect("a peer with a result")
    }

    pub(super) fn unknown_call(&self) {
        let (len, home) = (self.dice.pick(&[1, 8, 13, 40]), self.any_home());
        if self.world.peers.is_empty() || self.role == Role::Worker || !self.affords(len * 60) {
            return self.computation();
        }
        self.spend(len * 30);
        let (bytes, byte) = (self.allocate(&Type::U8, len, home), || self.value(&Type::U8));
        match self.dice.flip() {
            true => self.set(bytes, byte(), self.amount(len), 1),
            false => _ = self.call_peer(Peer::Fill, &[bytes, byte(), self.amount(len)]),
        }
        let inside = || self.gep(bytes, &[self.bounded(&Type::U32, 0, len - 1)]);
        let mut regained = bytes;
        for _ in 0..self.dice.within(1..=3) {
            self.store(byte(), inside());
            match self.dice.below(7) {
                0 => self.note(self.ask_peer(Peer::Sum, &[bytes, self.bounded(&Type::U64, 0, len)])),
                1 => _ = self.call_peer(Peer::Fill, &[bytes, byte(), self.bounded(&Type::U64, 0, len)]),
                2 => {
                    let count = self.dice.within(0..=len);
                    let further = self.ask_peer(Peer::Advance, &[bytes, self.amount(count)]);
                    regained = self.gep(further, &[self.int(&Type::I64, -i128::from(count))]);
                }
                3 => {
                    let cell = self.allocate(&Type::ptr(Type::U8), 1, self.any_home());
                    if self.dice.flip() {
                        self.store(self.new_array(&Type::U8, 1, self.any_home()).value, cell);
                    }
                    self.call_peer(Peer::Link, &[cell, bytes]);
                    regained = self.load(cell);
                }
                4 => _ = self.call_peer(Peer::Follow, &[self.slot_with(inside()), byte()]),
                5 => {
                    let target = inside();
                    self.call_peer(Peer::Keep, &[target]);
                    self.store(byte(), target);
                    self.call_peer(Peer::Poke, &[byte()]);
                    self.note(target);
                }
                _ => self.read_foreign(),
            }
            self.note(self.gep(regained, &[self.index(len)]));
        }
        self.digest(bytes, len);
        if self.risky_times(4) {
            self.release(bytes, home);
            self.note(regained);
        }
    }

    fn read_foreign(&self) {
        let mut table = self.ask_peer(Peer::Table, &[]);
        match self.dice.below(3) {
            0 => table = self.load(self.slot_with(table)),
            1 if self.world.c_extension => {
                table = self.cast(
                    CastOp::Regain,
                    self.cast(CastOp::PtrToInt, table, &Type::U64),
                    &self.type_of(table),
                )
            }
            _ => {}
        }
        self.note(self.gep(table, &[self.bounded(&Type::U32, 0, Peer::TABLE.len() as u64 - 1)]));
    }

    pub(super) fn model_body(&self, peer: Peer) {
        let storage =
            |ty, initializer| declare_storage(self.builder.borrow_mut().module(), ty, initializer, false, 16);
        let kept = || {
            self.storage_address(
                *self.world.kept.get_or_init(|| storage(Type::ptr(Type::U8), Initializer::Uninitialized)),
            )
        };
        let param = |position: usize| self.params[position];
        let mut result = None;
        match peer {
            Peer::Sum => {
                let sums = self.fold(self.count(0, param(1), 1), &[self.u64(0)], |index, sum| {
                    let byte = self.convert(self.load(self.gep(param(0), &[index])), &Type::U64);
                    vec![self.binary(BinaryOp::Add, sum[0], byte)]
                });
                result = Some(sums[0]);
            }
            Peer::Fill => {
                self.perform(Op::Memset { to: self.natural(param(0)), byte: param(1), len: param(2) })
            }
            Peer::Advance => result = Some(self.gep(param(0), &[param(1)])),
            Peer::Link => self.store(param(1), param(0)),
            Peer::Follow => self.store(param(1), self.load(param(0))),
            Peer::Keep => self.store(param(0), kept()),
            Peer::Poke => self.store(param(0), self.load(kept())),
            Peer::Table => {
                let table = storage(Type::U128, Initializer::Value(u128::from_le_bytes(Peer::TABLE).into()));
                result = Some(self.bytes(self.storage_address(table)));
            }
            Peer::Apply => _ = self.call(Callee::Indirect(param(0)), &[param(1)]),
            Peer::CreateThread => {
                self.store(self.u64(0), param(0));
                self.call(Callee::Indirect(param(2)), &[param(3)]);
                result = Some(self.int(&Type::I32, 0));
            }
            Peer::JoinThread => result = Some(self.int(&Type::I32, 0)),
        }
        self.leave(result);
    }
}
