//! Intrinsics of the data share: counters, the global wave sync, and loads that go to LDS or transpose.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BinOp, CallingConvention, Stage, Value, space};
use wavec_isa::{Feature, Generation, ModFlags, OffsetKind, Op, Reg};

use super::address::{Address, Family};
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Memory};
use crate::select::Selector;

/// The bit of `TRAPSTS` that tells that the wave was switched out before its request was served.
const INTERRUPTED: &str = "hwreg(3, 8, 1)";

impl Selector<'_> {
    pub fn data_share(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        use Intrinsic as I;
        match intrinsic {
            I::AMDGCN_DS_APPEND => self.counter(value, Op::DS_APPEND),
            I::AMDGCN_DS_CONSUME => self.counter(value, Op::DS_CONSUME),
            I::AMDGCN_DS_ORDERED_ADD => self.ordered_count(value, 0),
            I::AMDGCN_DS_ORDERED_SWAP => self.ordered_count(value, 1),
            I::AMDGCN_GLOBAL_LOAD_LDS | I::AMDGCN_LOAD_TO_LDS => self.load_to_lds(value),
            I::AMDGCN_DS_READ_TR4_B64 => self.transposing_load(value, Op::DS_READ_B64_TR_B4),
            I::AMDGCN_DS_READ_TR6_B96 => self.transposing_load(value, Op::DS_READ_B96_TR_B6),
            I::AMDGCN_DS_READ_TR8_B64 => self.transposing_load(value, Op::DS_READ_B64_TR_B8),
            I::AMDGCN_DS_READ_TR16_B64 => self.transposing_load(value, Op::DS_READ_B64_TR_B16),
            _ => {
                let name = intrinsic.name().strip_prefix("llvm.amdgcn.")?;
                let op = || Op::from_name(&name.replace('.', "_")).filter(|&op| self.target.supports(op));
                match name {
                    _ if name.starts_with("ds.gws.") => self.global_wave_sync(value, op()?),
                    _ if name.contains(".load.tr") => self.transposing_load(value, op()?),
                    _ => None,
                }
            }
        }
    }

    /// An instruction whose address is in `m0`.
    fn through_m0(&mut self, op: Op, pointer: Value, data: Operand, imm: u64) -> Operand {
        let (base, result) = (self.get(pointer), self.temp(Bank::Vgpr, 1));
        self.set_m0(base);
        let mut address =
            Address::new(Family::Lds, data, Operand::None, imm as i64, Memory::LDS | Memory::ORDERED);
        address.flags.set(ModFlags::GDS, self.ty(pointer).space() == Some(space::REGION));
        self.access(op, &address, &[result], &[]);
        result
    }

    fn counter(&mut self, value: Value, op: Op) -> Option<Operand> {
        let pointer = self.args(value)[0];
        matches!(self.ty(pointer).space(), Some(space::LDS | space::REGION))
            .then(|| self.through_m0(op, pointer, Operand::None, 0))
    }

    fn ordered_count(&mut self, value: Value, action: u64) -> Option<Operand> {
        let generation = self.target.generation();
        let [index, releases, is_done] = [5, 6, 7].map(|arg| self.immediate(value, arg));
        let extra_dwords = if generation >= Generation::Gfx10 {
            (index >> 24).checked_sub(1).filter(|&extra| extra < 4)?
        } else {
            0
        };
        let stage = match self.body.signature().convention {
            _ if generation >= Generation::Gfx11 => 0,
            CallingConvention::Shader(Stage::Pixel) => 1,
            CallingConvention::Shader(Stage::Vertex) => 2,
            CallingConvention::Shader(Stage::Geometry) => 3,
            CallingConvention::Shader(Stage::Hull | Stage::Export | Stage::Local) => return None,
            _ => 0,
        };
        let control = releases | is_done << 1 | stage << 2 | action << 4 | extra_dwords << 6;
        let data = self.arg(value, 1);
        let data = self.in_vgprs(data, 1);
        Some(self.through_m0(
            Op::DS_ORDERED_COUNT,
            self.args(value)[0],
            data,
            (index & 63) << 2 | control << 8,
        ))
    }

    /// Written as assembly, because a wait must follow at once, and before gfx9 a retry.
    fn global_wave_sync(&mut self, value: Value, op: Op) -> Option<Operand> {
        let (&resource, data) = self.args(value).split_last()?;
        let data = data.first().map(|&data| self.get(data)).map(|data| self.in_vgprs(data, 1));
        let resource = self.get(resource);
        let resource = self.scalar(resource);
        let resource = self.shift(BinOp::Shl, resource, Const(16));
        self.set_m0(resource);
        let request = format!("{op} {} gds\ns_waitcnt 0", if data.is_some() { "$1" } else { "" });
        let text = match self.target.generation() {
            Generation::Gfx9 | Generation::Gfx10 | Generation::Gfx11 => request,
            _ => format!(
                "1: s_setreg_imm32_b32 {INTERRUPTED}, 0\n{request}\ns_getreg_b32 $0, {INTERRUPTED}\ns_cmp_lg_u32 $0, 0\ns_cbranch_scc1 1b"
            ),
        };
        let status = self.temp(Bank::Sgpr, 1);
        self.assembly(text, &[status], data.as_slice(), &[]);
        // Where tuples are aligned, the data must be in an even register.
        self.function.fixed.last_mut()?.src.fill(Some(Reg::vgpr(0)));
        Some(Operand::None)
    }

    fn transposing_load(&mut self, value: Value, op: Op) -> Option<Operand> {
        let dwords = self.size_of(value);
        if !self.target.supports(op) || self.target.shape(op).dst[0].dwords != dwords {
            return None;
        }
        let (address, result) = (self.address(self.args(value)[0]), self.temp(Bank::Vgpr, dwords));
        self.access(op, &address, &[result], &[]);
        Some(result)
    }

    fn load_to_lds(&mut self, value: Value) -> Option<Operand> {
        let op = match self.immediate(value, 2) {
            1 => Op::GLOBAL_LOAD_LDS_UBYTE,
            2 => Op::GLOBAL_LOAD_LDS_USHORT,
            4 => Op::GLOBAL_LOAD_LDS_DWORD,
            12 => Op::GLOBAL_LOAD_LDS_DWORDX3,
            16 => Op::GLOBAL_LOAD_LDS_DWORDX4,
            _ => return None,
        };
        let (pointer, offset) = (self.args(value)[0], self.immediate(value, 3) as i32);
        if self.size_of(pointer) != 2
            || !self.target.has(Feature::VmemToLdsLoadInsts)
            || !self.target.is_legal_offset(OffsetKind::Global, offset.into())
        {
            return None;
        }
        let mut address = self.unfolded_address(pointer);
        (address.imm, address.memory) = (offset, Memory::GLOBAL | Memory::LDS | Memory::ORDERED);
        let (destination, policy) = (self.arg(value, 1), self.cache_policy(self.immediate(value, 4)));
        self.set_m0(destination);
        self.access(op, &address, &[], &[]).mods.cache = policy;
        Some(Operand::None)
    }
}
