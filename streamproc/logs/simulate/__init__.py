"""A seeded simulator of a site's event log, with known ground truth.

`Simulation(Site(events=50_000, seed=1))` gives the log through `write` or `batches`.
"""

from streamproc.logs.simulate.activity import Batch
from streamproc.logs.simulate.simulation import Simulation
from streamproc.logs.simulate.site import KINDS, Site

__all__ = ["KINDS", "Batch", "Simulation", "Site"]
