"""Collect the API routes of accounts. A module here declares a `router`, and is added below."""

from ninja import Router

from accounts.api import lists

router = Router()
for module in (lists,):
    router.add_router("", module.router)
