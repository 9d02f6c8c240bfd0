//! Inline assembly: its constraints become operands, and its text goes on to the assembler.

use wavec_analysis::ir::{InlineAsm, Type, Value, sign_extend};
use wavec_isa::{AgprKind, Mods, Op, Reg, parse_register};

use super::Selector;
use super::calls::result_types;
use super::values::Operands;
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Fixed, Opcode};
use crate::regalloc::bank_of;

#[derive(Clone, Copy)]
enum Place {
    Any(Bank),
    /// A register that the allocator hands out.
    Numbered(Reg),
    /// `vcc`, `m0`, `exec` and the like.
    Special(Reg, Option<u8>),
    Immediate,
    /// That of this output.
    Tied(usize),
}

fn is_numbered(reg: Reg) -> bool {
    reg < Reg::VCC || !reg.is_scalar()
}

fn named_register(code: &str) -> Option<(Reg, Option<u8>)> {
    parse_register(&code.split_once('{')?.1.split_once('}')?.0.to_ascii_lowercase())
}

/// A code may list alternatives. A named register wins, then an immediate if there is a constant.
fn place(code: &str, is_constant: bool) -> Option<Place> {
    if code.contains('{') {
        let (reg, dwords) = named_register(code)?;
        return Some(if is_numbered(reg) { Place::Numbered(reg) } else { Place::Special(reg, dwords) });
    }
    match code.trim_start_matches('^') {
        _ if let Ok(output) = code.parse() => Some(Place::Tied(output)),
        "VA" => Some(Place::Any(Bank::Vgpr)),
        _ if is_constant && code.contains(['i', 'n', 'I', 'J', 'A', 'B', 'C', 'F', 'X']) => {
            Some(Place::Immediate)
        }
        _ => code.chars().find_map(|letter| match letter {
            'v' => Some(Place::Any(Bank::Vgpr)),
            's' | 'r' => Some(Place::Any(Bank::Sgpr)),
            'a' => Some(Place::Any(Bank::Agpr)),
            _ => None,
        }),
    }
}

/// The assembler sees a number without its type. As in LLVM, it is signed under the general
/// constraints, and under the others only if that makes it an inline constant.
fn immediate(operand: Operand, ty: Type, code: &str) -> Operand {
    match (operand, ty) {
        (Const(mask), Type::I1) => Const(u64::from(mask != 0)),
        (Const(bits), Type::Int(width @ 2..64)) => {
            let signed = sign_extend(bits, width);
            Const(if signed >= -16 || code.contains(['i', 'n', 'X']) { signed as u64 } else { bits })
        }
        _ => operand,
    }
}

#[derive(Default)]
struct Statement {
    fixed: Fixed,
    dst: Operands,
    src: Operands,
    /// What to put in special registers just before the text runs.
    special_inputs: Vec<(Operand, Operand)>,
}

