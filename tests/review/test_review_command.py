"""`kgstar review` in the terminal and through a sheet, and QuickStatements."""

import csv
import io
from pathlib import Path

import pytest

from tests.writing.support import ingest, propose, rows_of, stored, with_people

WD = "http://www.wikidata.org/"
YEAR = '"{}"^^<http://www.w3.org/2001/XMLSchema#gYear>'


@pytest.fixture
def people(workspace):
    return with_people(workspace)


def verdicts(workspace):
    decided = workspace.review(verdict="all").query("verdict != 'pending'")
    return dict(zip(decided["value_label"].fillna(decided["object_label"]), decided["verdict"], strict=True))


def filled_sheet(cli, *decisions):
    header, *rows = csv.reader(io.StringIO(cli("review", "--sheet", "-").stdout.removeprefix("\ufeff")))
    return [header, *([decision, *row[1:]] for decision, row in zip(decisions, rows, strict=False))]


def save(rows, encoding="utf-8", **dialect):
    with Path("sheet.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return "sheet.csv"


def test_one_by_one(people, cli):
    done = cli("review", stdin="u\na\nwhat\ns\nr\nu\naccept\nq\n")
    assert done.stdout.startswith("0.95  :bob  :worksAt  :acme  + :role :chemist\n")
    assert done.stdout.endswith("Accepted 2, rejected 0.\n")
    assert verdicts(people) == {":chemist": "accepted", ":uzh": "accepted"}


def test_by_name_and_undone(workspace, cli):
    ingest(workspace, ":a :p :b . :c :k :d .")
    propose(workspace, (":a :p :b :k :d", 0.5))
    assert "rejected" in cli("review", "--reject", "a", "p", "b", "-q", "k", "d").stdout
    assert ":a  :p  :b  + :k :d" in cli("review", "--list", "--verdict", "rejected").stdout
    assert "pending" in cli("review", "--undo").stdout
    assert "no entity" in cli("review", "--accept", "a", "p", "typo").stderr
    assert verdicts(workspace) == {}


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (list, {}),
        (list, {"encoding": "utf-8-sig", "delimiter": ";"}),
        (list, {"encoding": "utf-16", "delimiter": "\t"}),
        (lambda rows: [["My review"], [], [name.title() for name in rows[0]], *rows[:0:-1], [""] * 13], {}),
        (lambda rows: [row[::-1] for row in rows], {}),
    ],
)
def test_a_sheet_as_people_save_it(people, cli, change, options):
    sheet = save(change(filled_sheet(cli, " Accept", "", "y", "NO")), **options)
    assert cli("review", "--from", sheet).stdout == "Accepted 2, rejected 1.\n"
    assert verdicts(people) == {":chemist": "accepted", ":uzh": "accepted", ":bern": "rejected"}
    assert cli("review", "--from", sheet).stdout == "Accepted 0, rejected 0.\n"
    cli("review", "--undo")
    assert verdicts(people) == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [*rows, ["maybe", *rows[1][1:]]], "line 4: 'maybe' is not a decision"),
        (lambda rows: [*rows, ["reject", *rows[1][1:]]], "line 4: An earlier row"),
        (lambda rows: [*rows, rows[1][:-1]], "line 4: A row needs"),
        (lambda rows: [row[:-2] for row in rows], "both a key and a value"),
        (lambda rows: [row[1:] for row in rows], "needs the columns"),
    ],
)
def test_a_faulty_sheet_records_nothing(people, cli, change, message):
    assert message in cli("review", "--from", save(change(filled_sheet(cli, "accept", "accept")))).stderr
    assert verdicts(people) == {}


def test_a_sheet_is_never_overwritten_and_text_stays_text(workspace, cli):
    ingest(workspace, ':a <http://www.w3.org/2000/01/rdf-schema#label> "=1+1\\u001b[2J" ; :p :b .')
    propose(workspace, (":a :p :c", 0.5))
    cli("review", "--sheet", "todo.csv")
    assert ",'=1+1" in Path("todo.csv").read_text()
    assert "exists" in cli("review", "--sheet", "todo.csv").stderr
    assert all("=1+1\\x1b[2J" in cli("review", *options, stdin="").stdout for options in ([], ["--list"]))


def test_quickstatements(workspace, cli):
    def full(text):
        paths = {"Q": "entity/Q", "P": "prop/direct/P", "K": "prop/qualifier/P"}
        return " ".join(f"<{WD}{paths[t[0]]}{t[1:]}>" if t[0] in paths else t for t in text.split())

    terms = "Q1 P39 Q2 {| K580 Q8 ; K582 Q9 |} . Q1 P39 Q2 {| K580 Q9 ; K582 Q10 |} ."
    ingest(workspace, full(f"{terms} Q1 P69 Q3 . << Q4 P26 Q5 >> :doubt 1 . :x :y :z ."))
    first_term = next(row[0] for row in rows_of(stored(workspace)) if "Q8" in str(row[4]))
    claims = [
        "Q1 P26 Q4",
        f"Q1 P26 Q4 K580 {YEAR.format(1990)}",
        'Q1 P26 Q4 K1545 "a\\tb"',
        "Q1 P69 Q3 K512 Q6",
        "Q4 P26 Q5",
        f"Q5 P569 {YEAR.format('-0043')}",
        'Q5 P1559 "Zoë"@fr',
        'Q5 P1971 "2"^^<http://www.w3.org/2001/XMLSchema#integer>',
        ":x :y :w",
    ]
    propose(workspace, *((full(claim), 0.9) for claim in claims), (full("Q1 P39 Q2 K102 Q7"), 0.9, first_term))
    assert "Nothing is accepted" in cli("export", "-o", "edits.qs").stderr
    workspace.decide(workspace.review().assign(decision="accept"))
    done = cli("export", "-o", "edits.qs")
    assert Path("edits.qs").read_text(encoding="utf-8").splitlines() == [
        "Q1\tP26\tQ4\tP580\t+1990-00-00T00:00:00Z/9",
        "Q4\t!P26\tQ5",
        'Q5\tP1559\tfr:"Zoë"',
        "Q5\tP569\t-0044-00-00T00:00:00Z/9",
        "Q1\tP69\tQ3\tP512\tQ6",
    ]
    for loss in ("not Wikidata's are left out (1)", "its unit, are left out (2)", "apart, are left out (1)"):
        assert loss in done.stderr
