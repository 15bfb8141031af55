"""The decisions of a workspace, as a log in SQLite. They name terms, never ids, so they outlive every stage."""

import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from kgstar.errors import KgstarError
from kgstar.writers.formats import LEDGER

PENDING, ACCEPTED, REJECTED = VERDICTS = "pending", "accepted", "rejected"
FORMAT = 1
_WAIT_SECONDS = 60
_TABLES = (
    """CREATE TABLE actions (
        action INTEGER PRIMARY KEY AUTOINCREMENT, decided TEXT NOT NULL, reviewer TEXT)""",
    """CREATE TABLE decisions (
        action INTEGER NOT NULL REFERENCES actions,
        subject TEXT NOT NULL, predicate TEXT NOT NULL, object TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
        verdict TEXT NOT NULL CHECK (verdict IN ('pending', 'accepted', 'rejected')),
        target TEXT, confidence REAL, model TEXT, missing_share REAL)""",
    "CREATE INDEX decisions_by_action ON decisions (action)",
    "CREATE TABLE state (revision TEXT NOT NULL)",
    "INSERT INTO state VALUES ('')",
    f"PRAGMA user_version = {FORMAT}",
)

type Triple = tuple[str, str, str]
type Pair = tuple[str, str]


class Claim(NamedTuple):
    """A statement, or with a key one qualifier of it. Terms are in N-Triples syntax."""

    subject: str
    predicate: str
    object: str
    key: str = ""
    value: str = ""

    @property
    def triple(self) -> Triple:
        return self[:3]

    @property
    def statement(self) -> Claim:
        return Claim(*self.triple)


class Target(msgspec.Struct, frozen=True):
    """The statement that a qualifier is for, as it was then."""

    reifier: str
    graph: str
    pairs: list[Pair]


class Decision(NamedTuple):
    claim: Claim
    verdict: str
    target: Target | None = None
    confidence: float | None = None  # as the model stated it, before any correction
    model: str | None = None
    missing_share: float | None = None
    decided: str = ""
    reviewer: str | None = None


type Decisions = dict[Claim, Decision]


class Ledger:
    def __init__(self, workspace: Path) -> None:
        self._path = workspace / LEDGER

    def revision(self) -> str:
        """A token that every change replaces."""
        rows = self._select("SELECT revision FROM state")
        return rows[0][0] if rows else ""

    def decisions(self) -> Decisions:
        """The last word on each claim, in the order in which they were first decided."""
        decisions: Decisions = {}
        read_target = msgspec.json.Decoder(Target).decode
        for row in self._select(
            "SELECT subject, predicate, object, key, value, verdict, target, confidence, model, missing_share,"
            " decided, reviewer FROM decisions JOIN actions USING (action) ORDER BY decisions.rowid"
        ):
            claim = Claim(*row[:5])
            decisions[claim] = Decision(claim, row[5], read_target(row[6]) if row[6] else None, *row[7:])
        return decisions

    def record(self, decisions: Sequence[Decision], reviewer: str | None) -> int:
        """Store decisions as one action, and return its number."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        with self._changing() as database:
            action = database.execute("INSERT INTO actions VALUES (NULL, ?, ?)", (now, reviewer)).lastrowid
            database.executemany(
                "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (action, *claim, verdict, target and msgspec.json.encode(target).decode(), *rest)
                    for claim, verdict, target, *rest in (decision[:6] for decision in decisions)
                ),
            )
        assert action is not None
        return action

    def undo(self, action: int | None = None) -> list[Claim]:
        """Remove an action, by default the last, and return the claims that it decided."""
        with self._changing() as database:
            action = database.execute("SELECT max(action) FROM actions").fetchone()[0] if action is None else action
            rows = database.execute(
                "SELECT subject, predicate, object, key, value FROM decisions WHERE action = ? ORDER BY rowid", [action]
            ).fetchall()
            if not rows:
                raise KgstarError("There is nothing to undo.")
            for table in ("decisions", "actions"):
                database.execute(f"DELETE FROM {table} WHERE action = ?", [action])
        return [Claim(*row) for row in rows]

    def _select(self, query: str) -> list[sqlite3.Row]:
        if not self._path.exists():
            return []
        with self._opened() as database:
            return database.execute(query).fetchall() if self._format(database) else []

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._opened() as database:
            database.execute("BEGIN IMMEDIATE")
            for statement in () if self._format(database) else _TABLES:
                database.execute(statement)
            yield database
            database.execute("UPDATE state SET revision = ?", [uuid.uuid4().hex])
            database.execute("COMMIT")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
                yield database
        except sqlite3.Error as error:
            raise KgstarError(f"Cannot use the decisions in {self._path}: {error}") from error

    def _format(self, database: sqlite3.Connection) -> int:
        found: int = database.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            raise KgstarError(f"{self._path} has format {found}; this kgstar reads up to {FORMAT}. Upgrade it.")
        return found
