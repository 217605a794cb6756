//! Response files, the command lines of the linker, the linker wrapper and `cc`, and linker scripts.
#![no_main]

use gpuroot::{driver, link, offload, response};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    offload::script::mentions(&String::from_utf8_lossy(text));
    // Arguments name files to read. Without a slash those stay in the folder that `fuzz/run` made.
    if text.contains(&b'/') {
        return;
    }
    let words = response::split(text);
    assert_eq!(response::split(&response::join(&words)), words);
    drop(link::options::parse(words.clone()));
    drop(driver::parse(&words));
    if let Ok(options) = offload::options::Options::parse(words) {
        options.device_arguments(&"sm_90".parse().unwrap());
    }
});
