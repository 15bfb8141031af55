"""Adding statements, and describing what the workspace holds."""

import os
from collections.abc import Iterable
from typing import Any

lazy import pandas as pd
lazy import rdflib

from kgstar.api.base import GRAPH, WorkspaceBase
from kgstar.completion.options import PART
from kgstar.errors import KgstarError
lazy from kgstar.graph.files import load_names, load_statements
lazy from kgstar.graph.merging import fingerprint
lazy from kgstar.graph.overview import commonest, frame_of
lazy from kgstar.graph.sources import SOURCE, Sources, sources_in
lazy from kgstar.graph.treatment import Treatment
lazy from kgstar.readers.inputs import read_input, with_folders_listed
lazy from kgstar.readers.source import Options

type Input = str | os.PathLike[str] | pd.DataFrame | rdflib.Graph
type Several = str | os.PathLike[str] | Iterable[str]

FORMATS = ("turtle", "trig", "ntriples", "nquads", "rdfxml", "jsonld", "wikidata", "csv", "tsv", "jsonl", "parquet")
DIALECTS = ("2021", "1.2")
QUOTED = ("facts", "claims")
_COUNTS = ("statements", "qualified", "qualifiers", "labels", "references", "learnt", "entities", "relations")


class Reading(WorkspaceBase):
    def ingest(
        self,
        *sources: Input,
        format: str | None = None,
        dialect: str | None = None,
        quoted: str | None = None,
        opaque: Several = (),
        transparent: Several = (),
        language: Several = (),
        property: Several = (),
        instance_of: Several = (),
        limit: int | None = None,
        header: bool | None = None,
        skip_invalid: bool = False,
        name: str | None = None,
        remove: Several = (),
    ) -> dict[str, Any]:
        """Add files, folders, `"-"` for stdin, frames or rdflib graphs: all of them, or on any error none.

        Returns the workspace's counts, what is not learnt from by reason, and under `"read"` what became of each
        source. The options are those of `kgstar ingest`.
        """
        opaque, transparent, remove = _listed(opaque), _listed(transparent), _listed(remove)
        languages = [tag.lower() for tag in _listed(language, ",")]
        if not (sources or remove or opaque or transparent or languages):
            raise KgstarError("Name a file or folder to ingest, or - for standard input.")
        if limit is not None and limit < 1:
            raise KgstarError("The limit must be at least 1.")
        graph = self._storage.stages().get(GRAPH) if sources else self._graph_stage()
        options = Options(
            format=_one_of("format", format, FORMATS),
            dialect=_one_of("dialect", dialect, DIALECTS),
            quoted=_one_of("meaning of quoted triples", quoted, QUOTED),
            languages=tuple(languages or (graph.notes["languages"] if graph else ["en"])),
            properties=_wikibase_ids("P", property),
            instance_of=_wikibase_ids("Q", instance_of),
            limit=limit,
            header=header,
            skip_invalid=skip_invalid,
        )
        inputs, ignored = with_folders_listed(sources)
        read = [read_input(given, options) for given in inputs]
        if name and len(read) != 1:
            raise KgstarError(f"A name is for one source, and {len(read)} were given.")
        reports = []
        with self._storage.transaction() as changes:
            stored = Sources(self._storage, changes)
            removed = [gone for typed in remove for gone in stored.remove(typed)]
            for source, path, statements in read:
                content = fingerprint(statements)
                file = str(path.resolve()) if path and not name else None
                key = name or (f"{file} {options.filters}".rstrip() if file else f"{source.name}-{content[:8]}")
                notes: dict[str, Any] = {"format": source.format, **Treatment(statements).counts()}
                notes["quoted"] = source.quoted
                notes |= {"merged": source.merged, "skipped": source.skipped, "left_out": dict(+source.left_out)}
                status = stored.put(key, statements, content, notes | {"path": file, "filters": options.filters})
                reports.append({"source": source.name if file else key, "status": status, **notes})
                reports[-1]["faults"] = source.faults
            made = stored.make_graph(GRAPH, opaque, transparent, languages)
        return _summary(made or {}) | {"read": reports, "removed": removed, "ignored": ignored}

    def info(self, top: int = 10) -> dict[str, Any]:
        """The counts, the sources, the `top` predicates and keys, and which stages are current."""
        graph, stages = self._graph_stage(), self._storage.stages()
        statements, names = self._storage.load(graph, load_statements), self._storage.load(graph, load_names)
        predicates, keys = commonest(statements, names, top)
        return _summary(graph.notes) | {
            "sources": [{"source": name, **stage.notes} for name, stage in sources_in(stages).items()],
            "predicates": predicates,
            "keys": keys,
            "stages": {
                name: "current" if stage.made_from == graph.made_from else "stale"
                for name, stage in stages.items()
                if not name.startswith((SOURCE, PART))
            },
        }

    def statements(self, labels: bool = False) -> pd.DataFrame:
        """Everything that was given, a statement a row. Terms are in N-Triples syntax, or else shown by `labels`."""
        graph = self._graph_stage()
        names = self._storage.load(graph, load_names) if labels else None
        return frame_of(self._storage.load(graph, load_statements), names)


def _summary(notes: dict[str, Any]) -> dict[str, Any]:
    counts = {name: notes.get(name, 0) for name in _COUNTS}
    return counts | {"unlearnt": notes.get("unlearnt", {}), "opaque": notes.get("opaque", [])}


def _listed(given: Several, separator: str = "\0") -> list[str]:
    items = [given] if isinstance(given, str | os.PathLike) else given
    return [part.strip() for item in items for part in os.fspath(item).split(separator) if part.strip()]


def _one_of(what: str, given: str | None, choices: tuple[str, ...]) -> str | None:
    if given is not None and given not in choices:
        raise KgstarError(f"Unknown {what} {given!r}. Choose from {', '.join(choices)}.")
    return given


def _wikibase_ids(letter: str, given: Several) -> frozenset[str]:
    ids = {text: text.strip("<>").replace("/", ":").rpartition(":")[2].upper() for text in _listed(given, ",")}
    for text, found in ids.items():
        if not (found.startswith(letter) and found[1:].isdecimal()):
            raise KgstarError(f"{text!r} is not a Wikibase id such as {letter}31.")
    return frozenset(ids.values())
