"""What each cell of each row is worth.

Let every visit take its cheapest seat, ignoring the others but paying for the cells that it uses.
At any prices that gives a lower bound on the cost (a Lagrangian relaxation). At prices that balance
demand, a good plan also consists almost wholly of seats that are close to the cheapest, which tells
the search which few of the millions to try. `auction` and `simplex` find such prices.
"""

import numpy as np

from ifcurrent_apps.clinic.planning.solver.board import Board, Costs, Seat, Visit, totals


class Prices:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.cells = np.zeros(board.room.shape, np.float32)

    def of_seats(self, visit: Visit) -> Costs:
        """The cost of each seat, taken or not, plus the price of its cells."""
        return self.board.costs(visit, self.board.empty) + self.rent(visit)

    def of_seat(self, visit: Visit, seat: Seat | None) -> float:
        rent = sum(map(self.cells.item, visit.cells(seat))) if seat else 0.0
        return self.board.cost(visit, seat) + rent

    def rent(self, visit: Visit) -> Costs:
        """The price of the cells of each seat."""
        cells = self.cells.take(visit.lanes, axis=0).astype(float)
        for row in visit.also:
            cells += self.cells[row]
        return totals(cells, visit.length)

    def rents(self) -> dict[Visit, float]:
        """The price of the cells of each visit at home, if any; infinite for those away."""
        rents: dict[Visit, float] = {}
        rows, cells = self.cells.nonzero()
        found = zip(rows.tolist(), cells.tolist(), self.cells[rows, cells].tolist(), strict=True)
        for row, cell, price in found:
            for visit in self.board.sitting.get((row, cell), ()):
                rents[visit] = rents.get(visit, 0) + price
        return rents | dict.fromkeys(self.board.away, np.inf)

    def bound(self) -> float:
        """No plan costs less than this."""
        board = self.board
        paid = sum(
            rent if rent <= board.least else min(self.of_seats(visit).min(), board.weights.unplaced)
            for visit, rent in self.rents().items()
        )
        priced = self.cells > 0
        return float(paid - self.cells[priced].astype(float) @ board.empty[priced])
