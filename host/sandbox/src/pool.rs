//! A blocking semaphore, from which a caller takes any amount of a resource.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
pub struct Pool {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Debug)]
struct State {
    capacity: usize,
    taken: usize,
}

/// Returns its amount to the pool when dropped.
pub struct Allocation<'a> {
    pool: &'a Pool,
    pub amount: usize,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { state: Mutex::new(State { capacity, taken: 0 }), released: Condvar::new() }
    }

    pub fn capacity(&self) -> usize {
        self.state.lock().capacity
    }

    /// Waits until `amount` is free and takes it. If the pool is smaller than that, this takes all of the pool. Returns
    /// `None` if the timeout ends first.
    pub fn take(&self, amount: usize, timeout: Duration) -> Option<Allocation<'_>> {
        let deadline = Instant::now() + timeout;
        let mut state = self.state.lock();
        while amount.min(state.capacity) > state.capacity.saturating_sub(state.taken) {
            if self.released.wait_until(&mut state, deadline).timed_out() {
                return None;
            }
        }
        let amount = amount.min(state.capacity);
        state.taken += amount;
        Some(Allocation { pool: self, amount })
    }

    /// Makes the pool smaller, unless that would leave less than `least`. Returns true if it did.
    pub fn shrink(&self, amount: usize, least: usize) -> bool {
        let mut state = self.state.lock();
        let is_possible = state.capacity >= amount + least;
        if is_possible {
            state.capacity -= amount;
        }
        is_possible
    }

    /// Undoes [`Self::shrink`].
    pub fn grow(&self, amount: usize) {
        self.state.lock().capacity += amount;
        self.released.notify_all();
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        self.pool.state.lock().taken -= self.amount;
        self.pool.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_never_exceed_the_capacity() {
        let pool = Pool::new(3);
        let first = pool.take(2, Duration::ZERO);
        assert!(first.is_some());
        assert!(pool.take(2, Duration::ZERO).is_none());
        drop(first);
        assert_eq!(pool.take(5, Duration::ZERO).map(|allocation| allocation.amount), Some(3));
    }
}
