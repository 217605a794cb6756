//! What is particular to AMD's links. None of this code is run.

use crate::common::Scratch;

/// The bytes of code in a program whose `main` has this body.
fn code_size(s: &Scratch, body: &str) -> usize {
    s.write("a.c", format!("#include <stdio.h>\nchar text[99];\nint main(int n, char **v) {{ {body}; puts(text); }}"));
    s.ok("cc -mcpu=gfx90a -O1 -w a.c -o out");
    s.tool("llvm-size out").split_whitespace().find_map(|word| word.parse().ok()).unwrap()
}

#[test]
fn float_conversion_stays_out_only_if_no_format_can_need_it() {
    let s = Scratch::new();
    let without = code_size(&s, r#"snprintf(text, 99, "%d of %s", n, *v)"#);
    for body in [r#"snprintf(text, 99, "%d of %.2f", n, 0.5)"#, "snprintf(text, 99, v[1], n, 0.5)"] {
        assert!(code_size(&s, body) > without + 5000, "{body}");
    }
}

#[test]
fn kernels_share_a_unit_only_if_they_share_code_or_data() {
    let s = Scratch::new();
    let steps: String = (0..200).map(|step| format!("p[{step}] = p[p[{step}]] * 3;")).collect();
    let kernel = |name: &str, more: &str| {
        format!("[[clang::amdgpu_kernel]] void {name}(volatile int *p) {{ {steps} {more} }}\n")
    };
    let kernels = [kernel("writer", "state = *p;"), kernel("reader", "*p = state;"), kernel("loner", "")];
    s.write("k.c", format!("static volatile int state;\n{}", kernels.concat()));
    s.ok("cc -mcpu=gfx90a -O1 -nostartfiles k.c -o out -Wl,--save-temps");
    s.defines("out", "writer.kd reader.kd loner.kd", "");
    let units = [0, 1].map(|unit| s.tool(&format!("llvm-nm --defined-only -j out.temps/unit{unit}.bc")));
    assert!(units.iter().any(|names| names == "reader\nstate\nwriter\n"), "{units:?}");
    assert!(units.iter().any(|names| names == "loner\n"), "{units:?}");
}

#[test]
fn a_call_graph_with_a_billion_paths_links() {
    let s = Scratch::new();
    let mut source =
        "volatile int cell; int a0(int x) { return cell = x; } int b0(int x) { return cell += x; }".to_owned();
    for (level, name) in (1..=30).flat_map(|level| [(level, "a"), (level, "b")]) {
        let below = level - 1;
        source += &format!("[[gnu::noinline]] int {name}{level}(int x) {{ return a{below}(x) - b{below}(cell); }}");
    }
    s.write("deep.c", source + "int main(int count, char **words) { return a30(count); }");
    s.ok("cc -mcpu=gfx90a -O1 deep.c -o deep");
    assert!(s.tool("llvm-readelf --notes deep").contains(".uses_dynamic_stack: true"));
}
