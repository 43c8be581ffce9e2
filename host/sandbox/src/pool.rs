//! A blocking semaphore, from which a caller takes any amount of a resource.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
pub struct Pool {
    pub capacity: usize,
    taken: Mutex<usize>,
    released: Condvar,
}

/// Returns its amount to the pool when dropped.
pub struct Allocation<'a> {
    pool: &'a Pool,
    amount: usize,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, taken: Mutex::new(0), released: Condvar::new() }
    }

    /// Waits until `amount` is free and takes it. Returns `None` if the timeout ends first.
    pub fn take(&self, amount: usize, timeout: Duration) -> Option<Allocation<'_>> {
        let deadline = Instant::now() + timeout;
        let mut taken = self.taken.lock();
        while amount > self.capacity - *taken {
            if self.released.wait_until(&mut taken, deadline).timed_out() {
                return None;
            }
        }
        *taken += amount;
        Some(Allocation { pool: self, amount })
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        *self.pool.taken.lock() -= self.amount;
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
        assert!(pool.take(3, Duration::ZERO).is_some());
    }
}
