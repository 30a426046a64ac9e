"""Compares the stored rows of two tables as multisets."""

import math
from collections import defaultdict
from typing import Any

from tables import Column, Table

Row = tuple[Any, ...]
# By the text of their key, which tells -0.0 from 0.0 and finds NaN equal to itself.
Groups = dict[str, list[Row]]

# Relative and absolute. A floatSum is rounded to 32 bits in each row that holds a part of it.
TOLERANCES = {"floatSum metric": (1e-5, 1e-3), "doubleSum metric": (1e-11, 1e-9)}
# A sum of this size may have passed 64 bits in another order of its terms.
LARGE_SUM = 2**60
ROWS_WORTH_SORTING_IN_ARROW = 20_000


def is_close(old: float, new: float, role: str) -> bool:
    relative, absolute = TOLERANCES[role]
    return math.isclose(old, new, rel_tol=relative, abs_tol=absolute)


def differing_column(columns: list[Column], old: Row, new: Row) -> Column | None:
    for column, left, right in zip(columns, old, new, strict=True):
        if repr(left) == repr(right):
            continue
        if not column.is_float_sum or left is None or right is None or not is_close(left, right, column.role):
            return column
    return None


def differing_role(columns: list[Column], old: list[Row], new: list[Row]) -> str | None:
    """Pairs each of one key's rows with one that agrees."""
    if len(old) != len(new):
        return "number of rows of a key" if old and new else "keys"
    unpaired = sorted(new, key=repr)
    for row in sorted(old, key=repr):
        partner = next((it for it, other in enumerate(unpaired) if not differing_column(columns, row, other)), None)
        if partner is None:
            column = differing_column(columns, row, unpaired[0])
            return column.role if column else None
        del unpaired[partner]
    return None


def merge(columns: list[Column], rows: list[Row]) -> list[Row]:
    """One key's rows as one, in which a longSum may have any size."""
    if len(rows) < 2:
        return rows
    index_of = {(column.owner, column.role): index for index, column in enumerate(columns)}
    merged = []
    for index, column in enumerate(columns):
        values = [row[index] for row in rows if row[index] is not None]
        if column.is_key or not values:
            merged.append(rows[0][index])
        elif (column.owner, "seq") in index_of:
            time, seq = index_of[column.owner, "time"], index_of[column.owner, "seq"]
            is_first = any(it.name == column.owner and "First" in it.role for it in columns)
            ranked = sorted((row for row in rows if row[time] is not None), key=lambda row: (row[time], row[seq]))
            merged.append(ranked[0 if is_first else -1][index])
        elif "Sum" in column.role:
            merged.append(sum(values[1:], values[0]))
        elif any(value != value for value in values):
            merged.append(math.nan)
        else:
            pick = min if "Min" in column.role else max
            merged.append(pick(values, key=lambda value: (value, math.copysign(1, value))))
    return [tuple(merged)]


def group(table: Table, columns: list[Column]) -> Groups:
    keys = [index for index, column in enumerate(columns) if column.is_key]
    groups = defaultdict(list)
    for row in table.rows([column.name for column in columns]):
        groups[repr([row[index] for index in keys])].append(row)
    return groups


def has_large_sum(columns: list[Column], rows: list[Row]) -> bool:
    sums = [index for index, column in enumerate(columns) if column.role == "longSum metric"]
    return any(abs(row[index] or 0) >= LARGE_SUM for index in sums for row in rows)


def are_equal_in_arrow(old: Table, new: Table) -> bool:
    names = [column.name for column in old.columns]
    order = [(column.name, "ascending") for column in old.columns if column.role != "values"]
    return bool(old.whole(names).sort_by(order).equals(new.whole(names).sort_by(order)))


def compare_rows(old: Table, new: Table, *, merges_all: bool, merges_large_sums: bool) -> tuple[str, str] | None:
    """The kind of the first difference, and an example. The flags say of which keys the rows may be split otherwise."""
    if min(old.row_count, new.row_count) > ROWS_WORTH_SORTING_IN_ARROW and are_equal_in_arrow(old, new):
        return None
    columns = old.columns
    old_groups, new_groups = group(old, columns), group(new, columns)
    for key in old_groups | new_groups:
        left, right = old_groups.get(key, []), new_groups.get(key, [])
        if repr(left) == repr(right) or not (kind := differing_role(columns, left, right)):
            continue
        if old.rolls_up and not differing_role(columns, merge(columns, left), merge(columns, right)):
            if merges_all or (merges_large_sums and has_large_sum(columns, left + right)):
                continue
            kind = "same totals, split otherwise"
        if kind == "keys":
            left = next((rows for it, rows in old_groups.items() if it not in new_groups), [])
            right = next((rows for it, rows in new_groups.items() if it not in old_groups), [])
        only_old, only_new = set(map(repr, left)) - set(map(repr, right)), set(map(repr, right)) - set(map(repr, left))
        names = ", ".join(column.name for column in columns)
        return (
            kind,
            f"({names})\nold: {len(left)} rows, {sorted(only_old)[:3]}\nnew: {len(right)} rows, {sorted(only_new)[:3]}",
        )
    return None
