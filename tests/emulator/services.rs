//! The functions that the CUDA driver supplies.

use std::ffi::{CString, c_char};

use crate::Result;
use crate::memory::Space;
use crate::thread::View;

pub type Service = fn(&mut View, [u64; 4]) -> Result<u64>;

/// Each name, the bits of its result and parameters, and what it does with the first four of those.
pub const ALL: [(&str, Option<u32>, &[u32], Service); 5] = [
    ("malloc", Some(64), &[64], |view, [size, ..]| Ok(view.memory.allocate(size, 1).unwrap_or(0))),
    ("__cuda_syscall_aligned_malloc", Some(64), &[64, 64], |view, [size, alignment, ..]| {
        Ok(view.memory.allocate(size, alignment).unwrap_or(0))
    }),
    ("free", None, &[64], |view, [block, ..]| view.memory.free(block).map(|()| 0)),
    ("vprintf", Some(32), &[64, 64], |view, [format, values, ..]| print(view, format, values)),
    ("__assertfail", None, &[64, 64, 32, 64, 64], |view, [claim, file, line, _]| {
        Err(format!("{:?}:{line}: assertion {:?} failed", string(view, file)?, string(view, claim)?))
    }),
];

pub fn is_drivers_name(name: &str) -> bool {
    name == "vfprintf"
        || name.starts_with("cnp")
        || name.starts_with("__cuda_syscall")
        || ALL.iter().any(|service| service.0 == name)
}

/// A file that defines each as a function around a `service` instruction.
pub fn ptx() -> String {
    let define = |(name, result, parameters, _): (&str, Option<u32>, &[u32], Service)| {
        let each = |line: fn((usize, &u32)) -> String| parameters.iter().enumerate().map(line).collect::<Vec<_>>();
        let declared = each(|(index, bits)| format!(".param .b{bits} p{index}")).join(",");
        let loads = each(|(index, bits)| format!("ld.param.b{bits} %p{index}, [p{index}];")).concat();
        let texts = result.map(|bits| (format!("(.param .b{bits} r)"), format!("st.param.b{bits} [r], %r;")));
        let (result, store) = texts.unwrap_or_default();
        format!(
            ".weak .func {result} {name}({declared}) {{ .reg .b64 %r, %p<5>; {loads} service.{name} %r, %p0, %p1, %p2, %p3; {store} }}"
        )
    };
    ALL.map(define).concat()
}

fn string(view: &mut View, address: u64) -> Result<CString> {
    let bytes = (address..).map(|address| view.cell(Space::Generic, address, 1, 1).map(|cell| cell.get() as u8));
    Ok(CString::new(bytes.take_while(|byte| *byte != Ok(0)).collect::<Result<Vec<_>>>()?).unwrap())
}

/// Hands the host's `printf` one conversion at a time, and returns their number.
fn print(view: &mut View, format: u64, mut values: u64) -> Result<u64> {
    unsafe extern "C" {
        fn printf(format: *const c_char, ...) -> i32;
    }
    let (format, mut count) = (string(view, format)?, 0);
    let mut rest = format.as_bytes();
    while !rest.is_empty() {
        let is_last = |byte: &u8| !b"0123456789.+-# hlz".contains(byte);
        let length = if rest[0] == b'%' { rest[1..].iter().position(is_last).ok_or("bad format")? + 2 } else { 1 };
        let piece = rest.split_off(..length).unwrap();
        let (kind, text) = (piece[length - 1], CString::new(piece).unwrap());
        let mut next = |size: usize| {
            (values, count) = (values.next_multiple_of(size as u64) + size as u64, count + 1);
            view.cell(Space::Generic, values - size as u64, size, size).map(|cell| cell.get())
        };
        // SAFETY: each conversion gets a value of its type.
        unsafe {
            match kind {
                _ if length == 1 || kind == b'%' => printf(text.as_ptr()),
                b's' => printf(text.as_ptr(), next(8).and_then(|address| string(view, address))?.as_ptr()),
                _ if b"aAeEfFgG".contains(&kind) => printf(text.as_ptr(), f64::from_bits(next(8)?)),
                _ if !b"cdiouxXp".contains(&kind) => return Err(format!("unknown conversion {text:?}")),
                _ if piece.iter().any(|byte| b"lzp".contains(byte)) => printf(text.as_ptr(), next(8)?),
                _ => printf(text.as_ptr(), next(4)? as u32),
            }
        };
    }
    Ok(count)
}
