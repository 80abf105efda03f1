"""Tiny random-weight models of the real classes, saved in the real layouts. They download nothing."""

import json
import string

import torch

from tests.support.unclip import TEXT, UNET, VAE, clip_tokenizer


def save_clip(folder):
    """An open_clip folder whose vectors have ViT-L/14's size and about their length."""
    import open_clip
    from safetensors.torch import save_file

    torch.manual_seed(0)
    config = {
        "embed_dim": 768,
        "quick_gelu": True,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 8, "pool_type": "avg"},
        "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def save_align(folder):
    import transformers

    torch.manual_seed(0)
    vision = {
        "image_size": 32, "width_coefficient": 1.0, "depth_coefficient": 1.0, "kernel_sizes": [3],
        "in_channels": [32], "out_channels": [640], "strides": [1], "num_block_repeats": [1],
        "expand_ratios": [1], "hidden_dim": 640, "initializer_range": 0.5,
    }  # fmt: skip
    config = transformers.AlignConfig(text_config={**TEXT, "vocab_size": 64}, vision_config=vision)
    transformers.AlignModel(config).save_pretrained(folder)
    side = {"height": 32, "width": 32}
    transformers.EfficientNetImageProcessor(size=side, crop_size=side).save_pretrained(folder)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    transformers.BertTokenizer(vocab={t: n for n, t in enumerate(tokens)}).save_pretrained(folder)
    return folder


def save_controlnet(folder):
    """Two folders in `folder`: `pipeline` and `controlnet`."""
    import diffusers
    import transformers

    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(**UNET)
    controlnet = diffusers.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(2, 2, 2, 2))
    for parameter in controlnet.parameters():  # A new ControlNet is all zeros, and would ignore its scribble.
        if not parameter.any():
            parameter.data.normal_(0, 0.5)
    controlnet.save_pretrained(folder / "controlnet")
    diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(**VAE),
        text_encoder=transformers.CLIPTextModel(transformers.CLIPTextConfig(**TEXT)),
        tokenizer=clip_tokenizer(),
        unet=unet,
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder / "pipeline")
    return folder


def paint_briefly(assign=setattr):
    """Cut the painter to five steps, for tests that are not about the painting.

    To have it undone after a test, pass `monkeypatch.setattr`.
    """
    from catfm.decoders.painter import optimiser

    assign(optimiser, "PASSES", (optimiser.OptimiserPass(0, 3, 0.014), optimiser.OptimiserPass(1, 2, 0.011)))
    assign(optimiser, "SHIFTS", optimiser.SHIFTS[:2])


def preview_roughly(assign=setattr):
    """Give the preview few patches to choose from, for tests in which its look does not matter."""
    from catfm.decoders.painter import preview

    assign(preview, "LIBRARY", 300)


def kandinsky():
    """Kandinsky 2.1's pipeline, which reads vectors of 768 numbers."""
    import diffusers
    from diffusers.pipelines.kandinsky.text_encoder import MCLIPConfig, MultilingualCLIP

    torch.manual_seed(0)
    text = MCLIPConfig(
        transformerDimSize=16, imageDimSize=768, vocab_size=99, max_position_embeddings=200, **TEXT
    )
    unet = diffusers.UNet2DConditionModel(
        **UNET | {"cross_attention_dim": 768},
        out_channels=8,
        addition_embed_type="text_image",
        encoder_hid_dim=16,
        encoder_hid_dim_type="text_image_proj",
    )
    movq = diffusers.VQModel(**VAE, latent_channels=4, vq_embed_dim=4, num_vq_embeddings=12)
    scheduler = diffusers.DDIMScheduler(clip_sample=False)
    return diffusers.KandinskyPipeline(MultilingualCLIP(text).eval(), clip_tokenizer(), unet, scheduler, movq)
