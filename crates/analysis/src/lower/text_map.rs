//! A map whose keys are pieces of an item's text.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavec_ir_syntax::{Node, ShortText};

/// Short keys, which are most, are found without reading the text again.
pub(super) struct TextMap<'a, V> {
    short: FxHashMap<ShortText, V>,
    long: FxHashMap<Cow<'a, str>, V>,
}

/// Growing costs more than the first few entries.
const FIRST_ROOM: usize = 14;

pub(super) trait Key<'a>: Copy {
    fn short(self) -> Option<ShortText>;
    fn text(self) -> Cow<'a, str>;
}

/// A node stands for all its text.
impl<'a> Key<'a> for Node<'a> {
    #[inline(always)]
    fn short(self) -> Option<ShortText> {
        self.short_text()
    }

    fn text(self) -> Cow<'a, str> {
        Node::text(self).into()
    }
}

/// The name in a token, however it is written.
#[derive(Clone, Copy)]
pub(super) struct NameIn<'a>(pub Node<'a>);

impl<'a> Key<'a> for NameIn<'a> {
    #[inline(always)]
    fn short(self) -> Option<ShortText> {
        self.0.short_name()
    }

    fn text(self) -> Cow<'a, str> {
        self.0.name()
    }
}

impl<V> Default for TextMap<'_, V> {
    fn default() -> Self {
        TextMap { short: FxHashMap::default(), long: FxHashMap::default() }
    }
}

impl<'a, V: Copy> TextMap<'a, V> {
    #[inline(always)]
    pub fn get(&self, key: impl Key<'a>) -> Option<V> {
        match key.short() {
            Some(short) => self.short.get(&short).copied(),
            None => self.get_long(key),
        }
    }

    #[inline(never)]
    fn get_long(&self, key: impl Key<'a>) -> Option<V> {
        self.long.get(&*key.text()).copied()
    }

    /// Returns the first value that the key was given.
    #[inline]
    pub fn insert(&mut self, key: impl Key<'a>, value: V) -> V {
        #[inline(always)]
        fn insert<K: Eq + std::hash::Hash, V: Copy>(map: &mut FxHashMap<K, V>, key: K, value: V) -> V {
            if map.is_empty() {
                map.reserve(FIRST_ROOM);
            }
            *map.entry(key).or_insert(value)
        }
        match key.short() {
            Some(short) => insert(&mut self.short, short, value),
            None => insert(&mut self.long, key.text(), value),
        }
    }

    /// Once the first room is used up, grows in one step to hold `total` short keys.
    #[inline]
    pub fn expect(&mut self, total: usize) {
        if self.short.len() == FIRST_ROOM {
            self.short.reserve(total.saturating_sub(FIRST_ROOM));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (String, V)> {
        let short = self.short.iter().map(|(&key, &value)| (key.into(), value));
        short.chain(self.long.iter().map(|(key, &value)| (key.to_string(), value)))
    }
}
