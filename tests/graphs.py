"""A graph just large enough to rehearse on, and quick settings for it."""

HEAD = "@prefix : <http://example.org/> .\n"
QUICK = ("--epochs", "12", "--dimension", "16", "--parts", "2")


def staff(first, last):
    """Each person works in a town and lives there, but for every tenth the graph does not say so."""
    lines = [f":p{n} :worksIn :town{n % 9} {{| :as :role{n % 9 // 3} |}} ." for n in range(first, last)]
    lines += [f":p{n} :livesIn :town{n % 9} ." for n in range(first, last) if n % 10]
    return HEAD + "\n".join(lines) + "\n"
