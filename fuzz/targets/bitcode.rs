//! Bitcode's container and symbol table. The module itself is LLVM's to read.
#![no_main]

use gpuroot::formats::bitcode::Table;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(Some(table)) = Table::find(file) {
        table.contents();
    }
});
