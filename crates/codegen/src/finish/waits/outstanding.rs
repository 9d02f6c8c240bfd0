//! The operations that may still be in flight at a point of the program.

use wavec_isa::{Counter, Target, Wait};

use super::events::Events;
use crate::finish::flow::State;
use crate::finish::registers::{RegisterSet, Span};

/// Registers that an operation holds.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub span: Span,
    pub counter: Counter,
    /// The operation writes them, rather than only reading them.
    pub is_result: bool,
    /// The fewest operations that any path has put on the counter since.
    younger: u8,
}

impl Held {
    fn is_same(&self, other: &Held) -> bool {
        (self.span, self.counter, self.is_result) == (other.span, other.counter, other.is_result)
    }
}

#[derive(Clone, Default)]
pub struct Outstanding {
    held: Vec<Held>,
    /// The registers in `held`, to pass over most instructions quickly.
    registers: RegisterSet,
    events: [Events; Counter::COUNT],
}

impl State for Outstanding {
    fn merge(&mut self, other: &Outstanding) -> bool {
        let mut has_changed = false;
        for (events, &more) in self.events.iter_mut().zip(&other.events) {
            has_changed |= !events.contains(more);
            *events |= more;
        }
        for held in &other.held {
            has_changed |= self.hold(*held);
        }
        has_changed
    }
}

impl Outstanding {
    #[inline]
    pub fn events(&self, counter: Counter) -> Events {
        self.events[counter as usize]
    }

    /// Notes operations that may or may not be on the counter, so that no wait relies on them.
    pub fn suspect(&mut self, counter: Counter, events: Events) {
        self.events[counter as usize] |= events;
    }

    pub fn raise(&mut self, counter: Counter, events: Events) {
        self.suspect(counter, events);
        for held in self.held.iter_mut().filter(|held| held.counter == counter) {
            held.younger = held.younger.saturating_add(1);
        }
    }

    /// Makes the operation that was raised last hold these registers.
    pub fn hold_latest(&mut self, counter: Counter, spans: &[Span], is_result: bool) {
        for &span in spans.iter().filter(|span| !span.is_empty()) {
            self.hold(Held { span, counter, is_result, younger: 0 });
        }
    }

    fn hold(&mut self, new: Held) -> bool {
        if self.registers.overlaps(new.span)
            && let Some(known) = self.held.iter_mut().find(|known| known.is_same(&new))
        {
            let is_younger = new.younger < known.younger;
            known.younger = known.younger.min(new.younger);
            return is_younger;
        }
        self.registers.insert(new.span);
        self.held.push(new);
        true
    }

    #[inline]
    pub fn holds_nothing(&self) -> bool {
        self.held.is_empty()
    }

    #[inline]
    pub fn holds_any(&self, spans: &[Span]) -> bool {
        self.registers.overlaps_any(spans)
    }

    /// Tightens `wait` until it frees the registers that `matters` picks.
    pub fn require(&self, target: Target, wait: &mut Wait, matters: impl Fn(&Held) -> bool) {
        let has_flat = (self.events(Counter::Load) | self.events(Counter::Ds)).contains(Events::FLAT);
        for held in self.held.iter().filter(|held| matters(held)) {
            let is_unordered = self.events(held.counter).is_out_of_order()
                || has_flat && matches!(held.counter, Counter::Load | Counter::Ds);
            // The largest count would mean not to wait at all.
            let most = held.counter.max(target).saturating_sub(1);
            wait.require(held.counter, if is_unordered { 0 } else { held.younger.min(most) });
        }
    }

    /// Tightens `wait` to drain the counter, if anything may be on it.
    pub fn require_empty(&self, wait: &mut Wait, counter: Counter) {
        if !self.events(counter).is_empty() {
            wait.require(counter, 0);
        }
    }

    /// The count of translations that is implied by waiting this much for data.
    pub fn translations_left(&self, wait: &Wait) -> Option<u8> {
        match self.events(Counter::X) {
            Events::SCALAR => wait.get(Counter::Km).filter(|&count| count == 0),
            Events::VECTOR if self.events(Counter::Store).is_empty() => wait.get(Counter::Load),
            _ => None,
        }
    }

    pub fn apply(&mut self, mut wait: Wait) {
        if let Some(count) = self.translations_left(&wait) {
            wait.require(Counter::X, count);
        }
        for (counter, count) in wait.iter() {
            if count == 0 {
                self.events[counter as usize] = Events::empty();
            } else if self.events(counter).is_out_of_order() {
                wait.clear(counter);
            }
        }
        self.held.retain(|held| wait.get(held.counter).is_none_or(|count| held.younger < count));
        self.registers = RegisterSet::default();
        self.held.iter().for_each(|held| self.registers.insert(held.span));
    }
}
