//! Types.

use std::fmt::{self, Display, Formatter};

use wavec_ir_syntax::quote_name;

use crate::ir::{Compound, Type};
use crate::spelling::Keyword;

pub(super) fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The members of a struct type or constant, in their brackets.
pub(super) fn braced(members: &str, packed: bool) -> String {
    let braced = if members.is_empty() { "{}".to_owned() } else { format!("{{ {members} }}") };
    if packed { format!("<{braced}>") } else { braced }
}

pub(super) fn function_type(ret: Type, params: &[Type], variadic: bool) -> String {
    format!("{ret} ({})", list(params.iter().map(Type::to_string).chain(variadic.then(|| "...".to_owned()))))
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Type::Void => f.write_str("void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(float) => f.write_str(float.keyword()),
            Type::Ptr(0) => f.write_str("ptr"),
            Type::Ptr(space) => write!(f, "ptr addrspace({space})"),
            Type::Vector(element, len) => write!(f, "<{len} x {}>", Type::from(element)),
            Type::Label => f.write_str("label"),
            Type::Token => f.write_str("token"),
            Type::Metadata => f.write_str("metadata"),
            Type::Compound(compound) => match compound.get() {
                Compound::Array { element, len, .. } => write!(f, "[{len} x {element}]"),
                Compound::Struct { name: Some(name), .. } => write!(f, "%{}", quote_name(name)),
                Compound::Struct { fields, packed, .. } => f.write_str(&braced(&list(fields), *packed)),
                Compound::Function { ret, params, variadic } => {
                    f.write_str(&function_type(*ret, params, *variadic))
                }
                Compound::ScalableVector(element, len) => {
                    write!(f, "<vscale x {len} x {}>", Type::from(*element))
                }
                Compound::Opaque(spelling) => f.write_str(spelling),
            },
        }
    }
}
