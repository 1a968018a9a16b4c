"""The views that there are: each module or package in this folder that lists some as `VIEWS`."""

import pkgutil
from importlib import import_module
from pathlib import Path

from draftscope.widgets.views.view import View

_MODULES = [
    import_module(f"{__package__}.{each.name}")
    for each in pkgutil.iter_modules([str(Path(__file__).parent)])
    if each.name != Path(__file__).stem
]
VIEWS: dict[str, View] = {
    view.name: view
    for view in sorted(
        (view for module in _MODULES for view in getattr(module, "VIEWS", ())), key=lambda view: view.order
    )
}
