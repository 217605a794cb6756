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
