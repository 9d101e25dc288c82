"""The supported backbones, described without importing Keras."""

from dataclasses import dataclass, field
from typing import Any

HUB_WEIGHTS_FILE = "model.safetensors"
_KERAS_FILES = "https://storage.googleapis.com/tensorflow/keras-applications/"
_ORDERING = "weights_tf_dim_ordering_tf_kernels"
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_CENTRED = ((0.5,) * 3, (0.5,) * 3)
_CAFFE = ((103.939 / 255, 116.779 / 255, 123.68 / 255), (1 / 255,) * 3)  # BGR order
# Each downsampling step, as (pixels cropped at the border, stride).
_HALVINGS = ((0, 2),) * 5
_INCEPTION = ((2, 2), (2, 1), (2, 2), (2, 1), (2, 2), (2, 2), (2, 2))


@dataclass(frozen=True)
class BackboneSpec:
    title: str
    source: str  # of its pretrained weights: a Keras file's URL, or a Hugging Face repository
    megabytes: int
    parameters: int  # with three channels
    parameters_per_channel: int  # in the first layer
    features: int
    multiplications: int  # roughly, for each pixel
    steps: tuple[tuple[int, int], ...]
    stages: tuple[str, ...]  # the layers whose maps are shown, from shallow to deep
    min_side: int = 32
    # the mean and std that its weights expect
    channel_statistics: tuple[tuple[float, ...], tuple[float, ...]] = _IMAGENET
    digest: str = ""  # of its weights file, as algorithm:hex. Without one, the file's value count is checked
    revision: str = ""  # of the Hugging Face repository
    hub_config: dict[str, Any] = field(default_factory=dict)  # the keys of its config.json that KerasHub reads

    def compute_input_size(self, height: int, width: int, min_side: int) -> tuple[int, int]:
        """Return the upscaled (height, width): multiples of `patch`, the shorter at least `min_side`."""
        zoom, patch = max(1.0, max(min_side, self.min_side) / min(height, width)), self.patch
        return patch * -(-round(zoom * height) // patch), patch * -(-round(zoom * width) // patch)

    @property
    def patch(self) -> int:
        return self.steps[0][1] if len(self.steps) == 1 else 1

    @property
    def is_transformer(self) -> bool:
        return self.patch > 1

    def compute_output_side(self, side: int) -> int:
        for cropped, stride in self.steps:
            side = -(-(side - cropped) // stride)
        return side


KERAS_BACKBONES = {
    "resnet50": BackboneSpec(
        "ResNet50",
        f"{_KERAS_FILES}resnet/resnet50_{_ORDERING}_notop.h5",
        95, 23_587_712, 3_136, 2_048, 77_000, _HALVINGS,
        ("conv1_relu", "conv2_block3_out", "conv3_block4_out", "conv4_block6_out", "conv5_block3_out"),
        channel_statistics=_CAFFE, digest="md5:4d473c1dd8becc155b73f8504c6f6626",
    ),
    "vgg16": BackboneSpec(
        "VGG16",
        f"{_KERAS_FILES}vgg16/vgg16_{_ORDERING}_notop.h5",
        59, 14_714_688, 576, 512, 306_000, ((1, 2),) * 5,
        ("block1_conv2", "block2_conv2", "block3_conv3", "block4_conv3", "block5_conv3"),
        channel_statistics=_CAFFE, digest="md5:6d6bbae143d832006294945121d1f1fc",
    ),
    "inceptionv3": BackboneSpec(
        "InceptionV3",
        f"{_KERAS_FILES}inception_v3/inception_v3_{_ORDERING}_notop.h5",
        88, 21_802_784, 288, 2_048, 50_000, _INCEPTION, ("mixed0", "mixed2", "mixed7", "mixed10"), 75, _CENTRED,
        digest="md5:bcbd6486424b2319ff4ef7d526e38f63",
    ),
    "inceptionresnetv2": BackboneSpec(
        "InceptionResNetV2",
        f"{_KERAS_FILES}inception_resnet_v2/inception_resnet_v2_{_ORDERING}_notop.h5",
        219, 54_336_736, 288, 1_536, 110_000, _INCEPTION,
        ("mixed_5b", "block35_10_ac", "block17_20_ac", "conv_7b_ac"), 75, _CENTRED,
        digest="md5:d19885ff4a710c122648d3b5c3b684e4",
    ),
    "xception": BackboneSpec(
        "Xception",
        f"{_KERAS_FILES}xception/xception_{_ORDERING}_notop.h5",
        84, 20_861_480, 288, 2_048, 90_000, ((2, 2), (2, 1), *_HALVINGS[1:]),
        ("block1_conv2_act", "block3_sepconv2_act", "block4_sepconv2_act",
         "block13_sepconv2_act", "block14_sepconv2_act"),
        71, _CENTRED, digest="md5:b0042744bf5b25fce3cb969f33bebb97",
    ),
    "nasnetmobile": BackboneSpec(
        "NASNetMobile",
        f"{_KERAS_FILES}nasnet/NASNet-mobile-no-top.h5",
        20, 4_269_716, 288, 1_056, 11_000, ((2, 2), *_HALVINGS[1:]),
        ("stem_bn1", "reduction_concat_stem_1", "normal_concat_3", "normal_concat_8", "normal_concat_12"),
        channel_statistics=_CENTRED, digest="md5:1ed92395b5b598bdda52abe5c0dbfd63",
    ),
    "mobilenetv2": BackboneSpec(
        "MobileNetV2",
        f"{_KERAS_FILES}mobilenet_v2/mobilenet_v2_{_ORDERING}_1.0_224_no_top.h5",
        9, 2_257_984, 288, 1_280, 6_000, _HALVINGS,
        ("Conv1_relu", "block_3_expand_relu", "block_6_expand_relu", "block_13_expand_relu", "out_relu"),
        channel_statistics=_CENTRED,
    ),
}  # fmt: skip
BACKBONES = {
    "mobilenetv3": BackboneSpec(
        "MobileNetV3", "timm/mobilenetv3_small_100.lamb_in1k", 10, 939_120, 0, 576, 1_100, _HALVINGS,
        ("input_batch_norm", "block_1_1", "block_3_1", "block_5_0"),
        digest="sha256:46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
        revision="76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        hub_config={"architecture": "mobilenetv3_small_100"},
    ),
    "resnet18": BackboneSpec(
        "ResNet-18", "timm/resnet18.a1_in1k", 47, 11_186_112, 0, 512, 36_000, _HALVINGS,
        ("conv1_relu", "stack0_block1_out", "stack1_block1_out", "stack2_block1_out", "stack3_block1_out"),
        digest="sha256:80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        hub_config={"architecture": "resnet18"},
    ),
    "resnet50a1": BackboneSpec(
        "ResNet-50 A1", "timm/resnet50.a1_in1k", 102, 23_561_152, 0, 2_048, 82_000, _HALVINGS,
        ("conv1_relu", "stack0_block2_out", "stack1_block3_out", "stack2_block5_out", "stack3_block2_out"),
        digest="sha256:773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
        hub_config={"architecture": "resnet50"},
    ),
    "dinov2": BackboneSpec(
        "DINOv2 small", "facebook/dinov2-small", 88, 22_056_192, 0, 768, 120_000, ((0, 14),), ("tokens_as_maps",),
        digest="sha256:ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        hub_config={
            "model_type": "dinov2", "hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6,
            "mlp_ratio": 4, "patch_size": 14, "image_size": 518, "layerscale_value": 1.0, "use_swiglu_ffn": False,
            "hidden_dropout_prob": 0.0, "drop_path_rate": 0.0,
        },
    ),
}  # fmt: skip
DEFAULT_BACKBONE = "dinov2"
BACKBONE_SPECS = KERAS_BACKBONES | BACKBONES
