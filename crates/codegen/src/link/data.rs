//! The bytes of a variable's initial value.

use wavec_analysis::ir::{
    BinOp, Body, Cast, Element, GlobalKind, Op, Symbol, Type, Value, bit_mask, sign_extend, space,
};

/// The most bytes that a variable may put in the file.
const MAX_STORED: u64 = 1 << 28;
/// The most bytes of a variable that starts as zeros, and so takes no room in the file.
const MAX_ZEROED: u64 = 1 << 36;
const MAX_ALIGN: u64 = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    pub size: u64,
    pub align: u64,
    /// Empty for a writable variable that is all zeros.
    pub bytes: Vec<u8>,
    /// In the order of their offsets.
    pub pointers: Vec<Pointer>,
    pub is_constant: bool,
}

/// Eight bytes that receive `symbol + addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub offset: u64,
    pub symbol: Symbol,
    pub addend: i64,
}

impl Data {
    pub fn new(body: &Body) -> Result<Data, String> {
        let global = body.global;
        let initializer = body.initializer.ok_or("an ifunc is not supported")?;
        let ty = body[initializer].ty;
        let is_constant = match global.kind {
            GlobalKind::Variable { thread_local: true, .. } => {
                return Err("a GPU has no thread-local variables".into());
            }
            GlobalKind::Variable { constant, externally_initialized, .. } => {
                constant && !externally_initialized
            }
            _ => true,
        };
        let in_memory =
            [space::FLAT, space::GLOBAL, space::CONSTANT, space::CONSTANT_32BIT].contains(&global.space);
        if !in_memory && global.space <= space::BUFFER_STRIDED_POINTER {
            return Err(format!("a global in address space {} is not supported", global.space));
        }
        let size = ty.alloc_size();
        // Scalar loads read whole dwords, and wide loads like more.
        let align = global.align.unwrap_or(if size > 16 { ty.align().max(16) } else { ty.align() });
        let mut data =
            Data { size, align: align.max(size.min(4).next_power_of_two()), is_constant, ..Data::default() };
        let is_zeroed =
            !is_constant && matches!(body[initializer].op, Op::Zero | Op::Undef | Op::Poison | Op::Const(0));
        let limit = if is_zeroed { MAX_ZEROED } else { MAX_STORED };
        if size > limit {
            return Err(format!("the variable has {size} bytes, and the limit is {limit}"));
        }
        if align > MAX_ALIGN {
            return Err(format!("the variable is aligned to {align} bytes, and the limit is {MAX_ALIGN}"));
        }
        if !is_zeroed {
            data.bytes = vec![0; size as usize];
            data.store(body, initializer, 0)?;
        }
        if matches!(global.kind, GlobalKind::Alias(_)) && data.pointers.len() != 1 {
            return Err("an alias must stand for an address within a function or variable".into());
        }
        Ok(data)
    }

    /// The parser limits how deep constants nest.
    fn store(&mut self, body: &Body, value: Value, offset: u64) -> Result<(), String> {
        let inst = &body[value];
        let place = &mut self.bytes[offset as usize..][..inst.ty.store_size() as usize];
        match (inst.op, inst.ty) {
            (Op::Zero | Op::Undef | Op::Poison, _) => {}
            (Op::Bytes(bytes), _) => copy(&bytes, place),
            (Op::Const(bits), _) => copy(&bits.to_le_bytes(), place),
            (Op::Build, Type::Vector(Element::Int(width), _)) if width % 8 != 0 => {
                for (index, &element) in inst.args.iter().enumerate() {
                    let (None, bits) = evaluate(body, element)? else { return Err(unsupported()) };
                    for bit in (0..width.min(64) as usize).filter(|bit| bits >> bit & 1 != 0) {
                        let position = index * width as usize + bit;
                        place[position / 8] |= 1 << (position % 8);
                    }
                }
            }
            (Op::Build, ty) => {
                for (index, &member) in (0..).zip(&inst.args) {
                    let at = match ty {
                        Type::Vector(..) => index * ty.scalar().store_size(),
                        _ => ty.member(index).map_or(0, |(_, at)| at),
                    };
                    self.store(body, member, offset + at)?;
                }
            }
            (Op::Cast(Cast::Bitcast), _) => self.store(body, inst.args[0], offset)?,
            _ => match evaluate(body, value)? {
                (None, bits) => copy(&bits.to_le_bytes(), place),
                (Some(symbol), addend) if place.len() == 8 => {
                    self.pointers.push(Pointer { offset, symbol, addend: addend as i64 });
                }
                (Some(symbol), _) => {
                    return Err(format!(
                        "the initializer holds a {}-byte address of `@{symbol}`, and only 8-byte addresses can be relocated",
                        place.len()
                    ));
                }
            },
        }
        Ok(())
    }
}

