"""How the array loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from nbstream.core.kernel_cache import cache_folder

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

#: In a kernel, an index that is not tested for counting from the end.
unsigned = cast(Callable[[int], int], np.uint64)


def kernel(function: Function) -> Function:
    """Compile a loop over arrays that its caller allocates.

    A kernel lets go of the GIL, so the heartbeat thread keeps running. It cannot allocate, which
    spares an atomic reference count on each array at each call. One that another calls is inlined,
    since passing a tuple of arrays costs more than most of them do.
    """
    folder = cache_folder()
    options = {
        "cache": folder is not None,
        "nogil": True,
        "error_model": "numpy",
        "_nrt": False,
        "forceinline": True,
    }
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return cast(Function, numba.njit(**options)(function))
    finally:
        numba.config.CACHE_DIR = usual


def _prefetch(_context: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        rows = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(rows.strides, 0))
        address = builder.gep(builder.bitcast(rows.data, cgutils.voidptr_t), [offset])
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, flag(0), flag(3), flag(1)])  # read, keep, data
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit


#: In a kernel, start loading `array[row]`: hash lookups mostly wait for memory.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))
