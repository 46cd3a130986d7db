"""The fidelity table: a real program's figures beside an engine's, and how near they must be."""

HEADER = ["Comparison", "Measure", "Real", "fio-ai", "Allowed"]


def show(value):
    return f"{value:,.0f}" if value == int(value) or value >= 1000 else f"{value:.4g}"


class Comparison:
    """Takes every row before it fails, so that the table is whole."""

    def __init__(self, title):
        self.title, self.rows, self.misses = title, [], []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        assert not self.misses, f"{self.title}: {'; '.join(self.misses)}"

    def add(self, measure, real, ours, allowed, met):
        self.rows.append([measure, show(real), show(ours), allowed + " MISSED" * (not met)])
        if not met:
            self.misses.append(f"{measure} is {show(ours)} against {show(real)}")

    def equal(self, measure, real, ours):
        self.add(measure, real, ours, "equal", ours == real)

    def near(self, measure, real, ours, *, percent):
        self.add(measure, real, ours, f"{percent}%", abs(ours - real) <= real * percent / 100)

    def within(self, measure, real, ours, *, points):
        self.add(measure, real, ours, f"{points} points", abs(ours - real) <= points)

    def differs(self, measure, real, ours):
        """Shown and not judged: a difference that docs/fidelity.md explains."""
        self.add(measure, real, ours, "differs", True)


def render(comparisons):
    lines = [HEADER, ["---"] * len(HEADER)]
    for comparison in comparisons:
        lines += [[comparison.title * (not n), *row] for n, row in enumerate(comparison.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
