"""Keeps the memory of large results for the next call.

The system hands out a large block as fresh pages, and clearing those takes longer than the loss.
"""

import collections
import sys
import weakref

import numpy as np
from numpy.typing import NDArray

from ctcx._system import SMALLEST_FRESH_BLOCK, call_in_forked_children

SIZES = range(SMALLEST_FRESH_BLOCK, 2**30 + 1)  # in bytes
_CACHE_LINE = 64

# The garbage collector may return a block on any thread, even in the middle of `borrow`, so a lock
# could deadlock. None is needed, since each operation on a deque is atomic.
_idle: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=2)


def borrow(size: int) -> NDArray[np.uint8]:
    """Bytes that become idle again once nothing refers to them."""
    block = _take_idle(size)
    if block is None:
        try:  # with room to spare, since batches vary and untouched pages cost nothing
            block = _new_block(min(size + size // 4, SIZES.stop))
        except MemoryError:
            release_memory()
            block = _new_block(size)
    # NumPy would otherwise make each view refer to the block itself, and not to the loan.
    loan = np.frombuffer(block.data, np.uint8, size)
    weakref.finalize(loan, _idle.append, block).atexit = False
    return loan


def scratch(size: int) -> NDArray[np.uint8]:
    """A workspace. Only on Windows is an ordinary one too large for malloc to keep."""
    if sys.platform == "win32" and size in SIZES:
        return borrow(size)
    return np.empty(size, np.uint8)


def _new_block(size: int) -> NDArray[np.uint8]:
    block = np.empty(size + _CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % _CACHE_LINE :]


def _take_idle(size: int) -> NDArray[np.uint8] | None:
    for _ in range(len(_idle)):
        try:
            block = _idle.pop()
        except IndexError:  # another thread was quicker
            break
        if size <= len(block) <= 4 * size:
            return block
        _idle.appendleft(block)
    return None


def frees_memory_for(error: Exception) -> bool:
    """Frees the idle blocks after a failed allocation, and tells whether there were any."""
    # torch's allocator for the CPU raises a plain RuntimeError.
    if not _idle or not (isinstance(error, MemoryError) or "allocate memory" in str(error)):
        return False
    release_memory()
    return True


def release_memory() -> None:
    """Frees the host memory that ctcx keeps between calls.

    Fresh pages for a large gradient cost more than the loss does. So where ctcx allocates a
    gradient of 8 MiB to 1 GiB in host memory, it takes the memory back once nothing refers to it,
    and uses it again. On Windows, whose heap keeps less, this starts at 512 KiB and also covers
    NumPy's workspace. Such a gradient is an ordinary array, but its storage cannot be resized.

    At most two blocks are kept. Threads share them, and a forked child drops them. If the loss runs
    out of memory, it frees them and tries again. GPU memory, and that of JAX and of TensorFlow's
    graphs, is the framework's own.
    """
    _idle.clear()


call_in_forked_children(release_memory)
