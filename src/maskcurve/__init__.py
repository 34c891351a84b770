"""Can this ranking of features be trusted, and which features matter?"""

from maskcurve import kernels, smx
from maskcurve._inputs.ranking import RowRankings
from maskcurve._inputs.scores import rank
from maskcurve._inputs.zones import Zones
from maskcurve._results.aopc import NormalizedAOPC
from maskcurve._results.comparison import Comparison, Difference
from maskcurve._results.extremes import Extremes
from maskcurve._results.faithfulness import Faithfulness
from maskcurve._results.importance import Importance
from maskcurve._results.shapley import ShapleyValues
from maskcurve._studies.aopc import normalized_aopc
from maskcurve._studies.compare import compare
from maskcurve._studies.extremes import extremes
from maskcurve._studies.faithfulness import faithfulness
from maskcurve._studies.importance import permutation_importance
from maskcurve._studies.masked_model import MaskedModel
from maskcurve._studies.shapley import shapley_values

__version__ = "0.2.0"

__all__ = [
    "Comparison",
    "Difference",
    "Extremes",
    "Faithfulness",
    "Importance",
    "MaskedModel",
    "NormalizedAOPC",
    "RowRankings",
    "ShapleyValues",
    "Zones",
    "compare",
    "extremes",
    "faithfulness",
    "kernels",
    "normalized_aopc",
    "permutation_importance",
    "rank",
    "shapley_values",
    "smx",
]
