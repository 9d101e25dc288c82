"""A browser tab, without the browser."""

import json
import re
import time
from pathlib import Path

import plotly.graph_objects as go
from streamlit.testing.v1 import AppTest

PAGES = Path(__file__).parents[2] / "pages"


class Visitor:
    """One browser tab."""

    def __init__(self):
        self.app = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=180).run()

    def open_page(self, page, study=None):
        parameters = {"study": study.folder.name} if study else dict(self.app.query_params)
        self.app.switch_page(str(PAGES / f"{page}.py"))
        self.app.query_params.clear()
        self.app.query_params.update(parameters)
        return self.run()

    def reload_page(self, page):
        """Return the new session that a reload of `page` starts."""
        other = Visitor()
        other.app.query_params.update(self.app.query_params)
        return other.open_page(page)

    @property
    def what_if(self):
        """The data of the what-if component, if the page has it."""
        return next((json.loads(each.proto.json) for each in self.app.get("bidi_component")), None)

    def release_slider(self, threshold=None, rule_in=None, prevalence=None):
        """Report a position as the component does, through the state that the browser sends for it."""
        states = self.app._tree.get_widget_states()
        position = {"thresholds": [threshold, rule_in], "prevalence": prevalence, "sequence": time.time_ns()}
        states.widgets.add(id=self.app.get("bidi_component")[0].proto.id, json_value=json.dumps({"position": position}))
        self.app._run(states)
        return self.run()

    def run(self):
        self.app.run()
        assert not self.app.exception, [self.app.exception[0].message, *self.app.exception[0].stack_trace]
        for chart in self.app.get("plotly_chart"):
            spec = json.loads(chart.proto.spec)
            spec["layout"].pop("template", None)
            go.Figure(spec)  # the pages skip this validation, for speed
        return self

    def find_widget(self, kind, label):
        return next(each for each in self.app.get(kind) if each.label.startswith(label))

    def set(self, kind, label, value):
        self.find_widget(kind, label).set_value(value)
        return self.run()

    def click(self, label):
        self.find_widget("button", label).click()
        return self.run()

    def select_tab(self, key, title):
        self.app.session_state[key] = title
        return self.run()

    def upload(self, name, content):
        self.app.file_uploader[0].upload(name, content)
        return self.run()

    @property
    def text(self):
        kinds = ("markdown", "caption", "error", "warning", "info")
        return (
            " ".join(each.value for kind in kinds for each in self.app.get(kind))
            .replace("\\", "")
            .replace("\u2060", "")
        ) + (self.what_if["current"][0]["sentence"] if self.what_if else "")

    @property
    def charts(self):
        return len(self.app.get("plotly_chart"))

    @property
    def tiles(self):
        drawn = re.findall(r"([^>]+)</abbr><b>([^<]+)", "".join(each.proto.body for each in self.app.get("html")))
        if data := self.what_if:
            drawn = [(each["title"], data["current"][0]["texts"][each["name"]][0]) for each in data["scores"]]
        return dict(drawn) | {metric.label: metric.value for metric in self.app.metric}
