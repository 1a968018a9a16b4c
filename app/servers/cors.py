"""The headers without which a web view keeps an answer from its app. A server may send none, or refuse the app."""

from collections.abc import Mapping

from multidict import CIMultiDict

_PREFLIGHT_SECONDS = 600


def is_preflight(method: str, headers: Mapping[str, str]) -> bool:
    return method == "OPTIONS" and "Access-Control-Request-Method" in headers


def grant(method: str, asked: Mapping[str, str], answer: CIMultiDict[str]) -> None:
    """Lets the request's origin read the answer, in place of whatever the server granted."""
    for name in [name for name in answer if name.lower().startswith("access-control-")]:
        answer.popall(name, None)
    if is_preflight(method, asked):
        answer["Access-Control-Allow-Methods"] = asked["Access-Control-Request-Method"]
        answer["Access-Control-Allow-Headers"] = asked.get("Access-Control-Request-Headers", "")
        answer["Access-Control-Allow-Private-Network"] = "true"
        answer["Access-Control-Max-Age"] = str(_PREFLIGHT_SECONDS)
    else:
        answer["Access-Control-Expose-Headers"] = ", ".join(dict.fromkeys(answer))  # "*" fails with credentials
    answer["Access-Control-Allow-Origin"] = asked["Origin"]
    answer["Access-Control-Allow-Credentials"] = "true"
    answer.add("Vary", "Origin")
