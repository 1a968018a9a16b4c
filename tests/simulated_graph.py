"""A CUDA graph for the simulated GPU. As a real one does, it replays operations on addresses, and runs no Python.

It owns the memory that was allocated during its capture, and no other. Where a real graph would read whatever has
taken a freed tensor's place, this one raises.
"""

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class _Address:
    def __init__(self, tensor):
        self.memory = StorageWeakRef(tensor.untyped_storage())
        self._dtype = tensor.dtype
        self._layout = (tensor.storage_offset(), tensor.shape, tensor.stride())

    def tensor(self):
        storage = torch.UntypedStorage._new_with_weak_ptr(self.memory.cdata)
        if storage is None:
            raise RuntimeError(f"A CUDA graph uses a freed tensor: {self._dtype} {list(self._layout[1])}")
        return torch.empty(0, dtype=self._dtype).set_(storage, *self._layout)


def _tensors(value):
    return [each for each in tree_leaves(value) if isinstance(each, Tensor)]


class SimulatedGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._launches = []
        self._pool = []

    def capture_begin(self, capture_error_mode="global"):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        call = (arguments, named or {})
        with torch._C.DisableTorchFunction():
            result = operation(*arguments, **call[1])
            read = {StorageWeakRef(each.untyped_storage()) for each in _tensors(call)}
            allocated = {
                index: each
                for index, each in enumerate(_tensors(result))
                if StorageWeakRef(each.untyped_storage()) not in read
            }
            if allocated or operation._schema.is_mutable:  # a view launches nothing
                self._pool += [each.untyped_storage() for each in allocated.values()]
                self._launches.append((operation, *tree_map_only(Tensor, _Address, (call, allocated))))
        return result

    def replay(self):
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, *addresses in self._launches:
                (arguments, named), allocated = tree_map_only(_Address, _Address.tensor, addresses)
                results = _tensors(operation(*arguments, **named))
                for index, out in allocated.items():
                    out.copy_(results[index])
