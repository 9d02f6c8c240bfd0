//! What stands for the kernel descriptor outside HSA: values for the driver to put in hardware registers.

use wavec_analysis::ir::{CallingConvention, Stage};
use wavec_isa::Generation;

use super::Entry;
use super::descriptor::{RSRC1, RSRC2};

// Statistics, under addresses that no register has.
const SPILLED_SGPRS: u32 = 4;
const SPILLED_VGPRS: u32 = 8;

const SPI_SHADER_PGM_RSRC1_PS: u32 = 0xb028;
const SPI_SHADER_PGM_RSRC2_PS: u32 = 0xb02c;
const SPI_SHADER_PGM_RSRC1_VS: u32 = 0xb128;
const SPI_SHADER_PGM_RSRC1_GS: u32 = 0xb228;
const SPI_SHADER_PGM_RSRC1_ES: u32 = 0xb328;
const SPI_SHADER_PGM_RSRC1_HS: u32 = 0xb428;
const SPI_SHADER_PGM_RSRC1_LS: u32 = 0xb528;
const COMPUTE_PGM_RSRC1: u32 = 0xb848;
const COMPUTE_PGM_RSRC2: u32 = 0xb84c;
const COMPUTE_TMPRING_SIZE: u32 = 0xb860;
const SPI_PS_INPUT_ENA: u32 = 0x286cc;
const SPI_PS_INPUT_ADDR: u32 = 0x286d0;
const SPI_TMPRING_SIZE: u32 = 0x286e8;

/// The VGPR and SGPR fields of `RSRC1`. The driver sets the rest for a graphics shader.
const REGISTER_COUNTS: u32 = 0x3ff;

impl Entry<'_> {
    /// The register addresses and values that a driver without HSA reads from `.AMDGPU.config`.
    pub(super) fn config_registers(&self) -> Vec<(u32, u32)> {
        let target = self.target();
        let words = self.descriptor(0);
        let (rsrc1, rsrc2) = (words[RSRC1 as usize / 32], words[RSRC2 as usize / 32]);
        let scratch_unit = if target.generation() >= Generation::Gfx11 { 256 } else { 1024 };
        let scratch = (self.resources.stack as u32 * target.wave_size()).div_ceil(scratch_unit) << 12;
        let lds_blocks = self.lds_size.div_ceil(target.lds_granule());
        let mut registers = match self.signature.convention {
            CallingConvention::Shader(stage) if stage != Stage::Compute => {
                let address = match stage {
                    Stage::Pixel => SPI_SHADER_PGM_RSRC1_PS,
                    Stage::Vertex => SPI_SHADER_PGM_RSRC1_VS,
                    Stage::Geometry => SPI_SHADER_PGM_RSRC1_GS,
                    Stage::Export => SPI_SHADER_PGM_RSRC1_ES,
                    Stage::Hull => SPI_SHADER_PGM_RSRC1_HS,
                    _ => SPI_SHADER_PGM_RSRC1_LS,
                };
                vec![(address, rsrc1 & REGISTER_COUNTS), (SPI_TMPRING_SIZE, scratch)]
            }
            _ => vec![
                (COMPUTE_PGM_RSRC1, rsrc1),
                (COMPUTE_PGM_RSRC2, rsrc2 | lds_blocks << 15),
                (COMPUTE_TMPRING_SIZE, scratch),
            ],
        };
        if self.signature.convention == CallingConvention::Shader(Stage::Pixel) {
            let halved = if target.generation() >= Generation::Gfx11 { 2 } else { 1 };
            let inputs = self.layout.pixel_inputs;
            registers.extend([
                (SPI_SHADER_PGM_RSRC2_PS, lds_blocks.div_ceil(halved) << 8),
                (SPI_PS_INPUT_ENA, inputs),
                (SPI_PS_INPUT_ADDR, inputs),
            ]);
        }
        registers
            .extend([(SPILLED_SGPRS, self.usage.spilled_sgprs), (SPILLED_VGPRS, self.usage.spilled_vgprs)]);
        registers
    }
}
