//! LLVM's offload binaries, bare and inside host objects.
#![no_main]

use gpuroot::formats::offload_binary::Binary;
use gpuroot::offload::embedded;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let bytes = file.to_vec().into();
    drop(embedded::from_elf(&bytes));
    if let Ok(binaries) = Binary::read_all(&bytes) {
        let mut written = Vec::new();
        binaries.iter().for_each(|binary| drop(binary.write(&mut written)));
        if let Ok(again) = Binary::read_all(&written.into()) {
            assert_eq!(again, binaries);
        }
    }
});
