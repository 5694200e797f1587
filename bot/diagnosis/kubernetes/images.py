"""Image references, and which of a pod's images carries its version."""

import re
from functools import lru_cache
from typing import NamedTuple

from bot.model.base import Labels
from bot.model.names import short_digest
from bot.model.objects import ApiObject
from bot.model.workloads import Container, ImageVolume, Pod, Template

VERSION_LABEL = "app.kubernetes.io/version"

_SIDECAR = re.compile(
    r"(^|[-_])(proxy|sidecar|agent|exporter|envoy|daprd|reloader|collector|otel|fluent-?bit|fluentd|filebeat|"
    r"promtail|pgbouncer|shipper|metrics)($|[-_])"
)
_CHOICE = re.compile(r"(?:container|volume|label):[\w./-]+")
_CODE = re.compile(r"code|app|src|source|site|release")
_DATA = re.compile(r"model|weight|data|geoip|cert|font|config|plugin|extension")


class Image(NamedTuple):
    registry: str
    tag: str
    digest: str


class Version(NamedTuple):
    name: str
    container: str = ""  # whose status holds the digest
    volume: str = ""
    pinned: str = ""  # the digest in the reference, if any


@lru_cache(maxsize=4096)
def parse(reference: str) -> Image:
    named, _, digest = reference.partition("@")
    first, slash, _ = named.partition("/")
    hosted = slash and ("." in first or ":" in first or first == "localhost" or first != first.lower())
    tag = named.rpartition("/")[2].partition(":")[2]
    return Image(first if hosted else "docker.io", tag or ("" if digest or not named else "latest"), digest)


def repository(reference: str) -> str:
    """The reference without its tag and digest."""
    return reference.partition("@")[0].removesuffix(f":{parse(reference).tag}")


def references(spec: Template) -> list[str]:
    return [*(container.image for container in spec.containers), *(volume.image for volume in spec.image_volumes)]


def differ(one: str, other: str) -> bool:
    """Whether two references are known to name different builds. A tag says nothing about a bare digest."""
    pairs = zip(parse(one)[1:], parse(other)[1:], strict=True)
    return any(ours and theirs and ours != theirs for ours, theirs in pairs)


def named_by(resource: ApiObject | None) -> list[str]:
    """The images that a custom resource's spec names in the usual places, with a tag or a digest."""
    fields = resource.fields if resource else {}
    named = [
        value for path, value in fields.items() if path.startswith("spec.") and path.endswith(("image", "imageName"))
    ]
    if (name := fields.get("spec.image.repository")) and (tag := fields.get("spec.image.tag")):
        named.append(f"{name}:{tag}")
    return [image for image in named if ":" in image.rpartition("/")[2]]


def version_named_by(resource: ApiObject) -> str:
    paths = ("spec.version", "spec.imageTag", "spec.tag", "spec.image.tag")
    return next(filter(None, map(resource.fields.get, paths)), "")


def is_sidecar(container: Container, declared: Template | None) -> bool:
    """`declared` is the owner's template, which lacks what a webhook injected."""
    if container.sidecar or _SIDECAR.search(container.name):
        return True
    own = declared.containers if declared else ()
    return bool(own) and all(c.name != container.name for c in own)


def main_container(spec: Template, declared: Template | None, name: str, labels: Labels) -> Container | None:
    regular = [c for c in spec.containers if not c.init]
    if len(regular) < 2:
        return regular[0] if regular else None
    return min(
        regular,
        key=lambda c: (
            c.name != spec.default_container,
            c.name not in (name, labels.get("app.kubernetes.io/name")),
            is_sidecar(c, declared),
            parse(c.image).tag != labels.get(VERSION_LABEL),
        ),
    )


def main_image(pod: Pod) -> str:
    main = main_container(pod.spec, None, pod.owner_name, pod.labels)
    return main.image if main else ""


def checked_choice(text: str) -> str:
    """The `choice` of `version_of`, as a setting or an annotation gives it. Raises ValueError for anything else."""
    if not _CHOICE.fullmatch(text):
        raise ValueError(f"{text[:60]!r} is not container:NAME, volume:NAME or label:KEY")
    return text


def version_of(spec: Template, labels: Labels, declared: Template | None, name: str, choice: str) -> Version | None:
    """None when `choice` (`container:NAME`, `volume:NAME` or `label:KEY`) names nothing in this pod."""
    main = main_container(spec, declared, name, labels)
    how, _, what = choice.partition(":")
    if how == "label":
        return Version(labels[what], main.name if main else "") if labels.get(what) else None
    if how == "container":
        main, volume = next((c for c in spec.containers if c.name == what), None), None
    elif how == "volume":
        main, volume = None, next((v for v in spec.image_volumes if v.name == what), None)
    elif choice:
        return None
    else:
        volume = _code_volume(spec, main) if spec.image_volumes else None
    if volume:
        image = parse(volume.image)
        return Version(_name(image, labels), volume=volume.name, pinned=image.digest)
    if main:
        image = parse(main.image)
        return Version(_name(image, labels), main.name, pinned=image.digest)
    return None


def _name(image: Image, labels: Labels) -> str:
    return image.tag or labels.get(VERSION_LABEL) or (short_digest(image.digest) if image.digest else "unknown")


def _code_volume(spec: Template, main: Container | None) -> ImageVolume | None:
    """Not one that only a sidecar mounts, nor one whose name says that it holds data."""
    users = {c.name for c in spec.containers if c is main or (c.init and not c.sidecar)}
    candidates = [
        volume
        for volume in spec.image_volumes
        if (not volume.mounted_by or users.intersection(volume.mounted_by))
        and (_CODE.search(volume.name) or not _DATA.search(volume.name))
    ]
    return min(candidates, key=lambda volume: not _CODE.search(volume.name), default=None)
