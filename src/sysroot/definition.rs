//! What `sysroots/` says about each triple.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::target::Triple;

/// In the order of [`Triple::ALL`].
pub const TEXTS: [&str; 2] =
    [include_str!("../../sysroots/nvptx64-nvidia-cuda.toml"), include_str!("../../sysroots/amdgcn-amd-amdhsa.toml")];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Given to every compilation.
    pub flags: Vec<String>,
    pub cold_optimisation: String,
    /// Overrides the inliner's own threshold for cold functions, here and in every link.
    pub cold_inline_threshold: Option<u32>,
    pub driver_symbols: Vec<String>,
    /// Upstream's CMake settings for the triple, within llvm-project.
    pub cmake_cache: String,
    /// As in `libomptarget-NAME.bc`. Recipes name the triple by it.
    pub short_name: String,
}

impl Definition {
    pub fn of(triple: Triple) -> &'static Self {
        static ALL: LazyLock<[Definition; 2]> =
            LazyLock::new(|| TEXTS.map(|text| toml::from_str(text).expect("the embedded definitions are valid")));
        &ALL[triple as usize]
    }
}
