//! A processor, with the features that the user turned on or off.

use crate::Feature;
use crate::generated::instructions::TABLES;
use crate::generated::processors::{FEATURE_WORDS, FEATURES, PROCESSORS};
use std::fmt;

/// gfx1250 is `Gfx12` with [`Feature::Gfx1250Insts`], and gfx942 is `Gfx9` with [`Feature::Gfx940Insts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx6 = 6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// The state of `xnack` or `sramecc`, numbered as in ELF flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Unsupported,
    /// The code must work with the mode on or off.
    Any,
    Off,
    On,
}

pub(crate) struct Processor {
    pub name: &'static str,
    pub generation: Generation,
    pub elf_flags: u32,
    pub features: [u64; FEATURE_WORDS],
}

const ALIASES: [(&str, &str); 21] = [
    ("SI", "gfx600"),
    ("bonaire", "gfx704"),
    ("carrizo", "gfx801"),
    ("fiji", "gfx803"),
    ("generic", "gfx600"),
    ("generic-hsa", "gfx700"),
    ("hainan", "gfx602"),
    ("hawaii", "gfx701"),
    ("iceland", "gfx802"),
    ("kabini", "gfx703"),
    ("kaveri", "gfx700"),
    ("mullins", "gfx703"),
    ("oland", "gfx602"),
    ("pitcairn", "gfx601"),
    ("polaris10", "gfx803"),
    ("polaris11", "gfx803"),
    ("stoney", "gfx810"),
    ("tahiti", "gfx600"),
    ("tonga", "gfx802"),
    ("tongapro", "gfx805"),
    ("verde", "gfx601"),
];

const MACHINE_MASK: u32 = 0xff;
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;

impl Setting {
    fn from_elf_flags(flags: u32, shift: u32) -> Setting {
        [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On][(flags >> shift & 3) as usize]
    }

    fn set(&mut self, on: bool) {
        if *self != Setting::Unsupported {
            *self = if on { Setting::On } else { Setting::Off };
        }
    }

    pub fn may_be_on(self) -> bool {
        matches!(self, Setting::Any | Setting::On)
    }
}

impl Feature {
    pub fn from_name(name: &str) -> Option<Feature> {
        FEATURES.binary_search_by_key(&name, |row| row.0).ok().map(|index| FEATURES[index].1)
    }

    pub fn name(self) -> &'static str {
        FEATURES[self as usize].0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    features: [u64; FEATURE_WORDS],
    processor: u8,
    /// Targets with the same instructions have the same table.
    pub(crate) table: u8,
    generation: Generation,
    xnack: Setting,
    sramecc: Setting,
}

impl Target {
    /// The target for a processor name, an alias (`tahiti`) or a target id (`gfx90a:xnack+`).
    pub fn new(id: &str) -> Option<Target> {
        let mut parts = id.split(':');
        let name = parts.next()?;
        let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        let mut target = Target::of_row(PROCESSORS.iter().position(|row| row.name == name)?);
        for part in parts {
            let (feature, setting) = match part.strip_suffix(['+', '-'])? {
                "xnack" => (Feature::Xnack, target.xnack),
                "sramecc" => (Feature::Sramecc, target.sramecc),
                _ => return None,
            };
            if setting == Setting::Unsupported {
                return None;
            }
            target = target.with(feature, part.ends_with('+'));
        }
        Some(target)
    }

    fn of_row(index: usize) -> Target {
        let row = &PROCESSORS[index];
        let target = Target {
            features: row.features,
            processor: index as u8,
            table: 0,
            generation: row.generation,
            xnack: Setting::from_elf_flags(row.elf_flags, XNACK_SHIFT),
            sramecc: Setting::from_elf_flags(row.elf_flags, SRAMECC_SHIFT),
        };
        target.with_wave_size(target.wave_size())
    }

    /// Every processor, without aliases.
    pub fn all() -> impl Iterator<Item = Target> {
        (0..PROCESSORS.len()).map(Target::of_row)
    }

    /// Reads the `e_flags` of a code object of version 4 or later. They do not hold the wave size.
    pub fn from_elf_flags(flags: u32) -> Option<Target> {
        let row = PROCESSORS.iter().position(|row| (row.elf_flags ^ flags) & MACHINE_MASK == 0)?;
        let mut target = Target::of_row(row);
        for (feature, shift) in [(Feature::Xnack, XNACK_SHIFT), (Feature::Sramecc, SRAMECC_SHIFT)] {
            if let setting @ (Setting::On | Setting::Off) = Setting::from_elf_flags(flags, shift) {
                target = target.with(feature, setting == Setting::On);
            }
        }
        Some(target)
    }

