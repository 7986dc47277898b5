//! In our own tests, holds what we make of each instruction against a general decoder.

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, Mnemonic, OpAccess};

use super::instruction::{Effects, Form, Instruction, Memory};
use super::register::{Register, Registers};

/// Panics unless it has the right length and its effects cover the true ones.
pub fn compare(bytes: &[u8], ours: &Instruction) {
    let theirs = Decoder::new(64, &bytes[ours.start as usize..], DecoderOptions::NONE).decode();
    assert_eq!(theirs.len(), usize::from(ours.len), "{theirs} as {ours:?}");
    if matches!(ours.form, Form::Call(_) | Form::Return) {
        return;
    }
    let (real, claimed) = (effects(&theirs, matches!(ours.form, Form::Binary(_))), ours.effects);
    // What counts as written and not as read must be written whole, or its old value would seem dead.
    let replaced = claimed.writes - claimed.reads - Registers::FLAGS;
    let excess = (real.reads - claimed.reads) | (real.writes - claimed.writes) | (replaced - real.writes);
    assert!(
        excess == Registers::NONE && real.memory <= claimed.memory,
        "{theirs} has {real:?}, not {ours:?}"
    );
}

fn effects(instruction: &iced_x86::Instruction, is_binary: bool) -> Effects {
    let (mut factory, mut effects) = (InstructionInfoFactory::new(), Effects::NONE);
    let info = factory.info(instruction);
    for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
        let register = Register(used.register().full_register().number() as u8);
        let replaces = matches!(used.access(), OpAccess::Write)
            && (used.register().size() >= 4 || !is_binary)
            || used.access() == OpAccess::CondWrite
                && matches!(instruction.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr);
        if !replaces {
            effects.reads |= register;
        }
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            effects.writes |= register;
        }
    }
    for used in info.used_memory() {
        effects.memory = effects.memory.max(match used.access() {
            OpAccess::None | OpAccess::NoMemAccess => Memory::None,
            OpAccess::Read | OpAccess::CondRead => Memory::Reads,
            _ => Memory::Writes,
        });
    }
    if instruction.rflags_read() != 0 {
        effects.reads |= Registers::FLAGS;
    }
    if instruction.rflags_modified() != 0 {
        effects.writes |= Registers::FLAGS;
    }
    effects
}
