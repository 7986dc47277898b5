//! Ends running calls from outside: when their time is up, or when they are cancelled.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use backend::jit::Interrupt;
use parking_lot::{Condvar, Mutex};
use runtime::trap::Cause;

/// What one call polls, on either engine.
#[derive(Default)]
pub struct Flag {
    pub native: Interrupt,
    pub interpreted: AtomicU8,
}

impl Flag {
    fn raise(&self, cause: Cause) {
        self.native.raise(cause);
        let code = if cause == Cause::Cancelled { interpreter::CANCELLED } else { interpreter::TIMED_OUT };
        self.interpreted.store(code, Ordering::Relaxed);
    }
}

/// Cancels, from any thread, the calls of the programs that were compiled with it. Clones share one state.
#[derive(Clone, Default)]
pub struct CancelHandle(Arc<Mutex<Cancellation>>);

#[derive(Default)]
struct Cancellation {
    cancelled: bool,
    running: Vec<Arc<Flag>>,
}

impl CancelHandle {
    /// A handle that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes running calls trap, and later ones too until [`Self::resume`], so that none slips through.
    pub fn cancel(&self) {
        let mut state = self.0.lock();
        state.cancelled = true;
        state.running.iter().for_each(|flag| flag.raise(Cause::Cancelled));
    }

    /// Lets new calls run again.
    pub fn resume(&self) {
        self.0.lock().cancelled = false;
    }

    /// Whether calls are being cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.lock().cancelled
    }
}

impl fmt::Debug for CancelHandle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("CancelHandle").field("cancelled", &self.is_cancelled()).finish()
    }
}

/// What may end a program's calls.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    pub timeout: Option<Duration>,
    pub cancel: Option<CancelHandle>,
}

impl Watch {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.timeout.is_some() || self.cancel.is_some()
    }

    /// Watches one call until the result is dropped, if anything may end it.
    #[inline]
    pub fn begin(&self) -> Option<Box<Watched<'_>>> {
        self.is_active().then(|| Box::new(self.register()))
    }

    fn register(&self) -> Watched<'_> {
        let flag = Arc::new(Flag::default());
        if let Some(CancelHandle(state)) = &self.cancel {
            let mut state = state.lock();
            if state.cancelled {
                flag.raise(Cause::Cancelled);
            }
            state.running.push(flag.clone());
        }
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let alarm = deadline.map(|deadline| CLOCK.set(deadline, &flag));
        Watched { flag, cancel: self.cancel.as_ref(), alarm }
    }
}

pub struct Watched<'a> {
    pub flag: Arc<Flag>,
    cancel: Option<&'a CancelHandle>,
    alarm: Option<Alarm>,
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        if let Some(CancelHandle(state)) = self.cancel {
            state.lock().running.retain(|flag| !Arc::ptr_eq(flag, &self.flag));
        }
        if let Some(alarm) = &self.alarm {
            CLOCK.state.lock().alarms.remove(alarm);
        }
    }
}

/// A deadline, and the address of its flag to tell equal deadlines apart.
type Alarm = (Instant, usize);

/// The deadlines of all running calls. One thread, started by the first of them, sleeps until the next.
struct Clock {
    state: Mutex<ClockState>,
    earlier: Condvar,
    started: Once,
}

struct ClockState {
    alarms: BTreeMap<Alarm, Arc<Flag>>,
    /// When the thread wakes by itself. Most calls end before that, and so never wake it.
    wakes_at: Option<Instant>,
}

static CLOCK: Clock = Clock {
    state: Mutex::new(ClockState { alarms: BTreeMap::new(), wakes_at: None }),
    earlier: Condvar::new(),
    started: Once::new(),
};

impl Clock {
    fn set(&'static self, deadline: Instant, flag: &Arc<Flag>) -> Alarm {
        self.started.call_once(|| drop(thread::spawn(|| self.run())));
        let alarm = (deadline, Arc::as_ptr(flag).addr());
        let mut state = self.state.lock();
        state.alarms.insert(alarm, flag.clone());
        if state.wakes_at.is_none_or(|planned| deadline < planned) {
            state.wakes_at = Some(deadline);
            self.earlier.notify_one();
        }
        alarm
    }

    fn run(&self) {
        let mut state = self.state.lock();
        loop {
            let now = Instant::now();
            while let Some(due) = state.alarms.first_entry().filter(|first| first.key().0 <= now) {
                due.remove().raise(Cause::TimeLimit);
            }
            let next = state.alarms.keys().next().map(|&(deadline, _)| deadline);
            state.wakes_at = state.wakes_at.filter(|&planned| planned > now).or(next);
            match state.wakes_at {
                Some(deadline) => _ = self.earlier.wait_until(&mut state, deadline),
                None => self.earlier.wait(&mut state),
            }
        }
    }
}
