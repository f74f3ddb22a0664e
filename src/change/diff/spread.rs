//! Sharing the work on a patch's files among the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The items that make one more thread worth its start.
const ITEMS_PER_THREAD: usize = 4;
const MOST_THREADS: usize = 8;

/// What `work` gives for each item, in the items' order.
pub fn spread<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let threads = match items.len() / ITEMS_PER_THREAD {
        0 | 1 => return items.iter().map(work).collect(),
        wanted => thread::available_parallelism().map_or(1, usize::from).min(wanted),
    };
    let next = AtomicUsize::new(0);
    let claim = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        items.get(index).map(|item| (index, work(item)))
    };
    let share = || std::iter::from_fn(claim).collect::<Vec<(usize, R)>>();
    let mut done = thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let others: Vec<_> = (1..threads.min(MOST_THREADS)).filter_map(start).collect();
        let mut done = share();
        for other in others {
            done.extend(other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_items() {
        for count in [0, 1, 10_000] {
            let items: Vec<usize> = (0..count).collect();
            assert_eq!(spread(&items, |item| *item), items);
        }
    }
}
