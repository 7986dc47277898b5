//! Threads without races. Each takes every few bytes of one buffer, so that neighbours belong to others.
//!
//! A worker never traps, has no side effect and leaves storage alone, so the order of threads does not show.

use ir::{BinaryOp, Op, Type, ValueId};

use super::memory::Home;
use super::{Body, Role};
use crate::peer::Peer;

const THREADS: u64 = 3;
/// How many bytes of the buffer each thread has.
const STRIPES: u64 = 12;
/// How often it writes them, so that the threads overlap in time.
const ROUNDS: u64 = 20;

/// The fields of what a worker is given.
const BUFFER: u64 = 0;
const INDEX: u64 = 1;
/// A heap block that the worker frees, and replaces with one for its creator to free.
const GIFT: u64 = 2;
const CHECKSUM: u64 = 3;

fn job_type() -> Type {
    Type::structure(vec![Type::ptr(Type::U8), Type::U64, Type::ptr(Type::U64), Type::U64])
}

impl Body<'_, '_> {
    pub(super) fn threads(&self) {
        let Some(worker) = self.world.worker.filter(|_| self.role == Role::Entry && self.turns.get() == 1)
        else {
            return self.computation();
        };
        // Calling back from unknown C exposes the buffer, and so hides which bytes are set.
        let through_c = self.dice.percent(25);
        let count = THREADS - u64::from(!through_c && self.risky_times(8));
        let buffer = self.allocate(&Type::U8, THREADS * STRIPES, self.any_home());
        let jobs = self.allocate(&job_type(), count, self.any_home());
        let handles = self.allocate(&Type::U64, count, self.any_home());
        let nth = |first, index| self.gep(first, &[self.u64(index)]);
        let mut given = Vec::new();
        for index in 0..count {
            let job = nth(jobs, index);
            given.push(self.gift(self.value(&Type::U64)));
            self.store(buffer, self.part(job, BUFFER));
            self.store(self.u64(index), self.part(job, INDEX));
            self.store(given[index as usize], self.part(job, GIFT));
            let (start, job) = (self.address_of(worker), self.bytes(job));
            match through_c {
                true => self.call_peer(Peer::Apply, &[start, job]),
                false => self
                    .call_peer(Peer::CreateThread, &[nth(handles, index), self.null(&Type::U8), start, job]),
            };
        }
        for index in self.dice.shuffled(0..count) {
            if !through_c {
                self.call_peer(Peer::JoinThread, &[self.load(nth(handles, index)), self.null(&Type::U8)]);
            }
            let gift = self.load(self.part(nth(jobs, index), GIFT));
            self.note(gift);
            self.free(gift);
            self.note(self.part(nth(jobs, index), CHECKSUM));
        }
        // Only now, when all have been joined, may this thread trap.
        self.digest(buffer, THREADS * STRIPES);
        if self.risky_times(8) {
            self.note(self.dice.pick(&given));
        }
    }

    fn gift(&self, value: ValueId) -> ValueId {
        let block = self.allocate(&Type::U64, 1, Home::Heap);
        self.store(value, block);
        block
    }

    pub(super) fn worker_body(&self) {
        // The job holds pointers, so nothing else may take it for an array of bytes.
        self.pool.borrow_mut().clear();
        let job = self.view(self.params[0], &job_type());
        let checksum = self.part(job, CHECKSUM);
        self.store(self.u64(0), checksum);
        self.checksum.set(Some(checksum));
        let (buffer, own) = (self.load(self.part(job, BUFFER)), self.load(self.part(job, INDEX)));
        self.keep(own);
        self.for_each_index(ROUNDS, |round| {
            let old = self.load(self.part(job, GIFT));
            let new = self.gift(self.accumulate(self.load(old), self.convert(round, &Type::U64)));
            self.free(old);
            self.store(new, self.part(job, GIFT));
            self.for_each_index(STRIPES, |stripe| {
                let first = self.with(BinaryOp::Mul, self.convert(stripe, &Type::U64), THREADS);
                let byte = self.gep(buffer, &[self.binary(BinaryOp::Add, first, own)]);
                if self.dice.flip() {
                    self.perform(Op::Uninit(self.natural(byte)));
                }
                self.store(self.varying(stripe, &Type::U8), byte);
                self.note(self.emit(Op::Load { from: self.natural(byte), volatile: true }, Type::U8));
            });
        });
        self.cost.set(0);
        self.statements(u64::MAX);
        self.leave(self.result());
    }
}
