//! Every atomic update keeps its order and its scope in PTX.

use std::fmt::Write;

use crate::Versions;
use crate::common::{Expect, Scratch};

const INTEGERS: [&str; 4] = ["char", "short", "int", "long"];
const UPDATES: [&str; 9] = [
    "exchange_n",
    "fetch_add",
    "fetch_sub",
    "fetch_and",
    "fetch_or",
    "fetch_xor",
    "fetch_nand",
    "fetch_min",
    "fetch_max",
];
const ORDERS: [&str; 5] = ["RELAXED", "ACQUIRE", "RELEASE", "ACQ_REL", "SEQ_CST"];

/// A kernel for each operation, type and order, whose name ends in that order.
fn kernels() -> String {
    let integers =
        INTEGERS.iter().flat_map(|ty| UPDATES.iter().chain(&["compare_exchange_n"]).map(move |update| (ty, update)));
    let floats = ["float", "double"]
        .iter()
        .flat_map(|ty| UPDATES[1..3].iter().chain(&UPDATES[7..]).map(move |update| (ty, update)));
    let mut source = String::new();
    for ((ty, &update), order) in integers.chain(floats).flat_map(|pair| ORDERS.map(|order| (pair, order))) {
        let arguments = match update {
            "compare_exchange_n" => format!("out, value, 0, __ATOMIC_{order}, __ATOMIC_RELAXED"),
            _ => format!("value, __ATOMIC_{order}"),
        };
        let head = format!("[[clang::nvptx_kernel]] void {update}_{ty}${order}({ty} *place, {ty} *out, {ty} value)");
        writeln!(source, "{head} {{ *out = __atomic_{update}(place, {arguments}); }}").unwrap();
    }
    source
}

fn check(versions: Versions, number: u32) {
    let s = Scratch::new();
    s.write("a.c", kernels());
    for product in ["-nostdlib -Wl,--lto-emit-asm", "-fno-lto -S"] {
        versions.gpuroot(&s, &format!("cc -march=sm_{number} -O2 {product} a.c -o a.ptx")).succeeds();
        let ptx = s.text("a.ptx");
        assert_eq!(ptx.matches(".entry ").count(), kernels().lines().count());
        for kernel in ptx.split(".entry ").skip(1) {
            let order = kernel.split(['$', '(']).nth(1).unwrap();
            let is_step = |word: &&str| ["atom.", "fence.", "membar."].iter().any(|start| word.starts_with(start));
            let steps: Vec<_> = kernel.split([' ', '\t', '\n', ';']).filter(is_step).collect();
            let has = |step: &str, words: &[&str]| step.split('.').any(|word| words.contains(&word));
            let (first, last) = (steps[0], steps[steps.len() - 1]);
            let releases = has(first, &["membar", "sc", "acq_rel", "release"]);
            let acquires = has(last, &["membar", "sc", "acq_rel", "acquire"]);
            let is_right = match order {
                "RELAXED" => !releases && !acquires,
                "ACQUIRE" => acquires,
                "RELEASE" => releases,
                "ACQ_REL" => acquires && releases,
                _ => acquires && has(first, &["membar", "sc"]),
            };
            // Before sm_60 an update has no scope.
            let is_wide = |step: &&str| has(step, &["sys"]) || number < 60 && has(step, &["atom"]);
            assert!(is_right && steps.iter().all(is_wide), "{product}: {steps:?} in {kernel}");
        }
    }
}

#[test]
fn under_llvm_22() {
    [50, 61, 70].into_iter().for_each(|number| check(Versions(22, 12), number));
    [75, 90, 120].into_iter().for_each(|number| check(Versions(22, 13), number));
}

#[test]
fn under_llvm_23() {
    [50, 61].into_iter().for_each(|number| check(Versions(23, 12), number));
    [75, 90].into_iter().for_each(|number| check(Versions(23, 13), number));
}
