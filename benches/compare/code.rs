//! The quality of compute kernels: registers and instructions, read from the linked image.

use gpuroot::driver::Language;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::Options;
use crate::common::Scratch;
use crate::measure::{attempt, table, verdict};
use crate::toolchain::Toolchain;

/// Each kernel's name and body, in which `i` is the thread's index.
const KERNELS: [(&str, &str); 7] = [
    ("softplus", "f[i] = logf(1 + expf(f[i]));"),
    ("rotate", "float a = f[i]; f[i + n] = sinf(a) * f[i + 1] + cosf(a) * f[i + 2];"),
    ("gamma", "f[i] = powf(f[i], 1 / f[n]) * atan2f(f[i], f[n]);"),
    ("gaussian", "for (int k = 0; k < n; k++) d[i] += exp(-d[k] * d[k]) / sqrt(d[k + 1]);"),
    ("norm", "d[i] = hypot(d[i], d[i + n]) + cbrt(d[i]) + floor(d[n]);"),
    ("copy_rows", "memcpy(d + i * n, f + i * n, n);"),
    (
        "tile",
        "float t[16]; memcpy(t, f + 16 * i, sizeof t); for (int k = 0; k < 16; k++) d[i] += fmaf(t[k], t[15 - k], n);",
    ),
];

const INSTRUCTION_BYTES: usize = 16;
/// The low twelve bits of the `NOP` that pads a function.
const NOP: u16 = 0x918;
/// The format and tag bytes of the record in `.nv.info` that holds a symbol's index and its register count.
const REGISTER_COUNT: [u8; 2] = [0x04, 0x2f];

/// The kernel's registers, and the instructions in the whole image.
fn inspect(image: &[u8], kernel: &str) -> (u32, usize) {
    let file = object::File::parse(image).unwrap();
    let index = (file.symbol_by_name(kernel).unwrap().index().0 as u32).to_le_bytes();
    let records = file.section_by_name(".nv.info").unwrap().data().unwrap();
    let record = records.windows(12).step_by(4).find(|record| record[..2] == REGISTER_COUNT && record[4..8] == index);
    let code = file.sections().filter(|section| section.name().unwrap().starts_with(".text"));
    let instructions = code.flat_map(|section| section.data().unwrap().chunks(INSTRUCTION_BYTES));
    let count = instructions.filter(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]) & 0xfff != NOP).count();
    (u32::from_le_bytes(record.unwrap()[8..].try_into().unwrap()), count)
}

/// Without `-fno-builtin` the reference cannot link most of them; with it, calls stay plain calls.
pub fn compare(options: &Options) {
    let toolchains = Toolchain::pair(&options.reference, "sm_90");
    table(
        "Compute kernels",
        "Kernel | Reference registers | gpuroot | Reference instructions | gpuroot (goal: +2% at most)",
    );
    for ((name, body), flags) in KERNELS.into_iter().flat_map(|kernel| [(kernel, ""), (kernel, " -fno-builtin")]) {
        let scratch = Scratch::new();
        let head = format!("[[clang::nvptx_kernel]] void {name}(float *f, double *d, int n)");
        let index = "int i = __nvvm_read_ptx_sreg_tid_x();";
        scratch.write("kernel.c", format!("#include <math.h>\n#include <string.h>\n{head} {{ {index} {body} }}\n"));
        let [theirs, ours] = toolchains.each_ref().map(|toolchain| {
            let objects = toolchain.compile(&[scratch.path("kernel.c")], flags, &scratch.path(""));
            let mut linker = toolchain.linker(Language::C, &objects, &scratch.path("out"), false);
            attempt(&mut linker).map(|_| inspect(&scratch.read("out"), name))
        });
        let (registers, instructions) = ours.expect("gpuroot links every kernel");
        match theirs {
            Some((their_registers, their_instructions)) => println!(
                "| {name}{flags} | {their_registers} | {registers}{} | {their_instructions} | {instructions}{} |",
                verdict(registers <= their_registers),
                verdict(instructions * 100 <= their_instructions * 102)
            ),
            None => println!("| {name}{flags} | does not link | {registers} | | {instructions} |"),
        }
    }
}
