//! Moves each load whose address is invariant before its loop, if no store of the loop can reach it. If only its own does,
//! as in a sum of floats, the value goes from one turn to the next in a register.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Type, Value};
use runtime::memory::RegisterCopy;

use super::Guard;
use crate::clif::analysis::Induction;
use crate::clif::analysis::inspect::{access, is_plain_load, split_offset};
use crate::clif::edit::replace_by;
use crate::clif::{Access, AccessKind, OnUnset, Operation, Pointer, Symbol, Writes};
use crate::optimize::memory::ERRNO_BYTES;
use crate::optimize::memory::alias::are_distinct;

/// Bounds the tests for each hoisted load.
const MOST_STORES: usize = 8;

struct Hoisted {
    at: (Access, Pointer),
    ty: Type,
    /// Whether one store of the loop writes it, and gives the next turn its value.
    is_carried: bool,
    /// Its value, and a pointer's authority.
    results: [Value; 2],
}

struct Hoisting {
    /// The checks of the loop's stores, which are all of numbers. Their pointers change as loads are hoisted.
    stores: Vec<Inst>,
    errno_changes: bool,
    done: Vec<Hoisted>,
}

impl Guard<'_> {
    pub(super) fn hoist_loads(&mut self) {
        let (all, body) = (self.instructions(), &*self.body);
        let is_store = |&inst: &Inst| access(body, inst).is_some_and(|(it, _)| it.kind == AccessKind::Write);
        let stores: Vec<Inst> = all.iter().copied().filter(is_store).collect();
        let worst = all.iter().filter_map(|&inst| Some(body.effects(inst)?.writes)).max();
        let store_count = all.iter().filter(|&&inst| body.func.dfg.insts[inst].opcode().can_store()).count();
        if stores.len() > MOST_STORES || store_count != stores.len() || worst > Some(Writes::Errno) {
            return;
        }
        let mut hoisting = Hoisting { stores, errno_changes: worst == Some(Writes::Errno), done: Vec::new() };
        // Pointers go first, which shows where the stores through them lead.
        all.into_iter().for_each(|check| _ = self.hoist_load(&mut hoisting, check, None));
        for &[check, next] in self.instructions().array_windows() {
            self.hoist_load(&mut hoisting, check, Some(next));
        }
        // Only now do all stores have the pointers that they keep.
        if hoisting
            .done
            .iter()
            .any(|load| self.overwrites(&hoisting, load.at) != usize::from(load.is_carried))
        {
            return self.give_up();
        }
        for store in hoisting.stores.iter().filter_map(|&it| access(self.body, it)).collect::<Vec<_>>() {
            let unproved = hoisting.done.iter().filter(|load| self.overlaps(load.at, store).is_none());
            let unproved: Vec<_> = unproved.map(|load| load.at).collect();
            if !unproved.is_empty() {
                self.require_apart(store.1.authority, &unproved);
            }
        }
    }

    /// Without the instruction after the check, it takes only the load of a pointer. `None` if the load stays.
    fn hoist_load(&mut self, hoisting: &mut Hoisting, check: Inst, next: Option<Inst>) -> Option<()> {
        let is_load = |(it, _): &(Access, _)| it.kind.on_unset().is_some() && it.align >= it.size.into();
        let ((access, pointer), func) = (access(self.body, check).filter(is_load)?, &self.body.func);
        let is_its_load =
            |&load: &Inst| is_plain_load(func, load) && func.dfg.inst_args(load)[0] == pointer.address;
        let (load, kind) = match access.kind.is_pointer() {
            true => (None, AccessKind::ReadPointer(OnUnset::Trap)),
            false => (Some(next.filter(is_its_load)?), AccessKind::Read(OnUnset::Trap)),
        };
        let (at, ty) =
            ((Access { kind, ..access }, pointer), load.map_or(I64, |it| func.dfg.ctrl_typevar(it)));
        let overwrites = self.overwrites(hoisting, at);
        let stored = load.filter(|_| overwrites == 1).and_then(|load| self.stored_after(load));
        (overwrites == usize::from(stored.is_some())).then_some(())?;
        let mut induction = Induction::new(func, self.loops, self.id);
        pointer.words().into_iter().all(|word| induction.hoist(&mut self.body.func, word)).then_some(())?;

        let is_carried = stored.is_some();
        let earlier = hoisting.done.iter().find(|it| (it.at, it.ty, it.is_carried) == (at, ty, is_carried));
        let [value, answer] = earlier.map(|it| it.results).unwrap_or_else(|| {
            let [first, answer] = self.load_ahead(at.0, pointer, ty, hoisting.errno_changes);
            let results = [stored.map_or(first, |next| self.carry(first, next)), answer];
            hoisting.done.push(Hoisted { at, ty, is_carried, results });
            results
        });
        let zero = self.folder().constant(I64, 0);
        load.into_iter().for_each(|load| replace_by(&mut self.body.func, load, &[value]));
        let (of_number, of_pointer) = ([zero; RegisterCopy::WORDS], [value, answer, zero]);
        replace_by(&mut self.body.func, check, if load.is_some() { &of_number } else { &of_pointer });
        self.resolve_aliases();
        Some(())
    }

    /// How many stores are known to be able to reach a load.
    fn overwrites(&self, hoisting: &Hoisting, load: (Access, Pointer)) -> usize {
        let stores = hoisting.stores.iter().filter_map(|&check| access(self.body, check));
        stores.filter(|&store| self.overlaps(load, store) == Some(true)).count()
    }

    /// The float that each turn stores at the address of a load, once and after it. An integer gets from a store to the
    /// next load so soon that the tests before the loop would cost more.
    fn stored_after(&self, load: Inst) -> Option<Value> {
        let (func, loops) = (&self.body.func, self.loops);
        let (address, ty) = (func.dfg.inst_args(load)[0], func.dfg.ctrl_typevar(load));
        ty.is_float().then_some(())?;
        let has_cycle = loops.blocks(self.id)[1..].iter().any(|&block| loops.graph.closes_cycle(block));
        let mut following = loops.instructions(func, self.id).skip_while(|&inst| inst != load);
        following.find_map(|inst| match func.dfg.insts[inst] {
            InstructionData::Store { opcode: Opcode::Store, args: [value, to], .. } if to == address => {
                let is_certain = loops.always_runs(self.id, func.layout.inst_block(inst)?) && !has_cycle;
                (is_certain && func.dfg.value_type(value) == ty).then_some(value)
            }
            _ => None,
        })
    }

    /// A new variable of the loop.
    fn carry(&mut self, first: Value, next: Value) -> Value {
        let (this, func) = (&self.loops[self.id], &mut self.body.func);
        this.entry.push_argument(func, first);
        this.back.push_argument(func, next);
        let ty = func.dfg.value_type(first);
        func.dfg.append_block_param(this.header, ty)
    }

    /// Makes a load before the loop, if it would pass its check. Gives its value, and a pointer's authority.
    fn load_ahead(&mut self, access: Access, at: Pointer, ty: Type, errno_changes: bool) -> [Value; 2] {
        let answer = self.emit().perform(Operation::TestLoad { access, at })[0];
        self.require(answer);
        if errno_changes && access.size <= ERRNO_BYTES {
            let foreign = self.emit().symbol(Symbol::ForeignAuthority);
            let is_ours = self.folder().compare(IntCC::NotEqual, at.authority, foreign);
            self.require(is_ours);
        }
        [self.emit().load(ty, at.address, 0), answer]
    }

    /// Whether a store may overwrite the bytes of a load. `None` if only a test can tell.
    fn overlaps(&self, (load, from): (Access, Pointer), (store, to): (Access, Pointer)) -> Option<bool> {
        let [(base, offset), (stored_base, stored_offset)] =
            [from, to].map(|it| split_offset(&self.body.func, it.address));
        let distance = stored_offset.wrapping_sub(offset);
        if base == stored_base {
            return Some(distance < load.size.into() && distance > -i64::from(store.size));
        }
        let is_same = to.authority == from.authority;
        (is_same || are_distinct(self.body, to.authority, from.authority)).then_some(is_same)
    }

    /// Tests that some loads lie outside the allocation of a store. Other authorities would not tell: C's memory has
    /// several, and so has an item that two libraries define.
    fn require_apart(&mut self, owner: Value, loads: &[(Access, Pointer)]) {
        if !Induction::new(&self.body.func, self.loops, self.id).hoist(&mut self.body.func, owner) {
            return self.give_up();
        }
        for &(Access { size, .. }, Pointer { address, .. }) in loads {
            let at = Pointer { address, authority: owner };
            let is_apart = self.emit().perform(Operation::TestApart { size, at })[0];
            self.require(is_apart);
        }
    }
}
