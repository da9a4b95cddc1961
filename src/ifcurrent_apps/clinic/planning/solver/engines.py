"""The three solvers of OR-Tools that the planner uses, and how each is set for its models."""

from typing import Literal

Engine = Literal["CP_SAT", "SCIP", "GLOP"]  # GLOP solves the linear relaxation

# The linear relaxation is nearly exact here, so get to it fast and lean on it.
_CP_SAT = """
num_workers: 1  catch_sigint_signal: false
linearization_level: 2  add_lp_constraints_lazily: false  root_lp_iterations: 100000
exploit_best_solution: true  symmetry_level: 0  use_sat_inprocessing: false
cp_model_presolve: false  mip_presolve_level: 0  cp_model_probing_level: 0
"""

# Gomory cuts at every node close the gap, and diving finds the plan. Most else only takes time.
_SCIP = """
misc/catchctrlc = FALSE
separating/gomory/freq = 1
separating/gomory/maxbounddist = 1
separating/gomory/maxrounds = 2
separating/gomory/maxroundsroot = 30
separating/gomory/maxsepacutsroot = 50
branching/relpscost/initcand = 8
branching/relpscost/inititer = 50
branching/relpscost/maxreliable = 1
presolving/maxrestarts = 0
presolving/maxrounds = 3
propagating/probing/maxprerounds = 0
conflict/enable = FALSE
"""
_CUTS = "aggregation clique impliedbounds knapsackcover mixing rapidlearning rlt strongcg zerohalf"
_HEURISTICS = "alns clique crossover feaspump gins intshifting locks lpface rens rins vbounds"
_SCIP += "".join(f"separating/{name}/freq = -1\n" for name in _CUTS.split())
_SCIP += "".join(f"heuristics/{name}/freq = -1\n" for name in _HEURISTICS.split())

SETTINGS: dict[Engine, str] = {"CP_SAT": _CP_SAT, "SCIP": _SCIP, "GLOP": "use_dual_simplex: true"}
