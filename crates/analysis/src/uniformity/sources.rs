//! What an instruction alone says about its uniformity.

use crate::intrinsics::{Intrinsic, Properties};
use crate::ir::{AttrFlags, BinOp, Body, CallingConvention, Cast, Native, Op, Type, Value, bit_mask, space};

/// Why lanes can differ on a value although they agree on its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A parameter that is passed in vector registers.
    Parameter,
    Intrinsic,
    Atomic,
    PrivateLoad,
    /// A flat address can point to private memory.
    FlatLoad,
    Call,
    /// Inline assembly with a result in a vector register, or a read of such a register.
    VectorRegister,
    LoopResult,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Uniform,
    FollowsArguments,
    Divergent(Source),
}

pub(super) struct Sources<'a> {
    body: &'a Body,
    /// For each work-item id, the bits on which the lanes of a wave can differ.
    id_bits: [u64; 3],
    for_people: bool,
    has_one_lane: bool,
}

impl<'a> Sources<'a> {
    pub fn new(body: &'a Body, wave_size: Option<u32>, for_people: bool) -> Self {
        let shape = body.global.signature().and_then(|signature| signature.required_group_size);
        let id_bits = shape.map_or([u64::MAX; 3], |shape| varying_id_bits(shape, wave_size));
        let has_one_lane = for_people && body.signature().max_group_size() == 1;
        Sources { body, id_bits, for_people, has_one_lane }
    }

    pub fn is_uniform_param(&self, index: usize) -> bool {
        let signature = self.body.signature();
        let attributes = signature.params[index].attributes;
        match signature.convention {
            _ if self.has_one_lane => true,
            CallingConvention::Kernel => true,
            CallingConvention::Shader(_) if attributes.has(AttrFlags::BY_VAL) => true,
            _ => attributes.has(AttrFlags::IN_REG),
        }
    }

    #[inline(always)]
    pub fn rule(&self, value: Value) -> Rule {
        let (body, inst) = (self.body, &self.body[value]);
        match inst.op {
            _ if self.has_one_lane => Rule::Uniform,
            Op::Load(_) => match body[inst.args[0]].ty.space() {
                Some(space::PRIVATE) => Rule::Divergent(Source::PrivateLoad),
                Some(space::FLAT) => Rule::Divergent(Source::FlatLoad),
                _ => Rule::FollowsArguments,
            },
            Op::AtomicRmw(..) | Op::CmpXchg(..) => Rule::Divergent(Source::Atomic),
            Op::Intrinsic(intrinsic) => self.intrinsic_rule(value, intrinsic),
            Op::Call(_) => self.call_rule(value, None),
            Op::Foreign(_) if inst.ty != Type::Void => Rule::Divergent(Source::Call),
            Op::Native(Native::LoopResult) => Rule::Divergent(Source::LoopResult),
            Op::ExtractValue if inst.args.len() == 2 => self.member_rule(inst.args[0], inst.args[1]),
            Op::Binary(BinOp::LShr | BinOp::AShr | BinOp::And | BinOp::UDiv)
                if self.id_bits[0] != u64::MAX && self.varying_bits(value, 5) == Some(0) =>
            {
                Rule::Uniform
            }
            _ => Rule::FollowsArguments,
        }
    }

    #[inline(never)]
    fn intrinsic_rule(&self, call: Value, intrinsic: Intrinsic) -> Rule {
        let (body, properties) = (self.body, intrinsic.properties());
        let is_fixed_id =
            || intrinsic.work_item_dimension().is_some_and(|dimension| self.id_bits[dimension] == 0);
        if properties.contains(Properties::DIVERGENT) && !(self.for_people && needs_inactive_lanes(intrinsic))
        {
            return if is_fixed_id() { Rule::Uniform } else { Rule::Divergent(Source::Intrinsic) };
        }
        if properties.contains(Properties::UNIFORM) {
            return Rule::Uniform;
        }
        let first = body[call].args.first().map(|&arg| &body[arg]);
        match (intrinsic, first.map(|arg| arg.op)) {
            (Intrinsic::READ_REGISTER | Intrinsic::READ_VOLATILE_REGISTER, Some(Op::Metadata(name)))
                if body[call].ty == Type::I1 || !is_scalar_register(&name) =>
            {
                Rule::Divergent(Source::VectorRegister)
            }
            (Intrinsic::MASKED_LOAD | Intrinsic::MASKED_GATHER | Intrinsic::MASKED_EXPANDLOAD, _) => {
                match first.and_then(|pointer| pointer.ty.space()) {
                    Some(space::PRIVATE) => Rule::Divergent(Source::PrivateLoad),
                    Some(space::FLAT) => Rule::Divergent(Source::FlatLoad),
                    _ => Rule::FollowsArguments,
                }
            }
            _ => Rule::FollowsArguments,
        }
    }

