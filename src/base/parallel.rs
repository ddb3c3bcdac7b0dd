//! Shares work on many files among threads, since most of its time goes to the kernel, a file at a time.

use std::thread;

const MOST_THREADS: usize = 8;
/// Fewer items than this are not worth a thread.
const FEWEST_SHARED: usize = 8;

/// The results are in the order of the items.
pub fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() < FEWEST_SHARED {
        return items.iter().map(work).collect();
    }
    let share = items.len().div_ceil(thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> =
            items.chunks(share).map(|own| scope.spawn(move || own.iter().map(work).collect::<Vec<U>>())).collect();
        threads.into_iter().flat_map(joined).collect()
    })
}

/// A thread's result. Its panic goes on in this one.
pub fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
