"""What each cell of each row is worth, by Lagrangian relaxation.

Let every visit take its cheapest seat, ignoring the others but paying for the cells that it uses,
and raise the price of the cells that too many want. Once prices settle, a good plan consists
almost wholly of seats that are close to the cheapest at those prices. That tells the search which
few of the millions of seats to try, and any prices at all give a lower bound on the cost.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifcurrent_apps.clinic.planning.solver.board import Board, Costs, Visit, lowest

ROUNDS = 14  # each picks new seats to bid for, then takes STEPS steps
STEPS = 50
BIDS = 40  # seats that one visit bids for in a round
BIDDERS = 1200
STEP, MOMENTUM = 0.2, 0.87  # longer steps, or a hotter start, make prices diverge
HOT, COLD = 0.04, 5.0  # the first temperature as a share of a move's cost, and the last

Indices = NDArray[np.intp]


class Bids(NamedTuple):
    """Seats as a table with one row for each bidder, and the cells of each as a sparse matrix."""

    costs: Costs
    seat: Indices  # into `costs.ravel()`
    cell: Indices  # into `board.room.ravel()`


class Prices:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.cells = np.zeros(board.room.shape, np.float32)
        #: Those who must move or whose place is worth more than their moving, dearest first.
        self.bidders = list(board.away)
        self._floors: dict[Visit, float] = {}

    def of_seats(self, visit: Visit, room: NDArray[np.int16]) -> Costs:
        """The cost of each seat that fits in `room`, plus the price of its cells."""
        return self.board.costs(visit, room) + self._rent(visit)

    def paid(self, visit: Visit) -> float:
        """The cost of the seat that `visit` has, plus the price of its cells."""
        seat = self.board.seats[visit]
        rent = sum(self.cells.item(cell) for cell in visit.cells(seat)) if seat else 0.0
        return self.board.cost(visit, seat) + rent

    def floor(self, visit: Visit) -> float:
        """The least that `visit` could pay, had it the board to itself."""
        if visit not in self._floors:
            best = float(self.of_seats(visit, self.board.empty).min())
            self._floors[visit] = min(best, self.board.weights.unplaced)
        return self._floors[visit]

    def bound(self) -> float:
        """No plan costs less than this."""
        paid = sum(
            rent if rent <= self.board.least else self.floor(visit)
            for visit, rent in self.rents().items()
        )
        priced = self.cells > 0
        return paid - float(self.cells[priced].astype(float) @ self.board.empty[priced])

    def settle(self, spent: Callable[[], float]) -> None:
        """Adjust prices until they settle or `spent`, the share of the time allowed, reaches 1."""
        board = self.board
        costs = [cost for visit, cost in board.away.items() if self.floor(visit) < cost]
        if not costs:
            return
        hot = max(HOT * float(np.mean(costs)), COLD)
        # Where not everyone fits, prices must climb all the way to the cost of going without.
        rounds = ROUNDS * (3 if board.weights.unplaced in costs else 1)
        for done in range(1, rounds + 1):
            progress = min(max(done / rounds, spent()), 1)
            self._auction(temperature=hot * (COLD / hot) ** progress)
            rents = self.rents()
            dear = (visit for visit in rents if rents[visit] > board.least * 0.7)
            self.bidders = sorted(dear, key=rents.__getitem__, reverse=True)[:BIDDERS]
            if progress == 1:
                break
        self._floors.clear()

    def _auction(self, temperature: float) -> None:
        """Move prices towards balance, with each bidder spread over its seats by a softmin.

        All-or-nothing choices would make prices oscillate; a softmin that cools lets them converge.
        """
        bids = self._bids()
        cells, cell = np.unique(bids.cell, return_inverse=True)
        supply = self.board.empty.ravel()[cells]
        undo = self.board.change(dict.fromkeys(self.bidders))
        taken = supply - self.board.room.ravel()[cells] + 1e-9  # by those who do not bid
        self.board.change(undo)
        price = ahead = self.cells.ravel()[cells].astype(float)
        for _ in range(STEPS):
            rent = np.bincount(bids.seat, ahead[cell], bids.costs.size).reshape(bids.costs.shape)
            total = bids.costs + rent
            share = np.exp(
                np.maximum((total.min(axis=1, keepdims=True) - total) / temperature, -30)
            )
            share /= share.sum(axis=1, keepdims=True)
            demand = np.bincount(cell, share.ravel()[bids.seat], len(cells)) + taken
            step = STEP * temperature * (demand - supply) / np.maximum(demand, supply)
            price, last = np.maximum(ahead + step, 0), price
            ahead = np.maximum(price + MOMENTUM * (price - last), 0)
        self.cells.ravel()[cells] = price

    def _bids(self) -> Bids:
        board, width = self.board, len(self.board.timeline)
        costs = np.full((len(self.bidders), BIDS + 1), np.inf)
        costs[:, BIDS] = board.weights.unplaced
        seats, cells = [], []
        for n, visit in enumerate(self.bidders):
            plain = board.costs(visit, board.empty)
            best = lowest(plain + self._rent(visit), BIDS)
            costs[n, : len(best)] = plain.ravel()[best]
            rows = np.empty((len(best), 1 + len(visit.also)), np.intp)
            rows[:, 0], rows[:, 1:] = np.take(visit.lanes, best // width), visit.also
            firsts = rows * width + (best % width)[:, None]
            cells.append((firsts[..., None] + np.arange(visit.length)).ravel())
            each = rows.shape[1] * visit.length
            seats.append(np.arange(len(best)).repeat(each) + n * (BIDS + 1))
        return Bids(costs, np.concatenate(seats), np.concatenate(cells))

    def _rent(self, visit: Visit) -> Costs:
        """The price of the cells of each seat."""
        cell = self.cells.take(visit.lanes, axis=0).astype(float)
        for row in visit.also:
            cell += self.cells[row]
        rent = cell.copy()
        for ahead in range(1, visit.length):
            rent[:, :-ahead] += cell[:, ahead:]
        return rent

    def rents(self) -> dict[Visit, float]:
        """The price of the cells of each visit at home, if any; infinite for those away."""
        rents: dict[Visit, float] = {}
        rows, cells = self.cells.nonzero()
        found = zip(rows.tolist(), cells.tolist(), self.cells[rows, cells].tolist(), strict=True)
        for row, cell, price in found:
            for visit in self.board.sitting.get((row, cell), ()):
                rents[visit] = rents.get(visit, 0) + price
        return rents | dict.fromkeys(self.board.away, np.inf)
