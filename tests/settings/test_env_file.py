from pathlib import Path

import pytest

from bot.errors import UserError

PLAIN = "STEPWATCH_SLACK_BOT_TOKEN=xoxb-1\nSTEPWATCH_SLACK_CHANNEL=#rollouts\nSTEPWATCH_STALL_AFTER=20m\n"


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ("# Größe\n" + PLAIN).encode("cp1252"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.rstrip(),
        PLAIN.replace("STEP", "export STEP"),
        PLAIN.replace("=", " = "),
        PLAIN.replace("=", '="').replace("\n", '"\n'),
        PLAIN.replace("=", "='").replace("\n", "' # why\n"),
        PLAIN.replace("=", "=“").replace("\n", "”\n"),
        PLAIN.replace("\n", "  # a comment\n\n"),
        PLAIN.replace("20m", "1200").replace("#rollouts", "Rollouts"),
        PLAIN.lower(),
        "TOKEN=xoxb-1\nsomeone else's broken line\n" + PLAIN.replace("xoxb-1", "${TOKEN}"),
        PLAIN + "STEPWATCH_REDIS_URL=\nSTEPWATCH_HTTP_PORT= # none\nSTEPWATCH_LOG_CHANNELS= # all\nSTEPWATCH_GRACE\n",
    ],
)
def test_a_file_is_read_as_people_save_it(load, saved):
    settings = load(saved)
    assert settings.slack_bot_token.get_secret_value() == "xoxb-1"
    assert (settings.slack_channel, settings.policy().stall_after, settings.log_channels) == ("#rollouts", 1200, ())
    assert settings.problems == ()


@pytest.mark.parametrize(
    "written", ["#a,#b", "#a, #b", " #a, #b # private", "#a #b", "a,b,", '"#a, #b"', '["#a", "#b"]', "a, #b", "#A , b"]
)
def test_no_channel_of_a_list_is_taken_for_a_comment(load, written):
    assert load(f"STEPWATCH_LOG_CHANNELS={written}\n").log_channels == ("#a", "#b")


def test_channels_may_be_named_in_any_script(load):
    assert load("STEPWATCH_LOG_CHANNELS=#ops, #cafe\u0301, #टीम\n").log_channels == ("#ops", "#caf\xe9", "#टीम")


@pytest.mark.parametrize("written", ["C0123ABCD", "<#C0123ABCD|ops>", "https://acme.slack.com/archives/C0123ABCD"])
def test_a_channel_may_be_given_by_id(load, written):
    assert load(slack_channel=written).slack_channel == "C0123ABCD"


def test_the_environment_wins_unless_it_is_blank(load):
    settings = load(PLAIN, stall_after='"5m"\n', slack_channel=" ")
    assert (settings.stall_after, settings.slack_channel) == (300, "#rollouts")


def test_another_file_can_be_named_and_must_exist(load):
    Path("prod.env").write_text(PLAIN)
    assert load(env_file="prod.env").slack_channel == "#rollouts"
    with pytest.raises(UserError, match=r"test\.env: No such file"):
        load(env_file="test.env")


def test_a_virtual_environment_called_dot_env_is_passed_over(load):
    Path(".env").mkdir()
    assert load().problems == ()


@pytest.mark.parametrize("line", ['STEPWATCH_SLACK_APP_TOKEN="xapp-secret', "STEPWATCH_SLACK_APP_TOKEN: xapp-secret"])
def test_a_broken_line_is_named_by_its_number_alone(load, line):
    with pytest.raises(UserError, match=r"Line 5 of \.env") as refusal:
        load(f"{PLAIN}\n{line}\n")
    assert "secret" not in str(refusal.value)


def test_a_huge_file_is_refused(load):
    with pytest.raises(UserError, match="limit of 1 MB"):
        load("#" * 2_000_000)


def test_a_misspelt_setting_is_named_without_its_value(load):
    (problem,) = load("STEPWATCH_SLACK_BOT_TOKN=xoxb-secret\n").problems
    assert (
        problem == "STEPWATCH_SLACK_BOT_TOKN is not a setting, and is ignored. Did you mean STEPWATCH_SLACK_BOT_TOKEN?"
    )


@pytest.mark.parametrize("name", ["redact_pattern", "log_chanels", "channel_rule", "log_user"])
def test_a_misspelt_setting_that_hides_something_stops_the_start(load, name):
    with pytest.raises(UserError, match=f"STEPWATCH_{name.upper()} is not a setting. Rename it"):
        load(**{name: "x"})


def test_the_variables_of_kubernetes_services_are_harmless(load):
    link = "tcp://10.0.0.1:8080"
    settings = load(
        port=link,
        http_port=link,
        redis_port=link,
        service_host="10.0.0.1",
        service_port="8080",
        service_port_http="8080",
        port_8080_tcp=link,
        redis_master_port_6379_tcp_addr="10.0.0.2",
        redis_service_port_tcp_redis="6379",
    )
    assert (settings.problems, settings.http_port) == ((), None)


@pytest.mark.parametrize(
    "written",
    [
        r"\bLIC-\d{4,8}\b,K[,;]\w+",
        r"'\bLIC-\d{4,8}\b, K[,;]\w+'",
        r'"\bLIC-\d{4,8}\b,K[,;]\w+"',
        r'["\\bLIC-\\d{4,8}\\b", "K[,;]\\w+"]',
        r'["\bLIC-\d{4,8}\b", "K[,;]\w+"]',
        "'\\bLIC-\\d{4,8}\\b\nK[,;]\\w+'",
        r"[L]IC-\d+,(K,|K;)x",
    ],
)
def test_patterns_keep_their_backslashes_and_inner_commas(load, written):
    settings = load(f"STEPWATCH_REDACT_PATTERNS={written}\n")
    assert (settings.redactor().clean("a LIC-12345 b K,x c"), settings.problems) == ("a [redacted] b [redacted] c", ())
