//! Places a kernel's globals in memory, and prepares the functions that it can reach.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::intrinsics::{Effects, Intrinsic};
use wavec_analysis::ir::{
    AttrFlags, Body, CallingConvention, Dense, Float, Global, GlobalKind, Op, Symbol, Value, space,
};
use wavec_analysis::uniformity::Uniformity;

use super::cells::{Cells, Image, undefine, width};
use super::{Options, pure};
use crate::Fault;
use crate::dispatch::Buffer;
use crate::hardware::alu::{Bits, Mode};
use crate::memory::Memory;
use crate::placement::KernelLayout;

/// The cells of one lane in one function.
const MAX_CELLS: usize = 1 << 21;
const MAX_VARIABLE_SIZE: u64 = 1 << 28;
const MAX_ALIAS_DEPTH: u32 = 64;

pub struct Program<'a> {
    /// By address.
    pub functions: FxHashMap<u64, Function<'a>>,
    pub kernel: u64,
    pub layout: KernelLayout,
    pub lds_variables: Vec<Range<u64>>,
}

/// Where the cells of a value are: among the constants, or lane after lane in a frame.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub start: usize,
    pub width: usize,
    pub is_constant: bool,
    /// It runs in inactive lanes too, since it lies between `set.inactive` and `strict.wwm`.
    pub is_whole_wave: bool,
}

pub struct Function<'a> {
    pub body: &'a Body,
    pub places: Vec<Place>,
    pub constants: Vec<Bits>,
    /// The cells of one lane.
    pub frame_size: usize,
    pub cycles: Loops,
    pub uniformity: Option<Uniformity>,
    pub mode: Mode,
}

struct Linker<'a> {
    bodies: FxHashMap<Symbol, &'a Body>,
    addresses: FxHashMap<Symbol, u64>,
    lds_variables: Vec<Range<u64>>,
    /// See [`Options::latitude`].
    hides_addresses: bool,
}

impl<'a> Program<'a> {
    pub fn load(
        bodies: &'a [Body],
        kernel: &str,
        options: &Options,
        memory: &mut Memory,
    ) -> Result<Self, Fault> {
        let bodies = bodies.iter().map(|body| (body.global.name, body)).collect();
        let mut linker = Linker {
            bodies,
            addresses: FxHashMap::default(),
            lds_variables: Vec::new(),
            hides_addresses: options.latitude.is_some(),
        };
        let is_kernel = |body: &&Body| {
            body.global.signature().is_some_and(|signature| signature.convention == CallingConvention::Kernel)
        };
        let entry = linker.bodies.get(&kernel.into()).copied().filter(is_kernel);
        let entry = entry.ok_or_else(|| Fault::invalid(format!("there is no kernel `{kernel}`")))?;
        let globals = linker.reachable(entry.global.get());
        let static_lds = linker.place(&globals, options.placed_lds.into(), memory)?;
        let mut functions = FxHashMap::default();
        for global in globals {
            let (Some(&body), Some(&address)) =
                (linker.bodies.get(&global.name), linker.addresses.get(&global.name))
            else {
                continue;
            };
            if !body.blocks.is_empty() {
                functions.insert(address, linker.prepare(body, options)?);
            } else if let (Some(value), Some(contents)) = (body.initializer, memory.contents(address)) {
                linker.initialize(body, value, contents, 0)?;
            }
        }
        let legacy_implicit_arguments = options.legacy_implicit_arguments;
        let layout = KernelLayout {
            arguments: argument_layout(entry),
            static_lds,
            scratch: 0,
            legacy_implicit_arguments,
        };
        Ok(Program {
            functions,
            kernel: linker.addresses[&entry.global.name],
            layout,
            lds_variables: linker.lds_variables,
        })
    }
}

