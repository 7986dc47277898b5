//! The contexts of a host in Rust.

use core::ops::Deref;
use core::ptr::NonNull;

use crate::context::{Context, ContextPages};
use crate::{pages, thread};

/// Owns a context, which never moves.
pub struct OwnedContext(NonNull<Context>);

impl OwnedContext {
    /// A context that has joined no domain. `None` if memory ran out.
    pub fn isolated() -> Option<Self> {
        Context::new(None).map(|context| OwnedContext(context.into()))
    }

    /// Whether it is worth keeping for another domain, once nothing of it lives.
    pub fn is_reusable(&self) -> bool {
        !self.is_in_process() && self.pool.is_small() && self.locals.footprint() < 1 << 16
    }

    /// A context in [`crate::Domain::process`] that has no heap blocks.
    pub fn in_process() -> Option<Self> {
        thread::claim(thread::Owner::Host).map(|context| OwnedContext(context.into()))
    }
}

// SAFETY: nothing in a context is bound to a thread, and its owner has the only way to it.
unsafe impl Send for OwnedContext {}

impl Deref for OwnedContext {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        // SAFETY: the context lives until this is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for OwnedContext {
    fn drop(&mut self) {
        // SAFETY: a context of the process is never freed. Any other is ours alone, and has no inner one.
        unsafe {
            if self.is_in_process() {
                self.pool.flush_cache();
                return thread::release(self.0.as_ref(), thread::Owner::Host);
            }
            self.0.drop_in_place();
            pages::unmap(self.0.as_ptr() as usize, size_of::<ContextPages>());
        }
    }
}
