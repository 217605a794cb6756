//! GPU triples and architectures.

pub mod driver_names;

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};

/// A GPU target that has a sysroot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Triple {
    Nvptx,
    Amdgpu,
}

impl Triple {
    pub const ALL: [Self; 2] = [Self::Nvptx, Self::Amdgpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvptx => "nvptx64-nvidia-cuda",
            Self::Amdgpu => "amdgcn-amd-amdhsa",
        }
    }

    /// The other name by which this LLVM's users and tools know the triple. LLVM 23 reads both, and prefers this one.
    pub fn alias(self, llvm_major: u32) -> Option<&'static str> {
        (self == Self::Amdgpu && llvm_major >= 23).then_some("amdgpu-amd-amdhsa")
    }

    /// The GPU that `text` names in any of LLVM's spellings, or `None` for any other target.
    pub fn recognise(text: &str) -> Option<Self> {
        let mut parts = text.split('-').filter(|part| !matches!(*part, "" | "unknown"));
        let (triple, rest) = match parts.next()? {
            // NVIDIA's libdevice is for `gpulibs`.
            "nvptx64" => (Self::Nvptx, &["nvidia", "cuda", "gpulibs"][..]),
            name if name == "amdgcn" || sub_architecture(name).is_some() => (Self::Amdgpu, &["amd", "amdhsa"][..]),
            _ => return None,
        };
        parts.all(|part| rest.contains(&part)).then_some(triple)
    }
}

/// The numbers before and after the dot of a name such as `amdgpu9.0a`. Either may be empty.
fn sub_architecture(name: &str) -> Option<(&str, &str)> {
    let numbers = name.strip_prefix("amdgpu")?;
    let (major, minor) = numbers.split_once('.').unwrap_or((numbers, ""));
    let is_whole = numbers.is_empty() || major.parse::<u8>().is_ok() && minor.len() <= 2;
    (is_whole && minor.chars().all(|c| c.is_ascii_hexdigit())).then_some((major, minor))
}

impl FromStr for Triple {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::recognise(text) {
            Some(triple) => Ok(triple),
            None => bail!("unknown triple '{text}'\nhint: the triples are {} and {}", Self::Nvptx, Self::Amdgpu),
        }
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An architecture such as `sm_90a`, or an AMD target ID such as `gfx90a:xnack+`.
///
/// Only the form is checked here: the toolchain says which ones exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(String);

impl Arch {
    /// Refuses an architecture whose processor is not among `known`.
    pub fn check_among(&self, known: &[Self]) -> Result<()> {
        let names: Vec<&str> = known.iter().map(Self::name).collect();
        let is_known = names.contains(&self.processor());
        anyhow::ensure!(is_known, "unknown architecture '{self}'\nhint: this toolchain knows {}", names.join(", "));
        Ok(())
    }

    /// The processor that a triple itself names: gfx90a for `amdgpu9.0a-amd-amdhsa`, gfx11-generic for `amdgpu11`.
    pub fn of_triple(text: &str) -> Option<Self> {
        Some(Self(match sub_architecture(text.split('-').next()?)? {
            ("" | "6" | "7" | "8", "") => return None,
            ("9", "5") => "gfx9-4-generic".to_owned(),
            ("10", "") => "gfx10-1-generic".to_owned(),
            (major, "") => format!("gfx{major}-generic"),
            (major, family) if family.len() == 1 => format!("gfx{major}-{family}-generic"),
            (major, model) => format!("gfx{major}{model}"),
        }))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn triple(&self) -> Triple {
        if self.sm().is_some() { Triple::Nvptx } else { Triple::Amdgpu }
    }

    /// The name without target ID features.
    pub fn processor(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(processor, _)| processor)
    }

    /// The target ID's features, each with whether it is on.
    pub fn features(&self) -> impl Iterator<Item = (&str, bool)> {
        let features = self.0.split(':').skip(1);
        features.map(|feature| (feature.trim_end_matches(['+', '-']), feature.ends_with('+')))
    }

    /// An NVIDIA architecture's number and variant: `(90, "a")` for `sm_90a`.
    pub fn sm(&self) -> Option<(u32, &str)> {
        let text = self.0.strip_prefix("sm_")?;
        let (number, variant) = text.split_at(text.strip_suffix(['a', 'f']).unwrap_or(text).len());
        Some((number.parse().ok()?, variant))
    }

    /// Whether machine code built for `self` may be part of a program for `program`, or run on such a GPU.
    ///
    /// For NVIDIA this is nvlink's rule. Only the number of `program` counts, and an `f` variant is the plain one.
    pub fn serves(&self, program: &Self) -> bool {
        /// These are parts of a system on a chip, and share their code with no other.
        const APART: [u32; 6] = [53, 62, 72, 87, 88, 101];
        match (self.sm(), program.sm()) {
            (Some((built, variant)), Some((wanted, _))) => {
                let is_tied = variant == "a" || APART.contains(&built) || APART.contains(&wanted);
                built == wanted || !is_tied && built / 10 == wanted / 10 && built < wanted
            }
            (None, None) => {
                self.processor() == program.processor()
                    && self.features().all(|needed| program.features().any(|feature| feature == needed))
            }
            _ => false,
        }
    }

