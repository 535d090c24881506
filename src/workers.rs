//! Runs numbered tasks on threads, and hands their results on in order.
//!
//! Tasks start in order too, which keeps reads sequential and lets a remote store read ahead.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::error::{Error, Result};

struct Queue<T, F> {
    due: usize,
    early: BTreeMap<usize, Result<T>>,
    failure: Option<Error>,
    accept: F,
}

/// Calls `accept` with the result of each task, in order. The error is that of the first task to fail.
pub(crate) fn run<T: Send>(
    threads: usize,
    tasks: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
    accept: impl FnMut(usize, T) + Send,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let queue = Mutex::new(Queue {
        due: 0,
        early: BTreeMap::new(),
        failure: None,
        accept,
    });
    let worker = || {
        loop {
            let task = next.fetch_add(1, Relaxed);
            if task >= tasks {
                return;
            }
            let result = work(task);
            if result.is_err() {
                next.store(tasks, Relaxed);
            }
            let queue = &mut *queue.lock().expect("no worker panics");
            queue.early.insert(task, result);
            while let Some(result) = queue.early.remove(&queue.due) {
                match result {
                    Ok(value) => (queue.accept)(queue.due, value),
                    Err(error) => return queue.failure = Some(error),
                }
                queue.due += 1;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(tasks) {
            // Where the system has no more threads to give, those that started do all the work.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    queue
        .into_inner()
        .expect("no worker panics")
        .failure
        .map_or(Ok(()), Err)
}

/// Maps `items` in parallel.
pub(crate) fn map<I: Sync, T: Send>(
    threads: usize,
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::with_capacity(items.len());
    run(
        threads,
        items.len(),
        |index| work(&items[index]),
        |_, result| results.push(result),
    )?;
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_errors_come_in_task_order() {
        let items: Vec<usize> = (0..5000).collect();
        assert_eq!(map(7, &items, |&n| Ok(n)).unwrap(), items);
        let failing = |&n: &usize| {
            if n >= 1234 {
                Err(Error::invalid(format!("at {n}.")))
            } else {
                Ok(n)
            }
        };
        assert!(
            map(7, &items, failing)
                .unwrap_err()
                .to_string()
                .contains("at 1234.")
        );
    }
}
