"""Makes a clone importable as the package `draftscope`, whatever its folder is called."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location(__name__, Path(__file__).resolve().with_name("__init__.py"))
assert _spec
assert _spec.loader
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
