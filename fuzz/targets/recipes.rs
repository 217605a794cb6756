//! Recipes and the plans made of them, `gpuroot.toml` and its lock file.
#![no_main]

use gpuroot::provision::{Lock, Wanted};
use gpuroot::store::Document;
use gpuroot::sysroot::plan::Plan;
use gpuroot::sysroot::recipe::Recipe;
use gpuroot::target::Triple;
use gpuroot::toolchain::Project;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(text) = str::from_utf8(text) else { return };
    // A form feed parts upstream's list from each layer of changes.
    if let Some((imported, changes)) = text.split_once('\x0c') {
        if let Ok(recipe) = Recipe::from_layers(imported, changes.split('\x0c')) {
            Triple::ALL.into_iter().for_each(|triple| drop(Plan::new(&recipe, triple)));
        }
    } else if let Ok(document) = Document::from_reader("input".as_ref(), text.as_bytes()) {
        drop(Lock::parse(&document));
        drop(Project::parse(document).and_then(|project| Wanted::by(&project)));
    }
});
