//! The two halves of our pipeline against the LTO pipeline of each LLVM.

use std::collections::BTreeSet;

use crate::Versions;
use crate::common::{Expect, Scratch, exits};

/// The passes of LLVM's that ours leaves out. They serve profiles, remarks or hosts, or programs with OpenMP or type
/// tests, which get LLVM's own pipeline.
const LEFT_OUT: &str = "AllocTokenPass AnnotationRemarksPass CGProfilePass CalledValuePropagationPass CrossDSOCFIPass \
    DropTypeTestsPass GlobalSplitPass KernelInfoPrinter LowerTypeTestsPass MemProfRemoveInfo OpenMPOptCGSCCPass OpenMPOptPass \
    PGOIndirectCallPromotion RelLookupTableConverterPass WarnMissedTransformationsPass WholeProgramDevirtPass";

#[test]
fn our_pipeline_has_the_passes_of_each_llvms_own() {
    let s = Scratch::new();
    let sum =
        "[[gnu::noinline]] static int sum(int *p, int n) { int all = 0; while (n--) all += p[p[n]]; return all; }";
    s.write("a.c", format!("{sum}\n[[clang::nvptx_kernel]] void go(int *p) {{ *p = sum(p, *p); }}"));
    for versions in [Versions(22, 13), Versions(23, 13)] {
        versions.gpuroot(&s, "cc -march=sm_90 -O2 -c a.c").succeeds();
        let [ours, theirs] = ["", "--lto-newpm-passes=lto<O2>"].map(|option| {
            let said = exits(&mut versions.gpuroot(&s, &format!("link a.o --lto-debug-pass-manager {option}")), 0).1;
            let name =
                |line: &str| Some(line.trim().strip_prefix("Running pass ")?.split([' ', '<']).nth(1)?.to_owned());
            said.lines().filter_map(name).collect::<BTreeSet<_>>()
        });
        let missing: Vec<_> =
            theirs.difference(&ours).filter(|name| !LEFT_OUT.split_whitespace().any(|known| known == *name)).collect();
        assert!(theirs.len() > 40 && missing.is_empty(), "LLVM {}: {missing:?}", versions.0);
    }
}
