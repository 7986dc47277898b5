//! The machine stack.

use crate::arch::{PAGE, SYS_GETRLIMIT, stack_pointer};
use crate::{libc, pages};

/// A machine stack, and how far generated code may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    low: usize,
    high: usize,
    pub(crate) limit: usize,
}

const RLIMIT_STACK: i32 = 3;

impl Stack {
    /// One that holds no address.
    pub const UNKNOWN: Stack = Stack { low: 0, high: 0, limit: 0 };
    /// Kept free for C functions, host functions and the runtime, which do not check.
    const RESERVE: usize = 256 << 10;
    /// An unlimited stack would take all memory before it ended.
    const LARGEST: usize = 1 << 30;
    /// What is assumed to be left of a stack that the C library does not know.
    const ASSUMED: usize = 128 << 10;

    /// The stack that the C library gave this thread.
    pub fn of_thread() -> Stack {
        Self::initial().unwrap_or_else(Self::from_attributes)
    }

    /// The stack that the process started on, if this call runs there. It takes no lock.
    pub(crate) fn initial() -> Option<Stack> {
        // The kernel puts the program's name at the very top, and that is shorter than a page.
        const AT_EXECFN: usize = 31;
        let (high, mut limits) = (libc::getauxval(AT_EXECFN).next_multiple_of(PAGE) + PAGE, [0; 2]);
        // SAFETY: it writes two words.
        unsafe { libc::getrlimit(RLIMIT_STACK, &mut limits) };
        let stack = Self::between(high.checked_sub(limits[0].min(Self::LARGEST))?, high);
        stack.holds(stack_pointer()).then_some(stack)
    }

    /// The size that stands in for one which suits gcc's code, since our frames are larger.
    pub(crate) fn enlarged(size: usize) -> usize {
        size + size.saturating_mul(7).min(24 << 20)
    }

    /// [`Self::initial`], made as large as the kernel lets it be [enlarged](Self::enlarged). The limit is put back,
    /// as children would inherit it.
    pub(crate) fn extended() -> Option<Stack> {
        let (stack, mut limits) = (Self::initial()?, [0; 2]);
        let size = Self::enlarged(stack.size()).next_multiple_of(PAGE);
        // SAFETY: each call reads or writes two words. Nothing is mapped at `low`, so the kernel grows the
        // stack down to there or refuses the write.
        let has_grown = unsafe {
            libc::getrlimit(RLIMIT_STACK, &mut limits);
            let low = stack.high - size;
            let has_grown = !pages::is_mapped(low)
                && libc::setrlimit(RLIMIT_STACK, &[size + 2 * PAGE, limits[1]]) == 0
                && libc::syscall(SYS_GETRLIMIT, RLIMIT_STACK as usize, low) == 0;
            libc::setrlimit(RLIMIT_STACK, &limits);
            has_grown
        };
        Some(if has_grown { Self::between(stack.high - size, stack.high) } else { stack })
    }

    pub(crate) fn size(self) -> usize {
        self.high - self.low
    }

    /// Whether a call may use all of it.
    pub(crate) fn is_unlimited(self) -> bool {
        self.limit == Self::between(self.low, self.high).limit
    }

    fn from_attributes() -> Stack {
        let (mut attributes, mut low, mut size) = (libc::ThreadAttributes::default(), 0, 0);
        // SAFETY: the attributes are read and destroyed only once they are filled.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
                return Self::assumed();
            }
            libc::pthread_attr_getstack(&attributes, &mut low, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
        Self::between((low + size).saturating_sub(Self::LARGEST).max(low), low + size)
    }

    #[inline(always)]
    fn between(low: usize, high: usize) -> Stack {
        Stack { low, high, limit: low + Self::RESERVE.min((high - low) / 2) }
    }

    #[inline(always)]
    fn assumed() -> Stack {
        Self::between(stack_pointer() - Self::ASSUMED, stack_pointer() + Self::ASSUMED)
    }

    /// The part of this stack that a call made now may use, if it is to take at most `bytes`.
    #[inline(always)]
    pub fn for_call(self, bytes: usize) -> Stack {
        let here = stack_pointer();
        let stack = if self.holds(here) { self } else { Self::assumed() };
        Stack { limit: stack.limit.max(here.saturating_sub(bytes)), ..stack }
    }

    /// Stands for the stack of a thread that has just entered, until a call goes this far below.
    pub(crate) fn shallow() -> Stack {
        Stack { limit: stack_pointer() - (8 << 10), ..Self::UNKNOWN }
    }

    /// Whether it is not [`Self::UNKNOWN`].
    #[inline]
    pub fn is_known(self) -> bool {
        self.high != 0
    }

    #[inline]
    pub(crate) fn holds(self, address: usize) -> bool {
        address.wrapping_sub(self.low) < self.high.wrapping_sub(self.low)
    }
}
