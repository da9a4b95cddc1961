"""Neighbourhood search: CP-SAT re-seats a few dozen visits at a time, and gains are kept."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from math import ceil
from random import Random
from typing import NamedTuple

from ifcurrent_apps.clinic.planning.solver.board import Board, Changes, Visit
from ifcurrent_apps.clinic.planning.solver.comfort import Comfort
from ifcurrent_apps.clinic.planning.solver.model import Model
from ifcurrent_apps.clinic.planning.solver.neighbourhoods import Neighbourhoods, Shape
from ifcurrent_apps.clinic.planning.solver.prices import Prices

THREADS = 2
PATIENCE = 60  # neighbourhoods in a row without a gain
PROVABLE = 150  # visits that are still worth offering all together


class _Trial(NamedTuple):
    model: Model
    shape: Shape
    whole: bool  # it holds every plan that could beat the one it started from


class Search:
    def __init__(self, board: Board, comfort: Comfort, prices: Prices, seed: int) -> None:
        self.board, self.comfort, self.prices = board, comfort, prices
        self.cost = self._cost()
        self._floor = prices.bound()
        self.bound = max(ceil(self._floor - 0.01), 0)
        self._random = Random(seed)
        self._near = Neighbourhoods(board, prices, self._random)

    def run(self, seconds_left: Callable[[], float]) -> Iterator[None]:
        """Improve the board, yielding after each gain, until proven best, stuck or out of time."""
        running: dict[Future[tuple[Changes, bool]], _Trial] = {}
        fruitless = 0
        with ThreadPoolExecutor(THREADS, "planner") as pool:
            while (left := seconds_left()) > 0 and fruitless < PATIENCE and self.cost > self.bound:
                if len(running) < THREADS:
                    trial = self._trial()
                    limits = left, trial.shape.effort, self._random.getrandbits(30)
                    running[pool.submit(trial.model.solve, *limits)] = trial
                pause = 0 if len(running) < THREADS else 0.05
                for future in wait(running, pause, FIRST_COMPLETED).done:
                    fruitless += 1
                    if self._conclude(running.pop(future), *future.result()):
                        fruitless = 0
                        yield
            for trial in running.values():
                trial.model.stop()
        for future, trial in running.items():
            self._conclude(trial, *future.result())

    def _trial(self) -> _Trial:
        board, near, random = self.board, self._near, self._random
        shape, gap = near.shape(), self.cost - self._floor
        # Someone in cells that nobody wants can only move at a loss of `least` or more.
        needed = list(board.seats if gap >= board.least else self.prices.rents())
        if everyone := len(needed) <= PROVABLE and random.random() < 0.3:
            visits = needed
        else:
            visits = list(shape.pick(self._seed(), int(shape.seats)))
        before = board.change(dict.fromkeys(visits))
        options, whole = near.options(before, int(shape.seats), gap)
        model = Model(board, options, self.comfort)
        board.change(before)
        return _Trial(model, shape, everyone and whole)

    def _seed(self) -> Visit:
        if not self.board.away or (self.comfort and self._random.random() < 0.5):
            return self._random.choice(list(self.board.seats))
        return self._near.seed()

    def _conclude(self, trial: _Trial, changes: Changes, finished: bool) -> bool:
        before = self.cost
        if not (trial.whole and finished):
            self._adopt(changes)
        elif self._adopt({**trial.model.before, **changes}):
            self.bound = self.cost
        trial.shape.learn(finished=finished, improved=self.cost < before)
        return self.cost < before

    def _adopt(self, changes: Changes) -> bool:
        """Make the changes if they cost no more and still fit: others were made meanwhile."""
        board = self.board
        undo = board.change(dict.fromkeys(changes))
        for visit, seat in changes.items():
            if seat is not None and not board.allows(visit, seat):
                break
            board.move(visit, seat)
        else:
            if (cost := self._cost()) <= self.cost:
                self.cost = cost
                return True
        board.change(undo)
        return False

    def _cost(self) -> int:
        return sum(self.board.away.values()) + round(self.comfort.cost())
