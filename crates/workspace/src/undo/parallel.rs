//! Spreads a walk's work over the machine's cores.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

const MAX_THREADS: usize = 8;

/// The result of `work` for each item, in no order, from at most `threads` threads.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let share = || {
        let items = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
        items.map(&work).collect::<io::Result<Vec<_>>>()
    };
    if threads < 2 {
        return share();
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let helpers: Vec<_> = (1..threads.min(cores).min(MAX_THREADS)).filter_map(spawn).collect();
        let mut results = share()?;
        for helper in helpers {
            results.extend(helper.join().map_err(|_| io::Error::other("a scan failed"))??);
        }
        Ok(results)
    })
}
