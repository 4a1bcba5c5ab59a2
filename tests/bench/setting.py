from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setting:
    program: Path
    folder: Path
    rows: int
    threads: int
    repeats: int

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def options(self) -> str:
        return f"threads={self.threads}"
