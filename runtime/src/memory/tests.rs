//! The bookkeeping against a plain model, which keeps a state for each byte.

use super::header::flag;
use super::planes::HUGE;
use super::state::{self, Bytes, UNSET};
use super::{Access, AccessKind, Authority, Intent, OnUnset, Pointer};
use crate::library::direct;
use crate::trap::{Cause, Outcome};
use crate::{Context, Domain, OwnedContext};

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

/// Runs a test in a context that can find allocations by address, and frees what it leaves.
fn in_domain(test: impl FnOnce(&Context)) {
    let (domain, context) = (Domain::new(), OwnedContext::isolated().unwrap());
    // SAFETY: the domain is dropped last.
    assert!(unsafe { context.join(&domain) });
    test(&context);
    context.collect([&*context].into_iter(), true);
    assert_eq!(context.heap_blocks(), 0);
}

fn load_pointer(context: &Context, from: Pointer) -> Outcome<Pointer> {
    let access = Access { kind: AccessKind::ReadPointer(OnUnset::Trap), size: 8, align: 1, is_c: false };
    context.load_pointer(from, access).map(|loaded| loaded.0)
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

/// With planes behind the header, and apart from it.
const SIZES: [usize; 8] = [8, 13, 24, 40, 257, 1016, 1017, 1500];

impl Block {
    fn new(context: &Context, random: &mut Random) -> Block {
        let size = random.pick(&SIZES);
        match random.below(3) {
            0 => Block { start: context.calloc(size, 1), bytes: vec![Byte::Number; size] },
            _ => Block { start: context.malloc(size), bytes: vec![Byte::Unset; size] },
        }
    }

    /// An offset that leaves `len` bytes: often aligned, or near the start.
    fn offset(&self, len: usize, random: &mut Random) -> usize {
        let last = self.bytes.len() - len;
        match random.below(3) {
            0 => random.below(last + 1),
            1 => random.below(last.min(24) + 1),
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
        let header = self.start.authority.header();
        assert!(!header.has(flag::PLAIN) || self.bytes.iter().all(|&byte| byte == Byte::Number));
        for (offset, &byte) in self.bytes.iter().enumerate() {
            let pointer = self.start.plus(offset);
            let is_unset = Bytes::whole(header).part(offset, 1).any() & UNSET != 0;
            assert_eq!(is_unset, byte == Byte::Unset, "byte {offset}");
            // SAFETY: the byte lies in the block.
            let value = unsafe { *(pointer.address as *const u8) };
            assert!(!is_unset || value == 0, "unset byte {offset} is zero");
            if let Some(word) = self.bytes.get(offset..offset + 8) {
                let first_unset = word.iter().position(|&byte| byte == Byte::Unset);
                let expected = first_unset
                    .map_or_else(|| Ok(self.authority(offset)), |first| Err((offset + first) as u64));
                let found =
                    load_pointer(context, pointer).map(|it| it.authority).map_err(|fault| fault.operand);
                assert_eq!(found, expected, "word {offset}");
            }
        }
    }
}

fn change(context: &Context, blocks: &mut [Block], targets: &[Pointer], random: &mut Random) {
    let (this, other) = (random.below(blocks.len()), random.below(blocks.len()));
    let most = blocks[this].bytes.len().min(blocks[other].bytes.len());
    let lengths = [1, 2, 4, 8, 8, 16, 1 + random.below(most), most];
    let (action, len) = (random.below(10), random.pick(&lengths).min(most));
    let len = if action < 2 { 8 } else { len };
    let (offset, source) = (blocks[this].offset(len, random), blocks[other].offset(len, random));
    let (to, from) = (blocks[this].start.plus(offset), blocks[other].start.plus(source));
    let copied = blocks[other].bytes[source..source + len].to_vec();
    let bytes = &mut blocks[this].bytes[offset..offset + len];
    match action {
        0 | 1 => {
            let value = random.pick(targets);
            context.store_pointer(to, value, 1).unwrap();
            bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte = Byte::Part(value, index));
        }
        2 | 3 => {
            to.fill(7, len, 1).unwrap();
            bytes.fill(Byte::Number);
        }
        4 => {
            to.uninit(len, 1).unwrap();
            bytes.fill(Byte::Unset);
        }
        5 => {
            to.settle(len, 1).unwrap();
            bytes.iter_mut().filter(|byte| **byte == Byte::Unset).for_each(|byte| *byte = Byte::Number);
        }
        6 | 7 => {
            context.copy(to, from, len, [1, 1], true).unwrap();
            bytes.copy_from_slice(&copied);
        }
        8 => {
            let (stride, size) = (random.pick(&[4, 8, 12, 40]), random.pick(&[1, 4]).min(len));
            let len = (len - size) / stride * stride + size;
            let expected = bytes[..len]
                .chunks(stride)
                .all(|element| element[..size].iter().all(|&byte| byte == Byte::Number));
            assert_eq!(context.allows_strided(to, len, stride, size, Intent::Write), expected);
        }
        _ => {
            let (old, block, size) = (blocks[this].start, &mut blocks[this], random.pick(&SIZES));
            block.start = context.realloc(old, size).unwrap();
            block.bytes.resize(size, Byte::Unset);
            assert_eq!(old.check_read(1).unwrap_err().cause, Cause::LifetimeEnded);
        }
    }
    blocks[this].check(context);
}

#[test]
fn state_and_authority_follow_the_model() {
    for seed in 0..120 {
        in_domain(|context| {
            let (random, targets) = (&mut Random(seed), [context.malloc(4), context.malloc(4)]);
            let mut blocks = [(); 3].map(|()| Block::new(context, random));
            (0..60).for_each(|_| change(context, &mut blocks, &targets, random));
        });
    }
}

const GENERATIONS: usize = Authority::FIRST_GENERATION / Authority::GENERATION;

#[test]
fn a_stale_pointer_outlives_every_generation_of_its_header() {
    in_domain(|context| {
        let (block, mark) = (context.calloc(8, 1), context.frame_mark());
        let stale = [block, context.alloca(8, 8).unwrap()];
        context.free(block).unwrap();
        context.leave_frame(mark);
        for _ in 0..3 * GENERATIONS {
            let fresh = [context.calloc(8, 1), context.alloca(8, 8).unwrap()];
            for (stale, fresh) in stale.into_iter().zip(fresh) {
                assert!(!stale.authority.header().holds(stale, 1));
                assert_eq!(context.regain(fresh.address + 3), fresh.authority);
            }
            context.free(fresh[0]).unwrap();
            context.leave_frame(mark);
        }
        assert_eq!(context.pool.headers().count(), 4);
    });
}

#[test]
fn no_offset_brings_a_stale_pointer_back() {
    in_domain(|context| {
        let stale = context.calloc(8, 1);
        context.free(stale).unwrap();
        assert_eq!(context.calloc(8, 1).authority.header().address(), stale.authority.header().address());
        for generations in [1, 2, usize::MAX, usize::MAX - 1, 1 << 16] {
            let stray = stale.plus(generations.wrapping_mul(Authority::GENERATION));
            assert_eq!(stray.check_read(1).unwrap_err().cause, Cause::LifetimeEnded);
        }
    });
}

#[test]
fn every_address_of_a_live_block_finds_it_and_none_of_a_freed_one() {
    in_domain(|context| {
        let (random, mut live) = (&mut Random(1), Vec::new());
        for _ in 0..4000 {
            let scale = random.pick(&[24, 24, 100, 1100, 40_000, 1_500_000]);
            let size = random.below(scale);
            live.push((context.malloc(size), size));
            let (block, size) = live[random.below(live.len())];
            let offsets = [0, random.below(size + 1), size];
            offsets
                .iter()
                .for_each(|offset| assert_eq!(context.regain(block.address + offset), block.authority));
            if live.len() > 60 {
                live.retain(|other| other.0 != block);
                context.free(block).unwrap();
                offsets
                    .iter()
                    .for_each(|offset| assert_eq!(context.regain(block.address + offset), Authority::none()));
            }
        }
    });
}

#[test]
fn exposure_reaches_what_memory_points_to_and_a_load_notices_what_c_wrote() {
    in_domain(|context| {
        let [holder, held, later] = [(); 3].map(|()| context.malloc(16));
        let overwritten = |value: Pointer, address: usize| {
            context.store_pointer(holder, value, 8).unwrap();
            // SAFETY: the store was checked.
            unsafe { state::store(holder.address, address as u64) };
            load_pointer(context, holder).unwrap().authority
        };
        overwritten(held, held.address);
        context.expose(holder, true).unwrap();
        assert!(held.check_read(16).is_ok() && later.check_read(1).is_err());
        assert_eq!(overwritten(later, later.address), later.authority);
        assert!(later.check_read(16).is_ok());
        assert_eq!(overwritten(later, held.address + 4), held.authority);
        assert_eq!(overwritten(later, 0x1000), Authority::foreign());
        context.free(held).unwrap();
        assert_eq!(context.expose(held, true).unwrap_err().cause, Cause::LifetimeEnded);
        [holder, later].into_iter().for_each(|block| context.free(block).unwrap());
    });
}

#[test]
fn huge_blocks_and_locals_start_unset_and_keep_their_states_when_they_grow() {
    in_domain(|context| {
        let size = 3 * HUGE + 5;
        let [block, local] = [context.malloc(size), context.alloca(size, 4096).unwrap()];
        for start in [block, local] {
            context.store_pointer(start.plus(HUGE), local, 8).unwrap();
            for offset in [0, HUGE - 1, HUGE + 8, size - 1] {
                assert_eq!(start.plus(offset).check_read(1).unwrap_err().operand, offset as u64);
            }
        }
        let grown = context.realloc(block, 2 * size).unwrap();
        assert_eq!(load_pointer(context, grown.plus(HUGE)).unwrap(), local);
        assert_eq!(grown.plus(2 * size - 1).check_read(1).unwrap_err().cause, Cause::Uninitialized);
        context.leave_frame(0);
    });
}

#[test]
fn locals_end_in_any_order() {
    in_domain(|context| {
        let (random, mut live) = (&mut Random(2), Vec::new());
        for _ in 0..2000 {
            live.push(context.alloca(random.below(600), random.pick(&[1, 16, 64])).unwrap());
            while random.below(2) == 0 && !live.is_empty() {
                let ended = live.swap_remove(random.below(live.len()));
                context.end_local(ended, 0).unwrap();
                assert_eq!(context.end_local(ended, 0).unwrap_err().cause, Cause::LifetimeEnded);
            }
        }
        assert!(live.iter().all(|local| local.authority.allocation().is_some()));
        context.leave_frame(0);
        assert!(live.iter().all(|local| local.authority.allocation().is_none()));
    });
}

#[test]
fn a_freed_block_is_remembered_after_its_header_is_reused() {
    in_domain(|context| {
        context.caller.set(11);
        let stale = context.malloc(20);
        context.caller.set(22);
        context.free(stale).unwrap();
        context.malloc(24);
        let history = context.history(stale.authority).unwrap();
        assert_eq!((history.size, history.made, history.freed), (20, 11, 22));
    });
}

/// Mostly one letter, so that searches and comparisons run long. It may hold a NUL, and a byte without a value.
fn random_text(context: &Context, random: &mut Random) -> (Pointer, Vec<Option<u8>>) {
    let size = random.pick(&[1, 7, 16, 17, 40, 64, 65, 100, 5000]);
    let (block, mut bytes) = (context.malloc(size), vec![Some(b'a'); size]);
    let start = random.below(size + 1);
    for odd in [None, Some(0), Some(b'b'), Some(0xf0)] {
        bytes.get_mut(start + random.below(120)).into_iter().for_each(|byte| *byte = odd);
    }
    for (offset, byte) in bytes.iter().enumerate().skip(start) {
        byte.iter().for_each(|&byte| block.plus(offset).fill(byte, 1, 1).unwrap());
    }
    (block.plus(start), bytes.split_off(start))
}

/// Reads the texts side by side, until `stops` or for `most` bytes. Gives where it stopped, or `None` for a fault.
fn model_scan(texts: &[&[Option<u8>]], most: usize, stops: impl Fn(&[u8]) -> bool) -> Option<usize> {
    for offset in 0..most {
        let letters: Option<Vec<u8>> = texts.iter().map(|text| *text.get(offset)?).collect();
        if stops(&letters?) {
            return Some(offset);
        }
    }
    Some(most)
}

#[test]
fn searches_and_comparisons_read_what_the_model_reads() {
    in_domain(|context| {
        let random = &mut Random(7);
        let word = |outcome: Outcome<Pointer>| outcome.ok().map(|result| result.address);
        for _ in 0..20_000 {
            let [(left, one), (right, other)] = [(); 2].map(|()| random_text(context, random));
            let (most, byte) = (random.below(80), random.pick(&[0, b'b', 0xf0]));
            let difference = |most: usize, is_text: bool| {
                let stop = model_scan(&[&one, &other], most, |it| it[0] != it[1] || is_text && it[0] == 0)?;
                Some(if stop < most { usize::from(one[stop]?).wrapping_sub(other[stop]?.into()) } else { 0 })
            };
            assert_eq!(word(direct::strcmp(context, left, right)), difference(usize::MAX, true));
            assert_eq!(word(direct::strncmp(context, left, right, most)), difference(most, true));
            let in_bounds = difference(most, false).filter(|_| most <= one.len().min(other.len()));
            assert_eq!(word(direct::memcmp(context, left, right, most)), in_bounds);

            let find = |most, bytes: [u8; 2]| model_scan(&[&one], most, |it| bytes.contains(&it[0]));
            let address = |stop, is_found| if is_found { left.address + stop } else { 0 };
            assert_eq!(word(direct::strlen(context, left)), find(usize::MAX, [0; 2]));
            let found = find(most, [byte; 2]).map(|stop| address(stop, stop < most));
            assert_eq!(word(direct::memchr(context, left, byte.into(), most)), found);
            let found = find(usize::MAX, [byte, 0]).map(|stop| address(stop, one[stop] == Some(byte)));
            assert_eq!(word(direct::strchr(context, left, byte.into())), found);

            for text in [left, right] {
                context.free(text.authority.header().pointer()).unwrap();
                assert!(direct::strlen(context, text).is_err());
            }
        }
    });
}

#[test]
fn short_copies_and_fills_touch_exactly_their_bytes() {
    let numbered: [u8; 160] = std::array::from_fn(|index| index as u8);
    for (len, to) in (0..70).flat_map(|len| (0..80).map(move |to| (len, to))) {
        let (mut bytes, mut expected) = (numbered, numbered);
        let start = bytes.as_mut_ptr() as usize;
        expected.copy_within(40..40 + len, to);
        // SAFETY: both ranges lie in the array.
        unsafe { state::copy(start + to, start + 40, len) };
        assert_eq!(bytes, expected);
        expected[to..to + len].fill(0xff);
        // SAFETY: as above.
        unsafe { state::fill(start + to, 0xff, len) };
        assert_eq!(bytes, expected);
    }
}

#[test]
fn a_strided_test_sees_an_unset_byte_only_in_the_fields_that_it_reads() {
    in_domain(|context| {
        const STRIDE: usize = 24;
        for size in [1, 4, 8, 10, 16] {
            let len = 3 * STRIDE + size;
            for unset in 0..4 * STRIDE {
                let block = context.calloc(4, STRIDE);
                block.plus(unset).uninit(1, 1).unwrap();
                assert_eq!(
                    context.allows_strided(block, len, STRIDE, size, Intent::Read),
                    unset % STRIDE >= size
                );
            }
        }
    });
}
