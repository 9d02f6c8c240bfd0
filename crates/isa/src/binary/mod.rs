//! Instructions as bytes. The encoder and the decoder share the field positions in `layout`.

mod check;
mod decode;
mod decode_memory;
mod dual;
mod encode;
mod encode_memory;
mod layout;
pub(crate) mod operand;
mod scaled;

pub use check::check;
pub use decode::{DecodeError, Decoded, decode, matrix_format_dwords};
pub(crate) use dual::dual_mnemonic;
pub use dual::{can_pair, can_pair_long, dual_roles, encode_dual};
pub use encode::{EncodeError, encode, encode_all, encoded_size, is_dpp_control, is_short};
pub(crate) use layout::{Field, Fields};
pub use operand::{fits_literal, is_inline_constant};
