from dxlab.datasets.modality import Modality, Terms


class SignalModality(Modality):
    name = "signals"
    terms = Terms(sample="signal")
    suffixes = (".signals",)
    feature_files = ("signals.npz",)
    default_models = ("logistic",)

    def get_schema_type(self):
        from .schema import SignalSchema

        return SignalSchema

    def get_preprocessor_type(self):
        from .steps import SignalRecipe

        return SignalRecipe


MODALITY = SignalModality()
