//! Runs numbered tasks on threads, and hands their results on in order.
//!
//! Tasks start in order too, which keeps reads sequential and lets a remote store read ahead.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::error::{Error, Result};

/// Calls `work` for each task number on up to `threads` threads, and `accept` with each result,
/// in the order of the numbers. The error is that of the first task in that order to fail.
pub(crate) fn run<T: Send>(
    threads: usize,
    tasks: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
    accept: impl FnMut(usize, T) + Send,
) -> Result<()> {
    let next_task = AtomicUsize::new(0);
    let queue = Mutex::new(Queue {
        due: 0,
        early: BTreeMap::new(),
        failure: None,
        accept,
    });
    let worker = || {
        loop {
            let task = next_task.fetch_add(1, Relaxed);
            if task >= tasks {
                return;
            }
            let result = work(task);
            if result.is_err() {
                // No further task starts.
                next_task.store(tasks, Relaxed);
            }
            queue
                .lock()
                .expect("no worker panics")
                .hand_in(task, result);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(tasks) {
            // Where the system has no more threads to give, those that started do all the work.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    match queue.into_inner().expect("no worker panics").failure {
        Some(error) => Err(error),
        None => Ok(()),
    }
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

/// Puts results back in the order of their tasks.
struct Queue<T, F> {
    /// The task whose result is to be accepted next. After a failure it stays at that task.
    due: usize,
    /// Results that wait for an earlier task to finish.
    early: BTreeMap<usize, Result<T>>,
    failure: Option<Error>,
    accept: F,
}

impl<T, F: FnMut(usize, T)> Queue<T, F> {
    fn hand_in(&mut self, task: usize, result: Result<T>) {
        self.early.insert(task, result);
        while let Some(result) = self.early.remove(&self.due) {
            match result {
                Ok(value) => (self.accept)(self.due, value),
                Err(error) => {
                    self.failure = Some(error);
                    return;
                }
            }
            self.due += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_task_order() {
        let items: Vec<usize> = (0..5000).collect();
        assert_eq!(map(7, &items, |&item| Ok(item)).unwrap(), items);
    }

    #[test]
    fn the_error_is_that_of_the_first_task_to_fail() {
        let items: Vec<usize> = (0..5000).collect();
        let failing = |&item: &usize| match item {
            ..1234 => Ok(item),
            _ => Err(Error::invalid(format!("at {item}."))),
        };
        let error = map(7, &items, failing).unwrap_err();
        assert!(error.to_string().contains("at 1234."));
    }
}
