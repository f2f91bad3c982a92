"""What a model file has learnt, without its estimator. Predicting needs no more, and so starts without scikit-learn."""

from __future__ import annotations

from tmhw._util.checks import one_of
from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject
from tmhw.answers.alarms import Alarms
from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.answers.levels import Levels
from tmhw.data.encoding import UNSEEN_MODES, Encoding
from tmhw.data.origin import Origin
from tmhw.data.segments import Segmenting
from tmhw.errors import InputError
from tmhw.model import modelfile
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel
from tmhw.model.voter import Voter
from tmhw.sound.filter_bank import FilterBank

_ANSWERS: dict[str, type[Answers]] = {"classifier": Classes, "regressor": Levels, "novelty": Alarms}


def load_trained(path: StrPath) -> TrainedModel | None:
    """It is None for a file of any other kind, such as a bandit's."""
    with modelfile.reading(path) as reader:
        answers = _ANSWERS.get(reader.metadata["kind"])
        return trained_in(reader.metadata, state_in(reader), answers) if answers else None


def state_in(reader: modelfile.Reader) -> Machine | Voter:
    return modelfile.read_voter(reader) if "voter" in reader.metadata else modelfile.read_machine(reader)


def trained_in(stored: JsonObject, state: Machine | Voter, answers: type[Answers]) -> TrainedModel:
    voter, encoding = state.voter(), Encoding.from_json(stored["booleanizer"]["encoding"])
    if encoding.n_bits != voter.n_features:
        raise InputError("its encoding does not fit its clauses")
    if voter.window and encoding.grid != (voter.window.rows, voter.window.columns):
        raise InputError("the shape of its samples does not fit its window")
    segmenting = None if stored["segmenting"] is None else Segmenting(**stored["segmenting"])
    if segmenting and encoding.shape != (segmenting.length, len(encoding.channels)):
        raise InputError("its segments do not fit its samples")
    front_end = None if stored["front_end"] is None else FilterBank(**stored["front_end"]).settled(False)
    if front_end and (encoding.shape, encoding.n_bits) != (front_end.encoding.shape, front_end.encoding.n_bits):
        raise InputError("its front end does not fit its samples")
    columns = len(encoding.channels if segmenting else encoding.columns)
    origin = None if stored["origin"] is None else Origin.checked(stored["origin"], columns)
    meanings = answers.from_json(voter.head, stored["answers"])
    unseen = one_of("unseen", stored["booleanizer"]["settings"]["unseen"], UNSEEN_MODES)
    return TrainedModel(state, encoding, meanings, origin, unseen, segmenting, front_end)
