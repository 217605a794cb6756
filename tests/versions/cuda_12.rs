use object::Endianness;
use object::read::elf::{ElfFile64, FileHeader};

use crate::Versions;
use crate::common::{Expect, Scratch};

const CUDA_12: Versions = Versions(22, 12);
const CUDA_13: Versions = Versions(22, 13);
const MAIN: &str = "int main(void) { return 0; }";

#[test]
fn the_oldest_architecture_runs_a_program() {
    CUDA_12.runs("startup/hello.c", "-O2 -march=sm_50");
}

#[test]
fn our_locks_do_not_deadlock_a_warp_in_lockstep() {
    for program in ["wide_atomics.c", "one_initialiser.cpp", "files.c"] {
        CUDA_12.runs(&format!("threads/{program}"), "-O2 -march=sm_60 -Wno-atomic-alignment");
    }
}

#[test]
fn fences_order_atomic_loads_and_stores_before_sm_70() {
    let s = Scratch::new();
    let body = "__atomic_store_n(flag + 1, __atomic_load_n(flag, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);";
    s.write("a.c", format!("[[clang::nvptx_kernel]] void pass(int *flag) {{ {body} }}"));
    CUDA_12.gpuroot(&s, "cc -march=sm_61 -O2 -nostdlib -Wl,--save-temps a.c -o out").succeeds();
    let ptx = s.text("out.temps/unit0.ptx");
    let steps = ptx.split_whitespace().filter(|word| word.contains("volatile") || word.starts_with("membar"));
    let steps: Vec<_> = steps.filter_map(|word| word.split('.').next()).collect();
    assert_eq!(steps, ["ld", "membar", "membar", "st"]);
}

#[test]
fn an_image_is_for_the_architecture_that_was_named() {
    let s = Scratch::new();
    s.write("a.c", MAIN);
    for number in [61, 72] {
        CUDA_12.gpuroot(&s, &format!("cc -march=sm_{number} -fno-lto a.c -o out")).succeeds();
        let image = s.read("out");
        let file = ElfFile64::<Endianness>::parse(&*image).unwrap();
        assert_eq!(file.elf_header().e_flags(file.endian()).0 & 0xff, number);
    }
}

#[test]
fn a_missing_architecture_names_the_cuda_that_has_it() {
    let s = Scratch::new();
    s.write("a.c", MAIN);
    CUDA_13.gpuroot(&s, "cc -march=sm_70 a.c").refuses(&["CUDA 13.0 has no sm_70", "--cuda 12"]);
    CUDA_12.gpuroot(&s, "cc -march=sm_110 a.c").refuses(&["CUDA 12.9 has no sm_110", "--cuda 13"]);
}