    /// The `e_flags` of a code object of version 4 or later, with a generic target's version.
    pub fn elf_flags(self) -> u32 {
        self.row().elf_flags & !(3 << XNACK_SHIFT | 3 << SRAMECC_SHIFT)
            | (self.xnack as u32) << XNACK_SHIFT
            | (self.sramecc as u32) << SRAMECC_SHIFT
    }

    /// Turns one feature on or off. A processor with a single wave size keeps it.
    pub fn with(mut self, feature: Feature, on: bool) -> Target {
        match feature {
            Feature::Wavefrontsize32 | Feature::Wavefrontsize64 => {
                return self.with_wave_size(if on == (feature == Feature::Wavefrontsize32) {
                    32
                } else {
                    64
                });
            }
            Feature::Xnack => self.xnack.set(on),
            Feature::Sramecc => self.sramecc.set(on),
            _ => {}
        }
        self.set(feature, on);
        self
    }

    fn set(&mut self, feature: Feature, on: bool) {
        let (word, bit) = (feature as usize / 64, feature as usize % 64);
        self.features[word] = self.features[word] & !(1 << bit) | u64::from(on) << bit;
    }

    /// Applies a list such as `+cumode,-xnack`. Like LLVM, it skips names that it does not know.
    pub fn with_features(self, list: &str) -> Target {
        list.split(',').map(str::trim).fold(self, |target, item| {
            match Feature::from_name(item.trim_start_matches(['+', '-'])) {
                Some(feature) => target.with(feature, !item.starts_with('-')),
                None => target,
            }
        })
    }

    pub fn supports_wave_size(self, lanes: u32) -> bool {
        match lanes {
            32 => self.generation >= Generation::Gfx10,
            64 => !self.has(Feature::Gfx1250Insts),
            _ => false,
        }
    }

    /// Leaves the target as it is unless [`Target::supports_wave_size`].
    pub fn with_wave_size(mut self, lanes: u32) -> Target {
        if self.supports_wave_size(lanes) {
            self.set(Feature::Wavefrontsize32, lanes == 32);
            self.set(Feature::Wavefrontsize64, lanes == 64);
            self.table = TABLES[usize::from(self.processor)][usize::from(lanes == 64)];
        }
        self
    }

    fn row(self) -> &'static Processor {
        &PROCESSORS[usize::from(self.processor)]
    }

    /// The processor's `gfx` name. `Display` gives the whole target id.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// True for `gfx11-generic` and the like, which need code object version 6.
    pub fn is_generic(self) -> bool {
        self.has(Feature::RequiresCov6)
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.generation
    }

    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.features[feature as usize / 64] >> (feature as usize % 64) & 1 != 0
    }

    #[inline]
    pub fn wave_size(self) -> u32 {
        if self.has(Feature::Wavefrontsize32) { 32 } else { 64 }
    }

    #[inline]
    pub fn lane_mask_dwords(self) -> u8 {
        (self.wave_size() / 32) as u8
    }

    pub fn xnack(self) -> Setting {
        self.xnack
    }

    pub fn sramecc(self) -> Setting {
        self.sramecc
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::On => write!(f, ":{name}+")?,
                Setting::Off => write!(f, ":{name}-")?,
                Setting::Any | Setting::Unsupported => {}
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} wave{}", self.wave_size())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_survive_elf_flags() {
        let target = Target::new("gfx90a:xnack+:sramecc-").unwrap();
        assert_eq!(target.to_string(), "gfx90a:sramecc-:xnack+");
        assert_eq!(target.elf_flags(), 0xb3f);
        for target in Target::all().chain([target]) {
            assert_eq!(Target::from_elf_flags(target.elf_flags()), Some(target));
        }
    }

    #[test]
    fn bad_ids_are_refused() {
        for id in ["", "gfx9000", "gfx1100:xnack+", "gfx90a:xnack", "gfx90a:", "gfx90a:cumode+"] {
            assert_eq!(Target::new(id), None, "{id}");
        }
    }

    #[test]
    fn only_rdna_changes_its_wave_size() {
        let wave_size = |name, features| Target::new(name).unwrap().with_features(features).wave_size();
        assert_eq!(wave_size("gfx1100", ""), 32);
        assert_eq!(wave_size("gfx1100", "-wavefrontsize32,+wavefrontsize64"), 64);
        assert_eq!(wave_size("tahiti", "+wavefrontsize32"), 64);
        assert_eq!(wave_size("gfx1250", "+wavefrontsize64"), 32);
    }
}
