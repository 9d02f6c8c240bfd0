//! The MFMA and WMMA intrinsics.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::Type;

use super::cells::{Cells, Image, reinterpret};
use super::lanes_of;
use super::wave::Step;
use crate::Fault;
use crate::hardware::alu::Bits;
use crate::hardware::matrix::{Controls, Lanes, Layout, Matrix};

/// `mfma.f32.32x32x4bf16.1k` becomes `v_mfma_f32_32x32x4_bf16`.
fn mnemonic(short: &str) -> String {
    let words = short.split('.').filter(|word| !matches!(*word, "1k" | "tied" | "scale")).map(|word| {
        let is_shape = word.starts_with(|first: char| first.is_ascii_digit());
        match word.find(['f', 'b', 'i']).filter(|_| is_shape) {
            Some(end) => format!("{}_{}", &word[..end], &word[end..]),
            None => word.to_owned(),
        }
    });
    words.fold("v".to_owned(), |name, word| name + "_" + &word)
}

impl Step<'_, '_> {
    pub fn multiply_matrices(
        &mut self,
        intrinsic: Intrinsic,
        short: &str,
        results: &mut [Bits],
    ) -> Result<(), Fault> {
        let unsupported = || Fault::unsupported(format_args!("`{}` in the interpreter", intrinsic.name()));
        let (flags, matrices): (Vec<usize>, Vec<usize>) =
            (0..self.inst.args.len()).partition(|&arg| intrinsic.is_immarg(arg));
        let flags: Vec<u8> =
            flags.into_iter().map(|arg| Ok(self.control(arg)? as u8)).collect::<Result<_, Fault>>()?;
        let &[a, b, c, ref scales @ ..] = &matrices[..] else { return Err(unsupported()) };
        let parse =
            |layout| Matrix::parse(&mnemonic(short), layout, self.uses_fnuz()).ok_or_else(unsupported);
        let (plain, mut matrix) = (
            Controls::default(),
            parse(if short.starts_with("mfma") { Layout::Mfma } else { Layout::Wmma })?,
        );
        let controls = match flags[..] {
            [cbsz, blgp, byte_a, byte_b] if let &[scale_a, scale_b] = scales => {
                // Scales that are the constant zero stand for none.
                let is_zero =
                    |&arg: &usize| self.frame.function.body.as_const(self.inst.args[arg]) == Some(0);
                let bytes = [(scale_a, byte_a), (scale_b, byte_b)]
                    .map(|(arg, byte)| self.registers(arg)[0].byte(byte));
                Controls { cbsz, blgp, scales: (!scales.iter().all(is_zero)).then_some(bytes), ..plain }
            }
            _ if !scales.is_empty() => return Err(unsupported()),
            [cbsz, abid, blgp] if short.starts_with("mfma") => Controls { cbsz, abid, blgp, ..plain },
            [] => plain,
            [high] => Controls { high_half: high != 0, ..plain },
            [a_signed, b_signed, clamp] if short.contains(".iu") => {
                Controls { neg_lo: a_signed | b_signed << 1, clamp: clamp != 0, ..plain }
            }
            [a_flag, b_flag, c_flags, _, _] if !short.contains(".iu") => {
                let negated = a_flag | b_flag << 1;
                Controls {
                    neg_lo: negated | (c_flags & 1) << 2,
                    neg_hi: negated | (c_flags & 2) << 1,
                    ..plain
                }
            }
            _ => return Err(unsupported()),
        };
        if short.starts_with("mfma") {
            matrix.blocks = 64 * self.inst.ty.elements() as usize / (matrix.size * matrix.size);
        } else {
            let has_whole_rows =
                self.ty(a).bits() as usize == matrix.depth * usize::from(matrix.types[0].bits());
            matrix = parse(if has_whole_rows { Layout::WmmaReplicated } else { Layout::Wmma })?;
        }
        let [a, b, c] = [a, b, c].map(|arg| self.registers(arg));
        let product = matrix.multiply(self.wave_size(), controls, [&a, &b, &c]);
        self.each(results, |step, lane, out| {
            let words: Cells = product.iter().map(|register| register.get(lane)).collect();
            Image::of(Type::I32.vector(words.len() as u32), &words).read(step.inst.ty, out);
            Ok(())
        })
    }

    fn registers(&self, arg: usize) -> Vec<Lanes> {
        let ty = self.ty(arg);
        let mut registers = vec![Lanes::UNDEFINED; ty.dwords() as usize];
        for lane in lanes_of(self.mask) {
            let words = reinterpret(ty, self.arg(arg, lane), Type::I32.vector(ty.dwords()));
            registers.iter_mut().zip(words).for_each(|(register, word)| register.set(lane, word));
        }
        registers
    }
}
