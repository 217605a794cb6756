//! Digests the linker's sources, so that no cache entry outlives a change to the code that made it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

fn digest(path: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    if path.is_file() {
        std::fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut children = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| digest(child, hasher))
}

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for source in ["src/link", "src/llvm", "src/formats", "src/target", "sysroots"] {
        println!("cargo::rerun-if-changed={source}");
        digest(Path::new(source), &mut hasher)?;
    }
    // `include_dir!` notices edits, but not new files.
    println!("cargo::rerun-if-changed=recipes");
    println!("cargo::rustc-env=LINKER_DIGEST={:016x}", hasher.finish());
    Ok(())
}
