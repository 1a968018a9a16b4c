from pathlib import Path

import pytest
import torch
from huggingface_hub import constants

from draftscope.app.engine.engine import Engine
from draftscope.app.models.gguf import stores
from tests import tiny, tiny_gguf
from tests.extras import require_llama_cpp


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """llama.cpp takes torch's number of threads, and tiny passes only wait for a second one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder with no models in it."""
    folder = tmp_path / "user"
    monkeypatch.setattr(Path, "home", lambda: folder)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(stores, "_OLLAMA_SERVICE", folder / "service")
    monkeypatch.setenv("LLAMA_CACHE", str(folder / "llama.cpp"))
    monkeypatch.delenv("OLLAMA_MODELS", raising=False)
    return folder


@pytest.fixture(scope="session")
def llama():
    return tiny_gguf.endless_model(max_position_embeddings=2048)


@pytest.fixture(scope="session")
def originals(llama, tmp_path_factory):
    return tiny.save_pair(llama, tmp_path_factory.mktemp("originals"))


@pytest.fixture(scope="session")
def files(llama, tmp_path_factory):
    """Settings for the same two models as GGUF files."""
    return tiny_gguf.write_pair(llama, tmp_path_factory.mktemp("gguf"))


@pytest.fixture(scope="module")
def engine():
    """One for a module, since each load starts a process."""
    require_llama_cpp()
    shared = Engine()
    yield shared
    shared.models.close()
