"""Each architecture's default settings."""

from dataclasses import dataclass, field

TABLE_2 = {
    "adv": 1.0,
    "cls": 1.0,
    "cycle": 10.0,
    "rec": 5.0,
    "id": 5.0,
    "freq": 15.0,
    "svd": 10.0,
    "div": 1.0,
    "gp": 10.0,
}


@dataclass(frozen=True)
class Preset:
    weights: dict[str, float]  # the terms that the architecture has
    schedule: str | None = None
    width: int = 64
    learning_rate: float = 2e-4
    betas: tuple[float, float] = (0.5, 0.999)
    batch_size: dict[str, int] = field(default_factory=lambda: {"cpu": 16, "cuda": 64})
    judging_period: int = 1
    least_steps: int = 1  # in an epoch
    steps: tuple[int, int] | None = None  # in all: a base, and so many more for each state to learn
    training_rows: int | None = None  # at most, of each state
    held_rows: int = 4096

    def epochs(self, n_lessons: int, steps_per_epoch: int) -> int:
        if self.steps is None:
            return 50
        return -(-(self.steps[0] + self.steps[1] * n_lessons) // steps_per_epoch)


PAPER = Preset({**TABLE_2, "shape": 0.0}, "threshold", batch_size={"cpu": 4, "cuda": 32})
VANILLA = Preset({name: TABLE_2[name] for name in ("adv", "cls", "cycle", "rec", "id", "div")})
FAST = Preset(
    {**TABLE_2, "cycle": 1.0, "rec": 1.0, "id": 1.0, "shape": 150.0},
    width=8,
    learning_rate=1e-2,
    betas=(0.8, 0.99),
    batch_size={"cpu": 32, "cuda": 128},
    judging_period=4,
    least_steps=25,
    steps=(150, 25),
    training_rows=2**16,
    held_rows=2**14,
)
