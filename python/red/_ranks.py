"""`allmerge`: the states of several processes, merged in the tree of `merge`."""

import bisect
import contextlib
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from red._arrays import is_instance
from red._state import State, check_states, describe, merge_two, require_alike, with_importer_of


class _Group(Protocol):
    """The methods of an mpi4py communicator that send Python's objects."""

    @property
    def rank(self) -> int: ...
    def allgather(self, own: Any, /) -> list[Any]: ...
    def bcast(self, own: Any, root: int, /) -> Any: ...
    def send(self, own: Any, dest: int, /) -> None: ...
    def recv(self, *, source: int) -> Any: ...


class _TorchGroup:
    def __init__(self, group: Any) -> None:
        self._torch, self._group = sys.modules["torch.distributed"], group
        self._members = self._torch.get_process_group_ranks(group)
        self.rank: int = self._torch.get_rank(group)

    def allgather(self, own: Any) -> list[Any]:
        found = [None] * len(self._members)
        self._torch.all_gather_object(found, own, group=self._group)
        return found

    def bcast(self, own: Any, root: int) -> Any:
        found = [own]
        self._torch.broadcast_object_list(found, self._members[root], group=self._group)
        return found[0]

    def send(self, own: Any, dest: int) -> None:
        self._torch.send_object_list([own], self._members[dest], group=self._group)

    def recv(self, *, source: int) -> Any:
        found = [None]
        self._torch.recv_object_list(found, self._members[source], group=self._group)
        return found[0]


@contextlib.contextmanager
def _open(group: Any) -> Iterator[_Group]:
    if is_instance(group, "mpi4py.MPI", "Intracomm"):
        # On a copy, our messages cannot be taken for the caller's.
        copy = group.Dup()
        try:
            yield copy
        finally:
            copy.Free()
    elif is_instance(group, "torch.distributed", "ProcessGroup"):
        yield _TorchGroup(group)
    else:
        raise TypeError(
            "expected an mpi4py intracommunicator or a torch.distributed group with this process "
            f"in it, found {type(group).__name__}"
        )


def _list_states(given: Any) -> tuple[list[State], dict[str, Any]]:
    """This rank's states, and what it tells the others of them, in values any version reads."""
    try:
        several = () if given is None else given if isinstance(given, Iterable) else [given]
        states = list(check_states(several))
    # Any error, even one of the caller's generator, is sent as text. Otherwise the other ranks
    # would wait for this one for ever.
    except Exception as error:
        return [], {"error": f"{type(error).__name__}: {error}"}
    return states, {
        "description": describe(states[0]) if states else None,
        "leaves": sum(state.count > 0 for state in states),
    }


def _check_headers(headers: list[dict[str, Any]]) -> int:
    """Gives the first rank that has a state. If the ranks disagree, each raises the same error."""
    for rank, header in enumerate(headers):
        if "error" in header:
            raise ValueError(f"expected states on rank {rank}, found {header['error']}")
    ranks = [rank for rank, header in enumerate(headers) if header["description"]]
    if not ranks:
        raise ValueError("expected a state on at least one rank, found none")
    for rank in ranks:
        places = f" as on rank {ranks[0]}", f" on rank {rank}"
        require_alike(headers[ranks[0]]["description"], headers[rank]["description"], places)
    return ranks[0]


def _try_merge(first: State | str, second: State | str, rank: int) -> State | str:
    """A failure goes up the tree as text, so that every rank learns of it."""
    if isinstance(first, str) or isinstance(second, str):
        return first if isinstance(first, str) else second
    try:
        return merge_two(first, second)
    except Exception as error:
        return f"rank {rank} could not merge: {type(error).__name__}: {error}"


def _merge_in_rounds(group: _Group, leaves: list[State], starts: list[int]) -> State | str:
    """Merges the states of all ranks pairwise, and gives every rank the result.

    The states are the leaves of one tree, and rank r has those from `starts[r]` on. The merge of a
    subtree is kept on the rank that has its first leaf.
    """

    def find_rank(leaf: int) -> int:
        return bisect.bisect_right(starts, leaf) - 1

    rank, total, width = group.rank, starts[-1], 1
    subtrees: dict[int, State | str] = dict(enumerate(leaves, starts[rank]))
    while width < total:
        pairs = {first - first % (2 * width) for first in subtrees}
        moves = [
            (find_rank(first + width), find_rank(first), first + width)
            for first in pairs
            if first + width < total
        ]
        # All ranks go in one order, so none waits for ever. With the even ranks sending first,
        # they do not wait in a long line either.
        for sender, receiver, second in sorted(moves, key=lambda move: (move[0] % 2, move)):
            if receiver != rank:
                group.send(subtrees.pop(second), receiver)
                continue
            other = subtrees.pop(second) if sender == rank else group.recv(source=sender)
            subtrees[second - width] = _try_merge(subtrees[second - width], other, rank)
        width *= 2
    root: State | str = group.bcast(subtrees.get(0), find_rank(0))
    return root


def allmerge(state: State | Iterable[State] | None, group: Any) -> State:
    """Merges the states of all ranks of `group` in rank order, and gives each rank the result.

    The bits are those of `merge` on all of the states.

    Args:
        state: This rank's state, several in order, or None.
        group: An mpi4py communicator or a torch.distributed group.

    Example:
        >>> import torch.distributed as dist
        >>> dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        >>> red.allmerge(red.partial("sum", [1, 2]), dist.group.WORLD).result()
        np.int64(3)
        >>> dist.destroy_process_group()
    """
    with _open(group) as ranks:
        states, header = _list_states(state)
        headers = ranks.allgather(header)
        first = _check_headers(headers)
        starts = list(itertools.accumulate((each["leaves"] for each in headers), initial=0))
        if starts[-1]:
            merged = _merge_in_rounds(ranks, [each for each in states if each.count], starts)
        else:
            merged = ranks.bcast(states[0] if states else None, first)
    if isinstance(merged, str):
        raise RuntimeError(merged)
    return with_importer_of(states[0], merged) if states else merged
