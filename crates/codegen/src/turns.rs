//! Lets several functions take turns on one thread, so that they pass through each stage together.
//!
//! The compiler's code is larger than a core's caches and branch tables. A small function that goes through all
//! stages alone finds each of them cold.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// Ends the caller's turn.
pub async fn give_way() {
    let mut has_waited = false;
    poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }).await
}

/// Runs a job for one turn, and returns its result if that was the last.
pub fn take_turn<T>(job: Pin<&mut impl Future<Output = T>>) -> Option<T> {
    match job.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    }
}

pub fn run_alone<T>(job: impl Future<Output = T>) -> T {
    let mut job = pin!(job);
    loop {
        if let Some(result) = take_turn(job.as_mut()) {
            return result;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_turn_lasts_until_the_job_gives_way() {
        let log = RefCell::new(String::new());
        let job = async |stages: &str| {
            for stage in stages.chars() {
                log.borrow_mut().push(stage);
                give_way().await;
            }
            stages.len()
        };
        let (mut first, mut second) = (pin!(job("abc")), pin!(job("X")));
        assert_eq!((take_turn(first.as_mut()), take_turn(second.as_mut())), (None, None));
        assert_eq!((take_turn(first.as_mut()), take_turn(second.as_mut())), (None, Some(1)));
        assert_eq!(run_alone(first), 3);
        assert_eq!(*log.borrow(), "aXbc");
    }
}
