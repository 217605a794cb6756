//! The functions that ptxas knows by name.
//!
//! It compiles a call of one as a call of NVIDIA's driver, and keeps live values in registers that ordinary code
//! overwrites. So ordinary code of such a name, and each call of it, gets another name in machine code.

const NAMES: [&str; 6] = ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"];
const BEGINNINGS: [&str; 6] = [
    "__cuda_syscall",
    "cnp",
    "cudaGraphKernelNodeSet",
    "cudaGraphKernelNodeUpdates",
    "cudaGraphLaunch",
    "cudaGraphSetConditional",
];
/// It comes first, as some names count by their beginning.
const OWN: &str = "own$";

pub fn is_drivers(name: &str) -> bool {
    NAMES.contains(&name) || BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
}

/// What ordinary code of this name is called in machine code.
pub fn own(name: &str) -> String {
    format!("{OWN}{name}")
}

/// The reverse of [`own`].
pub fn original(name: &str) -> Option<&str> {
    name.strip_prefix(OWN).filter(|name| is_drivers(name))
}
