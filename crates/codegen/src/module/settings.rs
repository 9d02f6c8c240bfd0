//! What the user asks for, and the platform that follows from it and from the files.

use salsa::Durability;
use wavec_analysis::db::{Db, SourceFile, declaration, module_facts, module_flag};
use wavec_analysis::ir::Symbol;
use wavec_isa::{Feature, Generation, Target};

use crate::context::{Options, Os};

/// Files that are linked together. The first one's exports are kept; the others are libraries.
#[salsa::input(debug)]
pub struct Program {
    #[returns(deref)]
    pub files: Vec<SourceFile>,
    pub settings: Settings,
}

impl Program {
    pub fn create(db: &dyn Db, files: Vec<SourceFile>, settings: Settings) -> Program {
        Program::builder(files, settings).durability(Durability::MEDIUM).new(db)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// `None` takes the first `"target-cpu"` of the files.
    pub target: Option<Target>,
    /// If the files name no processor either, takes the oldest one, as `llc` does.
    pub default_to_oldest: bool,
    /// A list such as `+cumode,-xnack`, which overrides each function's `"target-features"`.
    pub features: String,
    /// `None` takes the first file's triple.
    pub os: Option<Os>,
    /// For a file without a triple. `None` is HSA.
    pub default_os: Option<Os>,
    /// For files that have no `amdhsa_code_object_version` flag.
    pub code_object_version: Option<u32>,
    /// Attributes for the functions that do not have them.
    pub default_attributes: Vec<(String, String)>,
    /// Keeps this one global and what it uses, rather than all that the files export.
    pub only: Option<Symbol>,
    /// A program of the same files, whose code serves for the functions that the options leave alone.
    pub base: Option<Program>,
    pub options: Options,
}

/// What all functions of a code object share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    pub target: Target,
    pub os: Os,
    pub code_object_version: u32,
}

/// Modes and preferences. All other features state what the processor is, so no list changes them.
const SELECTABLE: [Feature; 15] = [
    Feature::Cumode,
    Feature::EnableDs128,
    Feature::EnableFlatScratch,
    Feature::FlatForGlobal,
    Feature::LoadStoreOpt,
    Feature::PreciseMemory,
    Feature::PromoteAlloca,
    Feature::SafeCuPrefetch,
    Feature::SafeSmemPrefetch,
    Feature::Tgsplit,
    Feature::TrapHandler,
    Feature::UnalignedAccessMode,
    Feature::UnsafeDsOffsetFolding,
    Feature::Wavefrontsize32,
    Feature::Wavefrontsize64,
];

/// The modes that are part of a code object's target id.
const PER_OBJECT: [Feature; 2] = [Feature::Xnack, Feature::Sramecc];

/// Applies the items of a list of features that are allowed.
fn select(target: Target, list: &str, allowed: &[Feature]) -> Target {
    let is_allowed =
        |item: &&str| allowed.iter().any(|it| it.name() == item.trim().trim_start_matches(['+', '-']));
    list.split(',').filter(is_allowed).fold(target, Target::with_features)
}

impl Platform {
    /// The target of a function with these `"target-features"`.
    pub fn target_with(&self, own_features: &str, settings: &Settings) -> Target {
        select(select(self.target, own_features, &SELECTABLE), &settings.features, &SELECTABLE)
    }
}

impl Os {
    pub fn from_triple(triple: &str) -> Result<Os, String> {
        let mut parts = triple.split('-');
        if !parts.next().is_some_and(|arch| arch == "amdgcn" || arch.starts_with("amdgpu")) {
            return Err(format!(
                "the target triple `{triple}` is not that of an AMD GCN or RDNA GPU (`amdgcn`)"
            ));
        }
        match parts.find(|part| matches!(*part, "amdhsa" | "amdpal" | "mesa3d")) {
            Some("amdhsa") => Ok(Os::Hsa),
            Some(os) => {
                Err(format!("`{os}` objects are not supported; use `amdgcn-amd-amdhsa` or `amdgcn--`"))
            }
            None => Ok(Os::Unknown),
        }
    }
}

/// From LLVM 23 on, a triple such as `amdgpu9.42-amd-amdhsa` names its processor.
fn processor_of_triple(triple: &str) -> Option<String> {
    let (major, rest) = triple.split('-').next()?.strip_prefix("amdgpu")?.split_once('.')?;
    Some(format!("gfx{major}{rest}"))
}

#[salsa::tracked]
pub fn platform(db: &dyn Db, program: Program) -> Result<Platform, String> {
    let (settings, files) = (program.settings(db), program.files(db));
    let triple = files.first().and_then(|&file| module_facts(db, file).triple.as_deref());
    let os = match (settings.os, triple.filter(|triple| !triple.is_empty())) {
        // Types have the sizes of the AMDGPU data layout, so IR for another machine would be misread.
        (Some(os), triple)
            if triple.is_none_or(|triple| triple.starts_with("amdg") || triple.starts_with("r600")) =>
        {
            os
        }
        (_, Some(triple)) => Os::from_triple(triple)?,
        (_, None) => settings.default_os.unwrap_or(Os::Hsa),
    };
    let attribute = |key| {
        let globals = files.iter().flat_map(|file| file.globals(db)).map(|&item| declaration(db, item));
        globals.filter(|global| global.defined).find_map(|global| global.signature()?.attributes.string(key))
    };
    let mut target = match settings.target {
        Some(target) => target,
        None => {
            let oldest = if os == Os::Hsa { "generic-hsa" } else { "generic" };
            let in_triple = triple.and_then(processor_of_triple);
            let name = attribute("target-cpu")
                .or(in_triple.as_deref())
                .or(settings.default_to_oldest.then_some(oldest));
            let name =
                name.ok_or("the file names no processor; pass one with --mcpu, such as `--mcpu gfx942`")?;
            Target::new(name).ok_or_else(|| format!("the file names an unknown processor, `{name}`"))?
        }
    };
    if Target::new(target.name()).is_some_and(|plain| plain.elf_flags() == target.elf_flags()) {
        target = select(target, attribute("target-features").unwrap_or(""), &PER_OBJECT);
    }
    if !settings.default_to_oldest
        && settings.features.contains("+wavefrontsize32")
        && !target.supports_wave_size(32)
    {
        return Err(format!("{} has no waves of 32 lanes", target.name()));
    }
    target = select(target, &settings.features, &PER_OBJECT);
    for feature in [Feature::PromoteAlloca, Feature::LoadStoreOpt, Feature::EnableDs128] {
        target = target.with(feature, true);
    }
    if os == Os::Hsa {
        target = target.with(Feature::UnalignedAccessMode, true).with(Feature::TrapHandler, true);
    }
    if target.has(Feature::FlatAddressSpace) && (os == Os::Hsa || target.generation() >= Generation::Gfx8) {
        target = target.with(Feature::FlatForGlobal, true);
    }
    let flag = files.iter().find_map(|&file| module_flag(db, file, "amdhsa_code_object_version")?.as_int());
    let version = flag.map(|flag| flag / 100).or(settings.code_object_version.map(u64::from)).unwrap_or(6);
    if !(4..=6).contains(&version) {
        return Err(format!("code object version {version} is not supported, only 4, 5 and 6"));
    }
    if target.is_generic() && version < 6 && os == Os::Hsa {
        return Err(format!(
            "{} needs code object version 6, and the file asks for {version}",
            target.name()
        ));
    }
    Ok(Platform { target, os, code_object_version: version as u32 })
}
