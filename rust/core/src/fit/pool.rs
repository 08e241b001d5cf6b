//! Many fits on one pool of threads, each fit on one of them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::{Config, Fitted, Problem, fit};
use crate::workers::Workers;
use crate::{Error, Result};

/// A problem's ticket, and its model or its error.
pub type Outcome = (usize, Result<Fitted>);

/// Threads that fit the problems given to them. Dropping it stops those that are unfinished.
pub struct Pool {
    threads: ThreadPool,
    stopped: Arc<AtomicBool>,
    sender: Sender<Outcome>,
    outcomes: Mutex<Receiver<Outcome>>,
}

impl Pool {
    /// Starts the threads.
    pub fn new(threads: usize) -> Result<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(threads).build();
        let threads = threads.map_err(|error| Error::Invalid(error.to_string()))?;
        let (sender, outcomes) = channel();
        Ok(Self { threads, stopped: Arc::default(), sender, outcomes: Mutex::new(outcomes) })
    }

    /// Queues a problem, and returns at once.
    pub fn submit(&self, ticket: usize, problem: Problem<'static>, config: Config) {
        let (stopped, sender) = (self.stopped.clone(), self.sender.clone());
        self.threads.spawn_fifo(move || {
            let should_stop = || stopped.load(Ordering::Relaxed);
            // One problem's panic must not take the others' models with it.
            let result = catch_unwind(AssertUnwindSafe(|| {
                fit(problem, &config, Workers::new(1, &should_stop))
            }));
            let result = result
                .unwrap_or_else(|_| Err(Error::Invalid("the fit failed unexpectedly".into())));
            sender.send((ticket, result)).ok();
        });
    }

    /// The outcomes that are ready, after waiting up to `patience` for the first.
    pub fn finished(&self, patience: Duration) -> Vec<Outcome> {
        let Ok(outcomes) = self.outcomes.lock() else { return Vec::new() };
        outcomes.recv_timeout(patience).into_iter().chain(outcomes.try_iter()).collect()
    }

    /// Tells the fits that are running or queued to give up.
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.stop();
    }
}
