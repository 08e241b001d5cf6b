//! Threads that live for one call and can be told to stop.
//!
//! There is no pool: a forked child would inherit it without its threads, and hang.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use crate::simd::Isa;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The threads and instructions that a kernel may use, and how it learns that it should stop.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// The widest available, unless a test or a benchmark sets another.
    pub isa: Isa,
    threads: usize,
    should_stop: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Workers<'a> {
    /// `should_stop` is called often, from any thread, and regularly from the calling one.
    pub fn new(threads: usize, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { isa: Isa::best(), threads: threads.max(1), should_stop }
    }

    /// Workers that nothing interrupts.
    pub fn uninterrupted(threads: usize) -> Self {
        Self::new(threads, &|| false)
    }

    /// The same workers on another instruction set.
    pub fn on(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// The same workers, or one alone where `operations` would not pay for starting threads.
    pub fn for_work(self, operations: usize) -> Self {
        if operations < 200_000 { Self { threads: 1, ..self } } else { self }
    }

    /// The workers that each of some `tasks` may use, while those run side by side.
    pub fn within(self, tasks: usize) -> Self {
        Self { threads: (self.threads / tasks).max(1), ..self }
    }

    /// Fails once the caller wants the work stopped. Long loops call this.
    pub fn check(&self) -> Result<()> {
        if (self.should_stop)() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Applies `task` to each item. Results keep the items' order on any number of threads.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> T + Sync,
    ) -> Result<Vec<T>> {
        if self.threads == 1 {
            return items.into_iter().map(|item| self.check().map(|()| task(item))).collect();
        }
        let items: Vec<I> = items.into_iter().collect();
        let helpers = self.threads.min(items.len()).saturating_sub(1);
        let queue = Mutex::new(items.into_iter().enumerate());
        let next = || queue.lock().expect("taking an item cannot panic").next();
        let drain = || {
            std::iter::from_fn(next)
                .map(|(index, item)| self.check().map(|()| (index, task(item))))
                .collect::<Result<Vec<_>>>()
        };
        let mut results = thread::scope(|scope| {
            let (alive, all_done) = channel::<()>();
            let spawn = |alive| {
                scope.spawn(move || {
                    let _until_done = alive;
                    drain()
                })
            };
            let handles: Vec<_> = std::iter::repeat_n(alive, helpers).map(spawn).collect();
            let mut results = drain()?;
            // Only the calling thread can see a signal, so it keeps asking while it waits.
            while all_done.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                self.check()?;
            }
            for handle in handles {
                results.extend(handle.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            }
            Ok(results)
        })?;
        results.sort_unstable_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        let squares: Vec<usize> = (0..100).map(|i| i * i).collect();
        for threads in [1, 2, 7, 200] {
            assert_eq!(Workers::uninterrupted(threads).map(0..100, |i| i * i), Ok(squares.clone()));
        }
    }

    #[test]
    fn a_stop_request_ends_the_work_early() {
        for threads in [1, 3] {
            let done = AtomicUsize::new(0);
            let should_stop = || done.load(Ordering::Relaxed) >= 10;
            let result = Workers::new(threads, &should_stop)
                .map(0..1000, |_| done.fetch_add(1, Ordering::Relaxed));
            assert_eq!(result, Err(Error::Interrupted));
            assert!(done.into_inner() < 20);
        }
    }
}
