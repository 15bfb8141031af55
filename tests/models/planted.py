"""Small invented graphs in which each relation follows one pattern."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from kgstar.graph.facts import Facts
from kgstar.graph.questions import Answers, end_questions
from kgstar.models import find_model
from kgstar.training.ensemble import Ensemble
from kgstar.training.job import Job
from kgstar.training.ranks import filtered_ranks
from kgstar.training.running import train
from kgstar.training.settings import Shape

DEVICES = ["cpu", *["cuda:0"] * torch.cuda.is_available()]
PEOPLE = 120
RELATIONS = [
    "spouse",
    "boss",
    "reports",
    "home",
    "town",
    "region",
    "captain",
    "member",
    "plays",
    "teaches",
    "coaches",
    "likes",
    "shuns",
    "won",
    "level",
    "kind",
]
SPOUSE, BOSS, REPORTS, HOME, TOWN, REGION, CAPTAIN, MEMBER, PLAYS, TEACHES, COACHES, LIKES, SHUNS, WON, LEVEL, KIND = (
    range(16)
)
HOUSES, TOWNS, CLUBS, SPORTS, FOODS, PRIZES = (range(PEOPLE + 12 * n, PEOPLE + 12 * (n + 1)) for n in range(6))
GOLD, SILVER, MEDAL, RIBBON = range(PRIZES.stop, PRIZES.stop + 4)
ENTITIES = RIBBON + 1


@cache
def planted():
    """The given facts, and by pattern those that were withheld."""
    chance, given, withheld = random.Random(0), [], {}

    def conclude(pattern, triple, pairs=()):
        (withheld.setdefault(pattern, []) if chance.random() < 0.2 else given).append((triple, pairs))

    given += [((house, TOWN, town), ()) for house, town in zip(HOUSES, TOWNS, strict=True)]
    ranks = chance.sample(range(PEOPLE), PEOPLE)  # four levels of 30, each with a boss on the level above
    for person in range(PEOPLE):
        house, club, (both, one, other) = chance.randrange(12), chance.choice(CLUBS), chance.sample(SPORTS, 3)
        premises = [
            (HOME, HOUSES[house]),
            (CAPTAIN, club),
            (PLAYS, both),
            (PLAYS, one),
            (TEACHES, both),
            (TEACHES, other),
        ]
        premises += zip((LIKES, SHUNS), chance.sample(FOODS, 2), strict=True)
        given += [((person, *premise), ()) for premise in premises]
        conclude("composition", (person, REGION, TOWNS[house]))
        conclude("hierarchy", (person, MEMBER, club))
        conclude("intersection", (person, COACHES, both))
        if person % 2:
            given.append(((person - 1, SPOUSE, person), ()))
            conclude("symmetry", (person, SPOUSE, person - 1))
        if person >= 30:
            given.append(((ranks[person - 30], BOSS, ranks[person]), ()))
            conclude("inversion", (ranks[person], REPORTS, ranks[person - 30]))
        # Gold and silver are medals, each with prizes of its own; ribbons go with the rest.
        for level, prizes in ((GOLD, PRIZES[:4]), (SILVER, PRIZES[4:8])):
            if chance.random() < 0.7:
                pairs = [(LEVEL, level), (KIND, MEDAL)]
                given.append(((person, WON, chance.choice(prizes)), pairs))
        given.append(((person, WON, chance.choice(PRIZES[8:])), [(KIND, RIBBON)]))
    return Facts.of(given), {pattern: Facts.of(rows) for pattern, rows in withheld.items()}


def job(name, recipe="default", seed=0, **changes):
    facts, model = planted()[0], find_model(name, recipe)
    settings = model.settings(Shape(len(facts), len(facts.pairs), ENTITIES, len(RELATIONS)))
    return Job(name, recipe, facts, ENTITIES, len(RELATIONS), replace(settings, **changes), seed)


def fit(name, recipe="default", device="cpu", seed=0, **changes):
    return train(job(name, recipe, seed, **changes), torch.device(device))


fitted = cache(fit)


def object_questions(facts):
    return end_questions(facts, len(RELATIONS)).take(np.arange(len(facts)))


def object_ranks(embedding, facts):
    known = end_questions(planted()[0], len(RELATIONS))
    return filtered_ranks(Ensemble([embedding]), object_questions(facts), Answers(known.identity, known.answers))
