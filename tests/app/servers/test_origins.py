"""Who gets through the relay: desktop apps and what the user names, and no web page."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.cli.dispatch import execute
from draftscope.app.errors import BadInputError
from draftscope.app.servers.messages import Remark
from draftscope.app.servers.origin_check import Allowed
from tests.app.servers import fake
from tests.app.servers.relaying import CHAT, send

APPS = [
    "app://obsidian.md",
    "app://.",
    "vscode-file://vscode-app",
    "vscode-webview://0a1b2c",
    "tauri://localhost",
    "http://tauri.localhost",
    "https://tauri.localhost",
    "http://wails.localhost",
    "capacitor://localhost",
]
NAMEABLE = [
    "https://site.test",
    "http://site.test:8484",
    "http://tauri.localhost:3000",
    "http://other.localhost",
    "http://tauri.localhost.site.test",
    "http://localhost.site.test",
    "chrome-extension://abcdef",
    "moz-extension://0a1b-2c3d",
    "ipfs://bafy",
    "file://",
    "http://[2001:db8::1]:3000",
]
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
CROSS_SITE = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"}


def refusal(allowed=None, **headers):
    return (allowed or Allowed()).refusal({"Host": "127.0.0.1:8484"} | headers)


@pytest.mark.parametrize("origin", APPS)
def test_a_desktop_app_is_served(origin):
    assert Allowed().trusts(origin) and not refusal(Origin=origin, **CROSS_SITE)


@pytest.mark.parametrize("origin", NAMEABLE)
def test_any_other_origin_is_refused_with_the_option_that_serves_it_alone(origin):
    words = refusal(Origin=origin, **CROSS_SITE)
    assert f"--allow-origin {origin}." in words and "window" in words
    allowed = Allowed.of([origin], [])
    assert [each for each in NAMEABLE if not refusal(allowed, Origin=each)] == [origin]


@pytest.mark.parametrize(
    "origin", ["null", "", "app://x;rm", "http://localhost@site.test", "app://a https://site.test"]
)
def test_an_origin_that_names_nobody_is_refused_and_not_quoted(origin):
    assert "null or malformed" in refusal(Origin=origin)


@pytest.mark.parametrize(("mode", "passes"), [("cors", True), ("no-cors", False), ("navigate", False)])
def test_without_an_origin_only_an_app_asks_across_sites_in_cors_mode(mode, passes):
    assert (refusal(**CROSS_SITE | {"Sec-Fetch-Mode": mode}) == "") == passes


def test_a_host_is_refused_with_its_option_whatever_the_origin():
    for origin in ("http://site.test:8484", "app://obsidian.md"):
        assert "--allow-host site.test." in refusal(Host="site.test:8484", Origin=origin)
    assert refusal(Allowed.of(["http://site.test:8484"], []), Host="site.test:8484")
    allowed = Allowed.of([], ["Box.test:1", "[fd00::1]"])
    for host in ("box.test", "BOX.test:8484", "[fd00::1]:8484", "[::1]:8484"):
        assert not refusal(allowed, Host=host, Origin=f"http://{host}")
    assert refusal(allowed, Host="box.test:8484", Origin="http://box.test:3000")
    assert refusal(allowed, Host="sub.box.test")


@given(st.sampled_from(["http://", "https://"]), st.sampled_from([*APPS, "localhost", ""]), st.text("ab.:/@#?[]\\ -"))
def test_no_site_passes_for_an_app_by_its_name(scheme, lookalike, between):
    assert refusal(Origin=f"{scheme}{lookalike.rpartition('/')[2]}{between}site.test")


def test_an_origin_is_taken_as_people_copy_it():
    origins = [" HTTPS://Site.test:443/", "http://site.test:8080/", "file://"]
    assert Allowed.of(origins, []).origins == {"https://site.test", "http://site.test:8080", "file://"}


@pytest.mark.parametrize("origin", ["null", "*", "https://*.site.test", "site.test", "https://site.test/a", "https://"])
def test_an_option_that_names_no_single_origin_is_refused(origin):
    with pytest.raises(BadInputError, match="--allow-origin"):
        Allowed.of([origin], [])


@pytest.mark.parametrize("host", ["*", "", "http://box.test", "box.test/v1"])
def test_an_option_that_names_no_single_host_is_refused(host):
    with pytest.raises(BadInputError, match="--allow-host"):
        Allowed.of([], [host])


def test_the_command_takes_each_option_several_times(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr("draftscope.app.servers.watch.watch", lambda *arguments: calls.append(arguments) or ())
    options = ["--allow-origin", "a://b", "--allow-host", "box", "--allow-origin", "c://d"]
    assert execute(["watch", "--server", "http://127.0.0.1:1", "--out", str(tmp_path), *options], None, None) == 0
    assert calls[0][5:7] == (["a://b", "c://d"], ["box"])


@pytest.mark.parametrize("origin", ["app://obsidian.md", "https://site.test"])
def test_the_relay_answers_for_cors_whatever_the_server_says(server, start, origin):
    own = [("Access-Control-Allow-Origin", "https://other.test"), ("X-Tokens-Left", "7")]
    relay = start((200, fake.whole_reply(), *own), origins=["https://site.test"])
    headers = {"Origin": origin} | CROSS_SITE
    preflight = send(relay.url, headers=headers | PREFLIGHT, method="OPTIONS")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Methods"]) == (204, "POST")
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization,content-type"
    assert not any(path == CHAT for path, _, _ in server.requests)
    whole = send(relay.url, headers=headers)
    assert "X-Tokens-Left" in whole.headers["Access-Control-Expose-Headers"]
    [seen] = [seen for path, seen, _ in server.requests if path == CHAT]
    assert not any(name in seen for name in headers)
    server.serves(fake.chunked_reply)
    streamed = send(relay.url, headers=headers)
    streamed.read()
    server.close()
    failed = send(relay.url, headers=headers)
    assert (whole.status, streamed.status, failed.status) == (200, 200, 502)
    for answer in (preflight, whole, streamed, failed):
        assert answer.headers.get_all("Access-Control-Allow-Origin") == [origin]


def test_the_server_decides_on_a_local_page_that_was_not_named(server, start):
    answer = send(start(fake.whole_reply()).url, headers={"Origin": "http://localhost:3000"})
    [seen] = [seen for path, seen, _ in server.requests if path == CHAT]
    assert (seen["Origin"], answer.headers["Access-Control-Allow-Origin"]) == ("http://localhost:3000", None)


@pytest.mark.parametrize("headers", [{"Origin": "https://site.test"}, {"Origin": "app://a", "Host": "site.test"}])
def test_a_refused_preflight_grants_nothing_and_is_told_to_the_user(start, headers):
    relay = start([])
    answer = send(relay.url, headers=headers | PREFLIGHT, method="OPTIONS")
    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert json.load(answer)["error"]["message"] in relay.next(Remark).text
