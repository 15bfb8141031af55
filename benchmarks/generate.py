"""Write an invented graph of about so many statements as Turtle-star, and beside it the tenth that it withholds.

    python -m benchmarks.generate STATEMENTS FOLDER [--seed N]

People, institutions, places and works, with about five statements an entity. Popularity follows Zipf's law, so there
are hubs. Citizenship, residence, fields, topics and marriages follow rules with exceptions; citations follow none.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np

from kgstar.graph.facts import Ids

HEAD = "@prefix : <http://example.org/> .\n@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n"
WITHHELD, STATEMENTS_A_PERSON = 0.1, 9.5
COUNTRIES, FIELDS, ROLES, PRIZES, RARE_PROPERTIES = 200, 300, 20, 100, 60
type Terms = tuple[str, Ids]  # a template, and the number that fills it in each statement
DATE = '"%d-06-01"^^xsd:date'


@dataclass(frozen=True)
class Relation:
    subjects: Terms
    predicates: Terms
    objects: Terms
    qualifiers: dict[str, Terms] = field(default_factory=dict)  # a number under 0 leaves the pair out

    def lines(self, rows: Ids) -> Iterator[str]:
        triple = " ".join(template for template, _ in (self.subjects, self.predicates, self.objects))
        pairs = [f"{key} {template}" for key, (template, _) in self.qualifiers.items()]
        columns = (self.subjects, self.predicates, self.objects, *self.qualifiers.values())
        for s, p, o, *values in zip(*(numbers[rows].tolist() for _, numbers in columns), strict=True):
            said = " ; ".join(pair % value for pair, value in zip(pairs, values, strict=True) if value >= 0)
            yield f"{triple % (s, p, o)}{said and f' {{| {said} |}}'} .\n"


def relations(statements: int, random: np.random.Generator) -> Iterator[Relation]:
    people = int(statements / STATEMENTS_A_PERSON) // 2 * 2
    cities, institutions, works = 10 + people // 40, 10 + people // 8, people * 3 // 4

    def zipf(choices: int, count: int, skew: float = 0.9) -> Ids:
        weights = np.cumsum(np.arange(1, choices + 1) ** -skew)
        return np.asarray(np.searchsorted(weights, random.random(count) * weights[-1]))

    def mostly(share: float, usual: Ids, otherwise: Ids | int) -> Ids:
        return np.where(random.random(len(usual)) < share, usual, otherwise)

    def some(count: int, share: float) -> Ids:
        return np.flatnonzero(random.random(count) < share)

    def link(kind: str, subjects: Ids, predicate: str, to: str, objects: Ids, **qualifiers: Terms) -> Relation:
        named = {f":{key}": (template, numbers[subjects]) for key, (template, numbers) in qualifiers.items()}
        ends = (f":{kind}%d", subjects), (f":{to}%d", objects[subjects])
        return Relation(ends[0], (f":{predicate}%.0s", subjects), ends[1], named)

    country, city, subject = zipf(COUNTRIES, cities), zipf(cities, institutions), zipf(FIELDS, institutions)
    employer, year = zipf(institutions, people, 0.7), random.integers(1950, 2025, people)
    born = mostly(0.5, city[employer], zipf(cities, people))
    own_field = mostly(0.85, subject[employer], zipf(FIELDS, people))
    role = mostly(0.8, (own_field + year // 25) % ROLES, zipf(ROLES, people))
    partner, wed = np.arange(people) ^ 1, random.integers(1950, 2025, people // 2).repeat(2)
    married, author = np.flatnonzero((random.random(people // 2) < 0.4).repeat(2)), zipf(people, works, 0.6)
    yield link("city", np.arange(cities), "country", "country", country)
    yield link("institution", np.arange(institutions), "locatedIn", "city", city)
    yield link("institution", some(institutions, 0.9), "field", "field", subject)
    yield link("person", some(people, 0.8), "type", "class", np.zeros(people, np.int64))
    yield link("work", some(works, 0.6), "type", "class", 1 + zipf(30, works, 1.5))
    started = (DATE, mostly(0.7, year, -1))
    yield link(
        "person",
        np.arange(people),
        "worksAt",
        "institution",
        employer,
        since=started,
        role=(":role%d", mostly(0.7, role, -1)),
    )
    yield link("person", some(people, 0.8), "bornIn", "city", born)
    yield link(
        "person", some(people, 0.9), "citizenOf", "country", mostly(0.92, country[born], zipf(COUNTRIES, people))
    )
    yield link("person", some(people, 0.7), "livesIn", "city", mostly(0.85, city[employer], born), since=started)
    yield link("person", some(people, 0.9), "field", "field", own_field)
    yield link("person", married, "spouse", "person", partner, since=(DATE, wed))
    prize = mostly(0.6, own_field % PRIZES, zipf(PRIZES, people))
    yield link("person", some(people, 0.2), "won", "prize", prize, at=(DATE, year + random.integers(10, size=people)))
    yield link(
        "work",
        np.arange(works),
        "author",
        "person",
        author,
        affiliation=(":institution%d", mostly(0.5, employer[author], -1)),
    )
    yield link("work", some(works, 0.9), "topic", "field", mostly(0.8, own_field[author], zipf(FIELDS, works)))
    citing = zipf(works, 2 * people, 0.5)
    yield Relation(
        (":work%d", citing), (":cites%.0s", citing), (":work%d", random.permutation(works)[zipf(works, len(citing))])
    )
    holders, rare = random.integers(people, size=people * 4 // 5), zipf(RARE_PROPERTIES, people * 4 // 5)
    values = 12 * rare + mostly(0.7, (own_field[holders] + rare) % 12, zipf(12, len(rare)))
    yield Relation((":person%d", holders), (":property%d", rare), (":value%d", values))


def write(statements: int, folder: Path, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "graph.ttls").open("w") as graph, (folder / "withheld.ttls").open("w") as withheld:
        graph.write(HEAD)
        withheld.write(HEAD)
        for relation in relations(statements, random):
            kept = random.random(len(relation.subjects[1])) >= WITHHELD
            graph.writelines(relation.lines(np.flatnonzero(kept)))
            withheld.writelines(relation.lines(np.flatnonzero(~kept)))


@click.command(help=__doc__)
@click.argument("statements", type=click.IntRange(1000))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=0)
def main(statements: int, folder: Path, seed: int) -> None:
    write(statements, folder, seed)


if __name__ == "__main__":
    main()
