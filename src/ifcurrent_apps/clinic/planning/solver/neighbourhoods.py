"""Which visits to reconsider together, and which seats to offer them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from random import Random

import numpy as np

from ifcurrent_apps.clinic.planning.solver.board import Board, Seat, Visit, cheapest
from ifcurrent_apps.clinic.planning.solver.prices import Prices


@dataclass
class Shape:
    """A way to pick visits. It learns how many seats it can afford and how well it pays."""

    pick: Callable[[Visit, int], Collection[Visit]]
    seats: float
    seconds: float
    success: float = 1.0

    def learn(self, *, finished: bool, improved: bool) -> None:
        self.seats = min(
            max(self.seats * (1.12 if finished else 1 if improved else 0.8), 150), 4000
        )
        self.success += 0.3 * (improved + 0.2 - self.success)


class Neighbourhoods:
    def __init__(self, board: Board, prices: Prices, random: Random) -> None:
        self.board, self.prices, self.random = board, prices, random
        self.shapes = [Shape(self._contested, 1300, 0.7, 3), Shape(self._chain, 600, 0.25)]

    def seed(self) -> Visit:
        """A visit that is away, the likelier the more it pays above the least that it could."""
        board, prices = self.board, self.prices
        away = list(board.away)
        regrets = [prices.paid(visit) - prices.floor(visit) for visit in away]
        return self.random.choices(away, [1 + max(each, 0) ** 0.5 for each in regrets])[0]

    def options(
        self, before: dict[Visit, Seat | None], count: int, gap: float
    ) -> tuple[dict[Visit, list[Seat | None]], bool]:
        """About `count` promising seats for unseated visits, and whether no useful one was cut.

        A seat that costs `gap` more than its visit's floor is in no plan better than the present.
        """
        board, prices = self.board, self.prices
        each = max(40, 3 * count // len(before))
        ranked, whole = [], True
        options = {visit: [seat] for visit, seat in before.items()}
        for visit, seats in options.items():
            regrets = prices.of_seats(visit, board.room) - prices.floor(visit)
            regrets[regrets >= gap] = np.inf
            found: list[tuple[float, Seat | None]] = [*cheapest(visit, regrets, each)]
            whole &= len(found) < each
            if (regret := board.weights.unplaced - prices.floor(visit)) < gap:
                found.append((regret, None))
            for regret, seat in found:
                if seat == seats[0]:
                    continue
                if seat is None or seat == visit.home:
                    seats.append(seat)
                else:
                    luck = self.random.lognormvariate(0, 0.7)
                    ranked.append(((regret + 10) * luck, seats, seat))
        ranked.sort(key=lambda entry: entry[0])
        for _, seats, seat in ranked[:count]:
            seats.append(seat)
        return options, whole and len(ranked) <= count

    def _contested(self, seed: Visit, seats: int) -> list[Visit]:
        """Those in contested cells who could share a provider with `seed`, nearest days first."""
        board, lanes = self.board, set(seed.lanes)
        wanted = dict.fromkeys([seed, *board.away, *self.prices.bidders])
        rivals = [visit for visit in wanted if visit is seed or not lanes.isdisjoint(visit.lanes)]
        if self.random.random() < 0.5:
            rivals = list(wanted)
        day = self._day(seed)
        rivals.sort(key=lambda visit: abs(self._day(visit) - day) + self.random.random())
        chosen = dict.fromkeys(rivals[: seats // 4])
        for visit in [each for each in chosen if each in board.away]:
            chosen |= self._in_the_way(visit, self._fancy(visit))
        return list(chosen)

    def _chain(self, seed: Visit, seats: int) -> list[Visit]:
        """Whole provider sessions, each holding a seat that somebody already chosen would like."""
        board, random = self.board, self.random
        size = seats // random.randint(6, 20)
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
