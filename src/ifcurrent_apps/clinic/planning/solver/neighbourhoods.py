"""Which visits to reconsider together, and which seats to offer them."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np

from ifcurrent_apps.clinic.planning.solver.board import (
    Board,
    Changes,
    Seat,
    Visit,
    cheapest,
    lowest,
)
from ifcurrent_apps.clinic.planning.solver.prices import Prices

WIDE_SEATS, WIDE_EFFORT = 1500, 0.5
CHAIN_SEATS, CHAIN_EFFORT = 600, 0.1
LUCK = 1.1  # how far chance may lift a seat in the ranking, as a log-normal spread
FEW, MANY = 6, 20  # seats for each visit of a chain


@dataclass
class Shape:
    """A way to pick visits. It learns how many seats it can afford and how well it pays."""

    pick: Callable[[Visit, int], list[Visit]]
    seats: float
    effort: float  # in CP-SAT's deterministic seconds, which a busy machine does not shorten
    success: float = 1.0
    spent: float = 0.0

    def learn(self, *, finished: bool, improved: bool) -> None:
        growth = 1.12 if finished else 1 if improved else 0.8
        self.seats = min(max(self.seats * growth, 150), 4000)
        self.success += 0.3 * (improved + 0.2 - self.success)


class Neighbourhoods:
    def __init__(self, board: Board, prices: Prices, random: Random) -> None:
        self.board, self.prices, self.random = board, prices, random
        self._noise = np.random.default_rng(random.getrandbits(32))
        self._shapes = [
            Shape(self._wide, WIDE_SEATS, WIDE_EFFORT),
            Shape(self._chain, CHAIN_SEATS, CHAIN_EFFORT),
        ]

    def shape(self) -> Shape:
        """The shape whose turn it is. They share the effort in proportion to their success."""
        shape = min(self._shapes, key=lambda each: each.spent)
        shape.spent += shape.effort / shape.success
        return shape

    def seed(self) -> Visit:
        """A visit that is away, the likelier the more it pays above the least that it could."""
        away = list(self.board.away)
        regrets = [self.prices.paid(visit) - self.prices.floor(visit) for visit in away]
        return self.random.choices(away, [1 + max(each, 0) ** 0.5 for each in regrets])[0]

    def options(
        self, before: Changes, count: int, gap: float
    ) -> tuple[dict[Visit, list[Seat | None]], bool]:
        """About `count` promising seats for unseated visits, and whether no useful one was cut.

        A seat that costs `gap` more than its visit's floor is in no plan better than the present.
        """
        board, prices, visits = self.board, self.prices, list(before)
        options = {visit: {seat: None} for visit, seat in before.items()}
        each = max(40, 3 * count // len(visits))
        regrets, places = np.full((len(visits), each), np.inf), np.zeros((len(visits), each), int)
        for n, visit in enumerate(visits):
            regret = prices.of_seats(visit, board.room) - prices.floor(visit)
            regret[regret >= gap] = np.inf
            best = lowest(regret, each)
            regrets[n, : len(best)], places[n, : len(best)] = regret.ravel()[best], best
            if visit.home and regret[0, visit.home.start] < gap:
                options[visit][visit.home] = None
            if board.weights.unplaced - prices.floor(visit) < gap:
                options[visit][None] = None
        chosen = lowest((regrets + 10) * self._noise.lognormal(0, LUCK, regrets.shape), count)
        for n, place in zip((chosen // each).tolist(), places.flat[chosen].tolist(), strict=True):
            lane, start = divmod(place, len(board.timeline))
            options[visits[n]][Seat(visits[n].lanes[lane], start)] = None
        whole = len(chosen) < count and bool(np.isinf(regrets[:, -1]).all())
        return {visit: list(seats) for visit, seats in options.items()}, whole

    def _wide(self, seed: Visit, seats: int) -> list[Visit]:
        """Everyone in a contested cell, or, if they are too many, those nearest to `seed`."""
        board, lanes, day = self.board, set(seed.lanes), self._day(seed)

        def distance(visit: Visit) -> tuple[bool, float]:
            days = abs(self._day(visit) - day) if board.seats[visit] else 0
            return lanes.isdisjoint(visit.lanes), days + self.random.random()

        rivals = sorted(dict.fromkeys([*board.away, *self.prices.bidders]), key=distance)
        chosen = dict.fromkeys([seed, *rivals[: seats // 5]])
        for visit in [each for each in chosen if each in board.away]:
            chosen |= self._in_the_way(visit, self._fancy(visit))
        return list(chosen)

    def _chain(self, seed: Visit, seats: int) -> list[Visit]:
        """Whole provider sessions, each holding a seat that somebody already chosen would like."""
        board, random = self.board, self.random
        size = seats // random.randint(FEW, MANY)
        chosen = {seed: None} | self._session(board.seats[seed])
        for _ in range(size):
            if len(chosen) >= size:
                break
            movers = [visit for visit in chosen if visit in board.away]
            visit = random.choice(movers if movers and random.random() < 0.7 else list(chosen))
            seat = self._fancy(visit)
            chosen |= self._session(seat) | self._in_the_way(visit, seat)
        unplaced = [visit for visit in board.away if board.seats[visit] is None]
        return list(chosen | dict.fromkeys(random.sample(unplaced, min(len(unplaced), 8))))

    def _fancy(self, visit: Visit) -> Seat | None:
        """One of the seats that `visit` likes best at present prices, taken or not."""
        found = cheapest(visit, self.prices.of_seats(visit, self.board.empty), 40)
        return found[int(len(found) * self.random.random() ** 2)][1] if found else None

    def _session(self, seat: Seat | None) -> dict[Visit, None]:
        if seat is None:
            return {}
        session, sitting = self.board.timeline.session, self.board.sitting
        cells = np.flatnonzero(session == session[seat.start]).tolist()
        return {visit: None for cell in cells for visit in sitting.get((seat.lane, cell), ())}

    def _in_the_way(self, visit: Visit, seat: Seat | None) -> dict[Visit, None]:
        board = self.board
        full = [cell for cell in visit.cells(seat) if board.room[cell] <= 0] if seat else []
        sitting = (list(board.sitting[cell]) for cell in full if board.sitting.get(cell))
        return {self.random.choice(visits): None for visits in sitting}

    def _day(self, visit: Visit) -> int:
        seat = self.board.seats[visit]
        return visit.day if seat is None else int(self.board.timeline.day[seat.start])
