//! Archives, cubins, AMDGPU objects, PTX and HIP bundles, as the linker and `inspect` read them.
#![no_main]

use std::sync::LazyLock;

use gpuroot::formats::{bitcode, cubin, machine_code};
use gpuroot::inspect;
use gpuroot::store::Home;
use gpuroot::toolchain::{Choices, Settings};

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    offline: true,
    ..Settings::exactly(Home::at("home".as_ref()), Choices::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // A module is LLVM's to read, and a thin archive names other files.
    if file.starts_with(b"!<thin>") || file.windows(4).any(|window| window == bitcode::MAGIC) {
        return;
    }
    drop(inspect::for_each_image("input".as_ref(), &file.to_vec().into(), &SETTINGS, &mut |_| Ok(())));
    drop((
        machine_code::read(file),
        cubin::prototypes(file),
        cubin::register_limit(file),
        cubin::has_constructors(file),
    ));
});