impl Selector<'_> {
    pub(super) fn inline_asm(&mut self, value: Value, asm: &InlineAsm) -> Operand {
        let ty = self.ty(value);
        let types = result_types(ty);
        let (mut statement, mut inputs) = (Statement::default(), self.args(value)[1..].iter());
        for code in asm.constraints.split(',').filter(|code| !code.is_empty()) {
            let taken = match code.strip_prefix('=') {
                _ if code.starts_with('~') => self.add_clobber(&mut statement, code),
                _ if code.contains('*') => None,
                Some(code) => {
                    types.get(statement.dst.len()).and_then(|&ty| self.add_output(&mut statement, code, ty))
                }
                None => inputs.next().and_then(|&input| self.add_input(&mut statement, code, input)),
            };
            if taken.is_none() {
                return self
                    .unsupported(&format!("the inline assembly constraint `{code}`, with this operand,"));
            }
        }
        let Statement { mut fixed, dst, src, special_inputs } = statement;
        for (register, operand) in special_inputs {
            let op = if register.dwords() == 2 { Op::S_MOV_B64 } else { Op::S_MOV_B32 };
            self.emit_into(op, &[register], &[operand], Mods::default());
        }
        fixed.text = asm.text.replace("${:uid}", &self.function.fixed.len().to_string());
        let fixed = self.function.add_fixed(fixed);
        self.pseudo(Opcode::Asm(fixed), &dst, &src);
        self.m0 = None;
        // Special registers are read first, before anything can overwrite them.
        let dst: Operands = dst
            .iter()
            .map(
                |&dst| {
                    if let Operand::Reg(_, dwords) = dst { self.copy(dst, Bank::Sgpr, dwords) } else { dst }
                },
            )
            .collect();
        let results: Operands = dst.iter().zip(&types).map(|(&dst, &ty)| self.read_output(dst, ty)).collect();
        if ty.is_aggregate() {
            self.set_members(value, &results)
        } else {
            results.first().copied().unwrap_or_default()
        }
    }

    /// Code of our own with demands that an ordinary instruction cannot state. `tied` pairs a
    /// result with the source that it replaces, and no other source shares a register with one.
    pub(super) fn assembly(&mut self, text: String, dst: &[Operand], src: &[Operand], tied: &[(u8, u8)]) {
        let early_clobbers = (0..dst.len() as u8).collect();
        let fixed = Fixed {
            dst: vec![None; dst.len()],
            src: vec![None; src.len()],
            text,
            tied: tied.into(),
            early_clobbers,
            ..Fixed::default()
        };
        let fixed = self.function.add_fixed(fixed);
        self.pseudo(Opcode::Asm(fixed), dst, src);
    }

    fn add_clobber(&mut self, statement: &mut Statement, code: &str) -> Option<()> {
        // Other names, such as `memory`, ask for nothing that assembly does not get anyway.
        if let Some((first, dwords)) = named_register(code) {
            let is_allocated = |reg: &Reg| {
                is_numbered(*reg)
                    && self.has_bank(bank_of(*reg))
                    && (!reg.is_scalar() || u32::from(reg.index()) < self.target.addressable_sgprs())
                    || *reg == Reg::VCC
                    || *reg == Reg::VCC_HI
            };
            statement.fixed.clobbers.extend(
                (0..dwords.unwrap_or(1)).map(|index| first.offset(index.into())).filter(is_allocated),
            );
        }
        Some(())
    }

    fn has_bank(&self, bank: Bank) -> bool {
        bank != Bank::Agpr || self.target.agpr_kind() != AgprKind::None
    }

    /// The bank and size of an operand of this type, if that fits the place.
    fn registers_for(&self, place: Place, ty: Type) -> Option<(Bank, u8)> {
        let bank = match place {
            Place::Any(bank) => bank,
            Place::Numbered(reg) => bank_of(reg),
            _ => Bank::Sgpr,
        };
        let dwords = if bank == Bank::Sgpr { self.size(ty) } else { ty.dwords() as u8 };
        let fits = match place {
            Place::Numbered(reg) if reg.is_scalar() => {
                reg.index().is_multiple_of(self.target.sgpr_alignment(dwords).into())
                    && reg.offset(dwords.into()) <= Reg::VCC
            }
            Place::Numbered(reg) => reg.index() + u16::from(dwords) <= 256,
            Place::Special(_, size) => dwords <= size.unwrap_or(1),
            _ => true,
        };
        (fits && (1..=32).contains(&ty.dwords()) && self.has_bank(bank)).then_some((bank, dwords))
    }

    fn add_output(&mut self, statement: &mut Statement, code: &str, ty: Type) -> Option<()> {
        let place =
            place(code.trim_start_matches('&'), false).filter(|place| !matches!(place, Place::Tied(_)))?;
        let (bank, dwords) = self.registers_for(place, ty)?;
        statement.fixed.early_clobbers.extend(code.starts_with('&').then_some(statement.dst.len() as u8));
        statement.fixed.dst.push(if let Place::Numbered(reg) = place { Some(reg) } else { None });
        statement.dst.push(if let Place::Special(reg, _) = place {
            Operand::Reg(reg, dwords)
        } else {
            self.temp(bank, dwords)
        });
        Some(())
    }

    fn add_input(&mut self, statement: &mut Statement, code: &str, input: Value) -> Option<()> {
        let (ty, mut operand) = (self.ty(input), self.get(input));
        let mut place = place(code.trim_start_matches('%'), matches!(operand, Const(_)))?;
        if let Place::Tied(output) = place {
            place = match *statement.dst.get(output)? {
                Operand::Reg(reg, dwords) => Place::Special(reg, Some(dwords)),
                dst => {
                    statement.fixed.tied.push((output as u8, statement.src.len() as u8));
                    Place::Any(dst.slice().filter(|_| ty == Type::I1 || dst.dwords() == self.size(ty))?.bank)
                }
            };
        }
        let (bank, dwords) = self.registers_for(place, ty)?;
        if ty == Type::I1 && bank != Bank::Sgpr {
            operand = self.choose(input, [Const(1), Const(0)], 1);
        }
        statement.fixed.src.push(if let Place::Numbered(reg) = place { Some(reg) } else { None });
        statement.src.push(match place {
            Place::Immediate => immediate(operand, ty, code),
            Place::Special(reg, _) => {
                // One move fills it. Registers past `exec`, such as `scc`, can only be read.
                if dwords > 2 || reg.offset(u16::from(dwords) - 1) > Reg::EXEC_HI {
                    return None;
                }
                // A literal has only 32 bits.
                let source = if dwords == 2 { self.in_bank(operand, bank, 2) } else { self.scalar(operand) };
                statement.special_inputs.push((Operand::Reg(reg, dwords), source));
                Operand::Reg(reg, dwords)
            }
            _ => self.in_bank(operand, bank, dwords),
        });
        Some(())
    }

    fn read_output(&mut self, output: Operand, ty: Type) -> Operand {
        if !output.is_vector() {
            return output;
        }
        let output = self.in_vgprs(output, output.dwords());
        if ty == Type::I1 { self.lowest_bit(output) } else { output }
    }
}
