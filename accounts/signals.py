"""Tell higher apps of changes to accounts. Each signal is sent inside the transaction that makes the change."""

from django.dispatch import Signal

# With `changes`, a list of `StateChange` rows that have their `account`.
state_changed = Signal()
# With `account_list`, after each import into it, also one that changed nothing.
accounts_imported = Signal()
# With `account_list`.
column_made_secret = Signal()
