"""CPU kernels that numba compiles for this machine on first use."""

import os

from draftscope.app.storage.paths import cache_folder

# The install folder may be read-only. numba reads this when it is first imported.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "compiled"))
