//! The salsa database, and the log of the queries that it runs.

use std::sync::Arc;

use salsa::{Event, EventKind};

#[salsa::db]
pub trait Db: salsa::Database {}

/// A clone shares the storage, for use on another thread. An edit waits until all clones are dropped.
#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {}

impl Default for Database {
    /// Logs each run of a query at the debug level, if a subscriber wants that.
    fn default() -> Self {
        if tracing::enabled!(tracing::Level::DEBUG) {
            Database::observed(|query| tracing::debug!("running {query}"))
        } else {
            Database { storage: salsa::Storage::new(None) }
        }
    }
}

impl Database {
    /// Calls `observer` before each run of a query, with a text such as `body(Id(400))`.
    pub fn observed(observer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let hook = move |event: Event| {
            if let EventKind::WillExecute { database_key } = event.kind {
                observer(&format!("{database_key:?}"));
            }
        };
        Database { storage: salsa::Storage::new(Some(Box::new(hook))) }
    }

    /// A database, and a function that returns the queries run since it was last called.
    pub fn recording() -> (Self, impl Fn() -> Vec<String>) {
        let log = Arc::new(std::sync::Mutex::new(Vec::new()));
        let writer = Arc::clone(&log);
        let db = Database::observed(move |query| writer.lock().expect("no panic").push(query.to_owned()));
        (db, move || std::mem::take(&mut *log.lock().expect("no panic")))
    }
}
