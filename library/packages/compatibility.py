"""Choose the build of an app, and the splits, that fit a phone."""

import re
from collections.abc import Iterable, Sequence

from core.phrases import Phrase, phrase
from devices.driver.package_manager import Traits
from library.models import Asset

ABIS = {"armeabi", "armeabi_v7a", "arm64_v8a", "x86", "x86_64", "mips", "mips64", "riscv64"}
DENSITIES = {"ldpi": 120, "mdpi": 160, "tvdpi": 213, "hdpi": 240, "xhdpi": 320, "xxhdpi": 480, "xxxhdpi": 640}
# Taken for a phone that has not been scanned yet.
USUAL_ABIS = ("arm64-v8a", "armeabi-v7a")
# Resources still go by these withdrawn codes.
OLD_LANGUAGES = {"he": "iw", "id": "in", "yi": "ji"}


def incompatibility(asset: Asset, traits: Traits) -> Phrase:
    if 0 < traits.sdk < asset.min_sdk:
        return phrase("It needs Android SDK %(needs)s, and the phone has %(has)s.", needs=asset.min_sdk, has=traits.sdk)
    if asset.abis and traits.abis and set(asset.abis).isdisjoint(traits.abis):
        needs, has = ", ".join(asset.abis), ", ".join(traits.abis)
        return phrase("It is built for %(needs)s, and the phone runs %(has)s.", needs=needs, has=has)
    return Phrase()


def best_build(builds: Sequence[Asset], traits: Traits) -> Asset:
    """Choose the newest build that fits, for the phone's best processor. If none fits, choose the newest."""
    traits = traits._replace(abis=traits.abis or USUAL_ABIS)

    def merit(asset: Asset) -> tuple[object, ...]:
        runs = [not asset.abis or abi in asset.abis for abi in traits.abis]
        return not incompatibility(asset, traits), asset.version_code, runs, len(asset.abis) or len(ABIS), asset.pk

    return max(builds, key=merit)


def splits_for(splits: Iterable[str], traits: Traits) -> list[str]:
    """Choose the base and every feature, each with one processor's code, one density and the phone's language."""
    parts = {name: re.fullmatch(r"(.*?)config\.(\w+)", name) for name in sorted(splits)}

    def is_wanted(module: str, option: str) -> bool:
        offered = {part[2] for part in parts.values() if part and part[1] == module}
        if option in ABIS and traits.abis:
            return option == next((abi for each in traits.abis if (abi := each.replace("-", "_")) in offered), None)
        if option in DENSITIES and traits.density:
            rising = sorted(offered & DENSITIES.keys(), key=DENSITIES.__getitem__)
            return option == next((each for each in rising if DENSITIES[each] >= traits.density), rising[-1])
        if re.fullmatch("[a-z]{2,3}", option) and option not in ABIS and traits.language:
            return option in (traits.language, OLD_LANGUAGES.get(traits.language))
        return True

    return [name for name, part in parts.items() if not part or is_wanted(part[1], part[2])]
