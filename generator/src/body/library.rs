//! Calls of the C library's described functions, on strings and records that may be faulty.

use ir::{BinaryOp, Callee, IntPredicate, Op, Type, ValueId};

use super::Body;
use super::memory::Home;
use crate::world::{c_signature, declare_external, size_of};

/// Few letters, so that searches find something and numbers can be read.
const LETTERS: &[u8] = b"ab 0129-xA\xe9";

/// A string in an allocation of its own.
struct Text {
    start: ValueId,
    len: u64,
}

/// What is sorted: a key, perhaps padding, and a pointer whose authority must move with it.
fn record_type() -> Type {
    Type::structure(vec![Type::I32, Type::ptr(Type::U64)])
}

impl Body<'_, '_> {
    /// Calls the function with the signature that its arguments and `ret` make.
    fn library(&self, name: &str, arguments: &[ValueId], ret: Type) -> Option<ValueId> {
        let params = arguments.iter().map(|&argument| self.type_of(argument)).collect();
        let id = declare_external(self.builder.borrow_mut().module(), name, c_signature(params, ret));
        let callee =
            if self.dice.percent(10) { Callee::Indirect(self.address_of(id)) } else { Callee::Direct(id) };
        self.call(callee, arguments)
    }

    fn ask(&self, name: &str, arguments: &[ValueId], ret: Type) -> ValueId {
        self.library(name, arguments, ret).expect("a function with a result")
    }

    fn ask_pointer(&self, name: &str, arguments: &[ValueId]) -> ValueId {
        self.ask(name, arguments, Type::ptr(Type::U8))
    }

    /// A string with `spare` unset bytes after it. A risky one lacks a byte, has ended, or is null.
    fn text(&self, spare: u64) -> Text {
        let (len, home) = (self.dice.pick(&[0, 1, 2, 3, 5, 9, 18]), self.any_home());
        let fault = self.risky_times(2).then(|| self.dice.below(4));
        let size = len + 1 + spare - u64::from(fault == Some(0) && len > 0);
        let start = self.allocate(&Type::U8, size, home);
        let hole = (fault == Some(1)).then(|| self.dice.within(0..=len));
        for index in (0..size.min(len + 1)).filter(|&index| Some(index) != hole) {
            let letter = if index == len { 0 } else { self.dice.pick(LETTERS) };
            self.store(self.int(&Type::U8, letter), self.gep(start, &[self.u64(index)]));
        }
        match fault {
            Some(2) if home != Home::Frame => self.when(self.condition(), || self.release(start, home)),
            Some(3) => {
                return Text { start: self.select(self.condition(), self.null(&Type::U8), start), len };
            }
            _ => {}
        }
        Text { start, len }
    }

    /// Only the sign of a comparison is the same in every library.
    fn note_sign(&self, order: ValueId) {
        for predicate in [IntPredicate::Slt, IntPredicate::Eq] {
            self.note(self.compare(predicate, order, self.int(&Type::I32, 0)));
        }
    }

    /// Notes where a result lies in the text, unless it is null.
    fn note_found(&self, found: ValueId, text: &Text) {
        self.when(self.compare(IntPredicate::Ne, found, self.null(&Type::U8)), || {
            self.note(self.emit(Op::PtrDiff(found, text.start), Type::I128));
            self.note(if self.risky_times(4) { self.gep(found, &[self.index(text.len + 1)]) } else { found });
        });
    }

    pub(super) fn string_query(&self) {
        let text = self.text(self.dice.pick(&[0, 0, 3]));
        let (start, other) = (text.start, || self.text(0).start);
        let letter = || self.int(&Type::I32, if self.dice.percent(10) { 0 } else { self.dice.pick(LETTERS) });
        let bound = || self.bounded(&Type::U64, 0, text.len + 6);
        let counted = |len: u64| self.bounded(&Type::U64, 0, len + 1 + 2 * u64::from(self.risky_times(4)));
        match self.dice.below(10) {
            0 => self.note(self.ask("strlen", &[start], Type::U64)),
            1 => self.note(self.ask("strnlen", &[start, bound()], Type::U64)),
            2 => self.note_sign(self.ask(
                self.dice.pick(&["strcmp", "strcasecmp"]),
                &[start, other()],
                Type::I32,
            )),
            3 => self.note_sign(self.ask("strncmp", &[start, other(), bound()], Type::I32)),
            4 => {
                let other = self.text(0);
                self.note_sign(self.ask(
                    "memcmp",
                    &[start, other.start, counted(text.len.min(other.len))],
                    Type::I32,
                ));
            }
            5 => self.note(self.ask(self.dice.pick(&["strspn", "strcspn"]), &[start, other()], Type::U64)),
            6 => self.note_found(
                self.ask_pointer(self.dice.pick(&["strchr", "strrchr"]), &[start, letter()]),
                &text,
            ),
            7 => self.note_found(self.ask_pointer("memchr", &[start, letter(), counted(text.len)]), &text),
            8 => self.note_found(
                self.ask_pointer(self.dice.pick(&["strstr", "strpbrk"]), &[start, other()]),
                &text,
            ),
            _ => {
                let (end, base) =
                    (self.slot(&Type::ptr(Type::U8)), self.int(&Type::I32, self.dice.pick(&[0, 10, 16])));
                self.note(self.ask("strtol", &[start, end, base], Type::I64));
                self.note_found(self.load(end), &text);
            }
        }
    }

