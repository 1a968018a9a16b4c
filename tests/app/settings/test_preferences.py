import json

from draftscope.app.settings.preferences import Preferences, PreferencesFile, load_preferences
from draftscope.app.settings.schema import Settings


def change(**fields):
    file = PreferencesFile(preferences := load_preferences())
    for name, value in fields.items():
        setattr(preferences, name, value)
    file.save()
    return preferences


def test_corrupt_preferences_fall_back_field_by_field(home):
    saved = change(settings=Settings(prompt="kept"), theme="dark", layout={"window": b"\0\1"})
    assert load_preferences() == saved
    path = home / "config/preferences.json"
    path.write_text(path.read_text("utf-8").replace('"dark"', "7"))
    assert (load_preferences().theme, load_preferences().settings.prompt) == ("system", "kept")
    path.write_bytes(b"\xff{")
    assert load_preferences() == Preferences()


def test_a_file_that_cannot_be_read_is_set_aside_and_an_unknown_field_is_kept(home):
    change(theme="dark")
    path = home / "config/preferences.json"
    path.write_text('{"theme": "dark",}')
    change(pace=3)
    assert (home / "config/preferences.damaged.json").read_text() == '{"theme": "dark",}'
    path.write_text('{"from_a_later_release": 1, "settings": {"k": "many"}}')
    change(settings=Settings(k=2))
    assert (json.loads(path.read_bytes())["from_a_later_release"], load_preferences().settings.k) == (1, 2)
