//! Decides which architectures to link for, and which image of each object goes into each link.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow, bail, ensure};
use bytes::Bytes;

use super::inputs::FatObject;
use crate::formats::offload_binary::{self as binary, Binary, Model};
use crate::target::{Arch, Triple};

/// One compiled source file: the same code, for one architecture or several.
pub struct Unit<'a> {
    pub object: &'a FatObject,
    images: &'a [Binary],
}

/// One device link.
pub struct Plan<'a> {
    pub arch: Arch,
    /// The images of what the host link includes.
    pub roots: Vec<(&'a Unit<'a>, &'a Binary)>,
    /// The images of the other members, which device code may still need.
    pub lazy: Vec<(&'a Unit<'a>, &'a Binary)>,
    /// What has no image for this link.
    pub unfit: Vec<&'a Unit<'a>>,
}

/// `ld -r` joins the images of several files. The next file starts where a target comes up again.
pub fn units(objects: &[FatObject]) -> Result<Vec<Unit<'_>>> {
    let mut units = Vec::new();
    for object in objects {
        let mut rest = &object.embedded.binaries[..];
        while let Some(first) = rest.first() {
            let is_known = [Model::OPENMP, Model::CUDA, Model::HIP].contains(&first.model);
            let (name, kind) = (&object.member, first.model.name());
            ensure!(is_known || !object.is_root, "{name} has device code of the kind '{kind}', which cannot be linked");
            let mut seen = BTreeSet::new();
            let is_more = |image: &&Binary| {
                image.model == first.model && seen.insert([image.get("triple"), image.get("arch")].join(" "))
            };
            let images;
            (images, rest) = rest.split_at(rest.iter().take_while(is_more).count());
            units.push(Unit { object, images });
        }
    }
    Ok(units)
}

impl Unit<'_> {
    pub fn model(&self) -> Model {
        self.images[0].model
    }

    /// OpenMP's runtime may choose any of the program's GPUs, and the others know one vendor.
    fn can_run_on(&self, arch: &Arch) -> bool {
        !matches!((self.model(), arch.triple()), (Model::CUDA, Triple::Amdgpu) | (Model::HIP, Triple::Nvptx))
    }

    fn best(&self, arch: &Arch) -> Option<&Binary> {
        self.images
            .iter()
            .filter_map(|image| Some((fit(image, arch)?, image)))
            .max_by_key(|(fit, _)| *fit)
            .map(|(_, image)| image)
    }

    /// One of the images, as all define the same names.
    pub fn any_image(&self) -> &Bytes {
        &self.images[0].image
    }

    /// What it was built for, for a message.
    pub fn targets(&self) -> String {
        let name =
            |image| built_for(image).map_or_else(|| Binary::get(image, "triple").to_owned(), |arch| arch.to_string());
        self.images.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    fn mismatch(&self, arch: &Arch) -> Error {
        let (name, built) = (&self.object.member, self.targets());
        anyhow!("{name} has device code for {built}, but this link is for {arch}\nhint: {}", self.hint(arch))
    }

    pub fn hint(&self, arch: &Arch) -> String {
        let would_fit = |image| built_for(image).is_some_and(|built| built.bitcode_serves(arch));
        let as_bitcode = if self.object.embedded.linked.is_empty() && self.images.iter().any(would_fit) {
            ", or with -foffload-lto"
        } else {
            ""
        };
        format!("rebuild {} with --offload-arch={arch}{as_bitcode}", self.object.member.file.display())
    }
}

fn built_for(image: &Binary) -> Option<Arch> {
    image.get("arch").parse().ok()
}

/// How well `image` suits a program for `arch`, if at all. The closest architecture wins, and then bitcode.
fn fit(image: &Binary, arch: &Arch) -> Option<impl Ord + Copy + use<>> {
    Triple::recognise(image.get("triple")).filter(|triple| *triple == arch.triple())?;
    let is_portable = !image.image.starts_with(&object::elf::ELFMAG);
    let closeness = match built_for(image) {
        Some(built) if if is_portable { built.bitcode_serves(arch) } else { built.serves(arch) } => {
            // Code for a narrower variant than the program's would tie it to fewer GPUs.
            Some((specificity(&built).1 <= specificity(arch).1, specificity(&built)))
        }
        None if is_portable && matches!(image.get("arch"), "" | "generic") => None,
        _ => return None,
    };
    Some((closeness, binary::is_bitcode(&image.image)))
}

