//! The system's allocator, with a few freed blocks of middling size kept for the next call.
//!
//! The C library hands such blocks back to the system, and faulting them in again takes longer than a brief job itself.
//! At most 24 MiB are kept. There is no lock, so a forked child can go on.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The size of the first class of blocks. Each next one is twice as large.
const SMALLEST: usize = 64 << 10;
const CLASSES: usize = 6;
const KEPT_OF_EACH: usize = 6;
const ALIGN: usize = 16;

static KEPT: [[AtomicPtr<u8>; KEPT_OF_EACH]; CLASSES] =
    [const { [const { AtomicPtr::new(null_mut()) }; KEPT_OF_EACH] }; CLASSES];

/// The blocks that serve a layout.
struct Class {
    layout: Layout,
    slots: &'static [AtomicPtr<u8>],
}

impl Class {
    fn of(layout: Layout) -> Option<Self> {
        if layout.size() <= SMALLEST / 2 || layout.align() > ALIGN {
            return None;
        }
        let size = layout.size().next_power_of_two();
        let slots = KEPT.get((size / SMALLEST).ilog2() as usize)?;
        Some(Self { layout: Layout::from_size_align(size, ALIGN).ok()?, slots })
    }

    fn take(&self) -> Option<*mut u8> {
        self.slots.iter().map(|slot| slot.swap(null_mut(), Ordering::Acquire)).find(|block| !block.is_null())
    }

    /// Tells whether there was room.
    fn keep(&self, block: *mut u8) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.compare_exchange(null_mut(), block, Ordering::Release, Ordering::Relaxed).is_ok())
    }
}

struct Recycling;

#[global_allocator]
static ALLOCATOR: Recycling = Recycling;

// SAFETY: every block comes from `System` with its class's layout, which holds the one asked for, or with its own if it
// has no class; and it returns with the same. A slot hands its block to one thread only.
unsafe impl GlobalAlloc for Recycling {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = Class::of(layout);
        // SAFETY: the caller vouches that the size is not 0.
        let new = || unsafe { System.alloc(class.as_ref().map_or(layout, |class| class.layout)) };
        class.as_ref().and_then(Class::take).unwrap_or_else(new)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let class = Class::of(layout);
        // SAFETY: a kept block holds the layout, and the caller vouches that the size is not 0.
        unsafe {
            let kept = class.as_ref().and_then(Class::take).inspect(|block| block.write_bytes(0, layout.size()));
            kept.unwrap_or_else(|| System.alloc_zeroed(class.map_or(layout, |class| class.layout)))
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = Class::of(layout);
        if !class.as_ref().is_some_and(|class| class.keep(block)) {
            // SAFETY: the system made the block with this layout.
            unsafe { System.dealloc(block, class.map_or(layout, |class| class.layout)) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the new size, and both blocks hold what is copied.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match [layout, wanted].map(|layout| Class::of(layout).map(|class| class.layout)) {
                [None, None] => System.realloc(block, layout, size),
                [old, new] if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
