"""Just-in-time compilation with numba. Importing this module imports numba, which is slow."""

from collections.abc import Callable
from functools import partial
from typing import cast

from numba import njit


def jit_compile[**Parameters, Result](
    fastmath: bool | set[str],
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Return a decorator that compiles a function to run without the GIL, and caches its code on disk.

    `fastmath` is numba's option: True, or the names of the permitted LLVM fast-math flags.
    """
    create_decorator = partial(njit, nogil=True, fastmath=fastmath, error_model="numpy")

    def compile_function(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        try:
            dispatcher = create_decorator(cache=True)(function)
        except RuntimeError:  # Neither the installation nor the home directory is writable.
            dispatcher = create_decorator()(function)
        return cast(Callable[Parameters, Result], dispatcher)

    return compile_function
