"""Writes an invented graph of scholars, with planted patterns and a tenth of it withheld.

    python examples/make_academy.py [FOLDER]

`academy.ttls` is the graph. `withheld.ttls` has the true statements and qualifiers that it lacks. The patterns:

- marriage is symmetric, and both directions have the same year;
- a scholar studied where their advisor works, took a doctorate there, and shares the advisor's field;
- whoever works at an institute lives in its city, and a city's people are citizens of its country;
- everyone took up their post at 35, so the year of the one gives the year of birth;
- a prize goes to scholars of its field, and is conferred by its own academy.

Friendships, prize dates and sources follow no pattern, and should not be proposed.
"""

import random
import sys
from pathlib import Path

type Statement = tuple[str, str, str, dict[str, str]]

PREFIXES = """@prefix ex: <http://example.org/> .
@prefix dct: <http://purl.org/dc/terms/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .

"""
GIVEN = "Ada Bo Cyra Dov Eli Fen Gia Hal Ines Jun Kai Lia Mo Nia Oz Pia Rui Sol Tam Uma Vik Wen Yara Zed"
FAMILY = "Alder Birch Cedar Elm Fir Hazel Juniper Larch Maple Oak Pine Rowan Sorrel Teak Willow Yew"
CITIES = (
    "Ambervale Brightmere Coldharbor Dunmarsh Eastwick Fallowby Greyhaven Highmoor Ironford Larkspur Mossgate Norwold"
)
COUNTRIES = "Arvenia Belmora Caldria Drovia"
FIELDS = "Acoustics Botany Cartography Dynamics Ecology Genetics Logic Optics"
WITHHELD_SHARE = 0.1


def world(chance: random.Random) -> tuple[list[Statement], dict[str, str]]:
    labels: dict[str, str] = {}

    def named(label: str) -> str:
        labels[term := "ex:" + label.replace(" ", "")] = label
        return term

    def date(year: int) -> str:
        return f'"{year}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"^^xsd:date'

    country_of = {city: named(COUNTRIES.split()[n % 4]) for n, city in enumerate(CITIES.split())}
    city_of = {named(f"{city} {kind}"): city for city in country_of for kind in ("Institute", "College")}
    true: list[Statement] = [(named(city), "ex:inCountry", country, {}) for city, country in country_of.items()]
    true += [(institute, "ex:locatedIn", named(city), {}) for institute, city in city_of.items()]
    people = [named(f"{given} {family}") for given in GIVEN.split() for family in FAMILY.split()]
    chance.shuffle(people)
    employer, field = {person: chance.choice(list(city_of)) for person in people}, dict[str, str]()
    for number, person in enumerate(people):
        born, city = chance.randint(1950, 1975), city_of[employer[person]]
        advisor = people[chance.randrange(48)] if number >= 48 else None
        field[person] = field[advisor] if advisor else chance.choice(FIELDS.split())
        job = {"ex:role": named("Lecturer" if advisor else "Professor"), "ex:since": date(born + 35)}
        true += [
            (person, "ex:bornOn", date(born), {}),
            (person, "ex:field", named(field[person]), {}),
            (person, "ex:worksAt", employer[person], job | {"dct:source": f"ex:register{chance.randrange(5)}"}),
            (person, "ex:livesIn", named(city), {}),
            (person, "ex:citizenOf", country_of[city], {}),
            (person, "ex:knows", chance.choice(people[:number] + people[number + 1 :]), {}),
        ]
        if advisor:
            degree = {"ex:degree": named("Doctorate"), "ex:major": named(field[person])}
            true += [(person, "ex:advisor", advisor, {}), (person, "ex:studiedAt", employer[advisor], degree)]
        if chance.random() < 0.4:
            award = {"ex:conferredBy": named(f"Academy of {field[person]}"), "ex:on": date(chance.randint(2010, 2020))}
            true.append((person, "ex:won", named(f"{field[person]} Medal"), award))
    married = chance.sample(people, 240)
    for one, other in zip(married[::2], married[1::2], strict=True):
        wedding = {"ex:since": date(chance.randint(1995, 2010))}
        true += [(one, "ex:spouse", other, wedding), (other, "ex:spouse", one, wedding)]
    return true, labels


def turtle(statements: list[Statement]) -> str:
    blocks = (" ; ".join(f"{key} {value}" for key, value in pairs.items()) for *_, pairs in statements)
    lines = (
        f"{s} {p} {o}{block and f' {{| {block} |}}'} .\n"
        for (s, p, o, _), block in zip(statements, blocks, strict=True)
    )
    return PREFIXES + "".join(lines)


def write(folder: Path, seed: int = 0) -> None:
    chance = random.Random(seed)
    true, labels = world(chance)
    given: list[Statement] = [(term, "rdfs:label", f'"{label}"', {}) for term, label in labels.items()]
    withheld: list[Statement] = []
    for s, p, o, pairs in true:
        if chance.random() < WITHHELD_SHARE:
            withheld.append((s, p, o, pairs))
            continue
        lost = {key: value for key, value in pairs.items() if chance.random() < WITHHELD_SHARE}
        given.append((s, p, o, {key: value for key, value in pairs.items() if key not in lost}))
        withheld += [(s, p, o, lost)] * bool(lost)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "academy.ttls").write_text(turtle(given), encoding="utf-8")
    (folder / "withheld.ttls").write_text(turtle(withheld), encoding="utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
