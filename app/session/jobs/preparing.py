"""The way from a job's needs to a plan that can run: what is missing is asked about, and then installed or fetched."""

from enum import Flag, auto

from draftscope.app.analysis.labels import short_name
from draftscope.app.engine import prerequisites
from draftscope.app.engine.plan import Plan, resolve
from draftscope.app.errors import Cancelled, DownloadNotAgreedError, DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.session.jobs.job import Needs


class Consent(Flag):
    """What the user has agreed to for one job."""

    NOTHING = 0
    INSTALL = auto()
    DOWNLOAD = auto()
    RELOAD = auto()  # of a server's model


class ConsentNeededError(Exception):
    """Ends a job with a question. If the user agrees, the job starts again."""

    def __init__(self, question: str, answer: str, consent: Consent) -> None:
        super().__init__(question)
        self.answer = answer
        self.consent = consent


def _download_question(sizes: dict[str, int]) -> ConsentNeededError:
    total = sum(sizes.values())
    names = " and ".join(map(short_name, sizes))
    size = f"{total / 1e9:.1f} GB" if total >= 1e9 else f"{max(1, total / 1e6):,.0f} MB"
    return ConsentNeededError(f"This needs a download of {size}: {names}.", "Download", Consent.DOWNLOAD)


def as_question(error: Exception) -> ConsentNeededError | None:
    """The question to the user that an error stands for, if any.

    A job may come to a model that its needs didn't name, as when an experiment tries every drafter.
    """
    if isinstance(error, DownloadNotAgreedError):
        return _download_question({error.name: error.size})
    return error if isinstance(error, ConsentNeededError) else None


def prepare(needs: Needs, consent: Consent, monitor: Monitor) -> Plan:
    monitor.report("Looking for the models")
    plan = resolve(needs.settings, monitor)
    while needs.software and (software := prerequisites.missing_software(plan)):
        problem = software.problem() or ""
        if not software.can_install():
            raise DraftscopeError(problem)
        if Consent.INSTALL not in consent:
            raise ConsentNeededError(problem, "Install", Consent.INSTALL)
        software.install(monitor)
        if remaining := software.problem():
            raise DraftscopeError(remaining)
    if Consent.DOWNLOAD not in consent and (sizes := prerequisites.missing_downloads(plan, monitor)):
        raise _download_question(sizes)
    return plan


def prepare_unasked(needs: Needs, monitor: Monitor) -> Plan:
    """The plan for a background job, which ends here unless all is at hand."""
    plan = resolve(needs.settings, monitor)
    if not prerequisites.can_load_unasked(plan):
        raise Cancelled
    return plan
