//! The bookkeeping against a plain model, which keeps a state for each byte.

use std::collections::BTreeMap;

use super::descriptor::flag;
use super::state::{DATA, is_authority};
use super::{Authority, Descriptor, Index, Pointer};
use crate::trap::Cause;
use crate::{Context, Domain};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Byte {
    Unset,
    Number,
    Part(Pointer, usize),
}

struct Block {
    start: Pointer,
    bytes: Vec<Byte>,
}

/// Sizes on both sides of each change of representation; tests use a small bound for bitmaps.
const SIZES: [usize; 9] = [8, 13, 24, 40, 256, 257, 300, 512, 700];

impl Block {
    fn new(context: &Context, random: &mut Random) -> Block {
        let size = random.pick(&SIZES);
        match random.below(3) {
            0 => Block { start: context.calloc(size, 1), bytes: vec![Byte::Number; size] },
            _ => Block { start: context.malloc(size), bytes: vec![Byte::Unset; size] },
        }
    }

    fn at(&self, offset: usize) -> Pointer {
        self.start.at(self.start.address + offset)
    }

    /// An offset that leaves `len` bytes: often aligned, near the start, or at the first unset byte.
    fn offset(&self, len: usize, random: &mut Random) -> usize {
        let last = self.bytes.len() - len;
        match random.below(4) {
            0 => random.below(last + 1),
            1 => random.below(last.min(24) + 1),
            2 => self.bytes.iter().position(|&byte| byte == Byte::Unset).unwrap_or(0).min(last),
            _ => random.below(last.min(48) + 1) & !7,
        }
    }

    fn authority(&self, offset: usize) -> Authority {
        match self.bytes[offset] {
            Byte::Part(of, 0) if (0..8).all(|index| self.bytes[offset + index] == Byte::Part(of, index)) => {
                of.authority
            }
            _ => Authority::none(),
        }
    }

    fn check(&self, context: &Context) {
        let descriptor = self.start.authority.descriptor();
        for offset in 0..self.bytes.len() {
            let pointer = self.at(offset);
            self.check_limits(descriptor, offset);
            let unset = descriptor.first_unset(pointer.span(1));
            assert_eq!(unset.is_some(), self.bytes[offset] == Byte::Unset, "byte {offset}");
            if let Some(word) = self.bytes.get(offset..offset + 8) {
                let expected = match word.iter().position(|&byte| byte == Byte::Unset) {
                    Some(first) => Err((offset + first) as u64),
                    None => Ok(self.authority(offset)),
                };
                assert_eq!(
                    context.read_pointer(pointer, 1, false).map_err(|fault| fault.operand),
                    expected,
                    "word {offset}"
                );
            }
        }
    }

    /// What generated code concludes from the limits and the shadow must be true.
    fn check_limits(&self, descriptor: &Descriptor, offset: usize) {
        let address = self.at(offset).address;
        let is_within = |limit: usize| descriptor.limit(address) < limit;
        let in_prefix = is_within(descriptor.read_end.get()) || is_within(descriptor.write_end.get());
        assert!(!in_prefix || self.bytes[offset] == Byte::Number, "byte {offset} is in the prefix");
        if !descriptor.has_shadow() {
            assert_eq!(is_within(descriptor.shadow_read_end.get()), in_prefix);
            assert_eq!(descriptor.pointer_end.get(), 0);
        } else if is_authority(descriptor.shadow_word(address).get()) {
            assert_eq!(descriptor.shadow_word(address).get(), self.authority(offset & !7).bits());
        } else {
            assert_eq!(
                descriptor.shadow_of(address..address + 1)[0].get() == DATA,
                self.bytes[offset] == Byte::Number
            );
        }
    }
}

fn change(context: &Context, blocks: &mut [Block], targets: &[Pointer], random: &mut Random) {
    let (this, other) = (random.below(blocks.len()), random.below(blocks.len()));
    let most = blocks[this].bytes.len().min(blocks[other].bytes.len());
    let lengths = [1, 2, 4, 8, 8, 16, 1 + random.below(most), most];
    let (action, len) = (random.below(9), random.pick(&lengths).min(most));
    let len = if action < 2 { 8 } else { len };
    let (offset, source) = (blocks[this].offset(len, random), blocks[other].offset(len, random));
    let (to, from, copied) = (
        blocks[this].at(offset),
        blocks[other].at(source),
        blocks[other].bytes[source..source + len].to_vec(),
    );
    let bytes = &mut blocks[this].bytes[offset..offset + len];
    match action {
        0 | 1 => {
            let value = random.pick(targets);
            context.write_pointer(to, value, 1).unwrap();
            // SAFETY: the store was checked.
            unsafe { (to.address as *mut usize).write_unaligned(value.address) };
            bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte = Byte::Part(value, index));
        }
        2 | 3 => {
            context.fill(to, 7, len, 1).unwrap();
            bytes.fill(Byte::Number);
        }
        4 => {
            context.uninit(to, len, 1).unwrap();
            bytes.fill(Byte::Unset);
        }
        5 => {
            context.settle(to, len, 1).unwrap();
            bytes.iter_mut().filter(|byte| **byte == Byte::Unset).for_each(|byte| *byte = Byte::Number);
        }
        6 | 7 => {
            context.copy(to, from, len, [1, 1], true).unwrap();
            bytes.copy_from_slice(&copied);
        }
        _ if random.below(2) == 0 => {
            let (stride, size) = (random.pick(&[4, 8, 12]), random.pick(&[1, 4]).min(len));
            let len = (len - size) / stride * stride + size;
            let expected = bytes[..len]
                .chunks(stride)
                .all(|element| element[..size].iter().all(|&byte| byte == Byte::Number));
            // It may say no for the sake of a neighbouring element, never yes.
            assert!(expected || !to.holds_numbers(len, stride, size, false));
        }
        _ => {
            // Shrinking to whole words, since a pointer that the new end cuts keeps no fragments.
            let (old, block) = (blocks[this].start, &mut blocks[this]);
            let size = random.pick(&SIZES);
            let size = if size < block.bytes.len() { size & !7 } else { size };
            block.start = context.realloc(old, size).unwrap();
            block.bytes.resize(size, Byte::Unset);
            assert_eq!(context.read(old, 1, 1).unwrap_err().cause, Cause::LifetimeEnded);
        }
    }
    blocks[this].check(context);
}

