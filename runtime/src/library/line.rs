//! `fgets`. A line may hold NULs, so neither its result nor the program's buffer tells how much it wrote. C
//! therefore reads the line in pieces, each into room that holds no NUL beforehand.

use super::memory::{self, Access, number};
use super::text::position;
use super::{Call, call_with_words, roles};
use crate::libc::{self, Stream};
use crate::memory::Pointer;
use crate::trap::Outcome;

/// The room for a piece and its NUL.
const PIECE: usize = 256;

pub fn fgets(call: &Call) -> Outcome<Pointer> {
    let (size, handle) = (call.word(call.count() - 2) as isize, call.pointer(call.count() - 1));
    roles::check_handle(call, handle)?;
    if size <= 0 {
        return Ok(number(0));
    }
    memory::extent(call.pointer(0), Access::Write)?;
    let (size, stream) = (size as usize, handle.address as *mut Stream);
    if size <= PIECE {
        return read_pieces(call, size, stream);
    }
    // No other thread may read between two pieces.
    let mut cleanup = libc::Cleanup::default();
    // SAFETY: the stream is C's, and the buffer stays in place until it is popped or its frame is left.
    unsafe {
        libc::flockfile(stream);
        libc::_pthread_cleanup_push(&raw mut cleanup, libc::funlockfile, stream);
        let outcome = read_pieces(call, size, stream);
        libc::_pthread_cleanup_pop(&raw mut cleanup, 1);
        outcome
    }
}

fn read_pieces(call: &Call, size: usize, stream: *mut Stream) -> Outcome<Pointer> {
    let (to, mut done) = (call.pointer(0), 0);
    loop {
        let (mut piece, room) = ([u8::MAX; PIECE], PIECE.min(size - done));
        let (start, handle) = (piece.as_mut_ptr() as usize, stream as usize);
        // `__fgets_chk` takes the buffer's size too.
        let words = if call.count() == 4 { [start, room, room, handle] } else { [start, room, handle, 0] };
        // SAFETY: the piece has that much room, and the stream is C's.
        if unsafe { call_with_words(call.target, words) } == 0 {
            // SAFETY: as above.
            let is_line =
                done != 0 && (unsafe { libc::feof_unlocked(stream) } != 0 || libc::errno() == libc::EAGAIN);
            return Ok(if is_line { to } else { number(0) });
        }
        // SAFETY: as above.
        let first_nul = unsafe { position(start, room, 0) };
        let is_whole = |len: usize| piece[..len].ends_with(b"\n");
        let len = match is_whole(first_nul) {
            true => first_nul,
            false => piece[..room].iter().rposition(|&byte| byte == 0).unwrap_or(0),
        };
        call.store(to.plus(done), &piece[..=len])?;
        done += len;
        if is_whole(len) || len + 1 < room || done + 1 == size {
            return Ok(to);
        }
    }
}
