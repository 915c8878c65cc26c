"""Collect the API routes of accounts. A module here declares a `router`, and is added below."""

from ninja import Router

from accounts.api import found, lists, values

router = Router()
for module in (lists, values, found):
    router.add_router("", module.router)
