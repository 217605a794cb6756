//! A user's own llvm-project. Running its CMake takes a minute, so the lists that `recipe import` would keep are made here.

use gpuroot::store::Home;
use gpuroot::sysroot::import;
use gpuroot::toolchain::{self, Settings};

use crate::common::{Expect, LLVM, SETTINGS, Scratch, repository};

#[test]
fn kept_lists_decide_what_is_built_from_a_checkout() {
    let s = Scratch::new();
    let pinned = toolchain::sources(&SETTINGS, &LLVM).unwrap();
    s.command("cp", &format!("-R {pinned:?} tree")).succeeds();
    s.write("tree/compiler-rt/lib/builtins/homemade.c", "int __homemade(void) { return 1; }");
    let own = |line: &str| {
        let mut command = s.gpuroot(line);
        command.env("GPUROOT_HOME", s.path("home")).env("GPUROOT_CLANG", &LLVM.clang);
        command.env("GPUROOT_SOURCE", s.path("tree")).succeeds()
    };
    let members = || {
        own("install amdgcn-amd-amdhsa --component builtins");
        s.tool(&format!("llvm-ar t {}/lib/amdgcn-amd-amdhsa/libclang_rt.builtins.a", own("prefix").trim_end()))
    };
    assert!(!members().contains("homemade"));

    let lists = fs_err::read_to_string(repository(&format!("recipes/llvm-{}/imported.toml", LLVM.major))).unwrap();
    let settings = Settings { home: Home::at(&s.path("home")), source: Some(s.path("tree")), ..SETTINGS.clone() };
    import::keep(&settings, &lists.replace("absvdi2 ", "absvdi2 homemade ")).unwrap();
    // The checkout has done away with a fault that the recipe mends.
    s.write("tree/libc/src/stdio/scanf_core/parser.h", "");
    assert!(members().contains("homemade"));
}
