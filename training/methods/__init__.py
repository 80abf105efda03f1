"""What is minimised, and where a network starts."""

from training.methods.discriminative import Discriminative
from training.methods.flow_matching import ContrastiveFlowMatching, FlowMatching
from training.methods.objective import MethodObjective

# By a recipe's method. The linear map has a closed form, and so no objective.
OBJECTIVES: dict[str, type[MethodObjective]] = {
    "catfm": ContrastiveFlowMatching,
    "scflow": FlowMatching,
    "discriminative": Discriminative,
}
