"""numba's compiler pipeline, with array allocation generated inline.

numba implements `np.empty` and `np.zeros` as up to five nested functions, and compiles them again
for each dtype and dimension count. That is a fifth of the compile time of Spotter's kernels.
"""

from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.extending import intrinsic
from numba.core.untyped_passes import IRProcessing

_ALIGNMENT = 32  # Bytes, as in numba.


def _create_allocator(is_zeroed: bool) -> Any:
    def allocate(_: Any, shape: Any, dtype: Any = None) -> Any:
        from numba.core.typing.npydecl import parse_dtype, parse_shape
        from numba.np.arrayobj import _parse_empty_args, populate_array

        item_type = types.float64 if dtype is None else parse_dtype(dtype)
        if item_type is None or (dimension_count := parse_shape(shape)) is None:
            return None

        def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array_type, sizes = _parse_empty_args(context, builder, signature, values)
            data_type = context.get_data_type(item_type)
            item_size = context.get_constant(types.intp, context.get_abi_sizeof(data_type))
            byte_count, *strides = [
                reduce(builder.mul, sizes[axis:], item_size) for axis in range(len(sizes) + 1)
            ]
            memory = context.nrt.meminfo_alloc_aligned(builder, byte_count, _ALIGNMENT)
            address = context.nrt.meminfo_data(builder, memory)
            data = builder.bitcast(address, data_type.as_pointer())
            if is_zeroed:
                cgutils.memset(builder, data, byte_count, 0)
            array = context.make_array(array_type)(context, builder)
            return populate_array(array, data, sizes, strides, item_size, memory)._getvalue()

        array_type = types.Array(item_type, dimension_count, "C")
        return array_type(shape, dtype or types.none), generate_code

    return intrinsic(allocate)


_ALLOCATORS = {"empty": _create_allocator(False), "zeros": _create_allocator(True)}


@register_pass(mutates_CFG=False, analysis_only=False)
class _InlineAllocations(FunctionPass):
    _name = "spotter_inline_allocations"

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        for block in function.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                value = assignment.value
                if getattr(value, "op", None) == "getattr" and value.attr in _ALLOCATORS:
                    owner = ir_utils.guard(function.get_definition, value.value)
                    if isinstance(owner, ir.Global) and owner.value is np:
                        assignment.value = ir.Global(value.attr, _ALLOCATORS[value.attr], value.loc)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


class KernelCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_InlineAllocations, IRProcessing)
        pipeline.finalize()
        return [pipeline]
