"""dxlab's Keras backbones against their makers' own PyTorch code, on the real weights.

    python -m benchmarks.backbones

It downloads the weights, and installs timm and transformers in an environment of their own.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SIDE = 112


def save_reference_features(folder, repositories):
    import timm
    import torch
    import transformers

    x = torch.from_numpy(np.load(folder / "x.npy")).permute(0, 3, 1, 2)
    mean, spread = (torch.tensor(each)[:, None, None] for each in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    x, features = ((x + 1) / 2 - mean) / spread, []
    with torch.no_grad():
        for repository in repositories:
            if repository.startswith("timm/"):
                model = timm.create_model(f"hf_hub:{repository}", pretrained=True).eval()
                features.append(model.forward_features(x).mean(dim=(2, 3)))
            else:
                tokens = transformers.AutoModel.from_pretrained(repository).eval()(x).last_hidden_state
                features.append(torch.cat([tokens[:, 1:].mean(dim=1), tokens[:, 0]], dim=1))
    np.savez(folder / "features.npz", *(each.numpy() for each in features))


def main():
    from benchmarks.peers import ensure_peer_python
    from dxlab.models.neural.backbone_specs import BACKBONES
    from dxlab.models.neural.keras_model import build_model, compute_outputs
    from dxlab.models.neural.presets import PRETRAINED
    from dxlab.models.neural.weights import ensure_weights

    ensure_weights(BACKBONES, "download")
    x = (
        np.random.default_rng(0)
        .uniform(-1, 1, (4, SIDE // 8, SIDE // 8, 3))
        .repeat(8, 1)
        .repeat(8, 2)
        .astype("float32")
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "x.npy", x)
        python = ensure_peer_python("timm")
        subprocess.run([python, __file__, folder, *(trunk.source for trunk in BACKBONES.values())], check=True)
        for name, theirs in zip(BACKBONES, np.load(Path(folder) / "features.npz").values(), strict=True):
            ours = compute_outputs(build_model(PRETRAINED[name].plan_layers(2)[:-1], x.shape[1:], pretrained=True), x)
            print(f"{name}: features differ by {np.abs(ours - theirs).max() / np.abs(theirs).max():.1e} of the largest")


if __name__ == "__main__":
    save_reference_features(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else main()
