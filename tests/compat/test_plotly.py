import numpy as np

from dxlab.utils.compat.plotly import build_unvalidated_figure, get_figure_properties


def test_figure_is_built_without_validation():
    figure = build_unvalidated_figure([{"type": "scatter", "mode": "invalid"}], {"height": -1})
    content = figure.to_dict()
    assert content["data"][0]["mode"] == "invalid"
    assert content["layout"]["height"] == -1


def test_figure_properties_hold_arrays_and_later_updates():
    figure = build_unvalidated_figure([{"type": "scatter", "x": np.arange(3.0)}], {"height": 300})
    figure.update_layout(width=200)
    traces, layout = get_figure_properties(figure)
    assert list(traces[0]["x"]) == [0, 1, 2]
    assert (layout["height"], layout["width"]) == (300, 200)
