"""The training objectives, and the initialisation of their networks."""

from training.methods.discriminative import Discriminative
from training.methods.flow_matching import ContrastiveFlowMatching, FlowMatching
from training.methods.objective import MethodObjective

# The keys are a recipe's `method`. The linear map has a closed form, so it needs no objective.
OBJECTIVES: dict[str, type[MethodObjective]] = {
    "catfm": ContrastiveFlowMatching,
    "scflow": FlowMatching,
    "discriminative": Discriminative,
}
