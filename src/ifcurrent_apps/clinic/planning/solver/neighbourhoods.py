"""Which visits to reconsider together, and which seats to offer them.

A seat's regret is how much more a visit pays for it, prices included, than for its best. A plan
costs at least the lower bound plus its regrets, so good plans consist of seats with little regret.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifcurrent_apps.clinic.planning.solver.board import Costs, Seat, Visit, lowest
from ifcurrent_apps.clinic.planning.solver.prices import Prices

RANKED = 300  # the most seats that one visit is ever offered
INHERITED = 0.5  # of the rank of the offer that displaces a visit, by that visit's own offers
_NOWHERE = -1

_Offers = Iterator[tuple[float, Seat | None]]  # by rank


class Reach(NamedTuple):
    seats: int
    visits: int
    luck: float  # how far chance may lift a seat in the ranking, as a log-normal spread


class Neighbourhood(NamedTuple):
    options: dict[Visit, list[Seat | None]]
    closed: bool  # nothing was left out that could help the visits that it grew from


class _Ranking(NamedTuple):
    floor: float  # the least that the visit could pay, had it the board to itself
    regrets: Costs
    places: NDArray[np.intp]  # of the seats, as flat positions by lane and start
    horizon: float  # no seat that was left out has less regret


class Neighbourhoods:
    def __init__(self, prices: Prices, random: Random) -> None:
        self.board, self.prices, self.random = prices.board, prices, random
        self._noise = np.random.default_rng(random.getrandbits(32))
        self._ranking = cache(self._rank)

    def regretful(self) -> Visit:
        """A visit that is away, the likelier the greater the regret of its seat."""
        board, paid = self.board, self.prices.of_seat
        away = self.random.sample(list(board.away), min(len(board.away), 50))
        regrets = (paid(visit, board.seats[visit]) - self._ranking(visit).floor for visit in away)
        return self.random.choices(away, [1 + max(each, 0) ** 0.5 for each in regrets])[0]

    def around(self, centre: Visit, most: int) -> list[Visit]:
        """`centre`, and up to `most` of those away who are nearest to it in field and date."""
        board, lanes, day = self.board, set(centre.lanes), self._day(centre)

        def distance(visit: Visit) -> tuple[bool, float]:
            days = abs(self._day(visit) - day) if board.seats[visit] else 0
            return lanes.isdisjoint(visit.lanes), days + 2 * self.random.random()

        return [centre, *sorted((v for v in board.away if v is not centre), key=distance)[:most]]

    def grow(self, first: Iterable[Visit], reach: Reach, gap: float) -> Neighbourhood:
        """Offer seats, least regret first. Whoever sits in an offered seat joins, and gets offers.

        A regret of `gap` or more is in no plan that beats the present one.
        """
        board, order = self.board, count()
        options: dict[Visit, list[Seat | None]] = {}
        wanting: defaultdict[tuple[int, int], set[Visit]] = defaultdict(set)
        queue: list[tuple[float, int, Visit, Seat | None, _Offers]] = []

        def line_up(visit: Visit, offers: _Offers) -> None:
            if offer := next(offers, None):
                heappush(queue, (offer[0], next(order), visit, offer[1], offers))

        def join(visits: Iterable[Visit], rank: float) -> None:
            for visit in (each for each in visits if each not in options):
                options[visit] = [board.seats[visit]]
                line_up(visit, self._offers(visit, INHERITED * rank, reach.luck, gap))

        def is_barred(cell: tuple[int, int]) -> bool:
            return board.room.item(cell) <= 0 and options.keys().isdisjoint(board.sitting[cell])

        join(first, 0)
        left, closed = reach.seats, True
        while queue and left:
            rank, _, visit, seat, offers = heappop(queue)
            line_up(visit, offers)
            cells = list(visit.cells(seat)) if seat else []
            if len(options) >= reach.visits and any(map(is_barred, cells)):
                closed = False
                continue
            options[visit].append(seat)
            left -= 1
            for cell in cells:
                wanting[cell].add(visit)
                if len(wanting[cell]) > board.room.item(cell):
                    join(board.sitting[cell], rank)
        closed &= not queue and all(self._ranking(visit).horizon >= gap for visit in options)
        return Neighbourhood({v: seats for v, seats in options.items() if len(seats) > 1}, closed)

    def _offers(self, visit: Visit, base: float, luck: float, gap: float) -> _Offers:
        ranking, width = self._ranking(visit), len(self.board.timeline)
        useful = ranking.regrets < gap
        # Without the 10, chance could not reorder the many seats that have next to no regret.
        ranks = base + (ranking.regrets[useful] + 10) * self._noise.lognormal(0, luck, useful.sum())
        order = ranks.argsort()
        for rank, n in zip(ranks[order], ranking.places[useful][order].tolist(), strict=True):
            seat = None if n == _NOWHERE else Seat(visit.lanes[n // width], n % width)
            if seat != self.board.seats[visit]:
                yield float(rank), seat

    def _rank(self, visit: Visit) -> _Ranking:
        costs = self.prices.of_seats(visit)
        places = lowest(costs, RANKED)
        paid = np.append(costs.flat[places], self.board.weights.unplaced)
        regrets = paid - paid.min()
        horizon = regrets[:-1].max() if len(places) == RANKED else np.inf
        return _Ranking(paid.min(), regrets, np.append(places, _NOWHERE), horizon)

    def _day(self, visit: Visit) -> int:
        seat = self.board.seats[visit]
        return visit.day if seat is None else int(self.board.timeline.day[seat.start])
