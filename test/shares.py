"""Chooses what the default run takes of a product of cases. `--exhaustive` takes all of it.

Compiling takes most of the tests' time, so the default run does not try every case on every
pipeline. It tries each case somewhere, and each pipeline on something. Another `--seed` makes
other choices.
"""

import random
from collections import Counter
from dataclasses import dataclass


def choose_covering(combinations, key, count=None):
    """The positions of a few `combinations`, in which each argument takes each of its values.

    Of the 12 combinations of 3 types and 4 pipelines, that needs 4. With `count`, it gives that
    many instead, spread as evenly over the values. The first is always among them, since lists
    start with their commonest case. A combination maps arguments to values; `key` seeds the choice.
    """
    # By identity, since a value may be an array or a list.
    values = [{(name, id(value)) for name, value in each.items()} for each in combinations]
    left = random.Random(key).sample(range(len(values)), len(values))
    uncovered, uses, chosen = set().union(*values), Counter(), set()

    def rate(position):
        return len(values[position] & uncovered), -sum(uses[each] for each in values[position])

    while left and (uncovered if count is None else len(chosen) < count):
        best = max(left, key=rate) if chosen else 0
        left.remove(best)
        chosen.add(best)
        uses.update(values[best])
        uncovered -= values[best]
    return chosen


@dataclass(frozen=True)
class Share:
    """The part of a list of cases that falls to one of the `count` variants of a test function.

    The variants, such as one for each pipeline, shuffle the list alike and deal it out in turn.
    """

    position: int
    count: int
    key: str

    def __call__(self, cases, one_in=None):
        """Each case goes to one variant. With `one_in`, each variant gets one case in that many.

        The cases stay in order, and no share is empty.
        """
        cases = list(cases)
        step = min(one_in or self.count, len(cases))
        deck = random.Random(self.key).sample(range(len(cases)), len(cases))
        return [cases[n] for n in sorted(deck[self.position % step :: step])]
