"""The Numba twin of `DenseAdam`: the same updates, at the cost of the rows that a step uses.

An unused row keeps moving on its momentum and shrinking by weight decay. Both have a closed form, so the row is
brought up to date only when it is next read.
"""

import numpy as np
import torch
from torch import Tensor

from kgstar.kernels.adam import BETAS, EPSILON, VALUES, Weights
from kgstar.kernels.compiled import ONE, Array, array_of, f32, inner, prange, serial, threaded

BETA1, BETA2 = BETAS
FADING = BETA1 / BETA2**0.5  # what an idle step does to momentum / sqrt(variance)
LOG_KEPT, STRIDE, DRIFT, ROOT = range(4)  # columns of a table's plan, which has a row for each step


class LazyAdam:
    def __init__(self, tables: dict[str, Weights], schedule: Tensor) -> None:
        self._paces = {name: (table.rate, table.decay) for name, table in tables.items()}
        self._states: dict[str, State] = {
            name: (
                table.values.numpy(),
                np.zeros(table.values.shape, f32),
                np.zeros(table.values.shape, f32),
                np.zeros(len(table.values), np.int64),
                np.empty(0),
            )
            for name, table in tables.items()
        }
        self.resume(0, schedule)
        self._lent: list[tuple[str, tuple[Array, Array, Array], Tensor]] = []

    def rows(self, name: str, ids: Tensor | None) -> Tensor:
        values = self._states[name][0]
        wanted = np.arange(len(values)) if ids is None else array_of(ids)
        groups = _grouped(wanted, np.argsort(wanted))
        rows = torch.empty(len(wanted), values.shape[1])
        _read(self._states[name], self._step, groups, rows.numpy())
        self._lent.append((name, groups, rows.requires_grad_()))
        return rows

    def step(self) -> None:
        self._step += 1
        for name, groups, rows in self._lent:
            if rows.grad is not None:
                _update(self._states[name], self._step, groups, array_of(rows.grad))
        self._lent.clear()

    def state(self) -> dict[str, dict[str, Tensor]]:
        fields = (VALUES, "momentum", "variance", "last")
        return {
            name: dict(zip(fields, map(torch.from_numpy, state), strict=False)) for name, state in self._states.items()
        }

    def resume(self, step: int, schedule: Tensor) -> None:
        self._step = step
        for name, (rate, decay) in self._paces.items():
            self._states[name] = (*self._states[name][:4], _plan(rate * schedule.double().numpy(), decay))

    def finish(self) -> dict[str, Tensor]:
        states, self._states = self._states, {}
        for state in states.values():
            _catch_up_all(state, self._step)
        return {name: torch.from_numpy(state[0]) for name, state in states.items()}


type State = tuple[Array, Array, Array, Array, Array]  # values, momentum, variance, each row's last step, plan


@serial
def _plan(rates: Array, decay: float) -> Array:
    plan = np.zeros((len(rates) + 1, 4))
    for t in range(1, len(plan)):
        plan[t, LOG_KEPT] = plan[t - 1, LOG_KEPT] + np.log1p(-rates[t - 1] * decay)
        plan[t, ROOT] = np.sqrt(1 - BETA2**t)
        plan[t, STRIDE] = rates[t - 1] * plan[t, ROOT] / (1 - BETA1**t)
    for t in range(len(rates), 0, -1):  # how far all later steps would carry a row, before their decay
        plan[t - 1, DRIFT] = FADING * (plan[t, STRIDE] + plan[t, DRIFT]) / (1 - rates[t - 1] * decay)
    return plan


@serial
def _grouped(ids: Array, order: Array) -> tuple[Array, Array, Array]:
    """The distinct ids, and for each the range of `order` that holds its places."""
    distinct, starts, count = np.empty_like(ids), np.empty(len(ids) + 1, np.int64), 0
    for place in range(len(ids)):
        if place == 0 or ids[order[place]] != distinct[count - 1]:
            distinct[count], starts[count] = ids[order[place]], place
            count += 1
    starts[count] = len(ids)
    return distinct[:count], starts, order


@inner
def _catch_up(state: State, row: int, step: int) -> None:
    last, plan = state[3][row], state[4]
    if last == step:
        return
    values, momentum, variance, idle = state[0][row], state[1][row], state[2][row], step - last
    kept = np.exp(plan[step, LOG_KEPT] - plan[last, LOG_KEPT])
    drift, shrink = f32(kept * plan[last, DRIFT] - FADING**idle * plan[step, DRIFT]), f32(kept)
    # Subnormal numbers are slow, so what has all but faded is set to zero.
    slowed, calmed = f32(BETA1**idle if idle < 300 else 0), f32(BETA2 ** min(idle, 20_000))
    for i in range(len(values)):
        values[i] = shrink * values[i] - drift * momentum[i] / (np.sqrt(variance[i]) + f32(EPSILON))
        momentum[i] *= slowed
        variance[i] *= calmed
    state[3][row] = step


@serial
def _catch_up_all(state: State, step: int) -> None:
    for row in range(len(state[0])):
        _catch_up(state, row, step)


@threaded
def _read(state: State, step: int, groups: tuple[Array, Array, Array], rows: Array) -> None:
    distinct, starts, order = groups
    for group in prange(len(distinct)):
        _catch_up(state, distinct[group], step)
        values = state[0][distinct[group]]
        for place in range(starts[group], starts[group + 1]):
            copy = rows[order[place]]
            for i in range(len(values)):
                copy[i] = values[i]


@threaded
def _update(state: State, step: int, groups: tuple[Array, Array, Array], gradients: Array) -> None:
    distinct, starts, order = groups
    plan = state[4]
    shrink = f32(np.exp(plan[step, LOG_KEPT] - plan[step - 1, LOG_KEPT]))
    stride, epsilon = f32(plan[step, STRIDE]), f32(EPSILON * plan[step, ROOT])
    for group in prange(len(distinct)):
        row, total = distinct[group], gradients[order[starts[group]]]
        for place in range(starts[group] + 1, starts[group + 1]):
            more = gradients[order[place]]
            for i in range(len(total)):
                total[i] += more[i]
        _move(state[0][row], state[1][row], state[2][row], total, shrink, stride, epsilon)
        state[3][row] = step


@inner
def _move(
    values: Array,
    momentum: Array,
    variance: Array,
    gradient: Array,
    shrink: np.float32,
    stride: np.float32,
    epsilon: np.float32,
) -> None:
    for i in range(len(values)):
        m = f32(BETA1) * momentum[i] + (ONE - f32(BETA1)) * gradient[i]
        v = f32(BETA2) * variance[i] + f32(1 - BETA2) * gradient[i] * gradient[i]
        momentum[i], variance[i] = m if abs(m) > f32(1e-20) else f32(0), v if v > f32(1e-30) else f32(0)
        values[i] = shrink * values[i] - stride * m / (np.sqrt(v) + epsilon)
