//! Copies that bypass the cache.
//!
//! An ordinary store first reads its cache line, and leaves it where a GPU's transfer must fetch it from. For data far
//! larger than the cache, both cost much and gain nothing.

/// Copies `len` bytes.
///
/// # Safety
/// As `ptr::copy_nonoverlapping`.
#[cfg(target_arch = "x86_64")]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{__m128i, _MM_HINT_T0, _mm_prefetch, _mm_sfence, _mm_stream_si128};
    const LINE: usize = 64;
    // Going through several parts at once, and asking ahead, keeps more reads under way.
    const PARTS: usize = 4;
    const AHEAD: usize = 8 * LINE;
    let head = to.align_offset(LINE).min(len);
    let part = (len - head) / (PARTS * LINE) * LINE;
    let done = head + PARTS * part;
    // SAFETY: the head, the parts and the rest make up the `len` bytes; each streaming store is aligned, as the parts
    // start on lines; a prefetch may name any address; and the fence comes before anyone can look at the result.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for line in (head..head + part).step_by(LINE) {
            for at in (0..PARTS).map(|number| line + number * part) {
                _mm_prefetch::<_MM_HINT_T0>(from.wrapping_add(at + AHEAD).cast());
                let ([a, b, c, d], target) =
                    (from.add(at).cast::<[__m128i; 4]>().read_unaligned(), to.add(at).cast::<__m128i>());
                _mm_stream_si128(target, a);
                _mm_stream_si128(target.add(1), b);
                _mm_stream_si128(target.add(2), c);
                _mm_stream_si128(target.add(3), d);
            }
        }
        _mm_sfence();
        to.add(done).copy_from_nonoverlapping(from.add(done), len - done);
    }
}

/// Copies `len` bytes.
///
/// # Safety
/// As `ptr::copy_nonoverlapping`.
#[cfg(not(target_arch = "x86_64"))]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}
