package scorebox

// The host allocates here for what it passes in, and no import may be called meanwhile. Go's allocator could end a
// garbage collection, which reads the clock, and any function's stack check could enter the scheduler. So these
// functions have no stack check, and take their memory from beside the heap.

import "unsafe"

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

//go:linkname systemstack runtime.systemstack
func systemstack(run func())

// inbox is the region that the host writes to. It is reused once its contents have been copied to the heap.
var inbox struct{ start, size, used uintptr }

// A closure would need the heap, so sbrk's argument and result pass through here.
var extension struct{ size, start uintptr }

func extend() { extension.start = uintptr(sbrk(extension.size)) }

//go:nosplit
func reserve(size uintptr) uintptr {
	extension.size = size
	systemstack(extend)
	if extension.start == 0 {
		panic("out of memory")
	}
	return extension.start
}

// The host copies each string and list in one piece, so it never asks to resize.
//
//go:wasmexport cabi_realloc
//go:nosplit
func receive(_, _, _, size uintptr) uintptr {
	size = (size + 7) &^ 7
	if inbox.used+size >= inbox.size {
		inbox.size = max(2*inbox.size, size+1<<16)
		inbox.start, inbox.used = reserve(inbox.size), 0
	}
	inbox.used += size
	return inbox.start + inbox.used - size
}

// The WASI adapter asks before Go's runtime has started, and keeps what it gets.
//
//go:wasmexport cabi_realloc_adapter
//go:nosplit
func receiveForGood(_, _, _, size uintptr) uintptr { return reserve(size) }
