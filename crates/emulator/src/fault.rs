//! Why a launch stopped.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FaultKind {
    /// The code object or the launch is malformed, or they do not fit each other.
    Invalid,
    /// The program uses something that is not modelled. It may well be right.
    Unsupported,
    OutOfBounds,
    /// An undefined value decided an address or a branch.
    Undefined,
    /// A result was used before a wait covered it, or read through a stale cache.
    Unsynchronized,
    /// The program trapped, or did what has no defined meaning.
    Trap,
    /// The launch ran into its step limit or a deadlock.
    Endless,
}

/// The details are boxed to keep the results of the hot paths small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: FaultKind,
    message: String,
    places: Vec<String>,
}

impl Fault {
    #[cold]
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault(Box::new(Details { kind, message: message.into(), places: Vec::new() }))
    }

    pub fn invalid(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Invalid, message)
    }

    pub fn unsupported(what: impl fmt::Display) -> Fault {
        Fault::new(FaultKind::Unsupported, format!("unsupported: {what}"))
    }

    /// Adds a line that says where it happened, innermost first.
    pub fn at(mut self, place: impl Into<String>) -> Fault {
        self.0.places.push(place.into());
        self
    }

    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// What happened, without where.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.places.iter().try_for_each(|place| write!(f, "\n  {place}"))
    }
}

impl std::error::Error for Fault {}
