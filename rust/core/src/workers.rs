//! Threads that live for one call and can be told to stop.
//!
//! No pool outlives a call: a forked child would inherit it without its threads, and hang.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rayon_core::{ThreadPoolBuilder, join};

use crate::simd::Isa;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Fewer operations than this do not pay for waking a thread.
const LEAST_SHARED: usize = 50_000;

/// The threads and instructions that a kernel may use, and how it learns that it should stop.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// The widest available, unless a test or a benchmark sets another.
    pub isa: Isa,
    threads: usize,
    should_stop: &'a (dyn Fn() -> bool + Sync),
}

/// Runs `kernel` on `threads` threads. `should_stop` is called often, and only from this one.
pub fn with_threads<T: Send>(
    threads: usize,
    should_stop: &(dyn Fn() -> bool + Sync),
    kernel: impl FnOnce(Workers) -> Result<T> + Send,
) -> Result<T> {
    let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build().ok());
    let Some(pool) = pool.flatten() else { return kernel(Workers::new(1, should_stop)) };
    let (stopped, (sender, results)) = (&AtomicBool::new(false), channel());
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let result = kernel(Workers::new(threads, &|| stopped.load(Ordering::Relaxed)));
            sender.send(result).expect("the caller waits");
        });
        loop {
            match results.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {
                    stopped.fetch_or(should_stop(), Ordering::Relaxed)
                }
                // The kernel panicked, which the scope goes on to do here.
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
            };
        }
    })
}

impl<'a> Workers<'a> {
    /// Workers on the current pool. `should_stop` is called often, from any of its threads.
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

    /// The same workers, or one alone for few `operations`.
    pub fn for_work(self, operations: usize) -> Self {
        if operations < LEAST_SHARED { Self { threads: 1, ..self } } else { self }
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
        self.by_halves(items.into_iter().collect(), &task)
    }

    /// An idle thread takes over a half that has not been started.
    fn by_halves<I: Send, T: Send>(
        &self,
        mut items: Vec<I>,
        task: &(impl Fn(I) -> T + Sync),
    ) -> Result<Vec<T>> {
        if items.len() <= 1 {
            return self.check().map(|()| items.into_iter().map(task).collect());
        }
        let later = items.split_off(items.len() / 2);
        let (first, second) = join(|| self.by_halves(items, task), || self.by_halves(later, task));
        let mut results = first?;
        results.extend(second?);
        Ok(results)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        let squares: Vec<usize> = (0..100).map(|i| i * i).collect();
        for threads in [1, 2, 7, 200] {
            let results =
                with_threads(threads, &|| false, |workers| workers.map(0..100, |i| i * i));
            assert_eq!(results, Ok(squares.clone()));
        }
    }

    #[test]
    fn a_stop_request_ends_the_work_early() {
        for threads in [1, 3] {
            let done = AtomicUsize::new(0);
            let should_stop = || done.load(Ordering::Relaxed) >= 10;
            let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let result = pool.install(|| {
                Workers::new(threads, &should_stop)
                    .map(0..1000, |_| done.fetch_add(1, Ordering::Relaxed))
            });
            assert_eq!(result, Err(Error::Interrupted));
            assert!(done.into_inner() < 20);
        }
    }

    #[test]
    fn the_callers_stop_request_reaches_the_pool() {
        let task = |_| std::thread::sleep(Duration::from_millis(1));
        let result = with_threads(3, &|| true, |workers| workers.map(0..100_000, task));
        assert_eq!(result, Err(Error::Interrupted));
    }
}
