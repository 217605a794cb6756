//! `compiler-rt/test/builtins/Unit`.

use anyhow::{Context, Result};

use super::lit::{Features, directives};
use super::{Case, Workshop, files_under, read_text, words};
use crate::driver::Language;

pub fn cases(workshop: &Workshop) -> Result<Vec<Case>> {
    let library = workshop.runtime_sources()?.join("compiler-rt/lib/builtins");
    // Every builtin with a portable source counts as present, so that one missing from our archive fails to link.
    let portable = files_under(&library)?.into_iter().filter(|(name, _)| !name.contains('/'));
    let present = portable.filter_map(|(name, _)| Some(format!("librt_has_{}", name.strip_suffix(".c")?)));
    let target = format!("target={}", workshop.arch.triple());
    let features = Features(present.chain([target, "int128".into(), "c99-complex".into()]).collect());
    let mut cases = Vec::new();
    for (name, file) in files_under(&workshop.test_sources()?.join("compiler-rt/test/builtins/Unit"))? {
        let source = read_text(&file)?;
        let Some(language) = Language::of_file(&file).filter(|_| !name.contains('/')) else { continue };
        let Some((_, recipe)) = directives(&source, "RUN").into_iter().next() else { continue };
        if recipe.contains("%librt") && features.admit(&source).with_context(|| name.clone())? {
            let mut flags = vec!["-fno-builtin".into(), "-I".into(), library.clone().into()];
            flags.extend(words(&recipe).into_iter().filter(|word| word.as_encoded_bytes().starts_with(b"-f")));
            cases.push(Case::new(name, language, file, flags));
        }
    }
    Ok(cases)
}
