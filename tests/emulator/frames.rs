//! The stack that each function takes in the real image, which is what the driver's limit counts.

use std::collections::HashMap;
use std::ffi::CStr;

/// # Safety
/// `image` must point to a whole cubin.
pub unsafe fn of(image: *const u8) -> HashMap<String, usize> {
    const FRAME_SIZE: usize = 0x11;
    // SAFETY: every offset below is one that the file gives for a part of itself.
    let number = |offset: usize, size: usize| {
        (0..size).map(|at| usize::from(unsafe { *image.add(offset + at) }) << (8 * at)).sum::<usize>()
    };
    // SAFETY: likewise.
    let text = |offset: usize| unsafe { CStr::from_ptr(image.add(offset).cast()) }.to_string_lossy().into_owned();
    let header = |index: usize| number(0x28, 8) + 64 * index;
    let start = |header: usize| number(header + 0x18, 8);
    let names = start(header(number(0x3e, 2)));
    let section = |name: &str| (0..number(0x3c, 2)).map(header).find(|&header| text(names + number(header, 4)) == name);

    let mut frames = HashMap::new();
    let Some((info, symbols)) = section(".nv.info").zip(section(".symtab")) else { return frames };
    let (strings, mut record) = (start(header(number(symbols + 0x28, 4))), start(info));
    while record < start(info) + number(info + 0x20, 8) {
        if number(record + 1, 1) == FRAME_SIZE {
            let frame =
                frames.entry(text(strings + number(start(symbols) + 24 * number(record + 4, 4), 4))).or_default();
            *frame = number(record + 8, 4).max(*frame);
        }
        record += 4 + if number(record, 1) == 4 { number(record + 2, 2) } else { 0 };
    }
    frames
}
