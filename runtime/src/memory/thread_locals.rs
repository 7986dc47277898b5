//! Each thread's copies of thread-local storage.
//!
//! The storage item itself is only their *template*. A copy is made at its first use, in pages of its own, so that
//! a signal handler may be the first. Its bytes lie there too, unless C can name it.

use core::iter::successors;
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::header::{Kind, flag};
use super::planes::Planes;
use super::pool::Slot;
use super::state::{self, Bytes};
use super::{Authority, Header, Index, Pointer};
use crate::trap::{Cause, Fault, Outcome};
use crate::word::Word;
use crate::{Context, libc, pages};

/// One thread's copy of one item. It lies at the start of its pages.
#[repr(C)]
pub struct ThreadCopy {
    /// The template's authority. For an item that C defines, the function that finds it.
    key: usize,
    start: [usize; 2],
    older: AtomicPtr<ThreadCopy>,
    mapped: usize,
}

/// No key is 0.
static NO_COPY: ThreadCopy =
    ThreadCopy { key: 0, start: [0; 2], older: AtomicPtr::new(ptr::null_mut()), mapped: 0 };

impl ThreadCopy {
    /// Where generated code finds the key.
    pub const KEY: usize = offset_of!(Self, key);
    /// Where it finds the two words of the pointer to the copy.
    pub const START: usize = offset_of!(Self, start);

    fn pointer(&self) -> Pointer {
        Pointer { address: self.start[0], authority: Authority(self.start[1]) }
    }
}

/// The copies of one thread. Its signal handlers use them too, so each change is of one word.
#[repr(C)]
pub struct ThreadLocals {
    /// By a hash of the key: the copy that was looked for last.
    recent: [AtomicPtr<ThreadCopy>; 1 << ThreadLocals::HASH_BITS],
    newest: AtomicPtr<ThreadCopy>,
    /// How often the thread's end has been put off.
    pub(crate) reprieves: Word,
}

impl ThreadLocals {
    /// Generated code finds a [`ThreadCopy`] in the word with the index that so many top bits of a product give.
    pub const HASH_BITS: u32 = 8;
    /// What the key is multiplied by for that.
    pub const HASH_FACTOR: u64 = state::SEAL_FACTOR;

    pub(crate) const fn new() -> Self {
        ThreadLocals {
            recent: [const { AtomicPtr::new((&raw const NO_COPY).cast_mut()) }; _],
            newest: AtomicPtr::new(ptr::null_mut()),
            reprieves: Word::new(0),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.newest.load(Relaxed).is_null()
    }

    fn find(&self, key: usize) -> Option<&ThreadCopy> {
        // SAFETY: a copy stays mapped while it is listed.
        let listed = |link: &AtomicPtr<ThreadCopy>| unsafe { link.load(Acquire).as_ref() };
        successors(listed(&self.newest), |copy| listed(&copy.older)).find(|copy| copy.key == key)
    }

    /// Lists a copy, unless a signal handler has listed one with its key meanwhile.
    fn add(&self, copy: &ThreadCopy) -> bool {
        let is_new = |newest| {
            copy.older.store(newest, Relaxed);
            self.find(copy.key).is_none().then_some(ptr::from_ref(copy).cast_mut())
        };
        self.newest.fetch_update(Release, Acquire, is_new).is_ok()
    }

    /// Takes every copy out.
    fn drain(&self) -> impl Iterator<Item = &'static ThreadCopy> + use<> {
        let mut next = self.newest.swap(ptr::null_mut(), Acquire);
        if !next.is_null() {
            self.recent.iter().for_each(|entry| entry.store((&raw const NO_COPY).cast_mut(), Release));
        }
        // SAFETY: a copy stays mapped until whoever takes it from here ends it.
        core::iter::from_fn(move || unsafe { next.as_ref() }.inspect(|copy| next = copy.older.load(Acquire)))
    }
}

impl Context {
    /// See [`crate::Routine::FindThreadLocal`].
    pub(crate) fn thread_local(
        &self,
        item: Authority,
        locate: Option<extern "C" fn() -> usize>,
    ) -> Outcome<Pointer> {
        let (own, is_foreign) = (&self.root().thread_locals, item.header().has(flag::FOREIGN));
        let key = locate.filter(|_| is_foreign).map_or(item.bits(), |locate| locate as usize);
        let copy = loop {
            if let Some(copy) = own.find(key) {
                break copy;
            }
            let copy = libc::keeping_errno(|| self.new_copy(key, item, locate.map(|locate| locate())))?;
            if !own.add(copy) {
                self.end_copy(copy);
                // The two may have had one address.
                own.find(key).and_then(|kept| self.enter_copy(kept.pointer())).ok_or(Fault::OUT_OF_MEMORY)?;
            }
        };
        let hash = (key as u64).wrapping_mul(ThreadLocals::HASH_FACTOR) >> (64 - ThreadLocals::HASH_BITS);
        own.recent[hash as usize].store(ptr::from_ref(copy).cast_mut(), Release);
        Ok(copy.pointer())
    }

