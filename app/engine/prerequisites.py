"""What has to be fetched or installed before a plan can run, so that the user can be asked first."""

from dataclasses import dataclass

from draftscope.app.engine.plan import Plan
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import Software
from draftscope.app.models.format import LocalModel
from draftscope.app.models.matching import fits_in_memory, mismatch
from draftscope.app.models.registry import backend_for, backend_of, format_of, is_local
from draftscope.app.progress import Monitor

_SPARE_BYTES = 1_000_000_000  # a load that nobody has asked for mustn't crowd out other programs


@dataclass(frozen=True)
class _Needed:
    """Software, with the reason why a model needs it, if the user didn't choose it."""

    software: Software
    note: str

    def problem(self) -> str | None:
        problem = self.software.problem()
        return f"{self.note} {problem}".lstrip() if problem else None

    def can_install(self) -> bool:
        return self.software.can_install()

    def install(self, monitor: Monitor) -> None:
        self.software.install(monitor)


def missing_software(plan: Plan) -> Software | None:
    """What to install. First it refuses a model on this machine that the install wouldn't help."""
    for model in plan.models:
        backend = backend_of(model)
        if backend.software and backend.software.problem():
            if is_local(model.name):
                backend.check(model.name, model is plan.draft, 0, Monitor())
            return _Needed(backend.software, plan.draft_note if model is plan.draft else plan.target_note)
    return None


def missing_downloads(plan: Plan, monitor: Monitor) -> dict[str, int]:
    """The bytes of weights to fetch, by model. It fetches their configs and tokenizers.

    If there is anything to download, it raises what loading would, as far as that can be told without weights.
    """
    remote = [name for name in plan.names if not is_local(name)]
    sizes = {name: size for name in remote if (size := format_of(name).missing_bytes(name, monitor))}
    if sizes:
        monitor.report("Checking the models")
        _screen(plan, sizes, monitor)
    return sizes


def _screen(plan: Plan, sizes: dict[str, int], monitor: Monitor) -> None:
    target, *drafts = plan.names
    plan.backend.check(target, False, sizes.get(target, 0), monitor)
    if plan.head:
        plan.backend.head_loader(plan.drafter, target).check(plan.head, target, monitor)
    for draft in drafts:
        backend = backend_of(plan.draft) if plan.draft else backend_for(draft)
        backend.check(draft, True, sizes.get(draft, 0), monitor)
        if reason := mismatch(target, draft):
            raise BadInputError(f"{draft} can't draft for {target}. {reason}")


def check_software(plan: Plan) -> None:
    if software := missing_software(plan):
        raise BadInputError(software.problem())


def check_before_download(plan: Plan, monitor: Monitor) -> None:
    """Refuses a plan that couldn't run, before a load that asks nobody first."""
    check_software(plan)
    missing_downloads(plan, monitor)


def can_load_unasked(plan: Plan) -> bool:
    """Whether its models are on disk and fit in memory with room to spare. The hub isn't asked."""
    sizes = [format_of(name).stored_bytes(name) for name in plan.names]
    together = LocalModel("", "", "", sum(sizes) + _SPARE_BYTES)
    return all(sizes) and not missing_software(plan) and fits_in_memory(together)
