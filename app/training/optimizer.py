"""Adam in the eigenbasis of each matrix's gradients, along one side (the idea of SOAP).

Hidden states are so ill-conditioned that plain Adam learns slowly from them. torch's Muon would
do, but it computes in bfloat16, which is slower than the whole training step on many CPUs.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BETAS = (0.9, 0.98)
_GRAM_MEMORY = 0.92
_GRAM_STEPS = 5
_REFRESH_STEPS = 30
_EARLY_REFRESHES = (1, 4, 10, 18)


class RotatedAdam(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        """A group's `side` is "inputs", "outputs", or None for plain Adam."""
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0, "side": None})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                flipped = group["side"] == "outputs"
                gradient = parameter.grad.T if flipped else parameter.grad
                update = _update(self.state[parameter], gradient, rotate=group["side"] is not None)
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.add_(update.T if flipped else update, alpha=-group["lr"])


def _refresh_basis(state: dict[str, Any]) -> None:
    basis = torch.linalg.eigh(state["gram"].cpu()).eigenvectors.to(state["gram"].device)
    change = state["basis"].T @ basis
    state["mean"] = state["mean"] @ change
    state["square"] = state["square"] @ change.square()
    state["basis"] = basis


def _update(state: dict[str, Any], gradient: Tensor, rotate: bool) -> Tensor:
    if not state:
        state.update(count=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        if rotate:
            identity = torch.eye(gradient.shape[1], device=gradient.device)
            state.update(basis=identity, gram=torch.zeros_like(identity))
    count = state["count"] = state["count"] + 1
    if rotate:
        with torch.autocast(gradient.device.type, enabled=False):  # the small eigenvalues need the precision
            if count % _GRAM_STEPS == 0 or count < _REFRESH_STEPS:
                state["gram"].addmm_(gradient.T, gradient, beta=_GRAM_MEMORY)
            if count in _EARLY_REFRESHES or count % _REFRESH_STEPS == 0:
                _refresh_basis(state)
        gradient = (gradient @ state["basis"]).float()
    state["mean"].lerp_(gradient, 1 - _BETAS[0])
    state["square"].mul_(_BETAS[1]).addcmul_(gradient, gradient, value=1 - _BETAS[1])
    correction = (1 - _BETAS[1] ** count) ** 0.5 / (1 - _BETAS[0] ** count)
    update: Tensor = state["square"].add(1e-20).rsqrt_().mul_(state["mean"]).mul_(correction)
    return update @ state["basis"].T if rotate else update
