//! NVIDIA's fat binaries.
#![no_main]

use gpuroot::formats::fatbin;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    for entry in fatbin::entries(file).unwrap_or_default() {
        drop((entry.arch(), entry.unpack()));
    }
});
