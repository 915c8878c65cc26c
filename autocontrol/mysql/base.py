"""Use a binary collation on MySQL and MariaDB, and keep searches case-insensitive."""

from django.db.backends.mysql import base, operations, schema
from django.utils.functional import cached_property

IGNORING_CASE = ("iexact", "icontains", "istartswith", "iendswith")


class SchemaEditor(schema.DatabaseSchemaEditor):
    # Whatever default the database was made with: the usual ones take "abc", "ABC" and "ábc" for one name.
    sql_create_table = "CREATE TABLE %(table)s (%(definition)s) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin"


class Operations(operations.DatabaseOperations):
    def lookup_cast(self, lookup_type: str, internal_type: str | None = None) -> str:
        cast = super().lookup_cast(lookup_type, internal_type)
        return f"LOWER({cast})" if lookup_type in IGNORING_CASE else cast


class DatabaseWrapper(base.DatabaseWrapper):
    """A connection whose searches ignore case. Django leaves that to the collation, and a binary one does not."""

    SchemaEditorClass = SchemaEditor
    ops_class = Operations
    operators = {**base.DatabaseWrapper.operators, **dict.fromkeys(IGNORING_CASE, "LIKE LOWER(%s)")}
    pattern_ops = {
        name: sql.replace("{}", "LOWER({})") if name in IGNORING_CASE else sql
        for name, sql in base.DatabaseWrapper.pattern_ops.items()
    }

    @cached_property
    def data_types(self) -> dict[str, str]:  # type: ignore[override]
        # MariaDB's JSON is text. MySQL's own puts keys in another order, rounds long numbers, and makes a query fail
        # when it has to sort a row with a large value.
        return {**super().data_types, "JSONField": "json" if self.mysql_is_mariadb else "longtext"}
