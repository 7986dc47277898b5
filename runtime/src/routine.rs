//! The routines that generated code calls.

use core::mem::MaybeUninit;

use crate::arch::x87;
#[cfg(not(standalone))]
use crate::image;
use crate::library::short;
use crate::memory::{Access, Authority, Intent, OffsetTerm, Pointer, RegisterCopy, Shape, SmallCopy, state};
#[cfg(standalone)]
use crate::share as image;
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, arch, arithmetic, leaks, library, printed};

/// How a routine treats registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Changes none, so that a cold call costs the hot path nothing. Operands and result go through
    /// the context.
    Preserving,
    /// Follows the C convention, takes the context from its register, and may trap.
    Checked,
    /// Is a plain C function.
    Plain,
}

/// Defines [`Routine`], and the stub of each.
macro_rules! stubs {
    ($($(#[$doc:meta])* $name:ident($linkage:ident, $takes:expr, $gives:expr) { $($stub:tt)* })*) => {
        /// A function of the runtime. Operands and results are 64-bit words; a pointer is two of them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Routine {
            $($(#[$doc])* $name,)*
        }

        impl Routine {
            /// Its symbol in [`crate::OBJECT`].
            pub fn symbol(self) -> &'static str {
                match self {
                    $(Self::$name => concat!("whale_", stringify!($name)),)*
                }
            }

            /// How it treats registers, how many words it takes, and how many it returns.
            pub const fn shape(self) -> (Linkage, usize, usize) {
                match self {
                    $(Self::$name => (Linkage::$linkage, $takes, $gives),)*
                }
            }

            /// Its address in this process.
            pub fn address(self) -> usize {
                match self {
                    $(Self::$name => $name as *const () as usize,)*
                }
            }
        }

        $(
            #[allow(non_snake_case)]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                $($stub)*
            }

            #[cfg(standalone)]
            const _: () = {
                #[unsafe(export_name = concat!("whale_", stringify!($name)))]
                #[unsafe(naked)]
                unsafe extern "C" fn exported() {
                    table_stub!(crate::share::EXPORTS, Routine::$name as usize)
                }
            };
        )*

        #[cfg(standalone)]
        pub const COUNT: usize = [$(Routine::$name),*].len();
        #[cfg(standalone)]
        pub const ADDRESSES: [core::sync::atomic::AtomicPtr<()>; COUNT] =
            [$(core::sync::atomic::AtomicPtr::new($name as *mut ())),*];
    };
}

macro_rules! routines {
    (
        preserving { $($(#[$p_doc:meta])* $p:ident($p_context:ident $(, $p_name:ident: $p_ty:ty)*) $p_body:block)* }
        checked {
            $($(#[$c_doc:meta])* $c:ident($c_context:ident $(, $c_name:ident: $c_ty:ty)*) -> $c_ret:ty $(where $quick:block else)? $c_body:block)*
        }
        plain { $($(#[$doc:meta])* $plain:ident($linkage:ident, $takes:literal -> $gives:literal) = $function:path;)* }
    ) => {
        stubs! {
            $($(#[$p_doc])* $p(Preserving, 0 $(+ size_of::<$p_ty>().div_ceil(8))*, 0) {
                extern "C" fn run($p_context: &Context $(, $p_name: $p_ty)*) -> bool {
                    let outcome: Outcome = $p_body;
                    outcome.unwrap_or_else(|fault| $p_context.fail(Some(fault)));
                    $p_context.trapped.get()
                }
                preserving_stub!(run)
            })*
            $($(#[$c_doc])* $c(Checked, 0 $(+ size_of::<$c_ty>().div_ceil(8))*, size_of::<$c_ret>() / 8) {
                // After a fault the stub raises the trap, so nothing reads the result.
                #[inline(never)]
                extern "C" fn run($($c_name: $c_ty,)* $c_context: &Context) -> MaybeUninit<$c_ret> {
                    let outcome: Outcome<$c_ret> = $c_body;
                    outcome.map(MaybeUninit::new).unwrap_or_else(|fault| {
                        $c_context.fail(Some(fault));
                        MaybeUninit::uninit()
                    })
                }
                // Apart from `run`, the quick way need not save the registers which that does.
                extern "C" fn start($($c_name: $c_ty,)* $c_context: &Context) -> MaybeUninit<$c_ret> {
                    $(if let Some(result) = $quick {
                        return MaybeUninit::new(result);
                    })?
                    run($($c_name,)* $c_context)
                }
                // Whether the optional part is there. A macro repeats only what names a fragment of it.
                const HAS_QUICK_WAY: bool = false $(|| !stringify!($quick).is_empty())?;
                checked_stub!(start, run, HAS_QUICK_WAY, Routine::$c.shape().1, Routine::$c.may_name_site())
            })*
            $($(#[$doc])* $plain($linkage, $takes, $gives) { plain_stub!($function) })*
        }
    };
}

routines! {
    preserving {
        /// Traps for the cause that the site table gives.
        Raise(context) { context.fail(None); Ok(()) }
        /// A function would take the stack to this address, which is below the limit.
        StackLow(context, wanted: usize) { context.stack_low(wanted) }
        /// The interrupt byte is set.
        Interrupted(context) { context.interrupted() }
        /// A `bool` was loaded from this byte, through this pointer.
        InvalidBool(context, from: Pointer, byte: u8) { Err(Fault::at(Cause::InvalidBool, from).with(byte.into())) }
        /// Sets `errno` as `sqrt` does for a negative number. Never traps.
        DomainError(context) { crate::libc::set_errno(crate::libc::EDOM); Ok(()) }
        /// Traps for an [`Access`] that generated code has refused.
        Refuse(context, at: Pointer, access: u32) { Err(at.refusal(Access::decode(access))) }
        /// Traps for the use of a variable in registers, given the states of its bytes.
        UseUnset(context, states: u64) {
            context.fail(None);
            let first = (states & state::each(state::UNSET)).trailing_zeros() / 8;
            context.record.borrow_mut().skip_initialized(first.into());
            Ok(())
        }
        /// After the store of a scalar, takes the value from some of its bytes: pointer, size, their states.
        StoreUnset(context, at: Pointer, size: usize, states: u64) { at.unset_stored(size, states) }
        /// `Alloca`, where generated code has found no spare record.
        StartLocal(context, size: usize, align: usize) {
            context.alloca(size, align).map(|local| context.results.set([local.address, local.authority.bits(), 0]))
        }
        /// `LifetimeEnd`, where generated code cannot end the local.
        EndLocal(context, local: Pointer, mark: usize) { context.end_local(local, mark) }
        /// Gives the thread's copy of a thread-local item: the item's authority, and the function that finds it in
        /// the system's thread-local storage, or 0.
        FindThreadLocal(context, item: Authority, locate: Option<extern "C" fn() -> usize>) {
            context.thread_local(item, locate).map(|copy| context.results.set([copy.address, copy.authority.bits(), 0]))
        }
        /// Checks a `gep`: pointer, the address of [`OffsetTerm`]s, their number, C extension.
        Offset(context, base: Pointer, terms: &OffsetTerm, count: usize, is_c: bool) {
            // SAFETY: generated code wrote that many terms.
            base.check_offset(unsafe { core::slice::from_raw_parts(terms, count) }, is_c)
        }
        /// Checks and makes the [`Access`] that loads a pointer. Gives that, and the states of its unset bytes.
        ReadPointer(context, from: Pointer, access: u32) {
            let loaded = context.load_pointer(from, Access::decode(access));
            loaded.map(|(pointer, unset)| context.results.set([pointer.address, pointer.authority.bits(), unset as usize]))
        }
        /// Checks and makes the [`Access`] that stores a pointer: destination, value, access.
        WritePointer(context, to: Pointer, value: Pointer, access: u32) {
            context.store_pointer(to, value, Access::decode(access).align as usize)
        }
        /// Checks and makes a [`SmallCopy`]: destination, source, copy.
        CopySmall(context, to: Pointer, from: Pointer, copy: u32) {
            let SmallCopy { len, aligns, may_overlap } = SmallCopy::decode(copy);
            context.copy(to, from, len.into(), aligns.map(|align| align as usize), may_overlap)
        }
        /// Checks a comparison of two pointers. Bit 0 of the last operand is set for an ordering, and bit 1 for
        /// the C extension.
        Compare(context, left: Pointer, right: Pointer, how: u8) { left.check_comparison(right, how & 1 != 0, how & 2 != 0) }
        /// Checks the source of a copy into registers, and writes its [`RegisterCopy`]: pointer, length,
        /// alignment, address.
        Pack(context, from: Pointer, len: usize, align: usize, register_copy: &mut RegisterCopy) { context.pack(from, len, align, register_copy) }
        /// Checks and records a copy from registers: pointer, length, alignment, [`RegisterCopy`].
        Unpack(context, to: Pointer, len: usize, align: usize, register_copy: &RegisterCopy) { context.unpack(to, len, align, register_copy) }
        /// Gives the authority of a word in registers that is loaded as a pointer but has no valid seal: the word
        /// and its states.
        Recover(context, address: usize, states: u64) {
            context.give(context.recover_word(address, states).bits())
        }
        /// Checks an indirect call and gives the code to enter: pointer, the hashes of the signature and of its
        /// erased form, and the adapter for targets in C, or 0 if there can be none.
        Resolve(context, callee: Pointer, signature: u64, erased: u64, adapter: usize) {
            context.resolve(callee, [signature, erased], adapter).and_then(|code| context.give(code))
        }
        /// Hands a pointer to C; the last operand says whether one whose allocation ended is an error.
        Expose(context, pointer: Pointer, strict: bool) { context.expose(pointer, strict) }
        /// Notes that a pointer has become an integer. Never traps.
        Reveal(context, pointer: Pointer) { context.reveal(pointer); Ok(()) }
        /// Gives whether a loop may access numbers without looking at their states: the lowest pointer, the bytes
        /// in all, the stride, and twice the size of each access, plus 1 for stores. Never traps.
        AllowsStrided(context, start: Pointer, len: usize, stride: usize, each: usize) {
            let intent = if each & 1 != 0 { Intent::Write } else { Intent::Read };
            context.give(context.allows_strided(start, len, stride, each / 2, intent).into())
        }
        /// Records that a loop is about to store numbers in all of some bytes: pointer, length.
        FillAhead(context, start: Pointer, len: usize) { start.fill_ahead(len) }
    }
    checked {
        /// `alloca`: size and alignment.
        Alloca(context, size: usize, align: usize) -> Pointer { context.alloca(size, align) }
        /// A local of this size that outlasts the running call, for the aggregates that a tail call passes. It ends
        /// at the next such call.
        HandOver(context, size: usize) -> Pointer { context.hand_over(size) }
        /// Runs an adapter on a block of words. Gives 1 if that trapped, and else 0.
        Catch(context, adapter: usize, block: usize) -> usize { context.catch(adapter, block) }
        /// Writes as much of the reason of the trap that was just caught as fits, and a NUL: buffer, its size, and
        /// whether to write the whole report. Gives the size that all would take.
        Explain(context, to: Pointer, room: usize, is_whole: bool) -> usize { context.explain(to, room, is_whole) }
        /// Ends the stack allocations made since the mark.
        LeaveFrame(context, mark: usize) -> () { context.leave_frame(mark); Ok(()) }
        /// `lifetime_end`: pointer, and the running call's mark.
        LifetimeEnd(context, local: Pointer, mark: usize) -> () { context.end_local(local, mark) }
        /// `uninit`: pointer, size, alignment.
        Uninit(context, at: Pointer, size: usize, align: usize) -> () { at.uninit(size, align) }
        /// Gives the unset bytes of an aggregate value the value zero: pointer, size.
        Settle(context, at: Pointer, size: usize) -> () { at.settle(size, 1) }
        /// `memcpy`: destination, source, length, and the alignments of the two in the low and high half.
        Memcpy(context, to: Pointer, from: Pointer, len: usize, aligns: usize) -> () where {
            (aligns == 1 << 32 | 1).then(|| to.copy_few_numbers(from, len, false)).flatten()
        } else {
            context.copy(to, from, len, [aligns as u32 as usize, aligns >> 32], false)
        }
        /// C's `memmove`: destination, source, length.
        Memmove(context, to: Pointer, from: Pointer, len: usize) -> () where { to.copy_few_numbers(from, len, true) } else {
            context.copy(to, from, len, [1, 1], true)
        }
        /// `memset`: destination, byte, length, alignment.
        Memset(context, to: Pointer, byte: u8, len: usize, align: usize) -> () { to.fill(byte, len, align) }
        /// Loads an aggregate into the memory of its value: value, source, shape, and the alignment with the
        /// bits that [`Shape`] names.
        LoadAggregate(context, value: Pointer, from: Pointer, shape: &Shape, how: usize) -> () {
            context.load_aggregate(value, from, shape, how)
        }
        /// Stores an aggregate: destination, value, shape, alignment.
        StoreAggregate(context, to: Pointer, value: Pointer, shape: &Shape, align: usize) -> () {
            context.store_aggregate(to, value, shape, align)
        }
        /// `atomic_load` of a pointer: cell, [`Access`].
        LoadAtomically(context, from: Pointer, access: u32) -> Pointer { context.load_atomically(from, Access::decode(access)) }
        /// `atomic_store` of a pointer: cell, value, [`Access`].
        StoreAtomically(context, to: Pointer, value: Pointer, access: u32) -> () {
            context.store_atomically(to, value, Access::decode(access).align as usize)
        }
        /// `atomic_rmw xchg` of a pointer, once its load is checked: cell, value.
        Exchange(context, at: Pointer, value: Pointer) -> Pointer { context.exchange(at, value) }
        /// `atomic_cas` of a pointer, likewise: cell, expected, value.
        CompareExchange(context, at: Pointer, expected: Pointer, value: Pointer) -> Pointer {
            context.compare_exchange(at, expected, value)
        }
        /// C's `malloc`.
        Malloc(context, size: usize) -> Pointer where { context.reuse(size, state::UNSET) } else { Ok(context.malloc(size)) }
        /// C's `calloc`.
        Calloc(context, count: usize, size: usize) -> Pointer { Ok(context.calloc(count, size)) }
        /// C's `aligned_alloc`.
        AlignedAlloc(context, align: usize, size: usize) -> Pointer { Ok(context.aligned_alloc(align, size)) }
        /// C's `realloc`.
        Realloc(context, block: Pointer, size: usize) -> Pointer where {
            (block.address == 0).then(|| context.reuse(size, state::UNSET)).flatten()
        } else {
            context.realloc(block, size)
        }
        /// C's `free`.
        Free(context, block: Pointer) -> () where { context.free_small(block) } else { context.free(block) }
        /// Calls a function of the C library: its row, doubled, plus 1 if unset bytes read as zero; two words for
        /// each argument; the adapter's frame; C's function; and the adapter of its callback.
        Library(context, row: usize, arguments: usize, frame: usize, target: usize, callback: usize) -> Pointer {
            library::call(context, row, arguments, frame, target, callback)
        }
        /// C's `strlen`. It and the next five have the signatures of their imports, and a spare result.
        Strlen(context, text: Pointer) -> Pointer where { short::strlen::<1>(text) } else {
            library::direct::strlen(context, text)
        }
        /// C's `strchr`.
        Strchr(context, text: Pointer, letter: u32) -> Pointer where { short::strchr::<1>(text, letter) } else {
            library::direct::strchr(context, text, letter)
        }
        /// C's `memchr`.
        Memchr(context, bytes: Pointer, byte: u32, len: usize) -> Pointer where { short::memchr::<1>(bytes, byte, len) } else {
            library::direct::memchr(context, bytes, byte, len)
        }
        /// C's `strcmp`.
        Strcmp(context, left: Pointer, right: Pointer) -> Pointer where { short::strcmp::<1>(left, right) } else {
            library::direct::strcmp(context, left, right)
        }
        /// C's `strncmp`.
        Strncmp(context, left: Pointer, right: Pointer, most: usize) -> Pointer where { short::strncmp::<1>(left, right, most) } else {
            library::direct::strncmp(context, left, right, most)
        }
        /// C's `memcmp`.
        Memcmp(context, left: Pointer, right: Pointer, len: usize) -> Pointer where { short::memcmp::<1>(left, right, len) } else {
            library::direct::memcmp(context, left, right, len)
        }
        /// Gives `main`'s `argv` as tracked memory: `argc`, `argv`.
        TrackArguments(context, count: usize, vector: Pointer) -> Pointer { library::track_arguments(context, count, vector) }
        /// Before `setjmp`: the buffer, and a local that ends with the call. Gives the mark for `Land`, and a word
        /// that means nothing.
        PrepareJump(context, buffer: Pointer, witness: Pointer) -> Pointer { library::prepare_jump(context, buffer, witness) }
        /// Each time that `setjmp` returns: the buffer, the result, the mark, the stack pointer.
        Land(context, buffer: Pointer, result: u32, mark: usize, stack: usize) -> () {
            library::land(context, buffer, result, mark, stack)
        }
        /// Each time that `getcontext` or `vfork` returns: the mark of the moment before its call, and the stack pointer.
        Resume(context, mark: usize, stack: usize) -> () { context.resume(mark, stack); Ok(()) }
        /// Keeps a thread's result for `pthread_join`.
        EndThread(context, result: Pointer) -> () { library::end_thread(context, result) }
        /// `regain`: the authority of what lies at an address, or none.
        Regain(context, address: usize) -> Authority { Ok(context.regain(address)) }
        /// The authority of an address that came from C.
        FromC(context, address: usize) -> Authority { Ok(context.authority_from_c(address)) }
    }
    plain {
        /// Loads the context for an entry from C, whose frame is the current one, into its register.
        Attach(Preserving, 0 -> 0) = arch::attach;
        /// Undoes `Attach`, but leaves that register alone.
        Detach(Preserving, 0 -> 0) = arch::detach;
        /// Enters the variadic C function at the context's callee, with the caller's arguments.
        CallVariadic(Plain, 0 -> 0) = arch::call_variadic;
        /// The same, for calls that Cranelift cannot make. The context's operands are the address of the arguments
        /// in memory, their size, their alignment, and whether the result is an `f80`, which then comes as two words.
        CallAligned(Plain, 0 -> 0) = arch::call_aligned;
        /// Puts an `f80` where C expects a result.
        ReturnF80(Plain, 2 -> 0) = x87::push_result;
        /// Sets up an object file, given its [`crate::ImageHeader`].
        Load(Plain, 1 -> 0) = image::load;
        /// Undoes `Load`.
        Unload(Plain, 1 -> 0) = image::unload;
        /// Lists the heap blocks that nothing leads to, and ends the process if there are any. Its operand is unused.
        ReportLeaks(Plain, 1 -> 0) = leaks::report;
        /// Prints an executable's result: [`crate::PrintedKind`], width, low word, high word.
        PrintResult(Plain, 4 -> 1) = printed::print_result;
        /// Unsigned 128-bit division.
        UdivWide(Plain, 4 -> 2) = arithmetic::udiv;
        /// Unsigned 128-bit remainder.
        UremWide(Plain, 4 -> 2) = arithmetic::urem;
        /// Signed 128-bit division.
        SdivWide(Plain, 4 -> 2) = arithmetic::sdiv;
        /// Signed 128-bit remainder.
        SremWide(Plain, 4 -> 2) = arithmetic::srem;
        /// Whether an unsigned 128-bit product overflows.
        UmulOverflows(Plain, 4 -> 1) = arithmetic::umul_overflows;
        /// Whether a signed 128-bit product overflows.
        SmulOverflows(Plain, 4 -> 1) = arithmetic::smul_overflows;
        /// A 128-bit integer, and whether it is signed, to the bits of an `f32`.
        WideToF32(Plain, 3 -> 1) = arithmetic::wide_to_f32;
        /// A 128-bit integer, and whether it is signed, to the bits of an `f64`.
        WideToF64(Plain, 3 -> 1) = arithmetic::wide_to_f64;
        /// The bits of an `f64` that is in range, to a 128-bit integer.
        F64ToWide(Plain, 1 -> 2) = arithmetic::f64_to_wide;
        /// The bits of an `f16` to those of an `f64`.
        F16ToF64(Plain, 1 -> 1) = arithmetic::f16_to_f64;
        /// The bits of an `f64` to those of an `f16`.
        F64ToF16(Plain, 1 -> 1) = arithmetic::f64_to_f16;
        /// The sum of two `f80`, each as its low and high word.
        AddF80(Plain, 4 -> 2) = x87::add;
        /// Their difference.
        SubF80(Plain, 4 -> 2) = x87::subtract;
        /// Their product.
        MulF80(Plain, 4 -> 2) = x87::multiply;
        /// Their quotient.
        DivF80(Plain, 4 -> 2) = x87::divide;
        /// Their remainder.
        RemF80(Plain, 4 -> 2) = x87::remainder;
        /// Their [`crate::relation`].
        CompareF80(Plain, 4 -> 1) = x87::compare;
        /// The bits of an `f64` to an `f80`.
        F64ToF80(Plain, 1 -> 2) = x87::from_f64;
        /// An `f80` to the bits of an `f64`.
        F80ToF64(Plain, 2 -> 1) = x87::to_f64;
        /// An `f80` to the bits of an `f32`.
        F80ToF32(Plain, 2 -> 1) = x87::to_f32;
        /// A 128-bit integer, and whether it is signed, to an `f80`.
        WideToF80(Plain, 3 -> 2) = x87::from_wide;
        /// Whether an `f80` fits an integer type: the float, the bits of the greatest value, whether it is signed.
        F80Fits(Plain, 4 -> 1) = x87::fits;
        /// An `f80` that is in range, to a 128-bit integer.
        F80ToWide(Plain, 2 -> 2) = x87::to_wide;
    }
}

impl Routine {
    /// Whether it never returns.
    pub fn always_traps(self) -> bool {
        matches!(self, Routine::Raise | Routine::InvalidBool | Routine::Refuse | Routine::UseUnset)
    }

    /// Whether it may start or end an allocation, whose site is then [`Context::caller`].
    const fn may_name_site(self) -> bool {
        use Routine::*;
        !matches!(self, Memcpy | Memmove | Memset | Strlen | Strchr | Memchr | Strcmp | Strncmp | Memcmp)
    }
}

impl Context {
    /// Leaves the one result of a routine that preserves every register.
    fn give(&self, result: usize) -> Outcome {
        self.results.set([result, 0, 0]);
        Ok(())
    }
}