#[test]
fn state_and_authority_follow_the_model() {
    for seed in 0..120 {
        let (context, random) = (Context::isolated(), &mut Random(seed));
        let targets = [context.malloc(4), context.malloc(4)];
        let mut blocks = [(); 3].map(|()| Block::new(&context, random));
        (0..60).for_each(|_| change(&context, &mut blocks, &targets, random));
        context.collect([&context].into_iter(), true);
        assert_eq!(context.heap_blocks(), 0);
    }
}

#[test]
fn a_stale_pointer_outlives_every_generation_of_its_descriptor() {
    let context = Context::isolated();
    let stale = context.calloc(8, 1);
    context.free(stale).unwrap();
    for _ in 0..3 * Authority::FIRST_GENERATION {
        let fresh = context.calloc(8, 1);
        let position = stale.authority.bits() + stale.address;
        assert!(position >= stale.authority.descriptor().offset_end.get());
        context.free(fresh).unwrap();
    }
    assert_eq!(context.read(stale, 1, 1).unwrap_err().cause, Cause::LifetimeEnded);
    assert_eq!(context.arena.descriptors().count(), 4);
}

#[test]
fn the_index_agrees_with_an_ordered_map() {
    let (index, mut model, random) = (Index::new(), BTreeMap::new(), &mut Random(1));
    for _ in 0..20_000 {
        let (start, authority) =
            (16 * random.below(500), random.pick(&[Authority::none(), Authority::foreign()]));
        match model.remove(&start) {
            Some(held) => index.remove(start, held),
            None => {
                index.insert(start, authority).unwrap();
                model.insert(start, authority);
            }
        }
        let address = random.below(8000);
        assert_eq!(
            index.at_or_below(address),
            model.range(..=address).next_back().map(|(&at, &held)| (at, held))
        );
    }
}

#[test]
fn exposure_reaches_what_memory_points_to_and_notices_what_c_writes() {
    let (domain, context) = (Domain::new(), Context::isolated());
    // SAFETY: the domain is dropped last.
    unsafe { context.join(&domain) };
    let [holder, held, later] = [(); 3].map(|()| context.malloc(16));
    let store = |value: Pointer, address: usize| {
        context.write_pointer(holder, value, 8).unwrap();
        // SAFETY: the store was checked.
        unsafe { (holder.address as *mut usize).write(address) };
        context.read_pointer(holder, 8, false).unwrap()
    };
    store(held, held.address);
    context.expose(holder, true).unwrap();
    assert!(context.read(held, 16, 1).is_ok());
    assert_eq!(store(later, later.address), later.authority);
    assert!(!later.authority.descriptor().has(flag::EXPOSED));
    assert_eq!(store(later, held.address + 4), held.authority);
    assert_eq!(store(later, 0x1000), Authority::foreign());
    context.free(held).unwrap();
    assert_eq!(context.expose(held, true).unwrap_err().cause, Cause::LifetimeEnded);
    [holder, later].into_iter().for_each(|block| context.free(block).unwrap());
}

#[test]
fn a_field_of_padded_structs_holds_numbers_until_one_loses_its_value() {
    let context = Context::isolated();
    let array = context.malloc(25 * 16);
    let field = |element: usize, offset| array.at(array.address + 16 * element + offset);
    (0..25).for_each(|element| context.fill(field(element, 0), 0, 12, 1).unwrap());
    let holds = |offset| field(0, offset).holds_numbers(24 * 16 + 4, 16, 4, true);
    assert_eq!([0, 8, 10, 12].map(holds), [true, true, false, false]);
    context.uninit(field(20, 8), 1, 1).unwrap();
    assert_eq!([0, 8].map(holds), [true, false]);
    context.write_pointer(field(3, 0), array, 8).unwrap();
    assert!(!holds(0));
    context.free(array).unwrap();
}
