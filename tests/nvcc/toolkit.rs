//! A whole CUDA toolkit with nvcc, fetched on first use.

use std::path::PathBuf;
use std::sync::LazyLock;

use gpuroot::store;
use gpuroot::toolchain::PackageSet;

use crate::common::SETTINGS;

pub static TOOLKIT: LazyLock<PathBuf> = LazyLock::new(|| {
    let packages: PackageSet = toml::from_str(include_str!("toolkit.toml")).unwrap();
    let dir = packages.dir("nvcc", &SETTINGS.home);
    store::ensure_dir(&dir, |staging| packages.unpack_into(staging, &SETTINGS)).unwrap();
    // clang looks for the headers here.
    store::symlink_atomic("targets/x86_64-linux/include".as_ref(), &dir.join("include")).unwrap();
    dir
});

/// Has the CUDA runtime and the device runtime.
pub fn lib_dir() -> PathBuf {
    TOOLKIT.join("targets/x86_64-linux/lib")
}
