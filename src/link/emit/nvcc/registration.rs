//! The file of `--register-link-binaries`, which nvcc includes in the C++ source that registers the image.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use crate::link::options::Options;
use crate::sysroot::CudaServer;

/// How the names of our cubins end, which nvlink lists too.
pub const PIECE_ENDING: &str = ".gpuroot.cubin";

/// What the links for other architectures wrote. They all share the file, which nvcc removes before the first.
pub fn earlier(options: &Options) -> Option<String> {
    std::fs::read_to_string(options.nvcc.registration.as_ref().filter(|path| path.is_file())?).ok()
}

/// nvlink's list, less our cubins and the user's `bare` ones: no host object stands behind those to register them.
pub fn rewrite(listed: &str, bare: &[&Path], server: Option<&CudaServer>) -> Result<String> {
    // nvlink makes such a file's identifier from its path.
    let ending = |name: &[u8]| {
        let letters = name.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' });
        letters.chain([')']).collect::<String>()
    };
    let names = bare.iter().filter_map(|path| Some([b"/", path.file_name()?.as_bytes()].concat()));
    let endings: Vec<_> = names.map(|name| ending(&name)).chain([ending(PIECE_ENDING.as_bytes())]).collect();
    let is_hosts = |line: &&str| line.starts_with("DEFINE_") && !endings.iter().any(|ending| line.ends_with(ending));
    let objects: Vec<_> = listed.lines().filter(is_hosts).collect();

    let mut text = format!("#define NUM_PRELINKED_OBJECTS {}\n", objects.len());
    objects.iter().try_for_each(|line| writeln!(text, "{line}"))?;
    if let Some(server) = server {
        let entry = CudaServer::ENTRY;
        // Escaped for the assembler, and again for C++.
        let path: String =
            server.assembly.as_os_str().as_bytes().iter().map(|byte| format!("\\\\{byte:03o}")).collect();
        writeln!(text, "__asm__(\".include \\\"{path}\\\"\");")?;
        writeln!(text, "void {entry}(void **);\n#define __cudaRegisterFatBinaryEnd {entry}")?;
    }
    Ok(text)
}
