//! Nodes by time, the earliest first and, among equals, the lowest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Each entry is one number, which compares without a branch.
#[derive(Default)]
pub struct Queue(BinaryHeap<Reverse<u64>>);

impl Queue {
    #[inline]
    pub fn push(&mut self, time: u32, node: u32) {
        self.0.push(Reverse(u64::from(time) << 32 | u64::from(node)));
    }

    #[inline]
    pub fn earliest(&self) -> Option<u32> {
        self.0.peek().map(|entry| (entry.0 >> 32) as u32)
    }

    #[inline]
    pub fn pop(&mut self) -> Option<u32> {
        self.0.pop().map(|entry| entry.0 as u32)
    }
}
