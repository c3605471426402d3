"""Tell a chain's true runs from those that any two long patterns share somewhere."""

from dataclasses import replace

import numpy as np

from ..timeline import IN_SYNC, LONGEST_LEAD
from .chain import CUT, Chain

FIRM = 4.0  # Log odds that count as firm evidence.


def without_chance(chain: Chain) -> Chain:
    """Drop the runs that chance explains. In a file that is partly in sync, only a firm run may move cues."""
    while len(chain.runs) > 1:
        gains = run_odds(chain) - FIRM * (stays(chain).any() & ~stays(chain))
        if gains.min() > 0:
            break
        runs, index = list(chain.runs), int(gains.argmin())
        odds = chain.odds - runs.pop(index)[:, 2].sum() + CUT
        if 0 < index < len(runs) and _jumps(replace(chain, runs=runs))[index - 1] < 1.5 * IN_SYNC:
            runs[index - 1 : index + 1] = [np.concatenate(runs[index - 1 : index + 1])]  # It only interrupted them.
        chain = replace(chain, runs=runs, odds=odds)
    return replace(chain, odds=chain.odds - (_lengths(chain) + FIRM / 2).sum())


def stays(chain: Chain) -> np.ndarray:
    """Which runs leave their cues where they are."""
    return np.array([chain.pace == 1 and abs(run[0, 1] - run[0, 0]) < LONGEST_LEAD for run in chain.runs])


def run_odds(chain: Chain) -> np.ndarray:
    """Log odds for each of several runs that it is no chance match."""
    costs = _lengths(chain)
    return [run[:, 2].sum() - CUT for run in chain.runs] - np.minimum([*costs, np.inf], [np.inf, *costs])


def _lengths(chain: Chain) -> np.ndarray:
    """Log odds against each cut's length: a long one had more places to choose from."""
    return 1.2 * np.log1p(_jumps(chain) / 5)


def _jumps(chain: Chain) -> np.ndarray:
    return np.abs(np.diff([run[0, 1] - chain.pace * run[0, 0] for run in chain.runs]))
