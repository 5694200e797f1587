"""A program written against 0.1.0 keeps working. The fixture lists what that release had, and never changes."""

import inspect
import json
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import bot
from bot import _moved

RELEASED = json.loads((Path(__file__).parent / "fixtures" / "released-api.json").read_text())


@pytest.mark.parametrize("path", RELEASED["modules"])
def test_a_released_module_and_its_classes_import_by_their_old_paths(path):
    module = import_module(path)
    assert [name for name in RELEASED["modules"][path] if not inspect.isclass(getattr(module, name, None))] == []


@pytest.mark.parametrize("path", RELEASED["offered"])
def test_an_offered_name_keeps_its_members_and_takes_the_same_arguments(path):
    offered = resolve_name(path)
    for name, released in RELEASED["offered"][path].items():
        if name in getattr(offered, "model_fields", ()):
            continue
        member = offered if name == "()" else getattr(offered, name)
        if released is not None:
            signature = inspect.signature(member)
            own = ["self"] if "self" in signature.parameters else []
            positional = own + [argument for argument in released if not argument.startswith("*")]
            keywords = {argument[1:]: argument[1:] for argument in released if argument.startswith("*")}
            bound = signature.bind(*positional, **keywords).arguments
            assert list(bound) == list(bound.values()), name


def test_an_old_path_gives_the_very_class_that_the_new_one_does():
    from bot.incidents import records as old_records
    from bot.store.archive import Archive

    from bot.model.report import Sight, Visibility
    from bot.notify import records
    from bot.store.repository import Repository

    assert (Archive, Sight) == (Repository, Visibility)
    assert (old_records.Intent, old_records.Incident) == (records.OutboxEntry, records.Incident)


def test_a_name_that_never_existed_is_still_an_import_error():
    with pytest.raises(ImportError):
        from bot.runtime.desk import Nothing
    with pytest.raises(ImportError):
        from bot.model.report import Nothing  # noqa: F401


def test_no_old_path_is_used_for_other_contents():
    root = Path(bot.__file__).parents[1]
    paths = [root / module.replace(".", "/") for module in _moved.MODULES]
    assert [path for path in paths if path.with_suffix(".py").exists() or (path / "__init__.py").exists()] == []
