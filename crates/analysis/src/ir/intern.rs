//! Process-wide interning, so that passes can build and compare types without a database.
//!
//! Handles are numbered in the order that threads happen to intern them. They have no `Ord`, and
//! output must never depend on the iteration order of a map keyed by them.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Growing hashes every value again, so a table starts with room for a small module.
const FIRST_ROOM: usize = 100;

pub struct InternTable<T: ?Sized + 'static> {
    values: boxcar::Vec<&'static T>,
    ids: RwLock<FxHashMap<&'static T, NonZeroU32>>,
}

impl<T: ?Sized> InternTable<T> {
    pub(crate) const fn empty() -> Self {
        Self { values: boxcar::Vec::new(), ids: RwLock::new(FxHashMap::with_hasher(FxBuildHasher)) }
    }
}

pub trait Internable: Eq + Hash + Sync + 'static {
    fn table() -> &'static InternTable<Self>;
}

macro_rules! internable {
    ($($type:ty),+) => {$(
        impl $crate::ir::Internable for $type {
            fn table() -> &'static $crate::ir::InternTable<Self> {
                static TABLE: $crate::ir::InternTable<$type> = $crate::ir::InternTable::empty();
                &TABLE
            }
        }
    )+};
}
pub(crate) use internable;

internable!(str, [u8]);

/// A four-byte handle that is equal to another exactly when their contents are.
pub struct Interned<T: ?Sized>(NonZeroU32, PhantomData<fn(&T)>);

/// A name, without its sigil, quotes or escapes.
pub type Symbol = Interned<str>;

impl<T: Internable + ?Sized> Interned<T> {
    pub fn new(value: impl Borrow<T> + Into<Box<T>>) -> Self {
        Self::find(value.borrow()).unwrap_or_else(|| Self::insert(value.into()))
    }

    /// The handle of `value`, if it has one already.
    pub fn find(value: &T) -> Option<Self> {
        let ids = T::table().ids.read().unwrap_or_else(PoisonError::into_inner);
        ids.get(value).map(|&id| Self(id, PhantomData))
    }

    fn insert(value: Box<T>) -> Self {
        let table = T::table();
        let mut ids = table.ids.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(&*value) {
            return Self(id, PhantomData);
        }
        let value: &'static T = Box::leak(value);
        let id = NonZeroU32::MIN.saturating_add(table.values.push(value) as u32);
        if ids.is_empty() {
            ids.reserve(FIRST_ROOM);
        }
        ids.insert(value, id);
        Self(id, PhantomData)
    }

    #[inline]
    pub fn get(self) -> &'static T {
        T::table().values[self.0.get() as usize - 1]
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Symbol {
        Symbol::find(text).unwrap_or_else(|| Symbol::insert(text.into()))
    }
}

impl From<&[u8]> for Interned<[u8]> {
    fn from(bytes: &[u8]) -> Self {
        Self::find(bytes).unwrap_or_else(|| Self::insert(bytes.into()))
    }
}

impl<T: Internable + Default> Default for Interned<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Internable + ?Sized> Deref for Interned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get()
    }
}

impl<T: ?Sized> Clone for Interned<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Interned<T> {}

impl<T: ?Sized> PartialEq for Interned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: ?Sized> Eq for Interned<T> {}

impl<T: ?Sized> Hash for Interned<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T: Internable + fmt::Debug + ?Sized> fmt::Debug for Interned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.get())
    }
}
