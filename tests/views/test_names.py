import pytest
from msgspec.structs import replace

from bot.views.names import UnclearName, address, find, find_app, find_exactly, find_tenant, nearest
from tests.views.reports import crowd, report, rollout, stuck, tenant

FLEET = report(
    rollout(tenant("acme", of="api", namespace="acme-api"), tenant("globex", of="api", namespace="gx"), name="api"),
    rollout(
        stuck("acme", namespace="acme-web"), tenant("acme-eu"), tenant("Initech", app="sites-initech", namespace="i")
    ),
)


@pytest.mark.parametrize(
    ("name", "apps"),
    [
        ("sites-acme", ["sites-acme"]),
        ("SITES-ACME", ["sites-acme"]),
        ("argocd/sites-acme", ["sites-acme"]),
        ("acme", ["api-acme", "sites-acme"]),
        ("initech", ["sites-initech"]),
        ("gx", ["api-globex"]),
        ("glob", ["api-globex"]),
        (" acme-web ", ["sites-acme"]),
    ],
)
def test_a_tenant_goes_by_app_label_namespace_or_a_unique_part(name, apps):
    assert [app.app for app in find(FLEET, name).apps] == apps


@pytest.mark.parametrize("name", ["sites", "Sites", "sit", "set/sites", "argocd/sites"])
def test_a_set_is_found_although_its_apps_hold_its_name(name):
    assert find(FLEET, name) is FLEET.rollouts[1]


def test_an_ambiguous_part_offers_choices_that_work():
    with pytest.raises(UnclearName, match="'acm' is ambiguous") as unclear:
        find(FLEET, "acm")
    assert unclear.value.choices == ("acme", "acme-eu")
    assert [find(FLEET, choice).name for choice in unclear.value.choices] == ["acme", "acme-eu"]
    assert unclear.value.document("logs", "setup").parts[1].buttons[1].words == "logs acme-eu setup"


def test_sets_of_one_name_are_told_apart_by_namespace():
    other = replace(rollout(), key="ApplicationSet/team/sites", namespace="team")
    fleet = report(rollout(), other)
    with pytest.raises(UnclearName) as unclear:
        find(fleet, "sites")
    assert unclear.value.choices == ("argocd/sites", "team/sites")
    assert find(fleet, "team/sites") is other


def test_a_set_and_a_strangers_app_of_one_name_are_told_apart():
    fleet = report(rollout(tenant("x", app="api")), rollout(name="api"))
    with pytest.raises(UnclearName) as unclear:
        find(fleet, "api")
    assert [type(find(fleet, choice)).__name__ for choice in unclear.value.choices] == ["Rollout", "TenantApps"]


@pytest.mark.parametrize(
    ("fleet", "typo", "meant"), [(FLEET, "glbex", "globex"), (report(crowd(2500)), "t1234x", "t1234")]
)
def test_an_unknown_name_gets_the_nearest(fleet, typo, meant):
    with pytest.raises(UnclearName, match="No set or tenant is called") as unclear:
        find(fleet, typo)
    assert meant in unclear.value.choices


def test_equally_near_names_come_in_order():
    assert nearest("custmer-12", [f"customer-{n:03d}" for n in range(500)])[0] == "customer-012"


def test_a_huge_name_is_refused_and_not_repeated():
    with pytest.raises(UnclearName) as unclear:
        find(FLEET, "x" * 1_000_000)
    assert len(str(unclear.value)) < 120


def test_of_a_customers_apps_the_one_in_trouble_is_meant():
    assert find_app(FLEET, "acme").app == "sites-acme"
    calm = report(FLEET.rollouts[0], rollout(tenant("acme")))
    with pytest.raises(UnclearName, match="api-acme, sites-acme"):
        find_app(calm, "acme")


def test_a_gate_takes_no_part_of_a_name():
    assert find_exactly(FLEET, "globex").name == "globex"
    for part in ("glob", "sit"):
        with pytest.raises(UnclearName, match="only part"):
            find_exactly(FLEET, part)


def test_an_address_finds_its_target_again():
    for target in (*FLEET.rollouts, find_tenant(FLEET, "acme"), find_tenant(FLEET, "sites-acme")):
        assert find(FLEET, address(target)) == target
