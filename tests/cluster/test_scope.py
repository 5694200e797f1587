import pytest

from bot.cluster.scope import Scope, Selector
from bot.errors import UserError
from bot.model.argocd import App, AppSet

SHOP = AppSet(name="shop", namespace="argocd", labels={"team": "sales", "example.org/tier": "gold", "blank": ""})


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("*", True),
        ("team=sales", True),
        ("team == sales , example.org/tier=gold", True),
        ("team=sales,example.org/tier=silver", False),
        ("team!=sales", False),
        ("owner!=sales", True),
        ("team in (ops, sales)", True),
        ("team notin (ops,sales),blank", False),
        ("owner notin (ops)", True),
        ("blank,!owner", True),
        ("blank=", True),
        ("!team", False),
        ("metadata.name in (shop,blog),metadata.namespace=argocd", True),
    ],
)
def test_selectors_mean_what_they_mean_to_kubectl(text, matches):
    assert Selector.parse(text).matches(SHOP) is matches


@pytest.mark.parametrize(
    "text", ["team sales", "team in sales", "team in ()", "=x", "team=shop-*", "a,,b", "a" * 10_001]
)
def test_a_bad_selector_is_refused(text):
    with pytest.raises(UserError, match="selector"):
        Selector.parse(text)


def test_exclusion_wins_over_inclusion():
    assert Scope(include=Selector.parse("team")).watches_set(SHOP)
    assert not Scope(include=Selector.parse("team"), exclude=Selector.parse("blank")).watches_set(SHOP)
    assert not Scope().watches_set(AppSet(annotations={"watch": "False"}))


def test_plain_apps_are_opted_in_and_still_split_by_selector():
    annotated = App(annotations={"watch": "true"})
    assert not Scope().watches_plain(App())
    assert Scope().watches_plain(annotated)
    assert Scope(applications=Selector.parse("*")).watches_plain(App())
    assert not Scope(include=Selector.parse("team=sales")).watches_plain(annotated)
