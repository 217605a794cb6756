//! Which machine code serves which architecture.

use gpuroot::toolchain::{self, Settings};

use crate::common::{Expect, SETTINGS, Scratch};

#[test]
fn the_table_agrees_with_nvlink_on_every_pair() {
    let s = Scratch::new();
    let mut disagreements = Vec::new();
    for cuda_major in toolchain::CUDA_MAJORS.all {
        let cuda = toolchain::cuda(&Settings { cuda_major, cuda: None, ..SETTINGS.clone() }).unwrap();
        let version = format!("{}.{}", cuda.max_ptx / 10, cuda.max_ptx % 10);
        assert!(cuda.archs.len() > 20);
        for built in &cuda.archs {
            s.write(
                "a.ptx",
                format!(".version {version}\n.target {built}\n.address_size 64\n.visible .entry go() {{ ret; }}"),
            );
            s.command(&cuda.ptxas, &format!("-arch {built} -c a.ptx -o a.cubin")).succeeds();
            for program in &cuda.archs {
                // What does not fit is sometimes an error, and sometimes left out.
                let links =
                    s.command(&cuda.nvlink, &format!("-arch {program} a.cubin -o out")).output().unwrap().status;
                if built.serves(program) != (links.success() && s.symbols("out").iter().any(|name| name == "go")) {
                    disagreements.push(format!("CUDA {cuda_major}: {built} in {program}"));
                }
            }
        }
    }
    // NVIDIA's manual ties an `a` variant to its own GPU. CUDA 12.9 lets this one pass, and CUDA 13 no longer does.
    assert_eq!(disagreements, ["", "a", "f"].map(|variant| format!("CUDA 12: sm_120a in sm_121{variant}")));
    fs_err::remove_file(s.path("out")).unwrap();
}
