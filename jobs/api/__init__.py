"""The routes of jobs. A module here declares a `router`, and is added below."""

from ninja import Router

from jobs.api import jobs, ledger, progress, runs

router = Router()
for module in (jobs, runs, progress, ledger):
    router.add_router("", module.router)
