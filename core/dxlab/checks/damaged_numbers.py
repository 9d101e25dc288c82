"""Numbers that cannot be compared: decimals that were rewritten as thousands (2.069.049.454), and mixed units."""

from collections.abc import Iterator, Sequence

from dxlab.datasets.finding import Finding
from dxlab.io.tables.column import Column
from dxlab.utils.errors import format_count


def check_damaged_numbers(columns: Sequence[Column]) -> Iterator[Finding]:
    damaged = [column for column in columns if len(column.damaged)]
    if damaged:
        examples = "; ".join(f"'{c.name}' has {c.quote_cells(c.damaged, 2)}" for c in damaged[:5])
        yield Finding(
            "damaged-numbers",
            f"The decimal point is lost in {format_count(sum(len(c.damaged) for c in damaged), 'cell')}, as happens "
            f"in a spreadsheet set to another locale: {examples}. Other cells may be wrong too, and none can be "
            "repaired. Export the table again from its source.",
        )


def check_mixed_units(columns: Sequence[Column]) -> Iterator[Finding]:
    mixed = [column for column in columns if column.other_units]
    if mixed:
        examples = "; ".join(f"'{c.name}' is {_describe_unit(c)}, but has {c.other_units}" for c in mixed[:5])
        message = (
            f"A column must have one unit: {examples}. Convert those cells, leave the column out, or read its numbers "
            "as they are (--as-number on the command line)."
        )
        yield Finding("mixed-units", message, mixed[0].name)


def _describe_unit(column: Column) -> str:
    return f"mostly in {column.unit}" if column.unit else "partly without a unit"
