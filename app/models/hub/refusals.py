"""What the hub's refusals mean, and what the user can do about each."""

from typing import Any

from huggingface_hub import constants

from draftscope.app.errors import BadInputError, DraftscopeError


def _response(error: BaseException) -> Any:
    return getattr(error, "response", None)


def status_of(error: BaseException) -> int | None:
    return getattr(_response(error), "status_code", None)


def _denial(repo: str, response: Any) -> BadInputError | None:
    signed_in = "authorization" in response.request.headers
    reason = response.headers.get("X-Error-Message", "")[:300]
    if response.status_code == 401 and signed_in:
        return BadInputError(
            f"The hub refused your access token when asked for {repo}. It has expired or been revoked. "
            "Sign in again with `hf auth login`, or replace HF_TOKEN if you have set that."
        )
    # The hub gives no error code for this one.
    if "fine-grained" in reason and "gated" in reason:
        return BadInputError(
            f"{repo} is gated, and your access token may not read gated repositories. "
            "Allow that at huggingface.co/settings/tokens, or sign in with a Read token (`hf auth login`)."
        )
    if response.headers.get("X-Error-Code") == "GatedRepo":
        if signed_in:
            return BadInputError(
                f"{repo} is gated, and the account of your access token hasn't been let in. "
                f"Accept its licence at huggingface.co/{repo}, and wait if its authors have to approve."
            )
        return BadInputError(
            f"{repo} is gated. Accept its licence on huggingface.co, then sign in with `hf auth login`."
        )
    if response.status_code == 403 and reason:
        return BadInputError(f"The hub denied access to {repo}: {reason}")
    return None


def refusal(repo: str, error: Exception) -> DraftscopeError | None:
    """The failures that mean the same at any stage of a download."""
    if isinstance(error, DraftscopeError):
        return error
    if status_of(error) in (401, 403) and (denial := _denial(repo, _response(error))):
        return denial
    if constants.is_offline_mode():
        return DraftscopeError(f"{repo} isn't in the local cache, and HF_HUB_OFFLINE forbids downloading it.")
    return None
