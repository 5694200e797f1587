"""Every setting and every annotation has a test that gives it to the real process, as a user would.

Options built by hand skip the names, the parsing and the wiring, and that is where a setting goes dead unnoticed.
"""

import ast
import re
from functools import cache

from bot.diagnosis import annotations
from bot.settings.fields import SETTINGS
from tests.settings import reference

STARTS_THE_PRODUCT = {"running", "Bot", "stepwatch"}


@cache
def keywords_by_function():
    """The keywords that tests pass to each function: `running(grace="5s")`, or `running(**{"grace": "5s"})`."""
    found = {}
    for path in (reference.ROOT / "tests").rglob("test_*.py"):
        if "tests.e2e.harness" not in (source := path.read_text()) and "tests.lab.stepwatch" not in source:
            continue
        for test in ast.parse(source).body:
            nodes = list(ast.walk(test))
            keys = {getattr(key, "value", "") for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
            for call in (node for node in nodes if isinstance(node, ast.Call)):
                name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
                for keyword in call.keywords:
                    found.setdefault(name, set()).update([keyword.arg.lower()] if keyword.arg else keys)
    return found


def test_every_setting_is_given_to_the_real_process_by_some_test():
    given = set().union(*(keywords_by_function()[name] for name in STARTS_THE_PRODUCT))
    assert sorted(SETTINGS.keys() - given) == [], "pass each to running(), and assert what it changes"


def test_every_annotation_is_put_on_a_recorded_object_by_some_test():
    given = {name.replace("_", "-") for name in keywords_by_function()["annotate"]}
    assert sorted(annotations.NAMES - given) == [], "pass each to Recording.annotate(), and assert what it changes"


def test_the_reference_lists_the_annotations_that_exist():
    assert set(re.findall(r"^\| `stepwatch\.io/([\w-]+)` \|", reference.MANUAL.read_text(), re.M)) == annotations.NAMES
