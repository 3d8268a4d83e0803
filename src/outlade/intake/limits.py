"""How large an import may be. Each limit sits well above what people send."""

from outlade.errors import LimitError

TEXT_BYTES = 8 << 30
WORKBOOK_BYTES = 512 << 20
INFLATED_BYTES = 2 << 30
ROWS = 100_000_000
TOTALS = 200_000
COLUMNS = 4_096
CELL_BYTES = 16 << 20
ROW_BYTES = 32 << 20
WORKBOOK_CELLS = 50_000_000


def check_limit(code: str, subject: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise LimitError(
            code,
            f"{subject} is past the limit of {limit:,} {unit}.",
            "Remove what is not data, or send it in smaller parts; CSV has the most room.",
        )


def workbook_memory_mb(inflated_bytes: int) -> int:
    """What reading a workbook may take: its cells are held whole, and a small file has few."""
    return min(512 + 8 * (inflated_bytes >> 20), 6_144)