fn copy(bytes: &[u8], place: &mut [u8]) {
    let len = bytes.len().min(place.len());
    place[..len].copy_from_slice(&bytes[..len]);
}

fn unsupported() -> String {
    "the initializer has a constant expression that is neither a number nor an address plus a number".into()
}

/// A scalar constant expression, as a symbol's address plus a number.
fn evaluate(body: &Body, value: Value) -> Result<(Option<Symbol>, u64), String> {
    let inst = &body[value];
    let arg = |index: usize| evaluate(body, inst.args[index]);
    let signed = |index: usize| match arg(index)? {
        (None, bits) => Ok(sign_extend(bits, body[inst.args[index]].ty.bits()) as u64),
        _ => Err(unsupported()),
    };
    let width = inst.ty.bits();
    if inst.ty.is_vector() || width > 64 {
        return Err(unsupported());
    }
    let (symbol, bits) = match inst.op {
        Op::Const(bits) => (None, bits),
        Op::Undef | Op::Poison | Op::Zero => (None, 0),
        Op::Global(global) => (Some(global.name), 0),
        Op::Cast(Cast::AddrSpace) => {
            let is_segment = |ty: Type| matches!(ty, Type::Ptr(space::LDS | space::PRIVATE | space::REGION));
            let null = |ty| if is_segment(ty) { u32::MAX.into() } else { 0 };
            let from = body[inst.args[0]].ty;
            match arg(0)? {
                (None, bits) if bits == null(from) => (None, null(inst.ty)),
                (None, _) if is_segment(from) => return Err(unsupported()),
                other => other,
            }
        }
        Op::Cast(Cast::Trunc | Cast::PtrToInt | Cast::PtrToAddr | Cast::IntToPtr | Cast::Bitcast) => {
            match arg(0)? {
                (Some(_), _) if width < 64 => return Err(unsupported()),
                other => other,
            }
        }
        Op::PtrAdd => arg(0).and_then(|(symbol, base)| Ok((symbol, base.wrapping_add(signed(1)?))))?,
        Op::Gep(mut ty) => {
            let (symbol, mut address) = arg(0)?;
            for index in 1..inst.args.len() {
                let step = signed(index)?;
                let member =
                    if index == 1 { Some((ty, ty.alloc_size().wrapping_mul(step))) } else { ty.member(step) };
                let (inner, offset) = member.ok_or_else(unsupported)?;
                (ty, address) = (inner, address.wrapping_add(offset));
            }
            (symbol, address)
        }
        Op::Binary(op) => match (op, arg(0)?, arg(1)?) {
            (BinOp::Add, (symbol, a), (None, b)) | (BinOp::Add, (None, a), (symbol, b)) => {
                (symbol, a.wrapping_add(b))
            }
            (BinOp::Sub, (symbol, a), (None, b)) => (symbol, a.wrapping_sub(b)),
            (BinOp::Sub, (left, a), (right, b)) if left == right => (None, a.wrapping_sub(b)),
            (BinOp::Xor, (None, a), (None, b)) => (None, a ^ b),
            _ => return Err(unsupported()),
        },
        _ => return Err(unsupported()),
    };
    Ok((symbol, bits & bit_mask(width)))
}
