"""Find whether a kernel is written for PyTorch's tensors, and take its gradients by autograd."""

import inspect
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_interp.testing._cases import HardCase
from napari_interp.testing._devices import handed_over
from napari_interp.testing._support import Kernel, arrays_for

_NO_FORMULA = ("not implemented", "no autograd formula")
"""PyTorch's words for an operator that has a grad_fn and no backward pass."""


def as_function(kernel: Any) -> Any:
    """Give a module, or the `apply` of an autograd function, the signature of its `forward`."""
    torch = sys.modules.get("torch")
    owner: Any = getattr(kernel, "__self__", None)
    if torch and isinstance(kernel, torch.nn.Module):
        signature = inspect.signature(kernel.forward)
    elif torch and torch.autograd.Function in getattr(owner, "__mro__", ()):
        signature = inspect.signature(owner.forward)
        if owner.setup_context is torch.autograd.Function.setup_context:
            signature = signature.replace(parameters=list(signature.parameters.values())[1:])
    else:
        return kernel

    def function(*args: Any, **options: Any) -> Any:
        # `apply` takes no keywords.
        arguments = signature.bind(*args, **options)
        arguments.apply_defaults()
        return kernel(*arguments.args, **arguments.kwargs)

    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _result(kernel: Kernel, name: str, case: HardCase) -> Any:
    """Give the kernel's result, or None if it raises. The check itself reports that."""
    with suppress(Exception):
        return kernel.result(*kernel.arguments(name, case))
    return None


def _holds_tensor(result: Any) -> bool:
    parts = result if isinstance(result, tuple | list) else [result]
    return any(hasattr(part, "grad_fn") for part in parts)


def wants_tensors(kernel: Kernel, name: str, cases: Iterable[HardCase]) -> bool:
    """Whether a kernel returns tensors for tensors, and does not return NumPy arrays for NumPy arrays."""
    for case in cases:
        result = _result(kernel, name, case)
        # A kernel may import PyTorch only when it is first called.
        if "torch" not in sys.modules or (result is not None and not _holds_tensor(result)):
            return False
        if _holds_tensor(_result(replace(kernel, device="cpu"), name, case)):
            return True
    return False


def _tracked(kernel: Kernel, name: str, case: HardCase, names: Iterable[str]) -> tuple[Any, dict[str, Any]]:
    """Run a kernel with the named arrays requiring gradients, and give its result and its tensors."""
    arrays, options = kernel.arguments(name, case)
    # A bias is given by keyword.
    tensors: dict[str, Any] = dict(zip(arrays_for(name, case), [*arrays, options.get("bias")]))
    for key in tensors.keys() & names:
        tensors[key].requires_grad_()
    # The check itself may be running under no_grad.
    with sys.modules["torch"].enable_grad():
        return kernel.result(arrays, options), tensors


def _leads_to(first: Any, tensor: Any) -> bool:
    """Whether a graph of autograd reaches a tensor. It may reach only a module's own copy of that."""
    waiting, seen = [first], {None}
    while waiting:
        if (node := waiting.pop()) not in seen:
            if getattr(node, "variable", None) is tensor:
                return True
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
    return False


def differentiable(kernel: Kernel, name: str, cases: list[HardCase]) -> tuple[str, ...]:
    """Name the arrays for which a kernel's result has autograd, on the first case of any mode."""
    firsts = {case.options.get("mode"): case for case in reversed(cases)}
    names = []
    for case in firsts.values() if kernel.device else ():
        for key in arrays_for(name, case):
            # A kernel that turns its tensors into NumPy arrays raises if they require a gradient.
            with suppress(Exception):
                result, tensors = _tracked(kernel, name, case, [key])
                if _leads_to(result.grad_fn, tensors[key]):
                    names.append(key)
    return tuple(dict.fromkeys(names))


def by_autograd(
    kernel: Kernel, name: str, case: HardCase, names: Iterable[str]
) -> tuple[list[Any], list[Any]]:
    """Give the gradient of each of a case's arrays, or None, and then all arrays as they were given.

    A case for which the kernel has no autograd counts as not implemented.
    """
    result, tensors = _tracked(kernel, name, case, names)
    grad_output = case.arrays["grad_output"]
    if grad_output is None or result.grad_fn is None:
        raise NotImplementedError
    wanted = {key: tensor for key, tensor in tensors.items() if tensor.requires_grad}
    given = handed_over(grad_output, kernel.device, case.layouts.get("grad_output"))
    try:
        with warnings.catch_warnings(action="ignore"):
            found = sys.modules["torch"].autograd.grad(
                result, list(wanted.values()), given, allow_unused=True
            )
    except RuntimeError as error:
        if any(words in str(error) for words in _NO_FORMULA):
            raise NotImplementedError from error
        raise
    if all(gradient is None for gradient in found):
        raise NotImplementedError
    # Autograd takes a gradient that a backward pass leaves out for zeros, and so does training.
    gradients = {key: 0 * wanted[key] if one is None else one for key, one in zip(wanted, found)}
    return [gradients.get(key) for key in tensors], [*tensors.values(), given]
