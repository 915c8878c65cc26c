"""Exports and imports, beside plain django-import-export resources with openpyxl and the same columns.

The site is that of `everything`, and shares its --keep folder. With --full the files have ten times the rows, and the
site is still the usual one, since the baseline holds a whole file in memory.
"""

import argparse
import gc
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import site_shapes
from benchmarks.in_process import add_database_options, filled_site, stopwatch
from benchmarks.rig import print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    add_database_options(parser)
    options = parser.parse_args()

    def fill():
        from benchmarks import whole_site

        return whole_site.fill(site_shapes.long(1))

    with filled_site(options, "long-usual", fill), tempfile.TemporaryDirectory() as folder:
        scale = 10 if options.full else 1
        gc.freeze()  # As the web process does with what it has loaded.
        work = [*exports(Path(folder), 10_000 * scale), *imports(2_000 * scale)]
        print_table(["Work", "Rows", "ms of CPU", "django-import-export", "Times as fast"], *map(compared, work))


def compared(work):
    from tests.core import walk

    name, count, prepare, *rivals = work
    times = []
    for do in rivals:
        with walk.undone():
            prepare()
            gc.collect()
            with stopwatch() as spent:
                do()
        times.append(spent[1])
    return [name, f"{count:,}", *(f"{each:,}" for each in times), f"{times[1] / times[0]:.1f}"]


def exports(folder, most):
    from import_export.resources import modelresource_factory

    from core.tabular import table_writer
    from dedup.models import LedgerEntry
    from dedup.resources import LedgerResource
    from jobs.models import Run, StepRecord
    from jobs.resources import RunResource, StepResource

    table_writer.xlsx(["Loads the library"], [])
    ledger = "job_name block identity period state device_name run_id acted_at note evidence"
    steps = "started_at job_name device_name run_id path type label selector result detail duration_ms"
    runs = "id job__name device__name attempt status trigger queued_at started_at finished_at failed_step reason"

    def plain(rows, columns, path):
        resource = modelresource_factory(rows.model, meta_options={"fields": columns.split(), "chunk_size": 2000})()
        related = [name.partition("__")[0] for name in columns.split() if "__" in name]
        content = resource.export(rows.select_related(*related or [None])).export(path.suffix[1:])
        path.write_bytes(content.encode("utf-8-sig") if isinstance(content, str) else content)

    for name, model, resource, columns in [
        ("the ledger", LedgerEntry, LedgerResource, ledger),
        ("the step log", StepRecord, StepResource, steps),
        ("the runs", Run, RunResource, runs),
    ]:
        rows = model.objects.filter(pk__lte=list(model.objects.order_by("pk").values_list("pk", flat=True)[:most])[-1])
        for kind, path in (("Excel", folder / "out.xlsx"), ("CSV", folder / "out.csv")):
            rivals = partial(resource().save, rows, path), partial(plain, rows, columns, path)
            yield f"Export {name} as {kind}", rows.count(), lambda: None, *rivals


def imports(count):
    import tablib
    from import_export import fields, instance_loaders, resources

    from accounts.models import Account, AccountList
    from accounts.sheets import editing
    from core import clock

    class PlainResource(resources.ModelResource):
        """With the settings that the library's guide to bulk imports advises."""

        identity = fields.Field("identity", "account")

        class Meta:
            model = Account
            fields = ["identity", "name", "owner"]
            import_id_fields = ["identity"]
            instance_loader_class = instance_loaders.CachedInstanceLoader
            use_bulk = skip_diff = True

        def __init__(self):
            super().__init__()
            self.own = {"account_list": AccountList.objects.get(name="Imported"), "added_at": clock.now()}

        def get_queryset(self):
            return self.own["account_list"].current_rows()

        def init_instance(self, row=None):
            return Account(**self.own)

    def workbook(owners):
        rows = ([str(500_000 + n), f"账号 {n}", f"Owner {n % owners}"] for n in range(count))
        return tablib.Dataset(*rows, headers=["account", "name", "owner"]).export("xlsx")

    def ours(content):
        editing.put_table(AccountList.objects.get(name="Imported"), content)

    def plain(content):
        PlainResource().import_data(tablib.Dataset().load(content, "xlsx"), raise_errors=True)

    def prepare(content=None):
        editing.save_if_new(AccountList(name="Imported"))
        if content:
            ours(content)

    first, changed = workbook(25), workbook(24)
    yield "Import new accounts from Excel", count, prepare, partial(ours, first), partial(plain, first)
    yield "… with other owners", count, partial(prepare, first), partial(ours, changed), partial(plain, changed)


if __name__ == "__main__":
    main()
