"""A pretend GPU: tensors that wrap CPU tensors, report PyTorch's `PrivateUse1` device, and object where CUDA would.

`install` cannot be undone, and changes what torch reports as its accelerator, so it needs a process of its own.
"""

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "pretend"
aten = torch.ops.aten
# CUDA lets these take tensors on the CPU, at these places among their arguments.
FROM_CPU = {
    aten.copy_: (0, 1),
    aten.index: (1,),
    aten.index_put: (1,),
    aten.index_put_: (1,),
    aten._index_put_impl_: (1,),
}
_libraries = []


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        wrapper = cls._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), inner.storage_offset(), dtype=inner.dtype, device=f"{NAME}:0"
        )
        wrapper.inner = inner
        return wrapper

    def __repr__(self):
        return f"Pretend({self.inner!r})"

    def __tensor_flatten__(
        self,
    ):  # With this, `Module.to` swaps a parameter whole, and does not only set its data.
        return ["inner"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Pretend(parts["inner"])

    def tolist(self):
        return self.inner.tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError(
                f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() first."
            )
        return self.inner.numpy()

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), settings=None):
        result = _run(operator, *arguments, **settings or {})
        stays = not tree_leaves(result) or isinstance(tree_leaves(result)[0], Pretend)
        return return_and_correct_aliasing(operator, arguments, settings or {}, result) if stays else result


def _run(operator, *arguments, **settings):
    """Check an operator's arguments as CUDA would, and run it on the CPU."""
    exempt = FROM_CPU.get(operator.overloadpacket, ())
    for given in tree_leaves(([each for n, each in enumerate(arguments) if n not in exempt], settings)):
        if isinstance(given, torch.Generator):
            raise RuntimeError(f"Expected a '{NAME}' device type for generator but found '{given.device}'")
        if isinstance(given, torch.Tensor) and not isinstance(given, Pretend) and given.ndim:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {operator} found {NAME} and cpu"
            )
    leaves = torch.device(settings.get("device") or NAME).type != NAME
    if settings.get("device") and not leaves:
        settings["device"] = "cpu"
    inner, settings = tree_map(
        lambda each: each.inner if isinstance(each, Pretend) else each, (arguments, settings)
    )
    result = operator(*inner, **settings)
    if leaves or (operator is aten.copy_.default and not isinstance(arguments[0], Pretend)):
        return result
    return tree_map(lambda each: Pretend(each) if isinstance(each, torch.Tensor) else each, result)


def install():
    """Register the device, and make it the best one that CAtFM finds. Return it."""
    from catfm import devices
    from catfm import devices as found

    _setup_privateuseone_for_python_backend(NAME)
    _libraries.append(library := torch.library.Library("aten", "IMPL"))
    factories = aten.empty.memory_format, aten.empty_strided.default, aten.eye.default, aten.randperm.default
    for factory in (
        *factories,
        aten.arange.default,
        aten.arange.start,
        aten.arange.start_step,
        aten.linspace.default,
    ):
        library.impl(
            factory, lambda *given, factory=factory, **more: _run(factory, *given, **more), "PrivateUse1"
        )
    library.impl(
        "_copy_from",
        lambda source, to, non_blocking=False: _run(aten.copy_.default, to, source),
        "PrivateUse1",
    )
    module = torch.get_device_module(NAME)
    module.get_amp_supported_dtype, module.empty_cache = lambda: [torch.float16, torch.bfloat16], lambda: None
    devices.present = found.present = lambda: {NAME: 1, "cpu": 1}
    return torch.device(NAME)
