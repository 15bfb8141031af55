"""Exact filtered ranks by an embedding alone."""

import numpy as np
import torch
from numpy.typing import NDArray

from kgstar.graph.facts import Ids
from kgstar.graph.questions import Answers, Questions
from kgstar.kernels.select import mean_ranks
from kgstar.training.ensemble import FAR, Ensemble, exclude, exclude_filed


def filtered_ranks(embedding: Ensemble, questions: Questions, true: Answers) -> NDArray[np.float64]:
    """Each answer's rank among all entities but the question's other true answers; infinite if it is ruled out."""

    def rank(chosen: Ids) -> torch.Tensor:
        batch = questions.take(chosen)
        squares, rows = embedding.squares(batch), np.arange(len(batch))
        own = squares[torch.from_numpy(rows), torch.from_numpy(batch.answers.astype(np.int64))]
        exclude_filed(squares, true.under(batch.identity))
        exclude(squares, rows, batch.answers)
        return mean_ranks(squares, own)[0].masked_fill(own >= FAR / 8, torch.inf)

    return (
        torch.cat([torch.empty(0, device=embedding.device), *embedding.in_batches(len(questions), rank)])
        .double()
        .cpu()
        .numpy()
    )
