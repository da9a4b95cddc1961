"""One neighbourhood as a CP-SAT model, with a Boolean for each visit and seat."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from ortools.sat.python import cp_model
from ortools.sat.python.cp_model import IntVar, LinearExpr

from ifcurrent_apps.clinic.planning.solver.board import Board, Changes, Seat, Visit
from ifcurrent_apps.clinic.planning.solver.comfort import Comfort

CUTS_BELOW = 1000  # seats; in larger models, cuts cost more time than they save

#: The seats that each visit may choose from, the one it has first.
Options = Mapping[Visit, Sequence[Seat | None]]


class Model:
    """Built from a board on which the visits are unseated. Solving never touches the board."""

    def __init__(self, board: Board, options: Options, comfort: Comfort) -> None:
        self.before = {visit: seats[0] for visit, seats in options.items()}
        self._model = cp_model.CpModel()
        self._solver = cp_model.CpSolver()
        self._choices: list[tuple[Visit, Seat | None]] = []
        self._users: defaultdict[tuple[int, int], list[IntVar]] = defaultdict(list)
        self._terms: list[IntVar] = []
        self._weights: list[float] = []
        for visit, seats in options.items():
            self._choose(board, visit, seats)
        for cell, users in self._users.items():
            if len(users) > (room := int(board.room[cell])) == 1:
                self._model.add_at_most_one(users)
            elif len(users) > room:
                self._model.add(LinearExpr.sum(users) <= room)
        if comfort:
            self._add_comfort(comfort)
        self._model.minimize(LinearExpr.weighted_sum(self._terms, self._weights))

    def solve(self, seconds: float, effort: float, seed: int) -> tuple[Changes, bool]:
        """The best changes found, and whether they are the best that these options allow."""
        parameters = self._solver.parameters
        parameters.max_time_in_seconds = seconds
        parameters.max_deterministic_time = effort
        parameters.random_seed = seed
        parameters.num_workers = 1
        parameters.catch_sigint_signal = False
        # The linear relaxation is nearly exact here, so get to it fast and lean on it.
        parameters.linearization_level = 2
        parameters.add_lp_constraints_lazily = False
        parameters.root_lp_iterations = 100_000
        parameters.exploit_best_solution = True
        parameters.cut_level = int(len(self._choices) < CUTS_BELOW)
        parameters.cp_model_presolve = False
        parameters.use_sat_inprocessing = False
        parameters.cp_model_probing_level = 0
        parameters.symmetry_level = 0
        status = self._solver.solve(self._model)
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return {}, False
        values = self._solver.response_proto.solution
        chosen = (choice for choice, value in zip(self._choices, values, strict=False) if value)
        changes = {visit: seat for visit, seat in chosen if seat != self.before[visit]}
        return changes, status == cp_model.OPTIMAL

    def stop(self) -> None:
        self._solver.stop_search()

    def _choose(self, board: Board, visit: Visit, seats: Sequence[Seat | None]) -> None:
        taken = [self._model.new_bool_var("") for _ in seats]
        self._model.add_exactly_one(taken)
        for seat, variable in zip(seats, taken, strict=True):
            self._model.add_hint(variable, variable is taken[0])
            self._choices.append((visit, seat))
            self._pay(variable, board.cost(visit, seat))
            for cell in visit.cells(seat) if seat else ():
                self._users[cell].append(variable)

    def _pay(self, variable: IntVar, weight: float) -> None:
        self._terms.append(variable)
        self._weights.append(weight)

    def _add_comfort(self, comfort: Comfort) -> None:
        session = comfort.board.timeline.session
        touched = {(row, int(session[cell])) for row, cell in self._users if row in comfort.idle}
        for row, number in sorted(touched):
            self._add_idle(comfort, row, np.flatnonzero(session == number).tolist())
        work: defaultdict[int, list[IntVar]] = defaultdict(list)
        for (row, _), users in self._users.items():
            work[row] += users
        for row in sorted(work.keys() & comfort.shares.keys()):
            spare = comfort.shares[row] - comfort.load(row)
            over = self._model.new_int_var(0, len(work[row]) + abs(spare), "")
            self._model.add(over >= LinearExpr.sum(work[row]) - spare)
            self._pay(over, comfort.overload)

    def _add_idle(self, comfort: Comfort, row: int, cells: list[int]) -> None:
        """A cell is idle if work has begun, goes on later, and none is in it."""
        model, busy = self._model, comfort.busy(row)
        begun, goes_on = ([model.new_bool_var("") for _ in cells] for _ in range(2))
        for earlier, later in (*pairwise(begun), *pairwise(reversed(goes_on))):
            model.add_implication(earlier, later)
        for cell, before, after in zip(cells, begun, goes_on, strict=True):
            users = self._users.get((row, cell), [])
            if busy[cell]:
                model.add_bool_and(before, after)
            elif (capacity := int(comfort.calendar[row, cell])) > 0:
                idle, used = model.new_bool_var(""), LinearExpr.sum(users)
                model.add(used <= capacity * before)
                model.add(used <= capacity * after)
                model.add(idle >= before + after - 1 - used)
                self._pay(idle, comfort.idle[row])
