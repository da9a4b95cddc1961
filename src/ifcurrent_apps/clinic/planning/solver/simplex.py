"""Exact prices for a small board: the duals of its linear relaxation, by column generation.

A small clinic is often overfull. Prices then have to climb to the cost of going without a place,
which is too far for the small steps of an auction.
"""

from collections.abc import Callable

from ifcurrent_apps.clinic.planning.solver.board import cheapest
from ifcurrent_apps.clinic.planning.solver.model import Model
from ifcurrent_apps.clinic.planning.solver.prices import Prices

FIRST_SEATS = 4000  # for all visits together
MORE_SEATS = 6  # for each visit in each round


def simplex(prices: Prices, seconds_left: Callable[[], float]) -> None:
    """Solve, add the seats that are cheaper than any so far, and repeat until there are none."""
    board = prices.board
    options = {visit: [seat, None] if seat else [None] for visit, seat in board.seats.items()}
    for visit, seats in options.items():
        found = cheapest(visit, prices.of_seats(visit), FIRST_SEATS // len(options))
        seats += [seat for _, seat in found if seat != seats[0]]
    grown = True
    with board.without(options):
        while grown and seconds_left() > 0:
            if (duals := Model(board, options, "GLOP").prices(seconds_left())) is None:
                return
            prices.cells[:], grown = duals, False
            for visit, seats in options.items():
                best = min(prices.of_seat(visit, seat) for seat in seats) - 0.1
                found = cheapest(visit, prices.of_seats(visit), MORE_SEATS)
                if better := [seat for paid, seat in found if paid < best]:
                    seats += better
                    grown = True
