from app.settings.preferences import Preferences, load_preferences, save_preferences
from app.settings.schema import Settings


def test_corrupt_preferences_fall_back_field_by_field(home):
    saved = Preferences(settings=Settings(prompt="kept"), theme="dark", layout={"window": b"\0\1"})
    save_preferences(saved)
    assert load_preferences() == saved
    path = home / "config/preferences.json"
    path.write_text(path.read_text("utf-8").replace('"dark"', "7"))
    assert (load_preferences().theme, load_preferences().settings.prompt) == ("system", "kept")
    path.write_bytes(b"\xff{")
    assert load_preferences() == Preferences()
