"""Explains each of nvFuser's cuts by the segmenter's log, in which every scheduler is asked about every merge."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from fuselens.dumps.nvfuser_ir import shortened
from fuselens.dumps.recording import Cut, Recording

# These take no fusion with more than one op, or none that computes, so they refuse every merge in the same words.
_LIBRARY_SCHEDULERS = ("expr_eval", "no_op", "communication")
# These might have taken a reduction together with the ops that use its result.
_PERSISTENT_SCHEDULERS = ("inner_persistent", "outer_persistent", "inner_outer_persistent")
# A persistent scheduler says this of any reduction that is not of its own kind.
_OTHER_KIND = re.compile(r"scheduler_?[Tt]ype(\(\))? doesn't match")
# Of the merges that hold a cut's tensor, only this many of the latest are examined, which keeps the work linear.
_MAX_MERGES_EXAMINED = 256
_MAX_REASON_LENGTH = 600


@dataclass
class Merge:
    """A set of ops that the segmenter tried as one kernel."""

    # It is None for the whole fusion.
    ops: set[str] | None
    refusals: dict[str, str] = field(default_factory=dict)
    accepted_as: str = ""

    def text(self, schedulers: list[str]) -> str:
        """Returns the merge in the log's own form, with only those schedulers' refusals."""
        heading = ["***Runtime***: Try to schedule fusion un-segmented:"]
        if self.ops is not None:
            heading = ["**Segmenter** Considering fusion:", *(f"{name}_g" for name in sorted(self.ops))]
        refusals = [f"Scheduler _{name}_ ***rejected*** because : {self.refusals[name]}" for name in schedulers]
        return "\n".join([*heading, *refusals, *([f"***Accepted*** as: {self.accepted_as}"] * bool(self.accepted_as))])


def explain_cuts(recording: Recording, merges: list[Merge]) -> list[str]:
    """Gives each cut its reason, and returns the parts of the log that were used, in their order."""
    refused = [merge for merge in merges if merge.refusals and not merge.accepted_as]
    holders = defaultdict(list)
    for number, merge in enumerate(refused):
        for name in merge.ops or ():
            holders[name].append(number)
    users = defaultdict(list)
    for segment in recording.segments:
        for name in segment.ops:
            for operand in recording.ops[name].operands:
                users[segment, operand].append(name)
    whole = next((number for number, merge in enumerate(refused) if merge.ops is None), None)

    used: dict[int, dict[str, None]] = defaultdict(dict)
    for cut in recording.cuts:
        # The last merge that held both a tensor of the cut and one of its users was the nearest to the final segments.
        tried = [
            number
            for tensor in cut.tensors
            for number in holders[tensor][-_MAX_MERGES_EXAMINED:]
            if any(user in (refused[number].ops or ()) for user in users[cut.consumer, tensor])
        ]
        chosen = max(tried, default=whole if len(recording.segments) == 2 else None)
        if chosen is not None:
            schedulers = _schedulers_that_matter(cut, refused[chosen])
            _give_reason(recording, cut, {name: refused[chosen].refusals[name] for name in schedulers})
            used[chosen].update(dict.fromkeys(schedulers))
        elif "expr_eval" in (cut.producer.scheduler, cut.consumer.scheduler):
            cut.reason = "An expr_eval segment is left to ATen, as a view or a library call, and shares no kernel."
    return [refused[number].text([*used[number]]) for number in sorted(used)]


def why_segmented(merges: list[Merge]) -> str:
    """For a log that lacks the segments. It is empty unless the log has the refusals of the whole fusion."""
    whole = next((merge for merge in merges if merge.ops is None and not merge.accepted_as), Merge(None))
    refusals = {name: words for name, words in whole.refusals.items() if name not in _LIBRARY_SCHEDULERS}
    return f"No scheduler takes the whole fusion. {_as_sentences(refusals)}" if refusals else ""


def _schedulers_that_matter(cut: Cut, merge: Merge) -> list[str]:
    """The two sides' own schedulers came nearest to taking both."""
    sides = [*dict.fromkeys((cut.consumer.scheduler, cut.producer.scheduler))]
    names = [name for name in sides if name not in _LIBRARY_SCHEDULERS] or sides
    if cut.producer.scheduler == "reduction":
        names += _PERSISTENT_SCHEDULERS
    refusing = [name for name in dict.fromkeys(names) if name in merge.refusals]
    return [name for name in refusing if name in sides or not _OTHER_KIND.match(merge.refusals[name])]


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _as_sentences(refusals: dict[str, str]) -> str:
    speakers = defaultdict(list)
    for name, words in refusals.items():
        speakers[shortened(words)[:_MAX_REASON_LENGTH].rstrip(". ")].append(name)
    return " ".join(
        f"The {_listed(names)} scheduler{'s refuse' if len(names) > 1 else ' refuses'}: “{words}”."
        for words, names in speakers.items()
    )


def _give_reason(recording: Recording, cut: Cut, refusals: dict[str, str]) -> None:
    cut.reason = _as_sentences(refusals)
    cut.blamed = [name for name in dict.fromkeys(re.findall(r"\bT\d+", cut.reason)) if name in recording.ops]
