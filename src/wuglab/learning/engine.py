"""What learning and testing need to know about the model of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from wuglab.models.batches import Batch, can_share_prefixes, make_batches
from wuglab.models.loading import LanguageModel
from wuglab.models.queries import Query
from wuglab.models.slots import SlotStates
from wuglab.study.settings import Settings


def output_bias(model: LanguageModel, settings: Settings) -> float:
    return model.vocabulary.mean_bias if settings.output_bias == "mean" else settings.output_bias


@dataclass(frozen=True)
class Engine:
    model: LanguageModel
    settings: Settings
    slots: SlotStates

    @property
    def bias(self) -> float:
        return output_bias(self.model, self.settings)

    @cached_property
    def _share(self) -> bool:
        return self.settings.path == "auto" and can_share_prefixes(self.model.network)

    def batches(self, queries: Sequence[Query], runs: int) -> Iterator[Batch]:
        return make_batches(
            self.model.network, queries, self.settings.batch_size, runs, self._share
        )

    def run_slices(self, runs: int) -> list[slice]:
        """As many runs at a time as the batch size allows."""
        size = self.settings.batch_size
        return [slice(start, start + size) for start in range(0, runs, size)]
