"""What a release changes: its commits, images and resources. Resources are only named, so no value can show."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.model.names import name_list, short_digest
from bot.model.release import Commit, CommitRole, Release, TenantChange, TenantRelease
from bot.model.revisions import is_commit, short_revisions
from bot.views import phrases, release_card
from bot.views.document import Button, Buttons, Part, Strong, say

_COMMITS = 6
_IMAGES = 8
_RESOURCES = 12
_LINKS = 3
_ROLES = {CommitRole.FIX: " (fix)", CommitRole.REVERT: " (revert)", CommitRole.LATER: " (came later)"}


class _ImageChange(NamedTuple):
    repository: str
    old: str | None  # None if the tenant's old images were not seen, and then this one may not have changed
    new: str

    @property
    def words(self) -> str:
        if self.old is None:
            return f"{self.repository}: now {self.new}"
        return f"{self.repository}: {self.old or 'none'} → {self.new or 'removed'}"


def only(release: Release, tenants: Sequence[TenantRelease]) -> Release:
    """The release of just these tenants, which may have other versions than the rest."""
    if len(tenants) == len(release.tenants):
        return release
    own = tuple(dict.fromkeys(t.new_version for t in tenants if t.new_version not in ("", t.old_version)))
    unchanged = all(tenant.new_version for tenant in tenants) and not any(tenant.back for tenant in tenants)
    return replace(release, tenants=tuple(tenants), versions=own if own or unchanged else release.versions)


def details(release: Release, tenants: Sequence[TenantRelease], link_suffix: str = "") -> list[Part]:
    """Only what it changes for these tenants."""
    names: dict[TenantChange, list[str]] = {}
    for tenant in tenants:
        names.setdefault(release.change_of(tenant), []).append(tenant.name)
    resources = Counter(resource for change in names for resource in change.resources)
    return [
        *_commits(release, names),
        *_images(names),
        *changed_resources(
            [name for name, _ in resources.most_common()], max((c.more_resources for c in names), default=0)
        ),
        Buttons(_links(names, link_suffix)),
    ]


def changed_resources(resources: Sequence[str], more: int = 0) -> list[Part]:
    if not resources:
        return [say("I did not see which resources it changes.", aside=True)]
    return [say(Strong("Resources"), "\n", name_list(resources, _RESOURCES, len(resources) + more))]


def _commits(release: Release, changes: Iterable[TenantChange]) -> list[Part]:
    lines = [_commit(commit) for commit in release.commits]
    if len(lines) > _COMMITS:
        lines[1 : 2 - _COMMITS] = [f"… {len(lines) - _COMMITS + 1} more"]
    before = list(dict.fromkeys(short_revisions(c.old_revisions) for c in changes if c.old_revisions))
    parts: list[Part] = []
    if lines:
        title = "Commits" if all(is_commit(commit.revision) for commit in release.commits) else "Revisions"
        parts.append(say(Strong(title), *(f"\n• {line}" for line in lines)))
    if before:
        between = " I see only the commits that Argo CD saw, and Git may have more in between."
        parts.append(say(f"The revision before it was {name_list(before, 3)}.{between}", aside=True))
    return parts


def _commit(commit: Commit) -> str:
    author = phrases.shorten(commit.author.partition(" <")[0], 60)
    return release_card.commit_words(commit) + f" by {author}" * bool(author) + _ROLES.get(commit.role, "")


def _images(names: dict[TenantChange, list[str]]) -> list[Part]:
    synced = {change: who for change, who in names.items() if change.new_images}
    found: dict[_ImageChange, list[str]] = {}
    for change, who in synced.items():
        for image in _image_changes(change):
            found.setdefault(image, []).extend(who)
    # A tenant whose old images were not seen shares the line of one that ends on the same image.
    whole = {(image.repository, image.new): image for image in found if image.old}
    for image in [image for image in found if image.old is None]:
        if fuller := whole.get((image.repository, image.new)):
            found[fuller] += found.pop(image)
    everyone = sum(map(len, synced.values()))
    lines = [
        image.words if len(who) == everyone else f"{image.words} ({name_list(who, 2)})"
        for image, who in sorted(found.items(), key=lambda pair: (pair[0].old is None, -len(pair[1])))
    ]
    if len(lines) > _IMAGES:
        lines[_IMAGES - 1 :] = [f"… {len(lines) - _IMAGES + 1} more"]
    parts: list[Part] = []
    if synced:
        parts.append(
            say(Strong("Images"), *([f"\n• {line}" for line in lines] or ["\nThey are as before the release."]))
        )
    if unseen := [name for change, who in names.items() if change.old_images and not change.new_images for name in who]:
        parts.append(say(f"The new images of {name_list(unseen, 3)} show only after a sync.", aside=True))
    return parts


def _image_changes(change: TenantChange) -> Iterator[_ImageChange]:
    old = [_split(image) for image in change.old_images if image not in change.new_images]
    new = [_split(image) for image in change.new_images if image not in change.old_images]
    for repository in dict.fromkeys(name for name, _ in (*new, *old)):
        before, after = (" + ".join(tag for name, tag in images if name == repository) for images in (old, new))
        yield _ImageChange(repository, before if change.old_images else None, after)


def _split(image: str) -> tuple[str, str]:
    """The repository, and the tag with the start of the digest."""
    name, _, digest = image.partition("@")
    repository, tag = name.rsplit(":", 1) if ":" in name.rpartition("/")[2] else (name, "")
    return repository, "@".join(filter(None, (tag, digest and short_digest(digest)))) or "latest"


def _links(changes: Iterable[TenantChange], suffix: str) -> tuple[Button, ...]:
    urls: dict[str, str] = {}
    for change in changes:
        url, commits = change.compare_url, [one for one in change.revisions if is_commit(one)]
        hashes = re.findall(r"[0-9a-f]{40,64}", url)
        if len(commits) == 1 and commits[0] not in change.old_revisions:
            # A tenant that synced a fix before it was seen to need it still has the link to the first commit.
            for outdated in (one for one in hashes if one not in change.old_revisions):
                url = url.replace(outdated, commits[0])
        if url:
            urls[url] = f"Compare {short_revisions(change.old_revisions)}…{short_revisions(change.revisions)}"
    return tuple(
        Button(label if len(urls) > 1 else f"Compare{suffix}", url=url) for url, label in list(urls.items())[:_LINKS]
    )
