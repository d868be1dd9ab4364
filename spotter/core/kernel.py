"""The decorator that every compiled kernel uses."""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.core.registry import CPUDispatcher

from spotter.core.kernel_cache import KernelCache
from spotter.core.kernel_compiler import KernelCompiler

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "fastmath": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _KernelDispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Type a call from another kernel, without one compilation per constant argument."""
        return super().get_call_template([types.unliteral(type_) for type_ in args], kws)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call, release the GIL in it, and cache it on disk."""
    dispatcher: Any = _KernelDispatcher(function, {}, dict(_OPTIONS), KernelCompiler)
    dispatcher._cache = KernelCache(cast(Any, function), _OPTIONS)
    return cast(Function, dispatcher)
