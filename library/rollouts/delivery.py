"""Carry out one install, uninstall or push. It checks the phone first, so a retry after a crash repeats nothing."""

from collections.abc import Callable
from pathlib import PurePosixPath
from zipfile import ZipFile

from core.phrases import UserError, phrase
from devices.driver import Phone, Refused, gallery
from devices.driver.package_manager import PackageManager, install_error, read_traits
from devices.driver.shell import MAIN_USER
from library.models import Asset, Install
from library.packages import assets, compatibility

NEEDS_WIPE = ("INSTALL_FAILED_VERSION_DOWNGRADE", "INSTALL_FAILED_UPDATE_INCOMPATIBLE")


def deliver(phone: Phone, install: Install, before_sending: Callable[[], None], user: int = MAIN_USER) -> bool:
    """Apply an install to a phone, and return False if there was nothing to do.

    It notes on `install` the version that it found. `asset.app` is not read.
    """
    packages, asset = PackageManager(phone, user), install.asset
    if install.action != Install.Action.UNINSTALL and asset is None:
        raise UserError(phrase("That version is no longer in the library."))
    if asset and install.action == Install.Action.PUSH:
        return _push(phone, asset, before_sending)
    found, wanted = packages.version_of(install.item), asset.version_code if asset else None
    if install.action == Install.Action.REPLACE and found not in (None, wanted, install.from_code):
        raise UserError(phrase("The app on the phone has changed since the uninstall was approved."))
    if not install.sent or found not in (None, wanted):
        install.from_code = found
    if _is_wanted(found, install):
        return False
    if asset and user != MAIN_USER and _is_wanted(packages.shared_version_of(install.item), install):
        before_sending()
        if packages.install_existing(install.item):
            return True
    if asset:
        _install(phone, packages, install, asset, found, before_sending)
    else:
        before_sending()
        packages.uninstall(install.item)
    if packages.version_of(install.item) != wanted:
        raise UserError(phrase("The phone reported success, but its list of apps does not show the change."))
    return True


def _is_wanted(found: int | None, install: Install) -> bool:
    wanted = install.asset.version_code if install.asset else None
    return found == wanted or (install.or_newer and wanted is not None and (found or 0) > wanted)


def _install(
    phone: Phone,
    packages: PackageManager,
    install: Install,
    asset: Asset,
    found: int | None,
    before_sending: Callable[[], None],
) -> None:
    traits, may_wipe = read_traits(phone.read_only()), install.action == Install.Action.REPLACE
    if misfit := compatibility.incompatibility(asset, traits):
        raise UserError(misfit)
    if (found or 0) > (asset.version_code or 0) and not may_wipe:
        raise install_error(NEEDS_WIPE[0])
    with assets.open_file(asset) as file:
        bundle = ZipFile(file) if asset.splits else None
        try:
            if bundle:
                for split in compatibility.splits_for(asset.splits, traits):
                    with bundle.open(asset.splits[split]) as apk:
                        packages.stage(apk)
            else:
                packages.stage(file)
            before_sending()
            # Only now, when the new files are known to fit on the phone.
            if may_wipe and packages.shared_version_of(install.item) is not None:
                packages.uninstall_for_all_users(install.item)
            # Before the app, because its version is what says that everything is there.
            for member in asset.expansions:
                assert bundle
                with bundle.open(member) as expansion:
                    packages.push_expansion(expansion, install.item, PurePosixPath(member).name)
            packages.install()
        except Refused as error:
            if may_wipe and packages.version_of(install.item) is None:
                raise UserError(
                    phrase("The app is uninstalled, but the install then failed. %(why)s", why=error.phrase)
                ) from error
            raise
        finally:
            packages.unstage()


def name_in_gallery(asset: Asset, names: set[str]) -> str:
    """Find an asset in the gallery by its ending, so that renaming it in the library does not send it again."""
    return next((name for name in names if name.endswith(asset.gallery_ending) and "'" not in name), "")


def _push(phone: Phone, asset: Asset, before_sending: Callable[[], None]) -> bool:
    if not (name := name_in_gallery(asset, gallery.file_names(phone.read_only()))):
        with assets.open_file(asset) as file:
            before_sending()
            phone.push(file, f"{gallery.FOLDER}/{asset.gallery_name}")
    gallery.scan_file(phone, name or asset.gallery_name)
    return not name
