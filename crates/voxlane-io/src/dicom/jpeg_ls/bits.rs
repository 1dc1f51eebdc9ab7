//! The bits of a scan, the highest of each byte first.

/// Beyond the data it gives zeros, and notes that.
pub(super) struct Bits<'a> {
    rest: &'a [u8],
    /// The next bits, from the top.
    cache: u64,
    /// How many of them are data. It is negative once more have been taken than there are.
    count: i32,
    /// Whether the last byte was 0xFF, after which a byte has only seven bits.
    is_stuffed: bool,
}

impl<'a> Bits<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { rest: data, cache: 0, count: 0, is_stuffed: false }
    }

    pub fn is_overrun(&self) -> bool {
        self.count < 0
    }

    /// Makes the cache hold over 56 bits, or all that are left.
    fn fill(&mut self) {
        while self.count <= 56
            && let Some(&byte) = self.rest.split_off_first()
        {
            self.count += 8 - i32::from(self.is_stuffed);
            self.cache |= u64::from(byte) << (64 - self.count);
            self.is_stuffed = byte == 0xff;
        }
    }

    /// The next `len` bits, which are at most 32.
    #[inline]
    pub fn take(&mut self, len: u32) -> u32 {
        if self.count < len as i32 {
            self.fill();
        }
        let bits = (self.cache >> 32 >> (32 - len)) as u32;
        self.cache <<= len;
        self.count -= len as i32;
        bits
    }

    /// Passes the zeros before the next one, and that too, and counts them. `None` if there are too many for any code.
    #[inline]
    pub fn unary(&mut self) -> Option<u32> {
        if self.cache == 0 {
            self.fill();
        }
        let zeros = self.cache.leading_zeros();
        self.cache = self.cache.checked_shl(zeros + 1)?;
        self.count -= zeros as i32 + 1;
        Some(zeros)
    }
}
