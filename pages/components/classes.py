"""Choosing the positive class, and merging or dropping classes."""

from collections.abc import Mapping

import streamlit as st

from dxlab.datasets.classes import ClassGrouping, infer_positive_class, join_class_names, merge_classes
from dxlab.services.examples import get_known_groupings
from pages.compat import Container
from pages.components import remedies
from pages.components.saved_state import compute_key


def choose_grouping(
    classes: list[str], proposed: ClassGrouping, titles: Mapping[str, str], *, key: str, slot: Container
) -> ClassGrouping | None:
    """Render the positive-class selector in `slot`. Return None if there are two classes and neither is selected."""

    def format_class(name: str) -> str:
        return f"{name} ({titles[name]})" if name in titles else name

    options: dict = {"format_func": format_class, "select_all": False, "persist_state": "session"}
    merge: list[tuple[str, ...]] = []
    drop: list[str] = []
    if len(classes) > 2:
        presets = get_known_groupings(classes)
        with st.expander("Merge or drop classes", bool(presets), type="compact"):
            if presets:
                if proposed not in presets.values():  # kept from an earlier reading of the file
                    presets = presets | {"Your own": proposed}
                first = next(name for name, grouping in presets.items() if grouping == proposed)
                preset = st.pills(
                    "Usual groupings",
                    presets,
                    default=first,
                    required=True,
                    key=f"preset-{key}",
                    persist_state="session",
                )
                proposed, key = presets[preset], f"{key}-{preset}"
            remedies.register_widget_keys(drop=f"drop-{key}")
            grid = st.grid(3, min_column_width=240)
            drop = grid.multiselect(
                "Leave out", classes, proposed.drop, key=f"drop-{key}", placeholder="None", **options
            )
            while len(merge) < len(classes) // 2 and (not merge or len(merge[-1]) > 1):
                label = "Merge into " + ("another class" if merge else "one class")
                start = (*proposed.merge[len(merge) :], ())[0]
                merge.append(
                    tuple(
                        grid.multiselect(
                            label,
                            classes,
                            start,
                            key=f"merge-{len(merge)}-{key}",
                            placeholder="Choose two or more",
                            **options,
                        )
                    )
                )
    merges = tuple(each for each in merge if len(each) > 1)
    groups = merge_classes(classes, ClassGrouping((), merges, tuple(drop))) if classes else []
    members_by_name = {join_class_names(members): members for members in groups}
    remedies.register_widget_keys(class_members=members_by_name)
    names = list(members_by_name)
    positive = slot.multiselect(
        "Positive class",
        names,
        [name for name in proposed.positive if name in names] or infer_positive_class(names),
        key=f"positive-{key}-{compute_key(names)}",
        help="The condition to detect. The other classes count as negative.",
        placeholder="Choose one" if len(names) <= 2 else "None: keep all apart",
        **options,
    )
    return None if len(names) == 2 and not positive else ClassGrouping(tuple(positive), merges, tuple(drop))
