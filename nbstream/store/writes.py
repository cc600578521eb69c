"""What one step of a batch writes, in the shapes that its Lua script takes."""

from collections.abc import Sequence

import msgspec

#: A command for a `Commit`: its name, its key and its values. One without values is not sent.
Command = tuple[str, str, Sequence[str | bytes | int]]


class CommitPrecondition(msgspec.Struct):
    """Which step of a batch this is and, if it writes counts, the log's tip that they follow from."""

    batch: str
    step: int
    generation: str
    tip: str


class Step(msgspec.Struct):
    """`done` has a "1" for each row finished so far; `failed` is fields and values of that hash."""

    batch: str
    step: int
    rows: int
    done: str
    last: bool
    failed: list[str]


class LabelTotals(msgspec.Struct):
    """A label's spelling, its rows in the ledger, and the texts and words counted under it.

    `since` is the number of the row that brought the label.
    """

    name: str
    rows: int
    texts: int
    words: int
    since: int = 0


class NewOutcome(msgspec.Struct):
    """An encoded outcome, which counts only if no learned text has its text's fingerprint."""

    fingerprint: str
    number: int
    encoded: str
    is_audit: bool


class Bookkeeping(msgspec.Struct):
    """What a learn step writes besides its commands. `state` is fields and values of that hash.

    `copies` is the change for each fingerprint. `retracted` holds the numbers of the outcomes
    that no longer count. If the step `erases`, a text leaves the model.
    """

    labels: dict[str, LabelTotals] = {}
    fingerprints: list[str] = []
    copies: list[int] = []
    answered: list[str] = []
    forgotten: list[str] = []
    no_longer_remembered: list[tuple[int, int]] = []  # A block and an offset for each record.
    outcomes: list[NewOutcome] = []
    retracted: list[int] = []
    outcomes_kept: int = 0
    erases: bool = False
    counters: dict[str, int] = {}
    state: list[str] = []


class Block(msgspec.Struct):
    """Remembered texts from the row numbers `first` to `last`. `size` estimates their bytes in Redis."""

    first: int
    last: int
    size: int


class NewBlocks(msgspec.Struct):
    """`payloads` holds each block, and then what each of the index's `buckets` gains.

    Lua cannot unpack bytes, so a script is given those as arguments, and the rest as `described`.
    """

    blocks: list[Block] = []
    buckets: list[int] = []
    payloads: list[bytes] = []

    def described(self) -> "NewBlocks":
        return msgspec.structs.replace(self, payloads=[])


class Pick(msgspec.Struct):
    id: str
    entry: str
    priority: float


class Cell(msgspec.Struct):
    """What a step adds to one period of one group. `labels` holds the predictions and the corrected texts."""

    field: str
    texts: int
    labels: dict[str, tuple[int, float]]


class Tallies(msgspec.Struct):
    """What a classify step counts. `groups` were seen now, and at most `kept` cells of each kind stay."""

    predicted: dict[str, int] = {}
    minutes: list[Cell] = []
    hours: list[Cell] = []
    groups: list[str] = []
    kept: int = 0


class ToRemember(msgspec.Struct):
    """The classified texts that a step remembers for a later label, for how long, and within what.

    They take the place of any text on the review list with an id in `replacing`. `tallies` is what
    the step remembers of all its texts.
    """

    new: NewBlocks = msgspec.field(default_factory=NewBlocks)
    replacing: list[str] = []
    traffic: str = ""
    unsure: list[Pick] = []
    audit: list[Pick] = []
    seconds: float = 0
    cap: float = 0
    tallies: Tallies = msgspec.field(default_factory=Tallies)
