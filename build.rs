//! Digests the code of the linker and of the sysroot's build, so that no result outlives a change to what made it.

use std::path::Path;

const SHARED: [&str; 3] = ["src/llvm", "src/target", "sysroots"];

fn digest(path: &Path, hasher: &mut blake3::Hasher) -> std::io::Result<()> {
    if path.is_file() {
        hasher.update(blake3::hash(&std::fs::read(path)?).as_bytes());
        return Ok(());
    }
    let mut children = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // An editor's own files must not change a team's lock file.
    children.retain(|child| child.is_dir() || child.extension().is_some_and(|end| end == "rs" || end == "toml"));
    children.sort();
    children.iter().try_for_each(|child| digest(child, hasher))
}

fn main() -> std::io::Result<()> {
    for (name, own) in [("LINKER_DIGEST", &["src/link", "src/formats"][..]), ("SYSROOT_DIGEST", &["src/sysroot"])] {
        let mut hasher = blake3::Hasher::new();
        for source in SHARED.iter().chain(own) {
            println!("cargo::rerun-if-changed={source}");
            digest(Path::new(source), &mut hasher)?;
        }
        println!("cargo::rustc-env={name}={:.16}", hasher.finalize().to_hex());
    }
    // `include_dir!` notices edits, but not new files.
    println!("cargo::rerun-if-changed=recipes");
    Ok(())
}
