//! Checks a function type against an intrinsic's pattern, and mangles overloaded names.
//!
//! A pattern lists types. Each is a mangled type, an overload (`any`, `anyint`, `anyfloat`,
//! `anyvector`, `anyptr`), or derived from overload N: `same:N`, `element:N`, `shape:N:scalar`,
//! `part:N:divisor` or `pointers:N`. The last is part of the mangled name too.

use std::fmt::Write;

use super::Intrinsic;
use crate::ir::{Compound, Element, Float, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignatureError {
    Result,
    Param(usize),
    /// It takes this many parameters.
    Count(usize),
    Variadic,
}

impl Intrinsic {
    /// The overloaded types, in the order of the mangled name.
    pub fn check_signature(
        self,
        ret: Type,
        params: &[Type],
        variadic: bool,
    ) -> Result<Vec<Type>, SignatureError> {
        let (results, rest) = self.pattern().split_once('(').unwrap_or_default();
        let rest = rest.trim_end_matches(')');
        let fixed = rest.trim_end_matches("...");
        let results: Vec<&str> = results.split_whitespace().collect();
        let mut slots = match (results.len(), ret.compound()) {
            (0, _) if ret == Type::Void => vec![],
            (1, _) if ret != Type::Void => vec![(results[0], ret, SignatureError::Result)],
            (2.., Some(Compound::Struct { fields, .. })) if fields.len() == results.len() => results
                .iter()
                .zip(fields)
                .map(|(&pattern, &ty)| (pattern, ty, SignatureError::Result))
                .collect(),
            _ => return Err(SignatureError::Result),
        };
        let count = fixed.split_whitespace().count();
        if params.len() < count || (params.len() > count && !variadic) {
            return Err(SignatureError::Count(count));
        }
        if variadic != (fixed.len() != rest.len()) {
            return Err(SignatureError::Variadic);
        }
        let params = fixed.split_whitespace().zip(params).enumerate();
        slots.extend(params.map(|(index, (pattern, &ty))| (pattern, ty, SignatureError::Param(index))));
        let bound: Vec<Type> =
            slots.iter().filter(|slot| slot.0.starts_with("any")).map(|slot| slot.1).collect();
        if let Some(slot) = slots.iter().find(|slot| fits(slot.0, slot.1, &bound) != Some(true)) {
            return Err(slot.2);
        }
        slots.retain(|slot| slot.0.starts_with("any") || slot.0.starts_with("pointers"));
        Ok(slots.iter().map(|slot| slot.1).collect())
    }

    pub fn is_variadic(self) -> bool {
        self.pattern().ends_with("...)")
    }

    /// The name that declares it with these types; its plain name if they do not fit.
    pub fn mangled_name(self, ret: Type, params: &[Type]) -> String {
        let mut name = self.name().to_owned();
        for ty in self.check_signature(ret, params, self.is_variadic()).unwrap_or_default() {
            name.push('.');
            name += &mangle_type(ty);
        }
        name
    }
}

/// The element and, for a vector, the length and whether that is scalable.
fn shape(ty: Type) -> (Type, Option<(u32, bool)>) {
    match (ty, ty.compound()) {
        (Type::Vector(element, len), _) => (element.into(), Some((len, false))),
        (_, Some(&Compound::ScalableVector(element, len))) => (element.into(), Some((len, true))),
        _ => (ty, None),
    }
}

fn fits(pattern: &str, ty: Type, bound: &[Type]) -> Option<bool> {
    let (scalar, length) = shape(ty);
    let mut words = pattern.split(':');
    let kind = words.next()?;
    let Some(number) = words.next() else {
        return Some(match kind {
            "any" => true,
            "anyint" => scalar.is_int(),
            "anyfloat" => scalar.is_float(),
            "anyvector" => length.is_some(),
            "anyptr" => matches!(ty, Type::Ptr(_)),
            _ => mangle_type(ty) == kind,
        });
    };
    let other = *bound.get(number.parse::<usize>().ok()?)?;
    let (other_scalar, other_length) = shape(other);
    Some(match kind {
        "same" => ty == other,
        "element" => other_length.is_some() && ty == other_scalar,
        "shape" => length == other_length && mangle_type(scalar) == words.next()?,
        "pointers" => length.is_some() && length == other_length && matches!(scalar, Type::Ptr(_)),
        _ => {
            let (len, scalable) = length?;
            scalar == other_scalar
                && other_length == Some((len.checked_mul(words.next()?.parse().ok()?)?, scalable))
        }
    })
}

/// A type as it is spelt in an intrinsic's name.
pub fn mangle_type(ty: Type) -> String {
    let element = |element: Element| mangle_type(element.into());
    match ty {
        Type::Void => "isVoid".into(),
        Type::Int(bits) => format!("i{bits}"),
        Type::Float(Float::BFloat) => "bf16".into(),
        Type::Float(Float::PpcFp128) => "ppcf128".into(),
        Type::Float(float) => format!("f{}", float.bits()),
        Type::Ptr(space) => format!("p{space}"),
        Type::Vector(scalar, len) => format!("v{len}{}", element(scalar)),
        Type::Label => "label".into(),
        Type::Token => "token".into(),
        Type::Metadata => "Metadata".into(),
        Type::Compound(compound) => match compound.get() {
            Compound::Array { element, len, .. } => format!("a{len}{}", mangle_type(*element)),
            Compound::Struct { name: Some(name), .. } => format!("s_{name}s"),
            Compound::Struct { fields, .. } => {
                format!("sl_{}s", fields.iter().map(|&field| mangle_type(field)).collect::<String>())
            }
            Compound::Function { ret, params, variadic } => {
                let mut text = format!("f_{}", mangle_type(*ret));
                text.extend(params.iter().map(|&param| mangle_type(param)));
                let _ = write!(text, "{}f", if *variadic { "vararg" } else { "" });
                text
            }
            Compound::ScalableVector(scalar, len) => format!("nxv{len}{}", element(*scalar)),
            Compound::Opaque(name) => format!("s_{name}s"),
        },
    }
}
