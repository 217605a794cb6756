//! The kernels of a PTX file.

use anyhow::Result;

use super::{Image, Kernel};
use crate::formats::kind::ptx_target;

pub fn is_ptx(bytes: &[u8]) -> bool {
    // The containers have NUL bytes in their headers, and may hold PTX as it is.
    !bytes.contains(&0) && ptx_target(bytes).is_ok_and(|arch| arch.is_some())
}

pub fn describe(image: &mut Image) -> Result<()> {
    image.arch = ptx_target(&image.bytes)?.map(|arch| arch.to_string()).or(image.arch.take());
    let text = String::from_utf8_lossy(&image.bytes);
    let code = text.lines().flat_map(|line| line.split("//").next());
    let mut words = code.flat_map(|code| code.split([' ', '\t', '(', '{', ';'])).filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        match word {
            ".version" => image.features.extend(words.next().map(|number| format!("+ptx{}", number.replace('.', "")))),
            ".extern" => drop(words.next()),
            ".entry" => image.kernels.extend(words.next().map(Kernel::named)),
            _ => {}
        }
    }
    // A kernel may be declared ahead.
    image.kernels.sort_by(|one, other| one.name.cmp(&other.name));
    image.kernels.dedup_by(|one, other| one.name == other.name);
    Ok(())
}
