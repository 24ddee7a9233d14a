//! The allocator of a plugin.
//!
//! Each call allocates and frees a dozen small blocks just to receive its row, which costs a short scorer more than its
//! own work. So freed small blocks wait in a list per size, and only the rest goes to the general allocator.
#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

/// Sizes are rounded up to a power of two from this, which is also the alignment.
const SMALLEST: usize = 16;
const LARGEST: usize = 2048;
const SIZES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;

/// Keeps the small blocks of `A` for reuse.
pub struct Recycling<A> {
    /// For each size, a free block, whose first word points to the next.
    free: [Cell<*mut u8>; SIZES],
    general: A,
}

// SAFETY: without atomics, WebAssembly has one thread.
#[cfg(all(target_arch = "wasm32", not(target_feature = "atomics")))]
unsafe impl<A: Sync> Sync for Recycling<A> {}

impl<A> Recycling<A> {
    /// With no block to reuse yet.
    pub const fn new(general: A) -> Self {
        Self { free: [const { Cell::new(ptr::null_mut()) }; SIZES], general }
    }

    /// The list that serves a request, and the size of its blocks.
    #[inline]
    fn list(&self, size: usize, align: usize) -> Option<(&Cell<*mut u8>, usize)> {
        let index = ((size - 1) | (SMALLEST - 1)).ilog2() + 1 - SMALLEST.ilog2();
        self.free.get(index as usize).filter(|_| align <= SMALLEST).map(|list| (list, SMALLEST << index))
    }
}

// SAFETY: a listed block came from `general` with its list's size and alignment, and is in the list only while it is
// free. The layout that the caller hands back names the same list as the one that it asked with.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Recycling<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above; and a free block is large and aligned enough for the pointer that `dealloc` wrote.
        unsafe {
            match self.list(layout.size(), layout.align()) {
                Some((list, _)) if !list.get().is_null() => list.replace(list.get().cast::<*mut u8>().read()),
                Some((_, size)) => self.general.alloc(Layout::from_size_align_unchecked(size, SMALLEST)),
                None => self.general.alloc(layout),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above; and the caller has given the block up.
        unsafe {
            match self.list(layout.size(), layout.align()) {
                Some((list, _)) => block.cast::<*mut u8>().write(list.replace(block)),
                None => self.general.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above; and the caller vouches that `size` makes a valid layout.
        unsafe {
            match (self.list(layout.size(), layout.align()), self.list(size, layout.align())) {
                (None, None) => self.general.realloc(block, layout, size),
                (Some((_, old)), Some((_, new))) if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_are_aligned_and_keep_their_bytes() {
        let (allocator, mut random) = (Recycling::new(std::alloc::System), fastrand::Rng::with_seed(1));
        let mut live = Vec::<(*mut u8, Layout, u8)>::new();
        for _ in 0..20_000 {
            let (size, mark) = ((1 << random.usize(1..13)) + random.usize(..3) - 1, random.u8(..));
            // SAFETY: each block is used within the layout that it was given for, and not after it is freed.
            unsafe {
                let holds =
                    |block, size, mark| std::slice::from_raw_parts(block, size).iter().all(|byte| *byte == mark);
                let (block, align) = if live.len() < 50 {
                    let align = 1 << random.usize(..7);
                    (allocator.alloc(Layout::from_size_align(size, align).unwrap()), align)
                } else {
                    let (block, layout, mark) = live.swap_remove(random.usize(..live.len()));
                    assert!(holds(block, layout.size(), mark));
                    if random.bool() {
                        allocator.dealloc(block, layout);
                        continue;
                    }
                    let moved = allocator.realloc(block, layout, size);
                    assert!(holds(moved, layout.size().min(size), mark));
                    (moved, layout.align())
                };
                assert_eq!(block.addr() % align, 0);
                block.write_bytes(mark, size);
                live.push((block, Layout::from_size_align(size, align).unwrap(), mark));
            }
        }
    }
}
