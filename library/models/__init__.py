"""Define the models for apps, files, feeds, subscriptions and rollouts."""

from library.models.asset import App, Asset, MediaSet
from library.models.feed import Feed, Release
from library.models.rollout import Grant, Hold, Install, Rollout
from library.models.slot import Inventory, Slot, Subscription

__all__ = [
    "App",
    "Asset",
    "Feed",
    "Grant",
    "Hold",
    "Install",
    "Inventory",
    "MediaSet",
    "Release",
    "Rollout",
    "Slot",
    "Subscription",
]
