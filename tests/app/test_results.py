import msgspec
import pytest
from msgspec.structs import replace

from draftscope.app.results import Result, Series, bundled_names, bundled_result, migrated_result


def test_an_older_result_gets_the_fields_that_its_names_stood_for():
    results = {name: bundled_result(name) for name in bundled_names()}
    assert [name for name, each in results.items() if each.accepts_all] == ["lossless-broken"]
    assert [name for name, each in results.items() if each.log_axes] == ["width"]
    of_speed_ups = {name for name, each in results.items() if each.of_speed_ups}
    assert of_speed_ups == {"sweep", "drafters", "users", "temperature"}
    older = migrated_result(replace(results["lossless-broken"], question="", accepts_all=False))
    assert (older.accepts_all, older.question) == (True, "Is the output really unchanged? (accepting every guess)")
    assert results["depth"].groups == ["Draft model", "MTP head", "Lookup"]
    assert (results["sweep"].series[3].name, results["sweep"].series[3].prompt_kind) == ("measured: code", "code")


@pytest.mark.parametrize("name", ["accepting every guess", "a: b"])
def test_a_current_result_is_not_read_by_its_names(name):
    series = [Series(name, [1], [1], charted=False)]
    result = Result(experiment="width", question="Why?", x_label="", y_label="speed-up", series=series)
    assert migrated_result(msgspec.json.decode(msgspec.json.encode(result), type=Result)) == result
    assert migrated_result(replace(result, question="")) != result
