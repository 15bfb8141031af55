"""Questions and replies as JSON Lines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import msgspec

from kgstar.completion.asking import Question, Reply

MOST_LINE = 1 << 20
MOST_ANSWERS_HELD = 400_000


class _Line(msgspec.Struct):
    s: str | None = None
    p: str | None = None
    o: str | None = None
    q: list[tuple[str, str | None]] | None = None


class _Answer(msgspec.Struct, gc=False):
    term: str
    confidence: float


class _Reply(msgspec.Struct, omit_defaults=True):
    answers: list[_Answer]
    error: str | None = None


def reply_lines(lines: Iterable[str], answer: Callable[[Sequence[Question]], list[Reply]], top: int) -> Iterator[str]:
    """One reply for each line that is not blank. A bad line gets an error, and the batch goes on."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    while chunk := [_read(*item) for item in islice(numbered, min(4096, 1 + MOST_ANSWERS_HELD // top))]:
        replies = iter(answer([item for item in chunk if isinstance(item, Question)]))
        for item in chunk:
            reply = next(replies) if isinstance(item, Question) else item
            answers = list(map(_Answer, reply.terms, reply.confidences, strict=True))
            yield msgspec.json.encode(_Reply(answers, reply.error)).decode()


def _read(number: int, line: str) -> Question | Reply:
    if len(line) > MOST_LINE:
        return Reply(error=f"Line {number} is longer than the limit of {MOST_LINE} characters.")
    try:
        read = msgspec.json.decode(line, type=_Line)
    except (ValueError, RecursionError) as error:
        return Reply(error=f"Line {number} is not a question: {error}")
    return Question(read.s, read.p, read.o, read.q or ())