    /// The same for bitcode or PTX, which also serves later NVIDIA families and the members of a generic AMD processor.
    /// That of a variant may hold instructions which only such a variant has.
    pub fn bitcode_serves(&self, program: &Self) -> bool {
        match (self.sm(), program.sm()) {
            (Some((built, "")), Some((wanted, _))) => built <= wanted,
            (Some((_, "a")), _) => self == program,
            (Some(_), Some((_, ""))) => false,
            (None, None) if program.generic_processor() == Some(self.processor()) => {
                self.features().all(|needed| program.features().any(|feature| feature == needed))
            }
            _ => self.serves(program),
        }
    }

    /// The generic AMD processor whose code runs on this one.
    pub fn generic_processor(&self) -> Option<&'static str> {
        Some(match self.processor().strip_prefix("gfx")?.as_bytes() {
            b"900" | b"902" | b"904" | b"906" | b"909" | b"90c" => "gfx9-generic",
            b"942" | b"950" => "gfx9-4-generic",
            [b'1', b'0', b'1', _] => "gfx10-1-generic",
            [b'1', b'0', b'3', _] => "gfx10-3-generic",
            [b'1', b'1', b'0' | b'5', _] => "gfx11-generic",
            [b'1', b'1', b'7', _] => "gfx11-7-generic",
            [b'1', b'2', b'0', _] => "gfx12-generic",
            [b'1', b'2', b'5', _] => "gfx12-5-generic",
            [b'1', b'3', _, _] => "gfx13-generic",
            _ => return None,
        })
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts: Vec<&str> = text.split(':').collect();
        parts[1..].sort_unstable();
        let arch = Self(parts.join(":"));
        let is_feature = |part: &&str| matches!(part.strip_suffix(['+', '-']), Some("xnack" | "sramecc"));
        let is_amd = parts[0].strip_prefix("gfx").is_some_and(|model| {
            model.starts_with(|c: char| c.is_ascii_digit())
                && model.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        });
        if arch.sm().is_none() && !(is_amd && parts[1..].iter().all(is_feature)) {
            bail!("unknown architecture '{text}'\nhint: architectures look like sm_90, gfx1100 or gfx90a:xnack+");
        }
        Ok(arch)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arch(text: &str) -> Arch {
        text.parse().unwrap()
    }

    #[test]
    fn triples_are_recognised_in_every_spelling() {
        for text in ["nvptx64-nvidia-cuda", "nvptx64", "nvptx64-unknown-unknown", "nvptx64--"] {
            assert_eq!(Triple::recognise(text), Some(Triple::Nvptx), "{text}");
        }
        assert_eq!(Triple::recognise("amdgpu-amd-amdhsa"), Some(Triple::Amdgpu));
        assert_eq!(Triple::recognise("amdgcn-amd-amdpal"), None);
        assert_eq!(Triple::recognise("x86_64-pc-linux-gnu"), None);
    }

    #[test]
    fn a_triple_may_name_its_processor() {
        let named = [("9.0a", "gfx90a"), ("11.00", "gfx1100"), ("9", "gfx9-generic"), ("10.3", "gfx10-3-generic")];
        for (numbers, processor) in named {
            let triple = format!("amdgpu{numbers}-amd-amdhsa");
            assert_eq!(Triple::recognise(&triple), Some(Triple::Amdgpu));
            assert_eq!(Arch::of_triple(&triple), Some(arch(processor)));
        }
        for triple in ["amdgpu-amd-amdhsa", "amdgcn-amd-amdhsa", "amdgpu8-amd-amdhsa", "nvptx64"] {
            assert_eq!(Arch::of_triple(triple), None);
        }
        for triple in ["amdgpus", "amdgpu.0a", "amdgpu9.0a0", "amdgcn9.0a"] {
            assert_eq!(Triple::recognise(triple), None);
        }
    }

    #[test]
    fn malformed_architectures_are_refused() {
        for text in ["", "sm_", "sm_90x", "sm90", "gfx", "gfx90a:xnack", "sm_90:xnack+", "gfx9/.."] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
        assert_eq!(arch("gfx90a:xnack+:sramecc-"), arch("gfx90a:sramecc-:xnack+"));
    }

    #[test]
    fn machine_code_serves_compatible_programs_only() {
        let serves = |built, program| arch(built).serves(&arch(program));
        assert!(serves("sm_80", "sm_86") && serves("sm_90", "sm_90a") && serves("gfx90a", "gfx90a:xnack+"));
        assert!(!serves("sm_86", "sm_80") && !serves("sm_80", "sm_90") && !serves("sm_100a", "sm_103"));
        assert!(!serves("sm_80", "sm_87") && !serves("sm_87", "sm_89") && serves("sm_100f", "sm_103"));
        assert!(!serves("gfx90a:xnack-", "gfx90a:xnack+") && !serves("gfx90a", "sm_90"));
    }
}
