//! Why a function could not be compiled, and what the passes have to say about one that was.

use wavec_analysis::ir::Origin;

/// A construct that cannot be compiled correctly. The message names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// `None` blames the function's header.
    pub origin: Option<Origin>,
}

impl Error {
    pub fn new(message: impl Into<String>, origin: Option<Origin>) -> Error {
        Error { message: message.into(), origin }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that a kernel's author would want to know, such as why a loop was not unrolled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub message: String,
    pub origin: Option<Origin>,
}
