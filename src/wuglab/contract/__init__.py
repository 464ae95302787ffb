"""All that a condition, an objective or an analysis may use. The built-in ones use nothing else.

docs/contract.md says which of the modules here are public, and what they hold.
"""

from wuglab.contract.analysis import Analysis, Tables
from wuglab.contract.cell import Cell
from wuglab.contract.claims import Claim
from wuglab.contract.condition import OTHER_BUDGETS, Condition
from wuglab.contract.given import Given
from wuglab.contract.in_plane import InPlane
from wuglab.contract.live import LiveWords
from wuglab.contract.repetition import REPETITION, by_repetition
from wuglab.contract.run import KNOWN, MAIN, START, Run
from wuglab.contract.sample import FREQUENCY, Sample
from wuglab.edits import Edit
from wuglab.results.stored import StoredResults
from wuglab.words import Words
