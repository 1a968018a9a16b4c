"""What the hub's cache already holds."""

import json
from contextlib import suppress
from pathlib import Path

from app.models.backend import LocalModel


def _generates_text(config: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError, IndexError, AttributeError):
        fields = json.loads(config.read_bytes())
        return fields["architectures"][0].endswith(("ForCausalLM", "LMHeadModel")) or "text_config" in fields
    return False


def cached_models() -> list[LocalModel]:
    """The causal language models whose safetensors weights are downloaded."""
    from huggingface_hub import constants, scan_cache_dir  # slow to import, and the window would wait for it
    from huggingface_hub.errors import CacheNotFound

    found = {}
    with suppress(CacheNotFound, OSError, ValueError):
        for repo in scan_cache_dir(constants.HF_HUB_CACHE).repos:
            for revision in repo.revisions:
                size = sum(file.size_on_disk for file in revision.files if file.file_name.endswith(".safetensors"))
                if size and _generates_text(revision.snapshot_path / "config.json"):
                    found[repo.repo_id] = LocalModel(repo.repo_id, str(revision.snapshot_path), "safetensors", size)
    return [found[name] for name in sorted(found)]