    /// With `place`, the system has made the bytes, and C may have changed them since.
    fn new_copy(&self, key: usize, item: Authority, place: Option<usize>) -> Outcome<&'static ThreadCopy> {
        let template = Bytes::whole(item.current().ok_or(Fault::new(Cause::LifetimeEnded))?);
        let is_foreign = template.header.has(flag::FOREIGN);
        // The planes may start below the bytes, and something follows them.
        let covered = template.len + Header::STATE_ALIGN as usize;
        let capacity = if is_foreign { 0 } else { covered.next_multiple_of(Index::SPACING) };
        // The template has all the alignment that the item asks for. What it has by chance costs no memory.
        let align = 1 << (template.start as u32 | 1 << 31).trailing_zeros();
        let mapped =
            size_of::<ThreadCopy>() + 2 * capacity + if place.is_some() { 0 } else { align + capacity };
        let record = pages::map(mapped).ok_or(Fault::OUT_OF_MEMORY)?;
        let planes = Planes { start: record + size_of::<ThreadCopy>(), capacity };
        let address = place.unwrap_or((planes.start + 2 * capacity).next_multiple_of(align));
        let authority = match is_foreign {
            true => Some(self.authority_from_c(address)),
            false => self.track_copy(template, planes, address),
        };
        // SAFETY: the pages are new, and have room for the record and, without a place, the bytes.
        unsafe {
            let Some(authority) = authority else {
                pages::unmap(record, mapped);
                return Err(Fault::OUT_OF_MEMORY);
            };
            if place.is_none() {
                state::copy(address, template.start, template.len);
            }
            let copy =
                ThreadCopy { key, start: [address, authority.bits()], older: AtomicPtr::default(), mapped };
            (record as *mut ThreadCopy).write(copy);
            Ok(&*(record as *const ThreadCopy))
        }
    }

    /// Starts an allocation with the states and authorities of the template.
    fn track_copy(&self, template: Bytes, planes: Planes, address: usize) -> Option<Authority> {
        let reserved = self.reserve_static(0)?;
        let (header, has) = (reserved.header(), |&flag: &u8| template.header.has(flag));
        planes.attach(header, address);
        let copy = Bytes { header, start: address, ..template };
        if !has(&flag::PLAIN) {
            // SAFETY: a template that is not plain has planes, and those of the copy are as long.
            unsafe {
                state::copy(copy.states(), template.states(), template.len);
                state::copy(copy.authority_slot(), template.authority_slot(), template.len & !7);
            }
        }
        let flags = [flag::PLAIN, flag::READ_ONLY, flag::FROM_C]
            .into_iter()
            .filter(has)
            .fold(flag::ESCAPED, |all, flag| all | flag);
        let site = template.header.site.load(Relaxed);
        let start = header.open(reserved.generation(), Kind::Storage, flags, [address, template.len], site);
        self.enter_copy(start).map(|()| start.authority)
    }

    fn enter_copy(&self, start: Pointer) -> Option<()> {
        self.index_in_use().map_or(Some(()), |index| index.add(start.authority.header()))
    }

    /// The copy is not listed.
    fn end_copy(&self, copy: &ThreadCopy) {
        let header = copy.pointer().authority.allocation();
        let record = ptr::from_ref(copy) as usize;
        // What C defines has no header of its own.
        if let Some(header) =
            header.filter(|header| Planes::of(header).start == record + size_of::<ThreadCopy>())
        {
            self.pool.end(Slot::bare(header), false);
        }
        // SAFETY: the pages are the copy's, and no pointer has authority over them now.
        unsafe { pages::unmap(record, copy.mapped) };
    }

    /// Ends this thread's copies of the items whose authorities `ends` picks. No code runs in this context.
    pub fn end_thread_locals(&self, ends: impl Fn(usize) -> bool) {
        for copy in self.thread_locals.drain() {
            if ends(copy.key) || !self.thread_locals.add(copy) {
                self.end_copy(copy);
            }
        }
    }

    /// Keeps this thread's copy of an item from being found by its address, which the system may now give away.
    pub(crate) fn retire_thread_local(&self, index: &Index, item: Authority) {
        let copy = self.root().thread_locals.find(item.bits());
        copy.inspect(|copy| index.remove(copy.pointer().authority.header()));
    }

    /// Takes over the copies of a context that has the same domain, and in which no more code will run.
    pub fn adopt_thread_locals(&self, other: &Context) {
        other
            .thread_locals
            .drain()
            .filter(|copy| !self.thread_locals.add(copy))
            .for_each(|copy| self.end_copy(copy));
    }
}