/// Of two architectures that serve one GPU, the greater makes more of it.
fn specificity(arch: &Arch) -> (u32, usize) {
    match arch.sm() {
        Some((number, variant)) => (number, ["", "f", "a"].iter().position(|known| *known == variant).unwrap_or(0)),
        None => (u32::from(!arch.processor().ends_with("generic")), arch.features().count()),
    }
}

/// The links, in the order in which a runtime should try their images: it takes the first that suits its GPU.
pub fn plans<'a>(units: &'a [Unit<'a>], asked: &[Arch]) -> Result<Vec<Plan<'a>>> {
    let roots: Vec<_> = units.iter().filter(|unit| unit.object.is_root).collect();
    let mut archs = if asked.is_empty() { infer_archs(&roots) } else { asked.to_vec() };
    archs.sort_by_key(|arch| (arch.triple(), std::cmp::Reverse(specificity(arch)), arch.clone()));
    archs.dedup();
    for root in roots.iter().filter(|root| root.object.embedded.has_entries) {
        let Some(first) = archs.first() else {
            let (name, built) = (&root.object.member, root.targets());
            bail!(
                "{name} has device code for {built}, which names no GPU\nhint: add --offload-arch, as in --offload-arch=sm_90"
            );
        };
        let mut needed = archs.iter().filter(|arch| root.can_run_on(arch)).peekable();
        let missing = if needed.peek().is_some() { needed.find(|arch| root.best(arch).is_none()) } else { Some(first) };
        if let Some(arch) = missing {
            return Err(root.mismatch(arch));
        }
    }
    let plan = |arch: Arch| {
        let mut plan = Plan { arch, roots: Vec::new(), lazy: Vec::new(), unfit: Vec::new() };
        for unit in units {
            match unit.best(&plan.arch) {
                Some(image) if unit.object.is_root => plan.roots.push((unit, image)),
                Some(image) => plan.lazy.push((unit, image)),
                None => plan.unfit.push(unit),
            }
        }
        plan
    };
    Ok(archs.into_iter().map(plan).filter(|plan| !plan.roots.is_empty()).collect())
}

/// Fails if a shared library or a partial link has kernels, but none for one of the GPUs that were `asked` for.
pub fn check_linked(objects: &[FatObject], asked: &[Arch]) -> Result<()> {
    let shares_a_gpu = |built: &Arch, arch: &Arch| match (built.sm(), arch.sm()) {
        (Some(_), Some(_)) => built.serves(arch),
        _ => built.bitcode_serves(arch) || arch.bitcode_serves(built),
    };
    for object in objects.iter().filter(|object| object.is_root && object.embedded.has_entries) {
        let unit = Unit { object, images: &object.embedded.linked };
        let is_served = |arch: &&Arch| unit.images.iter().filter_map(built_for).any(|built| shares_a_gpu(&built, arch));
        if let Some(arch) = asked.iter().find(|arch| !unit.images.is_empty() && !is_served(arch)) {
            return Err(unit.mismatch(arch));
        }
    }
    Ok(())
}

/// What the objects on the command line were built for, or else the extracted members. Where they disagree, only
/// what all of them were built for, and failing that, what all of them can serve.
fn infer_archs(roots: &[&Unit]) -> Vec<Arch> {
    let has_plain = |model| roots.iter().any(|unit| unit.model() == model && unit.object.member.name.is_none());
    let deciders: Vec<_> =
        roots.iter().filter(|unit| unit.object.member.name.is_none() || !has_plain(unit.model())).collect();
    let named: BTreeSet<Arch> = deciders.iter().flat_map(|unit| unit.images).filter_map(built_for).collect();
    let shared = |is_enough: fn(&Binary, &Arch) -> bool| -> Vec<Arch> {
        let suits =
            |unit: &&&Unit, arch| !unit.can_run_on(arch) || unit.best(arch).is_some_and(|best| is_enough(best, arch));
        named.iter().filter(|arch| deciders.iter().all(|unit| suits(unit, arch))).cloned().collect()
    };
    let exact = shared(|image, arch| built_for(image).is_none_or(|built| built.processor() == arch.processor()));
    [exact, shared(|_, _| true)].into_iter().find(|archs| !archs.is_empty()).unwrap_or(named.into_iter().collect())
}

impl Plan<'_> {
    pub fn models(&self) -> BTreeSet<Model> {
        self.roots.iter().map(|(unit, _)| unit.model()).collect()
    }

    /// The target features that the roots carry. The last mention of each wins.
    pub fn features(&self) -> Vec<&str> {
        let mut merged: Vec<&str> = Vec::new();
        for feature in self.roots.iter().flat_map(|(_, image)| image.get("feature").split(',')) {
            if let Some(name) = feature.strip_prefix(['+', '-']) {
                merged.retain(|earlier| &earlier[1..] != name);
                merged.push(feature);
            }
        }
        merged
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::offload::embedded::Embedded;
    use crate::offload::inputs::Member;

    /// Each word is an architecture, with `!` for machine code, and perhaps `=FEATURES`.
    fn object(images: &str) -> FatObject {
        let image = |word: &str| {
            let (name, features) = word.split_once('=').unwrap_or((word, ""));
            let (arch, code): (_, &[u8]) =
                name.strip_suffix('!').map_or((name, b"BC\xC0\xDE"), |arch| (arch, b"\x7fELF"));
            let triple = if arch.starts_with("gfx") { Triple::Amdgpu } else { Triple::Nvptx };
            let strings = [("triple", triple.name()), ("arch", arch), ("feature", features)];
            Binary::new(Model::OPENMP, strings.map(|(key, value)| (key.into(), value.into())).into(), code.into(), "o")
        };
        let embedded =
            Embedded { binaries: images.split(' ').map(image).collect(), linked: Vec::new(), has_entries: true };
        FatObject {
            member: Member { file: "a.o".into(), name: None, bytes: Default::default() },
            embedded,
            is_root: true,
        }
    }

    /// Each link as its architecture, those of its images, and its features.
    fn links(objects: &[&str], asked: &str) -> Result<String> {
        let objects: Vec<_> = objects.iter().map(|images| object(images)).collect();
        let asked: Vec<_> = asked.split_whitespace().map(|arch| arch.parse().unwrap()).collect();
        let describe = |plan: &Plan| {
            let images = plan.roots.iter().map(|(_, image)| image.get("arch"));
            format!("{}: {}", plan.arch, images.chain(plan.features()).collect::<Vec<_>>().join(" "))
        };
        Ok(plans(&units(&objects)?, &asked)?.iter().map(describe).collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn the_closest_image_that_serves_is_taken() {
        let fat = "generic sm_80! sm_86 sm_90a! sm_100f! gfx9-generic gfx90a gfx90a:xnack+ gfx906:xnack-";
        let expected = "sm_75=generic sm_80=sm_80 sm_89=sm_86 sm_87=sm_86 sm_90=sm_86 sm_90a=sm_90a sm_103=sm_86 sm_103a=sm_100f \
            gfx90a:xnack+=gfx90a:xnack+ gfx90a:xnack-=gfx90a gfx906=gfx9-generic gfx906:xnack-=gfx906:xnack-";
        for (arch, best) in expected.split(' ').filter_map(|pair| pair.split_once('=')) {
            assert_eq!(links(&[fat], arch).unwrap(), format!("{arch}: {best}"));
        }
        for (built, arch) in [("sm_80!", "sm_90"), ("sm_90", "sm_80"), ("sm_90a", "sm_100"), ("gfx9-generic", "gfx90a")]
        {
            assert!(links(&[built], arch).is_err(), "{built} for {arch}");
        }
    }

    #[test]
    fn without_a_request_the_objects_decide() {
        assert_eq!(
            links(&["sm_80 sm_90 sm_100", "sm_80 sm_90"], "").unwrap(),
            "sm_90: sm_90 sm_90; sm_80: sm_80 sm_80"
        );
        assert_eq!(links(&["sm_80", "sm_90"], "").unwrap(), "sm_90: sm_80 sm_90");
        assert_eq!(links(&["gfx90a", "gfx90a:xnack+"], "").unwrap(), "gfx90a:xnack+: gfx90a gfx90a:xnack+");
        assert!(links(&["sm_80!", "sm_90!"], "").is_err() && links(&["generic"], "").is_err());
    }

    #[test]
    fn joined_files_each_give_an_image_and_the_last_feature_wins() {
        let joined = "sm_80=+a,+b sm_90=+c sm_80=-a,+d sm_90";
        assert_eq!(links(&[joined], "sm_80").unwrap(), "sm_80: sm_80 sm_80 +b -a +d");
    }
}
