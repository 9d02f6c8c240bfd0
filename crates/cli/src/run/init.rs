//! `wavec run --init`: a launch file and its buffers, from a kernel's signature.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use wavec_analysis::db::{Db, Item, SourceFile, body, declaration, parameter_names};
use wavec_analysis::ir::{AttrFlags, Body, CallingConvention, GlobalKind, Op, Type, Value, space};
use wavec_emulator::hardware::alu;
use wavec_emulator::hardware::float::Rounding;

use super::array::Array;

/// The value of integer arguments. They are often sizes, so a buffer holds more than its cube.
const COUNT: u8 = 32;
const BUFFER_ELEMENTS: usize = 1 << 16;
const DYNAMIC_LDS: u32 = 32 << 10;
const MAX_VALUE_BYTES: u64 = 4096;

/// Returns the kernel's name. Nothing that exists is overwritten.
pub fn write_launch(
    db: &dyn Db,
    file: SourceFile,
    wanted: Option<&str>,
    path: &Path,
) -> Result<&'static str> {
    let (item, body) = find_kernel(db, file, wanted)?;
    let (name, signature) = (body.global.get().name.get(), body.signature());
    let group_size = signature.required_group_size.unwrap_or([signature.max_group_size().min(256), 1, 1]);
    let mut text =
        format!("kernel = {}\ngroups = [1, 1, 1]\ngroup_size = {group_size:?}\n", toml::Value::from(name));
    if file.globals(db).iter().map(|&item| declaration(db, item).get()).any(|global| {
        global.space == space::LDS
            && matches!(global.kind, GlobalKind::Variable { ty, .. } if ty.alloc_size() == 0)
    }) {
        writeln!(text, "dynamic_lds = {DYNAMIC_LDS}")?;
    }
    text += "# To check a buffer, add `expect = \"FILE.npy\"`; `wavec run --save DIR` writes such files.\nargs = [\n";

    let (accessed, names) = (accessed_types(body), parameter_names(db, item));
    let mut files: Vec<(PathBuf, Vec<u8>)> = Vec::new();
    for (index, (param, value)) in signature.params.iter().zip(&body.params).enumerate() {
        let attributes = param.attributes.get();
        let ty = attributes.pointee.filter(|_| attributes.has(AttrFlags::BY_REF)).unwrap_or(param.ty);
        ensure!(ty.alloc_size() <= MAX_VALUE_BYTES, "argument {index} is too large to write out");
        let entry = match (ty, number_name(ty)) {
            (Type::Ptr(space::FLAT | space::GLOBAL | space::CONSTANT), _) => {
                let element =
                    accessed.get(value).and_then(|ty| number_name(ty.scalar())).unwrap_or("i32".into());
                let buffer = format!("{}.{index}.npy", path.file_stem().unwrap_or_default().display());
                files.push((path.with_file_name(&buffer), generate(&element, index)));
                format!("buffer = {}", toml::Value::from(buffer))
            }
            (Type::Float(_), Some(key)) => format!("{key} = 1.0"),
            (_, Some(key)) => format!("{key} = {COUNT}"),
            _ if ty.alloc_size() == 0 => continue,
            _ => format!("bytes = {:?}", vec![0; ty.alloc_size() as usize]),
        };
        let label =
            names.get(index).copied().flatten().map(|name| format!("  # {}", name.get().escape_debug()));
        writeln!(text, "  {{ {entry} }},{}", label.unwrap_or_default())?;
    }
    files.insert(0, (path.into(), (text + "]\n").into_bytes()));
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!("{} exists already", taken.display());
    }
    for (path, bytes) in files {
        File::create_new(&path)
            .and_then(|mut file| file.write_all(&bytes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(name)
}

fn find_kernel<'a>(db: &'a dyn Db, file: SourceFile, wanted: Option<&str>) -> Result<(Item, &'a Body)> {
    let is_kernel = |body: &&Body| {
        body.global.get().signature().is_some_and(|it| it.convention == CallingConvention::Kernel)
    };
    let kernels: Vec<_> =
        file.globals(db).iter().filter_map(|&item| Some((item, body(db, item).filter(is_kernel)?))).collect();
    let names: Vec<&str> = kernels.iter().map(|(_, body)| body.global.get().name.get()).collect();
    match wanted.and_then(|wanted| names.iter().position(|&name| name == wanted.trim_start_matches('@'))) {
        Some(index) => Ok(kernels[index]),
        None if kernels.is_empty() => bail!("the file has no kernel"),
        None if wanted.is_none() && kernels.len() == 1 => Ok(kernels[0]),
        None => bail!("say `--init=KERNEL` with one of: {}", names[..names.len().min(20)].join(", ")),
    }
}

/// The key of a number type in a launch file.
fn number_name(ty: Type) -> Option<String> {
    match ty {
        Type::BF16 => Some("bf16".into()),
        Type::F16 | Type::F32 | Type::F64 => Some(format!("f{}", ty.bits())),
        Type::I8 | Type::I16 | Type::I32 | Type::I64 => Some(format!("i{}", ty.bits())),
        _ => None,
    }
}

/// For each pointer that others are derived from, the type of the first access through it.
fn accessed_types(body: &Body) -> FxHashMap<Value, Type> {
    let (mut roots, mut types) = (FxHashMap::default(), FxHashMap::default());
    for value in body.placed() {
        let inst = &body[value];
        let Some(root) = inst.args.first().map(|pointer| *roots.get(pointer).unwrap_or(pointer)) else {
            continue;
        };
        match inst.op {
            Op::Gep(_) | Op::PtrAdd | Op::Cast(_) => drop(roots.insert(value, root)),
            Op::Load(_) => drop(types.entry(root).or_insert(inst.ty)),
            Op::Store(_) | Op::AtomicRmw(..) => drop(types.entry(root).or_insert(body[inst.args[1]].ty)),
            _ => {}
        }
    }
    types
}

/// A `.npy` file of floats between 0 and 1, or of integers small enough to be indices.
fn generate(element: &str, seed: usize) -> Vec<u8> {
    let element = alu::Type::parse(element, false).unwrap_or(alu::Type::Signed(32));
    let mut random = Rng::with_seed(seed as u64);
    let values = (0..BUFFER_ELEMENTS).map(|_| match element {
        alu::Type::Float(format) => format.narrow(random.f64(), Rounding::NearestEven),
        _ => random.u8(..COUNT).into(),
    });
    let bytes = values.flat_map(|bits| bits.to_le_bytes().into_iter().take(usize::from(element.bits() / 8)));
    let array = Array::new(element, bytes.collect());
    [array.header, array.bytes].concat()
}
