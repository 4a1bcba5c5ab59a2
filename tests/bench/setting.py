from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setting:
    program: Path
    folder: Path
    rows: int
    threads: int
    repeats: int
    peer_seconds: int = 30  # the limit for one run of a peer
    alone: bool = False  # whether the peers are left out

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def options(self) -> str:
        return f"threads={self.threads}"
