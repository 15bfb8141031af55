"""Writing the graph and its proposals to files."""

import os
from pathlib import Path

from kgstar.api.base import PROPOSALS, WorkspaceBase
from kgstar.errors import KgstarError
from kgstar.storage import replacing
from kgstar.writers import check_output


class Writing(WorkspaceBase):
    def export(
        self,
        path: str | os.PathLike[str],
        *,
        include: str = "proposals",
        format: str | None = None,
        min_confidence: float = 0.0,
    ) -> None:
        """Write the proposals as quoted triples."""
        from kgstar.completion.proposals import load_proposals

        check_output(path, format)
        if (stage := self._current(PROPOSALS)) is None:
            raise KgstarError("There are no proposals for this graph. Run `kgstar complete`.")
        with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
            file.write("@prefix kgs: <urn:kgstar:> .\n\n")
            for row in self._storage.load(stage, load_proposals).to_pylist():
                if row["confidence"] < min_confidence:
                    continue
                claim = "<< {subject} {predicate} {object} >>"
                line = claim + ' kgs:confidence {confidence:.4f} ; kgs:model "{model}" .\n'
                if row["key"]:
                    line = "<< " + claim + " {key} {value} >> kgs:qualifierConfidence {confidence:.4f} .\n"
                file.write(line.format(**row))
