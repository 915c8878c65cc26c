"""Group an app's files into releases. A release may have a file for each ABI, each with its own version code."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from library.models import Asset, Hold

# A hold describes a file that may have left the library.
Build = Asset | Hold

# `flutter build apk --split-per-abi` adds these to the version code.
FLUTTER_OFFSETS = {("armeabi-v7a",): 1000, ("arm64-v8a",): 2000, ("x86",): 3000, ("x86_64",): 4000}


def files_of(build: Build, builds: Sequence[Asset]) -> list[Asset]:
    """Pick from an app's `builds` those of the same release as `build`."""
    return [other for other in builds if is_same(build, other, builds)]


def is_same(one: Build, other: Build, builds: Sequence[Asset]) -> bool:
    """Tell whether two files are of one release.

    Several releases may share a version name. Then each file belongs with the closest code among `builds`.
    """
    if one.version_code == other.version_code:
        return True
    if not _may_pair(one, other):
        return False
    return not any(
        _may_pair(anchor, rival) and _distance(anchor, rival) < _distance(one, other)
        for anchor, partner in ((one, other), (other, one))
        for rival in builds
        if rival.abis == partner.abis
    )


def newest(builds: Sequence[Asset], count: int = 1) -> list[Asset]:
    """Pick the files that are among the `count` newest versions for at least one of their ABIs."""

    def is_outdated(build: Asset) -> bool:
        newer = defaultdict[tuple[str, ...], set[int]](set)
        for other in builds:
            runs_there = not other.abis or (build.abis and set(build.abis) <= set(other.abis))
            if runs_there and _code(other) > _code(build) and not _may_pair(build, other):
                newer[tuple(other.abis)].add(_code(other))
        return any(len(codes) >= count for codes in newer.values())

    return [build for build in builds if not is_outdated(build)]


def one_of_each(builds: Iterable[Asset]) -> list[Asset]:
    """List one file of each release, the highest version code first."""
    ordered, chosen = sorted(builds, key=_code, reverse=True), list[Asset]()
    for build in ordered:
        if not any(is_same(build, other, ordered) for other in chosen):
            chosen.append(build)
    return chosen


def _may_pair(one: Build, other: Build) -> bool:
    """Tell whether two files look like one version built for different ABIs."""
    if one.abis == other.abis or not (one.abis and other.abis) or min(len(one.abis), len(other.abis)) > 1:
        return False
    same_name = bool(one.version_name) and one.version_name == other.version_name
    return same_name or _flutter_number(one) == _flutter_number(other) > 0


def _flutter_number(build: Build) -> int:
    offset = FLUTTER_OFFSETS.get(tuple(build.abis))
    return _code(build) - offset if offset else 0


def _distance(one: Build, other: Build) -> tuple[int, int]:
    """Measure how far apart two codes are, whether the ABI is in the thousands or in the last digit."""
    gap = abs(_code(one) - _code(other))
    return min(gap % 1000, -gap % 1000), gap


def _code(build: Build) -> int:
    return build.version_code or 0