    /// The rule for one member of a call's result, or for all of it.
    fn call_rule(&self, call: Value, member: Option<u64>) -> Rule {
        let body = self.body;
        let Op::InlineAsm(asm) = body[body[call].args[0]].op else {
            let site = if let Op::Call(site) = body[call].op { Some(site.get()) } else { None };
            let mut signatures =
                site.into_iter().chain(body.callee(call).and_then(|callee| callee.signature()));
            let follows =
                signatures.any(|signature| signature.attributes.has(AttrFlags::NO_DIVERGENCE_SOURCE));
            return if follows { Rule::FollowsArguments } else { Rule::Divergent(Source::Call) };
        };
        let outputs = asm.constraints.split(',').filter_map(|text| text.strip_prefix('='));
        let mut outputs = (0..).zip(outputs.filter(|text| !text.starts_with('*')));
        let is_scalar = |text: &str| match text.trim_start_matches('&') {
            "s" | "r" => true,
            text => text.split_once('{').is_some_and(|(_, name)| is_scalar_register(name)),
        };
        if outputs.all(|(index, text)| member.is_some_and(|member| member != index) || is_scalar(text)) {
            Rule::Uniform
        } else {
            Rule::Divergent(Source::VectorRegister)
        }
    }

    #[inline(never)]
    fn member_rule(&self, aggregate: Value, index: Value) -> Rule {
        let index = self.body.as_const(index);
        match self.body[aggregate].op {
            // The second member is the saved execution mask.
            Op::Intrinsic(Intrinsic::AMDGCN_IF | Intrinsic::AMDGCN_ELSE) if index == Some(1) => Rule::Uniform,
            // A wholly scalar result follows the call, which a loop can make divergent in time.
            Op::Call(_)
                if self.call_rule(aggregate, index) == Rule::Uniform
                    && self.call_rule(aggregate, None) != Rule::Uniform =>
            {
                Rule::Uniform
            }
            _ => Rule::FollowsArguments,
        }
    }

    /// For a function of one work-item id and of constants, the bits on which lanes can differ.
    fn varying_bits(&self, value: Value, depth: u32) -> Option<u64> {
        let inst = &self.body[value];
        let first = || self.varying_bits(inst.args[0], depth.checked_sub(1)?);
        let width = Some(inst.ty.bits()).filter(|&bits| inst.ty.is_int() && bits <= 64)?;
        let bits = match inst.op {
            Op::Intrinsic(intrinsic) => self.id_bits[intrinsic.work_item_dimension()?],
            Op::Cast(Cast::ZExt | Cast::Trunc) => first()?,
            Op::Binary(op) => {
                let constant = self.body.as_const(inst.args[1])?;
                let shift = constant.min(63) as u32;
                match op {
                    BinOp::And => first()? & constant,
                    BinOp::Or => first()? & !constant,
                    BinOp::Xor => first()?,
                    BinOp::Shl => first()? << shift,
                    BinOp::LShr => first()? >> shift,
                    BinOp::AShr => first().filter(|bits| bits >> (width - 1) == 0)? >> shift,
                    BinOp::UDiv => {
                        first()?.checked_shr(constant.trailing_zeros()).filter(|&bits| bits == 0)?
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(bits & bit_mask(width))
    }
}

/// Equal arguments give the active lanes equal results, but only a vector register has inactive lanes.
fn needs_inactive_lanes(intrinsic: Intrinsic) -> bool {
    use Intrinsic as I;
    matches!(intrinsic, I::AMDGCN_SET_INACTIVE | I::AMDGCN_WWM | I::AMDGCN_STRICT_WWM | I::AMDGCN_PERMLANE64)
}

fn is_scalar_register(name: &str) -> bool {
    name.starts_with("vcc") || !name.starts_with(['v', 'a'])
}

/// A wave holds consecutive work-items, numbered with x running fastest, from a multiple of its size.
fn varying_id_bits(shape: [u32; 3], wave_size: Option<u32>) -> [u64; 3] {
    let mut stride = 1u64;
    std::array::from_fn(|dimension| {
        let size = u64::from(shape[dimension]);
        let inner = stride;
        stride = stride.saturating_mul(size);
        let all = size.next_power_of_two() - 1;
        let never_wraps = shape[dimension + 1..].iter().all(|&size| size == 1);
        match wave_size.map(u64::from) {
            _ if size == 1 => 0,
            Some(wave) if inner.is_multiple_of(wave) => 0,
            Some(wave) if wave.is_multiple_of(inner) && (never_wraps || stride.is_multiple_of(wave)) => {
                (wave / inner - 1) & all
            }
            _ => all,
        }
    })
}
