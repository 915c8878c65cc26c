"""Serve the API routes for reports and daily summaries."""

from typing import Any, Literal

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema, Status

from core.api.rest import Id, needs
from jobs.models import DailySummary
from jobs.reports import summaries
from jobs.reports.resources import DayReport, MonthReport
from notify.models import Channel

router = Router(tags=["reports"])


class ReportQuery(Schema):
    job: str = Field("", description="A job's name. By default, all.")
    owner: str = ""
    format: Literal["xlsx", "csv"] = "xlsx"


class SummaryIn(Schema):
    channel: str = Field(description="A channel's name.")
    time: str = Field(description="In the site's time zone, such as 21:00.")
    owner: str = ""


class SummaryOut(SummaryIn):
    id: int


@router.get("/reports/day", auth=needs("read"))
def day_report(request: HttpRequest, query: Query[ReportQuery], date: str = "") -> HttpResponseBase:
    """Download each job's accounts with their status on a day. By default, today."""
    return DayReport(date, query.job, query.owner).as_download(as_csv=query.format == "csv")


@router.get("/reports/month", auth=needs("read"))
def month_report(request: HttpRequest, query: Query[ReportQuery], month: str = "") -> HttpResponseBase:
    """Download accounts by days, with totals, for a month such as 2030-01. By default, this one."""
    return MonthReport(month, query.job, query.owner).as_download(as_csv=query.format == "csv")


@router.get("/summaries", auth=needs("read"), response=list[SummaryOut])
def list_summaries(request: HttpRequest) -> list[dict[str, Any]]:
    return [summaries.describe(summary) for summary in DailySummary.objects.select_related("channel")]


@router.post("/summaries", auth=needs("write"), response={201: SummaryOut})
def add_summary(request: HttpRequest, body: SummaryIn) -> Status[dict[str, Any]]:
    summary = summaries.add(Channel.objects.get_by_name(body.channel), body.time, body.owner)
    return Status(201, summaries.describe(summary))


@router.delete("/summaries/{int:summary_id}", auth=needs("write"), response={204: None})
def remove_summary(request: HttpRequest, summary_id: Id) -> Status[None]:
    summaries.remove(get_object_or_404(DailySummary, pk=summary_id))
    return Status(204, None)
