import re

from bot.settings.environment import ENV_FILE, variable
from bot.settings.fields import SETTINGS
from bot.settings.model import Settings
from tests.settings import reference

REMEDY = "run `python -m tests.settings.reference`"


def test_the_example_and_the_manual_follow_the_model():
    assert reference.EXAMPLE.read_text() == reference.example(), REMEDY
    assert reference.MANUAL.read_text() == reference.manual(), REMEDY
    for name in Settings.model_fields:
        assert f"{variable(name)}=" in reference.EXAMPLE.read_text()
        assert f"| `{variable(name)}` |" in reference.MANUAL.read_text()


def test_the_names_known_without_pydantic_are_the_models():
    assert set(Settings.model_fields) == set(SETTINGS)


def test_the_example_with_every_line_switched_on_gives_the_defaults(load):
    defaults = load()
    switched_on = load(reference.EXAMPLE.read_text().replace("\n#STEPWATCH_", "\nSTEPWATCH_"))
    assert (switched_on.model_dump(), switched_on.problems) == (defaults.model_dump(), ())
    assert "stall_after" in switched_on.model_fields_set


def test_messages_docs_and_the_chart_name_only_settings_that_exist():
    known = {variable(name) for name in (*SETTINGS, ENV_FILE)}
    folders = [reference.ROOT / name for name in ("bot", "docs", "deploy")]
    files = [reference.ROOT / "README.md", *(path for folder in folders for path in folder.rglob("*"))]
    named = {
        (name, path.name)
        for path in files
        if path.suffix in (".py", ".md", ".yaml", ".tpl", ".txt")
        for name in re.findall(r"STEPWATCH_[A-Z_]*[A-Z]\b(?! is not a setting)", path.read_text())
    }
    injected = {"STEPWATCH_PORT", "STEPWATCH_SERVICE_HOST"}
    assert {pair for pair in named if pair[0] not in known | injected} == set()
