//! Just enough of LLVM's bitstream container to find the blobs among a file's top-level blocks.

/// The top-level blocks of a bitcode file, as IDs and contents, or `None` if they do not fit in it.
pub fn blocks(file: &[u8]) -> Option<Vec<(u64, Block<'_>)>> {
    const ENTER_BLOCK: u64 = 1;
    let mut rest = file.get(4..)?;
    let mut blocks = Vec::new();
    // Archivers may pad a member with a few bytes.
    while rest.len() > 8 {
        let mut header = Bits { bytes: rest, position: 0 };
        (header.fixed(2)? == ENTER_BLOCK).then_some(())?;
        let (id, code_width) = (header.variable(8)?, header.variable(4)?);
        header.align();
        let length = header.fixed(32)? as usize * 4;
        let (bytes, after) = rest.get(header.position / 8..)?.split_at_checked(length)?;
        blocks.push((id, Block { bytes, code_width: code_width as usize }));
        rest = after;
    }
    Some(blocks)
}

pub struct Block<'a> {
    bytes: &'a [u8],
    code_width: usize,
}

impl<'a> Block<'a> {
    /// The content of a block that LLVM wrote as one blob: an abbreviation of a code and a blob, then that record.
    pub fn blob(&self) -> Option<&'a [u8]> {
        const DEFINE_ABBREVIATION: u64 = 2;
        const BLOB_ENCODING: u64 = 5;
        const FIRST_ABBREVIATION: u64 = 4;
        let mut bits = Bits { bytes: self.bytes, position: 0 };
        let defines_two_operands = bits.fixed(self.code_width)? == DEFINE_ABBREVIATION && bits.variable(5)? == 2;
        let has_literal_code = bits.fixed(1)? == 1 && bits.variable(8).is_some();
        let has_blob = bits.fixed(1)? == 0 && bits.fixed(3)? == BLOB_ENCODING;
        let is_used = bits.fixed(self.code_width)? == FIRST_ABBREVIATION;
        (defines_two_operands && has_literal_code && has_blob && is_used).then_some(())?;
        let length = bits.variable(6)? as usize;
        bits.align();
        self.bytes.get(bits.position / 8..)?.get(..length)
    }
}

struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    fn fixed(&mut self, width: usize) -> Option<u64> {
        (width <= 32).then_some(())?;
        (0..width).try_fold(0, |value, index| {
            let bit = self.bytes.get(self.position / 8)? >> (self.position % 8) & 1;
            self.position += 1;
            Some(value | u64::from(bit) << index)
        })
    }

    /// A number in chunks whose top bit says that another follows.
    fn variable(&mut self, width: usize) -> Option<u64> {
        let (more, mut value) = (1 << (width - 1), 0);
        for shift in (0..56).step_by(width - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}
