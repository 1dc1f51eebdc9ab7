//! Rice coding as FITS has it: the differences between neighbours, in blocks that each choose how many low bits of a
//! difference are stored as they are. The high bits are a count of zeros before a one.

/// The bits of some bytes, from the highest of each.
struct Bits<'a> {
    bytes: &'a [u8],
    /// How many have been taken. Those past the end are zeros.
    taken: usize,
}

impl Bits<'_> {
    /// The next bits from the top down, of which at least 57 are the stream's.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.taken / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        u64::from_be_bytes(word) << (self.taken % 8)
    }

    /// The next `count` bits, up to 32.
    #[inline]
    fn take(&mut self, count: u32) -> u32 {
        let bits = (self.peek() >> 32 >> (32 - count)) as u32;
        self.taken += count as usize;
        bits
    }

    /// A number whose `low` bits, up to 25, follow the count of zeros that is its high bits.
    #[inline]
    fn take_split(&mut self, low: u32) -> Option<u32> {
        let mut high = 0u32;
        loop {
            let word = self.peek();
            let zeros = word.leading_zeros();
            if zeros < 32 {
                self.taken += (zeros + 1 + low) as usize;
                return Some(high.wrapping_add(zeros) << low | (word << (zeros + 1) >> 32 >> (32 - low)) as u32);
            }
            high = high.wrapping_add(32);
            self.taken += 32;
            if self.is_overrun() {
                return None;
            }
        }
    }

    fn is_overrun(&self) -> bool {
        self.taken > 8 * self.bytes.len()
    }
}

/// Fills `numbers` with integers of `size` bytes: 1, which are unsigned, 2 or 4. It gives none if `bytes` are damaged.
pub(super) fn decode(bytes: &[u8], size: usize, block_len: usize, numbers: &mut [i32]) -> Option<()> {
    let width = 8 * size as u32;
    // A block's code is 0 if nothing changes, `plain` if its differences are stored whole, and else 1 more than the
    // number of low bits.
    let (code_width, plain) = match size {
        1 => (3, 7),
        2 => (4, 15),
        _ => (5, 26),
    };
    let mut bits = Bits { bytes, taken: 0 };
    let mut last = bits.take(width);
    for block in numbers.chunks_mut(block_len) {
        let code = bits.take(code_width);
        if code > plain || bits.is_overrun() {
            return None;
        }
        for number in block {
            let folded = match code {
                0 => 0,
                _ if code == plain => bits.take(width),
                _ => bits.take_split(code - 1)?,
            };
            // Odd numbers stand for the negative differences.
            last = last.wrapping_add(folded >> 1 ^ (folded & 1).wrapping_neg());
            *number = last as i32;
        }
    }
    match size {
        1 => numbers.iter_mut().for_each(|number| *number &= 0xff),
        2 => numbers.iter_mut().for_each(|number| *number = (*number as i16).into()),
        _ => {}
    }
    (!bits.is_overrun()).then_some(())
}
