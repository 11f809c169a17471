"""The ledger in PostgreSQL, shared by many machines. A run has one driver: whoever holds its lease."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.tables import DSN_VARIABLE, LEASE_SECONDS, Fenced, Held, Row, SharedTables

T = TypeVar("T")
Connection = psycopg.Connection[Any]
_log = logging.getLogger(__name__)

# One implicit transaction. The lock keeps machines that start together from making the tables twice.
_SCHEMA = """
    select pg_advisory_xact_lock(hashtext('nextleg'));
    create table if not exists records (
        run text not null, kind text not null, key text, topic text not null, at float8 not null, data text not null,
        seq bigint generated always as identity primary key, unique (run, kind, key));
    create index if not exists records_by_run on records (run, seq);
    create index if not exists records_by_kind on records (run, kind, seq);
    create index if not exists records_by_topic on records (run, kind, topic, seq);
    create index if not exists records_of_all_runs on records (kind, seq);
    create table if not exists leases (run text primary key, token text not null, renewed timestamptz not null)
"""
# Nobody could renew while the server was down, so its start counts as a renewal.
_FRESH = f"greatest(leases.renewed, pg_postmaster_start_time()) > now() - interval '{LEASE_SECONDS} seconds'"
_TAKE = f"""
    insert into leases values (%s, %s, now()) on conflict (run) do update set token = excluded.token, renewed = now()
    where not {_FRESH} or leases.token = excluded.token
"""
# Locks the lease until the write commits, and names the session so that a successor can end it.
_FENCE = "select set_config('application_name', token, true) from leases where run = %s and token = %s for update"
_END_FROZEN_WRITE = f"""
    select pg_terminate_backend(pid) from pg_stat_activity join leases on application_name = token
    where run = %s and usename = current_user and not {_FRESH}
"""
_INSERT = """
    insert into records (run, kind, key, topic, at, data)
    select * from unnest(%s::text[], %s::text[], %s::text[], %s::text[], %s::float8[], %s::text[])
"""
# A host that has vanished must become an error, which is retried, and not a wait without end.
_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_DRIVER_PATIENCE_SECONDS = 60
_TAKE_SECONDS = 2


class PostgresTables(SharedTables):
    def __init__(self, dsn: str) -> None:
        try:
            self._settings: dict[str, Any] = _TIMEOUTS | conninfo_to_dict(dsn)
        except psycopg.Error:  # Its message would repeat a password.
            raise InputError(f"{DSN_VARIABLE} is no PostgreSQL address, as postgresql://USER@HOST/DB is.") from None
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._lease: tuple[str, str] | None = None
        self._is_set_up = False

    def _connect(self) -> Connection:
        if self._connection is None or self._connection.closed:
            self._connection = psycopg.connect(autocommit=True, **self._settings)
        if not self._is_set_up and not self._connection.execute("select 1 where to_regclass('leases') > 0").rowcount:
            self._connection.execute(_SCHEMA)
        self._is_set_up = True
        return self._connection

    def use(self, work: Callable[[Connection], T]) -> T:
        """Do `work`, and again if the connection is lost. A driver waits a while for the server; a worker, for good."""
        deadline, failures = time.monotonic() + (_DRIVER_PATIENCE_SECONDS if self._lease else 0), 0
        with self._lock:
            while True:
                try:
                    return work(self._connect())
                except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
                    self.close()
                    if failures and not self.patient and time.monotonic() > deadline:
                        remedy = f"Start it, or mend {DSN_VARIABLE}."
                        raise InputError(f"Cannot reach PostgreSQL: {one_line(str(error), 200)} {remedy}") from None
                    if failures == 1:
                        _log.warning("Waiting for PostgreSQL: %s", one_line(str(error), 200))
                    time.sleep(min(failures / 4, 2))
                    failures += 1
                except psycopg.errors.InsufficientPrivilege as error:
                    raise InputError(f"PostgreSQL says: {error.diag.message_primary}. Grant it to this role.") from None

    def write(self, work: Callable[[Connection], T]) -> T:
        """As `use`, in one transaction that commits only while the lease that was taken here still holds."""

        def fenced(connection: Connection) -> T:
            with connection.transaction():
                if self._lease and not connection.execute(_FENCE, self._lease).rowcount:
                    raise Fenced(f"Another process has taken over {self._lease[0]}.")
                return work(connection)

        return self.use(fenced)

    def append(self, rows: Sequence[Row]) -> bool:
        columns = [[_storable(value) for value in column] for column in zip(*(row[:-1] for row in rows), strict=True)]
        was_sent = False

        def insert(connection: Connection) -> None:
            nonlocal was_sent
            # The connection may have been lost between the commit and its answer.
            first, query = rows[0], "select 1 from records where run = %s and kind = %s and at = %s and data = %s"
            if not (was_sent and connection.execute(query, [first.run, first.kind, first.at, first.data]).rowcount):
                was_sent = True
                connection.execute(_INSERT, columns)

        try:
            if rows:
                self.write(insert)
        except psycopg.errors.UniqueViolation:
            return False
        return True

    def select(
        self, where: dict[str, str], *, after: int = 0, newest_first: bool = False, limit: int | None = None
    ) -> list[Row]:
        conditions = "".join(f" and {column} = %s" for column in where)
        order = "desc" if newest_first else "asc"
        query = f"select {', '.join(Row._fields)} from records where seq > %s{conditions} order by seq {order} limit %s"
        values = [after, *map(_storable, where.values()), limit]
        return [Row(*row) for row in self.use(lambda connection: connection.execute(query, values).fetchall())]

    def is_held(self, run: str) -> bool:
        return self._finds(f"select 1 from leases where run = %s and {_FRESH}", run)

    def confirm(self) -> None:
        self.write(lambda _: None)

    @contextmanager
    def hold(self, run: str) -> Iterator[None]:
        lease, deadline = (run, f"nextleg-{os.urandom(8).hex()}"), time.monotonic() + _TAKE_SECONDS
        while not self._take(*lease):
            if time.monotonic() > deadline:
                raise Held(run)
            time.sleep(0.1)
        self._lease, released = lease, threading.Event()
        renewer = threading.Thread(target=self._renew, args=[lease, released], daemon=True)
        renewer.start()
        try:
            yield
        finally:
            released.set()
            renewer.join()
            self._lease = None
            with suppress(InputError):  # It runs out by itself.
                self._finds("delete from leases where run = %s and token = %s", *lease)

    def _take(self, run: str, token: str) -> bool:
        if self.is_held(run):
            return False
        self._finds(_END_FROZEN_WRITE, run)
        return self._finds(_TAKE, run, token)

    def _renew(self, lease: tuple[str, str], released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 5):
            with suppress(InputError):
                self._finds("update leases set renewed = now() where run = %s and token = %s", *lease)

    def _finds(self, statement: str, *values: str) -> bool:
        return self.use(lambda connection: connection.execute(statement, values).rowcount) > 0

    def close(self) -> None:
        if self._connection:
            self._connection.close()


def _storable(value: Any) -> Any:
    """A key or topic may be a model's text, and PostgreSQL's text holds neither NUL nor half a surrogate pair."""
    return value.replace("\0", "\\0").encode(errors="backslashreplace").decode() if isinstance(value, str) else value
