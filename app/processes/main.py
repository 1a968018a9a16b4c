"""The script that a child Python runs. Its argument names the class whose object answers, as `module:Class`."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path


def _import_this_tree() -> None:
    """Imports this tree as `draftscope`, whatever its folder is called and whichever other is installed.

    `sys.path` stays as it is.
    """
    spec = spec_from_file_location("draftscope", Path(__file__).resolve().parents[2] / "__init__.py")
    assert spec
    assert spec.loader
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


if __name__ == "__main__":
    _import_this_tree()
    from draftscope.app.processes.serving import serve

    serve(sys.argv[1])
