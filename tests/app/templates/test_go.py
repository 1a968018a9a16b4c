from contextlib import suppress

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from draftscope.app.templates.go import interpreter
from draftscope.app.templates.go.errors import GoTemplateError
from draftscope.app.templates.go.interpreter import Interpreter
from draftscope.app.templates.go.parser import parse
from draftscope.app.templates.go.values import to_json, to_text

DATA = {"Word": "héllo", "List": ["a", "b", "c"], "Map": {"z": 1, "a": {"In": "deep"}}, "Empty": []}


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr(interpreter, "_MAX_WORK", 200_000)


def executed(source):
    running = Interpreter({})
    running.run(parse(source).nodes, DATA)
    return running.text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("a \n{{- .Word -}}\n b {{-3}} {{- /* }} */ -}} c", "ahéllob -3c"),
        ('{{ "}}\\t\\u00e9\\x41\\101" }}{{ `\\n` }}', "}}\téAA\\n"),
        ("{{ .Absent }} {{ .List }} {{ .Map }} {{ .Map.a.In }}", "<no value> [a b c] map[a:map[In:deep] z:1] deep"),
        ("{{ if .Empty }}1{{ else if not .Word }}2{{ else }}3{{ end }}", "3"),
        ("{{ with .Absent }}1{{ else with .Map.a }}{{ .In }}{{ $.Word }}{{ end }}", "deephéllo"),
        ("{{ range $key, $_ := .Map }}{{ $key }}{{ end }}{{ range $n := 3 }}{{ $n }}{{ end }}", "az012"),
        ("{{ range .Empty }}1{{ else }}none{{ end }}{{ range .Absent }}1{{ end }}", "none"),
        ('{{ range .List }}{{ if eq . "a" }}{{ continue }}{{ end }}{{ . }}{{ break }}{{ end }}', "b"),
        ("{{ $x := 1 }}{{ range $i, $_ := .List }}{{ $x = $i }}{{ end }}{{ $x }}", "2"),
        ("{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }}", "21"),
        ('{{ or 0 "" "x" }}{{ and .Empty (index .Empty 0) }}{{ eq 3 1 3 }}{{ ne .Absent "a" }}', "x[]truetrue"),
        ("{{ lt 1 2 }}{{ le 2 2 }}{{ gt 1 2 }}{{ ge 1 2 }}", "truetruefalsefalse"),
        ("{{ len .Word }}{{ slice .Word 1 3 }}{{ slice .List 1 | len }}", "6é2"),
        ('{{ (index .Map "a").In }}{{ index .List 2 }}', "deepc"),
        ('{{ print 1 2 "a" 3 }}{{ println "a" 1 }}{{ printf "%s=%q %d%%" "k" "v" 5 }}', '1 2a3a 1\nk="v" 5%'),
    ],
)
def test_a_template_gives_what_go_gives(source, text):
    assert executed(source) == text


def test_values_print_and_encode_as_in_go():
    value = {"b": [1.0, 2.5, 1e6, 1e21, 1e-7, None, True], "a": "<é&>"}
    assert to_text(value) == "map[a:<é&> b:[1 2.5 1e+06 1e+21 1e-07 <nil> true]]"
    assert to_json(value) == '{"a":"\\u003cé\\u0026\\u003e","b":[1,2.5,1000000,1e+21,1e-7,null,true]}'


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{{ define "a" }}{{ end }}', "uses `define`"),
        ("{{ html .Word }}", "the function `html`"),
        ('{{ printf "%5.2f" 1.5 }}', "printf's %5.2f"),
        ("{{ if .Word }}", "`if` has no `end`"),
        ("{{ end }}", "'end' is out of place"),
        ("{{ .Word ", "can't be read"),
        ("{{ break }}", "outside a `range`"),
        ("{{ $x }}", r"\$x isn't declared"),
        ("{{ .Word.upper }}", "asks for .upper"),
        ('{{ eq 1 "a" }}', "can't be compared"),
        ("{{ index .List -1 }}", "out of range"),
        ("{{ len }}", "wrong number of arguments"),
        ("{{ " + "(" * 2000, "can't be read"),
        ("{{ " + "(" * 2000 + "}}", "nested too deeply"),
        ("{{ if 1 }}" * 2000, "nested too deeply"),
        ("{{ range 999999999999 }}{{ end }}", "runs too long"),
        ('{{ $x := "a" }}{{ range 99 }}{{ $x = print $x $x }}{{ end }}', "writes too much"),
    ],
    ids=lambda value: value[:30],
)
def test_what_can_t_be_run_is_refused_by_name(source, cause):
    with pytest.raises(GoTemplateError, match=cause):
        executed(source)


WORDS = """
    if else end range with break continue and or not eq lt len index slice print printf ( ) ).In | := = , . $ $x $.List
    .Word .List .Map .Absent 0 1 -1 99999999 1.5 nil true "" "%s" "\\U00110000" "\\ud800" `a` - /* */ }} {{
"""
ACTIONS = st.lists(st.sampled_from(WORDS.split()), max_size=6).map(lambda words: "{{ " + " ".join(words) + " }}")


@seed(0)
@given(st.lists(ACTIONS | st.text(max_size=3), max_size=6), st.sampled_from(["if .Word", "range $x := .List"]))
def test_any_source_gives_a_text_or_a_refusal(parts, around):
    for source in ("".join(parts), *(f"{{{{ {around} }}}}{part}{{{{ end }}}}" for part in parts)):
        with suppress(GoTemplateError):
            assert isinstance(executed(source), str)
