"""The sources of a workspace, and the graph stage that is made from them."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kgstar.errors import KgstarError
from kgstar.graph import files
from kgstar.graph.encoding import encode_treated
from kgstar.graph.merging import fingerprint, merge
from kgstar.graph.names import Names
from kgstar.graph.statements import Statements
from kgstar.graph.treatment import Treatment
from kgstar.storage import Stage, Storage, Transaction

SOURCE = "source:"


def sources_in(stages: dict[str, Stage]) -> dict[str, Stage]:
    return {name.removeprefix(SOURCE): stage for name, stage in stages.items() if name.startswith(SOURCE)}


class Sources:
    """Changes to the sources within one transaction."""

    def __init__(self, storage: Storage, changes: Transaction) -> None:
        self._storage = storage
        self._stages = changes.stages
        self._changes = changes
        self._loaded: dict[str, Statements] = {}
        self._written: set[str] = set()

    def put(self, name: str, statements: Statements, content: str, notes: dict[str, Any]) -> str:
        """Store a source, in place of its earlier self. Returns "added", "replaced" or "unchanged"."""
        if notes["path"]:
            notes = notes | {"relative_path": self._relative(notes["path"])}
        if notes["path"] and SOURCE + name not in self._stages and (earlier := self._before_move(content, notes)):
            renamed = {SOURCE + name if key == SOURCE + earlier else key: stage for key, stage in self._stages.items()}
            self._stages.clear()
            self._stages.update(renamed)
        old = self._stages.get(SOURCE + name)
        if old and old.notes["statements"] and not len(statements):  # as a failed export or download leaves it
            raise KgstarError(f"{name} now holds no statements. To drop its earlier ones, use --remove.")
        self._loaded[name] = statements
        if old and (old.made_from, old.notes) == (content, notes) and not self._storage.damaged_file(old):
            return "unchanged"
        files.save_statements(statements, self._changes.add(SOURCE + name, content, notes))
        self._written.add(name)
        return "added" if not old else "unchanged" if old.made_from == content else "replaced"

    def _relative(self, path: str) -> str:
        try:
            return Path(os.path.relpath(path, self._storage.root.resolve())).as_posix()
        except ValueError:  # on another drive
            return path

    def _before_move(self, content: str, notes: dict[str, Any]) -> str | None:
        """The source whose file is gone, and is this one: by its content, or by its place beside the workspace."""
        for earlier, stage in sources_in(self._stages).items():
            alike = stage.made_from == content or stage.notes.get("relative_path") == notes["relative_path"]
            path = stage.notes["path"]
            if alike and path and stage.notes["filters"] == notes["filters"] and not Path(path).exists():
                return earlier
        return None

    def remove(self, typed: str) -> list[str]:
        """Remove the source of this name, or all that were read from this file or folder. Returns their names."""
        sources = sources_in(self._stages)
        path = Path(typed).resolve()
        within = [name for name, stage in sources.items() if Path(stage.notes["path"] or "").is_relative_to(path)]
        found = [typed] if typed in sources else within
        if not found:
            found = [name for name, stage in sources.items() if Path(stage.notes["path"] or name).name == typed]
            if len(found) != 1:
                listed = ", ".join(found or sources) or "none"
                raise KgstarError(f"{typed!r} does not name one source. The workspace has: {listed}")
        for name in found:
            del self._stages[SOURCE + name]
        return found

    def make_graph(
        self, stage_name: str, opaque: Sequence[str], transparent: Sequence[str], languages: Sequence[str]
    ) -> dict[str, Any] | None:
        """Bring the graph stage up to date, and return its notes. Without sources there is no graph."""
        sources, old = sources_in(self._stages), self._stages.get(stage_name)
        if not sources:
            self._stages.pop(stage_name, None)
            return None
        keys = set(old.notes["opaque"] if old else ())
        languages = list(languages or (old.notes["languages"] if old else ["en"]))
        statements = merge([self._statements(name, stage) for name, stage in sources.items()])
        only = next(iter(sources.values())) if len(sources) == 1 else None
        names = Names(statements, languages)
        keys |= {names.resolve(key, key=True) for key in opaque}
        keys -= {key if key in keys else names.resolve(key, key=True) for key in transparent}
        settings = {"opaque": sorted(keys), "languages": languages, "prefixes": statements.prefixes}
        content = only.made_from if only else fingerprint(statements)
        made_from = hashlib.sha256(" ".join([content, *sorted(keys)]).encode()).hexdigest()
        if (
            old
            and old.made_from == made_from
            and settings.items() <= old.notes.items()
            and not self._storage.damaged_file(old)
        ):
            return old.notes
        treatment = Treatment(statements)
        encoding = encode_treated(treatment, keys)
        notes = treatment.counts() | settings
        notes |= {"learnt": len(encoding.facts), "entities": len(encoding.entities)}
        notes |= {"relations": len(encoding.relations), "unlearnt": encoding.unlearnt}
        folder = self._changes.add(stage_name, made_from, notes)
        if only and sources.keys() <= self._written:
            shutil.copytree(self._storage.folder(only), folder, dirs_exist_ok=True)
        else:
            files.save_statements(statements, folder)
        files.save_encoding(encoding, folder)
        files.save_languages(languages, folder)
        return notes

    def _statements(self, name: str, stage: Stage) -> Statements:
        return self._loaded[name] if name in self._loaded else self._storage.load(stage, files.load_statements)
