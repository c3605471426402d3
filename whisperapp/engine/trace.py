"""Follow the records of a finished search back to its hypotheses."""

import numpy as np

from .sequence import Candidate

# A record's columns. ENDING is the score with which the row before ends here, and SCORE that with which this goes on.
TOKEN, PARENT, LOGPROB, ENDING, SCORE, LOOP_PERIOD = COLUMNS = range(6)


def trace(records: np.ndarray, top: np.ndarray | None, wanted: int) -> list[Candidate]:
    """The hypotheses in the order that they ended, or the live rows if the search was stopped before any did.

    records [steps, g, columns]; top [steps, g, 2, k] has the likeliest ids at each step and their scores.
    """
    if np.isnan(records[..., LOGPROB]).any():  # What ended before an overflow may have won only by it.
        return []
    steps = records.tolist()

    def candidate(length: int, row: int, score: float, loop_period: float = 0) -> Candidate:
        tokens, logprobs, likeliest = [], [], []
        for step in reversed(range(length)):
            record = steps[step][row]
            tokens.append(int(record[TOKEN]))
            logprobs.append(record[LOGPROB])
            row = int(record[PARENT])
            pairs = () if top is None else top[step, row].T.tolist()
            likeliest.append([(int(token), logprob) for token, logprob in pairs if logprob > -np.inf])
        return Candidate(tokens[::-1], logprobs[::-1], likeliest[::-1], float(score), int(loop_period))

    endings = records[..., ENDING]
    if ended := sorted(zip(*np.nonzero(endings > -np.inf), strict=True), key=lambda at: (at[0], -endings[at])):
        return [candidate(step, row, endings[step, row]) for step, row in ended[:wanted]]
    live = [(row, record) for row, record in enumerate(steps[-1]) if record[SCORE] > -np.inf]
    return [candidate(len(steps), row, record[SCORE], record[LOOP_PERIOD]) for row, record in live]