    /// Writes a string, reads what was written, and if it is risky the byte after that.
    pub(super) fn string_copy(&self) {
        let source = self.text(0);
        let room = (source.len + 1 + self.dice.below(3)).saturating_sub(2 * u64::from(self.risky_times(4)));
        let (fresh, bound) =
            (|| self.allocate(&Type::U8, room.max(1), self.any_home()), self.dice.within(0..=source.len + 1));
        let (start, written) = match self.dice.below(7) {
            0 => (self.ask_pointer("strcpy", &[fresh(), source.start]), source.len + 1),
            1 => {
                let target = Text { start: fresh(), len: source.len };
                self.note_found(self.ask_pointer("stpcpy", &[target.start, source.start]), &target);
                (target.start, source.len + 1)
            }
            2 => {
                let padded = self.dice.within(1..=room.max(source.len + 1));
                (self.ask_pointer("strncpy", &[fresh(), source.start, self.amount(padded)]), padded)
            }
            3 => {
                let head = self.text(room.saturating_sub(1));
                (self.ask_pointer("strcat", &[head.start, source.start]), head.len + source.len + 1)
            }
            4 => {
                let head = self.text(room.saturating_sub(1));
                let joined = self.ask_pointer("strncat", &[head.start, source.start, self.amount(bound)]);
                (joined, head.len + source.len.min(bound) + 1)
            }
            5 => (self.ask_pointer("strdup", &[source.start]), source.len + 1),
            _ => {
                (self.ask_pointer("strndup", &[source.start, self.amount(bound)]), source.len.min(bound) + 1)
            }
        };
        self.digest(start, written);
        if self.risky_times(8) {
            self.note(self.gep(start, &[self.amount(written)]));
        }
    }

    /// The keys differ, so the result does not depend on how a library sorts.
    pub(super) fn sorting(&self) {
        let len = self.dice.pick(&[1, 2, 3, 7]);
        let Some(comparison) = self.world.comparison.filter(|_| self.affords(len * 80)) else {
            return self.string_query();
        };
        self.spend(len * 40);
        let records = self.allocate(&record_type(), len, self.any_home());
        for (index, key) in (0..).zip(self.dice.shuffled(0..len)) {
            let (record, home) =
                (self.gep(records, &[self.u64(index)]), self.dice.pick(&[Home::Here, Home::Heap]));
            let item = self.new_array(&Type::U64, 1, home).value;
            self.store(self.int(&Type::I32, 2 * key), self.part(record, 0));
            self.store(item, self.part(record, 1));
            if self.risky() {
                self.release(item, home);
            }
        }
        let (first, size) = (self.bytes(records), self.u64(size_of(&record_type())));
        let count = self.amount(len + u64::from(self.risky_times(2)));
        self.library("qsort", &[first, count, size, self.address_of(comparison)], Type::Void);
        self.digest(records, len);
        if self.dice.flip() {
            let key = self.bytes(self.slot_with(self.bounded(&Type::I32, 0, 2 * len)));
            let found = self
                .ask_pointer("bsearch", &[key, first, self.amount(len), size, self.address_of(comparison)]);
            self.when(self.compare(IntPredicate::Ne, found, self.null(&Type::U8)), || {
                self.note_parts(self.view(found, &record_type()));
            });
        }
    }

    pub(super) fn comparison_body(&self) {
        let [left, right] = [0, 1].map(|position| self.load(self.view(self.params[position], &Type::I32)));
        self.leave(Some(self.binary(BinaryOp::Sub, left, right)));
    }
}
