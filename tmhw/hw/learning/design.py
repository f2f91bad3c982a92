"""Everything that fixes a learner or a bandit core, and the sizes and timings that follow without synthesis."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from tmhw.hw.bus import protocol, regmap
from tmhw.hw.datapath.datapath import Probe
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.input.raw_format import RawInput


@dataclass(frozen=True)
class Replay:
    """The bandit's policy. `exploration` is epsilon times 65536; `pending` is a power of two."""

    exploration: int
    replays: int
    history: int
    pending: int


@dataclass(frozen=True)
class BusDesign:
    """A bandit core if it has `replay`, else a learner. `seed` gives the streams their state after reset."""

    geometry: Geometry
    seed: int = 0
    raw: RawInput | None = None
    replay: Replay | None = None
    probe: Probe = field(default_factory=Probe)

    @property
    def sample_words(self) -> int:
        return len(self.raw.encoding.columns) if self.raw else protocol.words_for(self.geometry.config.n_features)

    @functools.cached_property
    def packets(self) -> list[protocol.Packet]:
        own = protocol.bandit_packets if self.replay else protocol.learner_packets
        return own(self.geometry, self.sample_words) + protocol.state_packets(self.geometry)

    @functools.cached_property
    def registers(self) -> list[regmap.Register]:
        if self.replay is None:
            return regmap.common_registers(self.geometry, 1)
        r = self.replay
        return regmap.common_registers(self.geometry, 2) + regmap.bandit_registers(
            r.exploration, r.replays, r.history, r.pending
        )
