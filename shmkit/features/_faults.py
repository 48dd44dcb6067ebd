"""Find sensor faults: readings that repeat, and glitches in training histories."""

from collections.abc import Sequence

import numpy as np

# A glitch starts with a jump this many times the largest in three specimens of four.
_WILD = 5.0
# A specimen with this many times the repeats of any other had a stuck sensor itself.
_FAR_LONGER = 20


def medians_of_three(values: np.ndarray) -> np.ndarray:
    """The median of every three successive rows, so two rows fewer."""
    before, now, after = values[:-2], values[1:-1], values[2:]
    return np.clip(now, np.minimum(before, after), np.maximum(before, after))


def without_spikes(values: np.ndarray) -> np.ndarray:
    """The median of each row and its two neighbours, mirrored at the ends."""
    mirrored = np.concatenate([values[1:2], values, values[-2:-1]])
    return medians_of_three(mirrored) if len(values) > 1 else values


def count_repeats(values: np.ndarray) -> np.ndarray:
    """For each row and column, how many rows just before it hold the very same value."""
    rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    changed = np.diff(values, axis=0, prepend=values[:1]) != 0
    return rows - np.maximum.accumulate(rows * changed)


def usual_repeats(histories: Sequence[np.ndarray]) -> np.ndarray:
    """Each column's most repeats, but for a specimen that repeats far longer than any other."""
    longest = np.sort([count_repeats(h).max(axis=0, initial=0) for h in histories], axis=0)
    runner_up = longest[-2 if len(longest) > 2 else -1]
    return np.where(longest[-1] > _FAR_LONGER * (runner_up + 1), runner_up, longest[-1])


def is_stuck(repeats: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Whether the repeats are too many to come from coarse readings of a slow specimen."""
    return repeats > 2 + 2 * usual


def sound_rows(histories: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each training history, the rows outside glitches. It looks ahead, so only fit may use it.

    A glitch starts with a jump far beyond those of most specimens, and then either jumps back or
    holds one value to the end. Any other jump may be damage. A history may lose all its rows.
    """
    tables = [np.asarray(values, float).reshape(len(values), -1) for values in histories]
    calm = [without_spikes(table) for table in tables]
    start = np.median([table[0] for table in calm], axis=0)
    steps = [np.abs(np.diff(table, axis=0)).max(axis=0, initial=0) for table in calm]
    offsets = [np.abs(table[0] - start) for table in calm]
    # Among many columns, some jump far by chance.
    factor = _WILD * np.sqrt(len(start))
    step, offset = factor * np.quantile([steps, offsets], 0.75, axis=1, method="lower")
    sound = []
    for table in tables:
        jumps = np.diff(table, axis=0, prepend=start[None])
        wild = (np.abs(jumps) > step) & (step > 0)
        wild[0] &= np.abs(jumps[0]) > step + offset
        kept = np.ones(len(table), bool)
        for column in np.flatnonzero(wild.any(axis=0)):
            kept &= ~_glitches(jumps[:, column], np.flatnonzero(wild[:, column]))
        sound.append(kept)
    return sound


def require_sound_failure(sound: Sequence[np.ndarray], failed: np.ndarray) -> None:
    """Refuse to learn how specimens fail from glitches alone."""
    if not any(sound[i].any() for i in np.flatnonzero(failed).tolist()):
        raise ValueError(
            f"Sample {np.argmax(failed)}, like every specimen that failed, has a column that holds "
            "one value throughout, far from those of the other specimens."
        )


def _glitches(jumps: np.ndarray, wild_rows: np.ndarray) -> np.ndarray:
    glitch = np.zeros(len(jumps), bool)
    first, away = 0, 0.0
    for row in wild_rows:
        if not away:
            first, away = row, jumps[row]
        elif abs(away + jumps[row]) < abs(away) / 2:
            glitch[first:row], away = True, 0.0
        else:
            away += jumps[row]
    if away and first < len(jumps) - 1 and not jumps[first + 1 :].any():
        glitch[first:] = True
    return glitch
