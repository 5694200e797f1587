"""Names the variables that look like settings and are not."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from bot.errors import UserError
from bot.settings.environment import ENV_FILE, variable

# The fields of `Settings`, for the commands that must start without it. A test keeps the two alike.
NAMES = frozenset(
    """
    slack_bot_token slack_app_token slack_channel slack_command slack_api_url slack_proxy slack_timeout
    kubeconfig context namespaces argocd_namespaces include exclude applications cluster_timeout watch_seconds
    most_objects memory_limit argocd_url argocd_token argocd_api_url argocd_ca_file argocd_insecure
    stall_after grace hook_grace reconcile_within tenant_label version_from redact_patterns
    version_schedule digest_schedule time_zone drift_grace
    owner escalate_to routes channels tenant_channels owners remind_after escalate_after reopen_within notice_after
    held_after blind_after tenant_notice_after
    answer_channels channel_rules log_channels log_users other_workspaces
    redis_url redis_password redis_ca_file store_path store_prefix retention
    http_host http_port heartbeat_url heartbeat_interval log_level log_format
    """.split()  # noqa: SIM905 - a list would take sixty lines
)
# To go on without one of these would show people what they were not meant to see.
_PROTECTIVE = frozenset({"redact_patterns", "channel_rules", "log_channels", "log_users"})
_SURELY_MEANT = 0.8


def misspellings(given: Iterable[str]) -> list[str]:
    """A line for each unknown name. Raises UserError for a near miss of a setting that hides something."""
    problems = []
    for name in sorted(set(given) - NAMES):
        # A token that was pasted without its equals sign would be part of the name.
        shown = variable(re.split(r"\W|xox|xapp", name)[0][:60])
        meant = get_close_matches(name[:60], [*NAMES, ENV_FILE], 1)
        if meant and meant[0] in _PROTECTIVE and get_close_matches(name[:60], meant, 1, _SURELY_MEANT):
            raise UserError(f"{shown} is not a setting. Rename it to {variable(meant[0])}, or remove it.")
        hint = f"Did you mean {variable(meant[0])}?" if meant else "docs/reference.md lists them all."
        problems.append(f"{shown} is not a setting, and is ignored. {hint}")
    return problems
