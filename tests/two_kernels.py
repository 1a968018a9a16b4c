"""Both back ends for GGUF files, scripted so that the figures of the experiment `kernels` can be worked out by hand.

A pass takes a second. Each further token adds another on llama.cpp, and a tenth on ours. A guess is free. Models count
upwards from the prompt's number, but in a wide pass llama.cpp's target follows 22 with 40.
"""

from types import SimpleNamespace

from draftscope.app.models import store
from draftscope.app.models.llamacpp import install
from draftscope.app.trace.events import ModelInfo
from tests.scripted_machine import CountingModel, Numbers, script_the_machine

LABELS = {"llama.cpp": "llama.cpp Q4_K_M", "draftscope": "compiled Q4_K_M"}


class _Model(CountingModel):
    machine = property(lambda self: f"2 cores of a script, {self.spec.backend} 1.0")


def script_both_kernels(monkeypatch, settings):
    clock = script_the_machine(monkeypatch, settings)

    def load(spec, monitor):
        drafts, theirs = spec.name == settings.draft_model, spec.backend == "llama.cpp"
        state = SimpleNamespace(wide=False)

        def charge(tokens, context):
            state.wide = tokens > 1
            clock.now += 0 if drafts else 1 + (tokens - 1) * (1 if theirs else 0.1)

        def after(token):
            return 40 if theirs and not drafts and state.wide and token == 22 else token + 1

        info = ModelInfo(spec.name, LABELS[spec.backend])
        return _Model(spec, Numbers(), info, frozenset(), after, charge, False)

    monkeypatch.setattr(store, "backend_of", lambda spec: SimpleNamespace(load=load))
    monkeypatch.setattr(install, "_installed_version", lambda: install.VERSION)
