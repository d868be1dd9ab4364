"""A content-addressed disk cache for compiled kernels.

numba's own cache is keyed on the kernel's source file, so it returns stale machine code after a
change to a callee or a constant in another file. Here the key is a digest of everything that is
compiled into the kernel. Each entry is one immutable file, so processes can share a directory.
"""

import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from inspect import CO_HAS_DOCSTRING
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_FORMAT = 3  # Of an entry; part of its key.
_DIGEST_BYTES = hashlib.sha256().digest_size


def get_cache_directories() -> list[Path]:
    """Return the candidate directories in order of preference."""
    if directory := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(directory, "spotter")]
    return [_PACKAGE_DIRECTORY / "__pycache__/kernels", Path(user_cache_dir("spotter", False))]


def find_writable_directory() -> Path | None:
    """Create and return the first writable cache directory, if there is one."""
    for directory in get_cache_directories():
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            if os.access(directory, os.W_OK):
                return directory
    return None


@cache
def _log_compilation_once() -> None:
    message = "spotter: compiling for this processor; later runs start at once"
    logging.getLogger("spotter").warning(message)


@cache
def _register_runtime_symbols() -> None:
    """Make numba's memory allocator linkable, which is all that cached machine code needs.

    numba's own cache initializes the whole compiler instead, which takes about 0.4 s.
    """
    for name, address in _nrt_python.c_helpers.items():
        llvmlite.binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _describe_dependency(value: Any, names: list[str], visited: set[int]) -> object:
    """Return a description of `value` whose `repr` is equal in every process and installation.

    Functions are followed through their globals, and modules through the attributes in `names`.
    `visited` holds the IDs of the functions that are already described.
    """
    # Unwrap a kernel or an intrinsic.
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)
    if isinstance(value, ModuleType):
        attributes = {name: vars(value)[name] for name in names if name in vars(value)}
        is_library = value.__name__.partition(".")[0] in {"numpy", "numba", "math", "llvmlite"}
        return value.__name__ if is_library else _describe_dependency(attributes, [], visited)
    if isinstance(value, FunctionType) and id(value) not in visited:
        visited.add(id(value))
        codes = list(_iter_code_objects(value.__code__))
        names = [name for code in codes for name in code.co_names]
        inputs = (
            [code.co_consts[bool(code.co_flags & CO_HAS_DOCSTRING) :] for code in codes],
            value.__defaults__,
            [cell.cell_contents for cell in value.__closure__ or ()],
            {name: value.__globals__[name] for name in names if name in value.__globals__},
        )
        bytecode = [(code.co_code, code.co_argcount) for code in codes]
        location = value.__module__, value.__qualname__  # An entry imports its callees' modules.
        return location, bytecode, names, _describe_dependency(inputs, names, visited)
    if isinstance(value, dict):
        return _describe_dependency(list(value.items()), names, visited)
    if isinstance(value, tuple | list):
        items = [_describe_dependency(item, names, visited) for item in value]
        return getattr(value, "_fields", None), items
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, CodeType):
        return value.co_name
    if isinstance(value, type):  # Named tuples and enumerations are compiled in by their members.
        return value.__name__, getattr(value, "_fields", None), getattr(value, "__members__", None)
    return getattr(value, "__name__", value)


class KernelCache(NullCache):
    """The cache of one kernel, with the interface that numba's dispatcher calls."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def _get_file_name(self, argument_types: Any, codegen: Any) -> str:
        key = (
            (_FORMAT, sys.version, numba.__version__, np.__version__, codegen.magic_tuple()),
            (self._options, os.environ.get("NUMBA_BOUNDSCHECK"), os.environ.get("NUMBA_OPT")),
            [(str(type_), getattr(type_, "fields", None)) for type_ in argument_types],
            _describe_dependency(self._function, [], set()),
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return f"{self._function.__module__}.{self._function.__name__}-{digest}.nbc"

    def load_overload(self, argument_types: Any, target_context: Any) -> Any:
        """Return the cached compile result, or None if it is missing or unusable."""
        file_name = self._get_file_name(argument_types, target_context.codegen())
        for directory in get_cache_directories():
            with suppress(Exception):  # Unpickling can raise anything; recompiling is always safe.
                content = (directory / file_name).read_bytes()
                checksum, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    _register_runtime_symbols()
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _log_compilation_once()
        return None

    def save_overload(self, argument_types: Any, result: Any) -> None:
        """Store `result` atomically in the first writable directory, if there is one."""
        if result.library.has_dynamic_globals:  # It contains addresses of this process.
            return
        file_name = self._get_file_name(argument_types, result.codegen)
        *fields, environments = result._reduce()
        # Unpickling an environment imports its module: for numba's own functions, much of the
        # compiler and SciPy. Those are needed only if they hold constants.
        environments = [
            environment
            for environment in environments
            if environment.consts or not environment.globals["__name__"].startswith("numba.")
        ]
        payload = dumps((*fields, environments))
        if directory := find_writable_directory():
            with suppress(OSError):  # A full disk only costs another compilation.
                partial_path = directory / f"{uuid.uuid4().hex}.partial"
                partial_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial_path.replace(directory / file_name)
