"""Collect the API routes of jobs. A module here declares a `router`, and is added below."""

from ninja import Router

from jobs.api import actions, calendars, causes, jobs, ledger, progress, reports, revisions, runs, sheets

router = Router()
for module in (jobs, runs, progress, ledger, revisions, sheets, actions, calendars, causes, reports):
    router.add_router("", module.router)
