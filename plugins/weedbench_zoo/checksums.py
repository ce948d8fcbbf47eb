"""The checksums of the pretrained weights that built-in networks use. A run id names weights only by model name."""

# The SHA-256 of `model.safetensors` in each timm repository. Changing one requires a new revision of its networks.
SHA256_BY_MODEL_NAME = {
    "convnext_tiny.fb_in22k_ft_in1k": "77b619e187de71bce58721689da0c009e84cc20677293d7d43105307e34d868a",
    "densenet201.tv_in1k": "0f5db56213cd09ba5b4c53ddcdab0ae1c9a11bbd8fc07f0da71b0c099b2fd971",
    "inception_resnet_v2.tf_in1k": "dbea26b13a5fc8351919fed6a94222c0577ce324b2765fd081a798f837ca9d72",
    "inception_v3.tv_in1k": "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    "mobilenetv2_100.ra_in1k": "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
    "mobilenetv4_conv_small.e2400_r224_in1k": "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    "resnet18.a1_in1k": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    "resnet18.tv_in1k": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "resnet34.a1_in1k": "829a220f9529d2b1ffdc8719d3273463001e0daf411eaf1916865d9db62c0ed2",
    "resnet34.tv_in1k": "0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235",
    "resnet50.a1_in1k": "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    "resnet50.tv_in1k": "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    "vgg16.tv_in1k": "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    "vit_small_patch14_dinov2.lvd142m": "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
}
# The tags that names without a tag are expected to resolve to. Another version of timm may have other defaults.
DEFAULT_TAGS = {
    "densenet201": "tv_in1k",
    "inception_v3": "tv_in1k",
    "mobilenetv2_100": "ra_in1k",
    "resnet18": "a1_in1k",
    "resnet34": "a1_in1k",
    "resnet50": "a1_in1k",
}


def get_expected_sha256(model_name: str) -> str | None:
    """Return the checksum of a timm model's published weights, or None if it is unknown."""
    if model_name in DEFAULT_TAGS:
        model_name = f"{model_name}.{DEFAULT_TAGS[model_name]}"
    return SHA256_BY_MODEL_NAME.get(model_name)