fn argument_layout(kernel: &Body) -> Vec<(usize, usize)> {
    let mut end = 0u64;
    let place = |param: &wavec_analysis::ir::Param| {
        let by_reference = param.attributes.pointee.filter(|_| param.attributes.has(AttrFlags::BY_REF));
        let ty = by_reference.unwrap_or(param.ty);
        let align = by_reference.and(param.attributes.align).unwrap_or(ty.align());
        let (offset, size) = (end.next_multiple_of(align), ty.alloc_size().min(1 << 32));
        end = offset + size;
        (offset as usize, size as usize)
    };
    kernel.signature().params.iter().map(place).collect()
}

impl<'a> Linker<'a> {
    fn reachable(&self, kernel: &'static Global) -> Vec<&'static Global> {
        let (mut found, mut seen, mut next) = (vec![kernel], FxHashSet::from_iter([kernel.name]), 0);
        while let Some(global) = found.get(next) {
            for inst in self.bodies.get(&global.name).into_iter().flat_map(|body| body.insts.values()) {
                if let Op::Global(used) = inst.op
                    && seen.insert(used.name)
                {
                    found.push(used.get());
                }
            }
            next += 1;
        }
        found
    }

    /// Gives addresses to functions and variables, and returns the size of the static LDS.
    fn place(&mut self, globals: &[&Global], mut lds: u64, memory: &mut Memory) -> Result<u32, Fault> {
        let code = memory.allocate("the code", Buffer::default(), false);
        let (mut dynamic, mut dynamic_align) = (Vec::new(), 1);
        for (index, global) in (0..).zip(globals) {
            let address = match global.kind {
                GlobalKind::Function(_) => code + 256 * index,
                GlobalKind::Alias(_) => continue,
                GlobalKind::Variable { ty, .. } if ty.alloc_size() > MAX_VARIABLE_SIZE => {
                    return Err(Fault::unsupported(format_args!(
                        "`@{}`, of more than {MAX_VARIABLE_SIZE} bytes",
                        global.name
                    )));
                }
                GlobalKind::Variable { ty, .. } if global.space == space::LDS => {
                    let align = global.align.unwrap_or(ty.align());
                    if ty.alloc_size() == 0 {
                        dynamic.push(global.name);
                        dynamic_align = align.max(dynamic_align);
                    }
                    lds = lds.next_multiple_of(align) + ty.alloc_size();
                    self.lds_variables.push(lds - ty.alloc_size()..lds);
                    lds - ty.alloc_size()
                }
                GlobalKind::Variable { ty, constant, .. } => {
                    let contents = Buffer::uninitialized(ty.alloc_size() as usize);
                    memory.allocate(format!("`@{}`", global.name), contents, !constant)
                }
            };
            self.addresses.insert(global.name, address);
        }
        let lds = lds.next_multiple_of(dynamic_align);
        self.addresses.extend(dynamic.into_iter().map(|name| (name, lds)));
        Ok(lds.try_into().unwrap_or(u32::MAX))
    }

    /// Recurs on the nesting of a constant, which the parser limits.
    fn constant(&self, body: &Body, value: Value, aliases: u32) -> Result<Cells, Fault> {
        let inst = &body[value];
        if width(inst.ty) > MAX_CELLS || aliases > MAX_ALIAS_DEPTH {
            return Err(Fault::unsupported("so large a constant"));
        }
        let mut cells = Cells::from_elem(Bits::default(), width(inst.ty));
        match inst.op {
            _ if cells.is_empty() => {}
            Op::Zero | Op::InlineAsm(_) => {}
            Op::Const(bits) => cells[0].value = bits,
            Op::Undef | Op::Poison => undefine(inst.ty, &mut cells),
            Op::Cast(wavec_analysis::ir::Cast::PtrToInt) if self.hides_addresses => {
                undefine(inst.ty, &mut cells)
            }
            Op::Bytes(bytes) => {
                Image { bytes: bytes[..].into(), undefined: Default::default() }.read(inst.ty, &mut cells)
            }
            Op::Global(global) if let Some(&address) = self.addresses.get(&global.name) => {
                cells[0].value = address
            }
            Op::Global(alias) => {
                let target = self.bodies.get(&alias.name).and_then(|body| Some((body, body.initializer?)));
                let (body, target) =
                    target.ok_or_else(|| Fault::invalid(format!("`@{}` has no definition", alias.name)))?;
                return self.constant(body, target, aliases + 1);
            }
            _ => {
                let args = inst.args.iter().map(|&arg| self.constant(body, arg, aliases));
                let args = args.collect::<Result<Vec<_>, _>>()?;
                pure::compute(body, inst, &args.iter().map(|arg| &arg[..]).collect::<Vec<_>>(), &mut cells)?;
            }
        }
        Ok(cells)
    }

    fn initialize(&self, body: &Body, value: Value, contents: &mut Buffer, offset: u64) -> Result<(), Fault> {
        let (inst, size) = (&body[value], body[value].ty.store_size() as usize);
        let image = match inst.op {
            Op::Undef | Op::Poison => return Ok(()),
            Op::Zero => Image::zeroed(size),
            Op::Bytes(bytes) => Image { bytes: bytes[..].into(), ..Image::zeroed(bytes.len()) },
            Op::Build if inst.ty.is_aggregate() => {
                return (0..).zip(&inst.args).try_for_each(|(index, &member)| {
                    self.initialize(
                        body,
                        member,
                        contents,
                        offset + inst.ty.member(index).map_or(0, |place| place.1),
                    )
                });
            }
            _ => Image::of(inst.ty, &self.constant(body, value, 0)?),
        };
        contents.store("an initializer", offset, &image.bytes, &image.undefined)
    }

    fn prepare(&self, body: &'a Body, options: &Options) -> Result<Function<'a>, Fault> {
        let dom = DomTree::new(body);
        let (mut places, mut constants, mut frame_size) =
            (vec![Place::default(); body.insts.len()], Vec::new(), 0usize);
        for &value in body.params.iter().chain(dom.rpo().iter().flat_map(|&block| &body[block].insts)) {
            let inst = &body[value];
            for &arg in inst.args.iter().filter(|&&arg| body.is_constant(arg)) {
                if !places[arg.index()].is_constant {
                    let cells = self.constant(body, arg, 0)?;
                    let (start, width) = (constants.len(), cells.len());
                    places[arg.index()] = Place { start, width, is_constant: true, is_whole_wave: false };
                    constants.extend(cells);
                }
            }
            let is_whole_wave = match inst.op {
                Op::Intrinsic(Intrinsic::AMDGCN_SET_INACTIVE) => true,
                Op::Intrinsic(Intrinsic::AMDGCN_STRICT_WWM | Intrinsic::AMDGCN_WWM) | Op::Phi => false,
                _ if body.effects(value).intersects(Effects::READS | Effects::SIDE_EFFECTS) => false,
                _ => inst.args.iter().any(|arg| places[arg.index()].is_whole_wave),
            };
            places[value.index()] =
                Place { start: frame_size, width: width(inst.ty), is_constant: false, is_whole_wave };
            frame_size = frame_size.saturating_add(width(inst.ty));
            if frame_size.max(constants.len()) > MAX_CELLS {
                return Err(Fault::unsupported(format_args!(
                    "a function as large as `@{}`",
                    body.global.name
                )));
            }
        }
        let analyse = || Uniformity::new(body, &dom, &Loops::new(body, &dom), Some(options.wave_size));
        let (uniformity, cycles) = (options.check_uniformity.then(analyse), Loops::cycles(body, &dom));
        Ok(Function { body, places, constants, frame_size, cycles, uniformity, mode: float_mode(body) })
    }
}

fn float_mode(body: &Body) -> Mode {
    let flushed = |format| {
        let [results, arguments] = body.signature().flushes_denormals(format);
        u32::from(results == Some(true)) << 1 | u32::from(arguments == Some(true))
    };
    Mode(Mode::default().0 & !(flushed(Float::Single) << 4 | flushed(Float::Double) << 6))
}
