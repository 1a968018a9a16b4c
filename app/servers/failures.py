"""Finds a server's own error in an answer whose status said that all was well."""

from typing import Any

import msgspec
from msgspec import Struct

from draftscope.app.servers.faults import ReportedError, complaint_in

_FAILED_FINISHES = {"error": "it gave no reason.", "abort": "it aborted the request."}


class _Fields(Struct):
    """Nothing is required of their types, so that an error of an odd shape still gets its words across."""

    error: Any = None
    type: Any = None
    object: Any = None
    code: Any = None
    message: Any = None
    detail: Any = None
    status: Any = None
    response: Any = None
    choices: Any = None


def _reported(error: Any, code: Any = None) -> ReportedError:
    while isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    if isinstance(error, dict):
        code = error.get("code", code)
    return ReportedError(complaint_in(error) or _FAILED_FINISHES["error"], code if isinstance(code, int) else None)


def _is_bare_error(fields: _Fields) -> bool:
    """Whether the error's own fields are the chunk's, as on /v1/responses, and in older builds of vLLM."""
    named = any(isinstance(name, str) and name.endswith("error") for name in (fields.type, fields.object))
    coded = isinstance(fields.code, int) and fields.code >= 400 and isinstance(fields.message, str)
    return named or coded or bool(fields.detail and not fields.choices)


def _failed_choice(choices: Any) -> ReportedError | None:
    for choice in choices if isinstance(choices, list) else ():
        is_recorded = isinstance(choice, dict) and not choice.get("index")
        if is_recorded and (error := choice.get("error") or _FAILED_FINISHES.get(str(choice.get("finish_reason")))):
            return _reported(error)
    return None


def failure_in(data: bytes) -> ReportedError | None:
    try:
        fields = msgspec.json.decode(data, type=_Fields)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    response = fields.response if isinstance(fields.response, dict) else {}
    if fields.error or "failed" in (fields.status, response.get("status")) or fields.type == "response.failed":
        return _reported(fields.error or response.get("error"), fields.code)
    if _is_bare_error(fields):
        return _reported(fields.message or fields.detail, fields.code)
    return _failed_choice(fields.choices)
