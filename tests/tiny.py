"""Tiny random-weight models of the real classes, saved in the real layouts. They download nothing."""

import json
import string

import torch

TEXT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
UNET = {
    "sample_size": 8,
    "block_out_channels": (8, 16),
    "layers_per_block": 1,
    "norm_num_groups": 4,
    "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
    "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    "attention_head_dim": 2,
    "cross_attention_dim": 16,
    "use_linear_projection": True,
}
VAE = {
    "block_out_channels": (4, 4, 4, 4),
    "norm_num_groups": 2,
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
}


def clip_tokenizer():
    from transformers import CLIPTokenizer

    letters = list(string.ascii_lowercase + string.digits + "!,-")
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer(
        vocab={t: n for n, t in enumerate(tokens)}, merges=[], pad_token="!", model_max_length=77
    )


def unclip_pipeline(unet=UNET, vae=VAE, text=TEXT, reads=768):
    import diffusers
    import transformers
    from diffusers.pipelines.stable_diffusion.stable_unclip_image_normalizer import (
        StableUnCLIPImageNormalizer,
    )

    torch.manual_seed(0)
    vision = transformers.CLIPVisionConfig(**TEXT, patch_size=56, projection_dim=reads)
    normaliser = StableUnCLIPImageNormalizer(reads)
    normaliser.mean.data.normal_(0, 0.4)
    normaliser.std.data.uniform_(0.25, 1.8)
    return diffusers.StableUnCLIPImg2ImgPipeline(
        feature_extractor=transformers.CLIPImageProcessor(),
        image_encoder=transformers.CLIPVisionModelWithProjection(vision).eval(),
        image_normalizer=normaliser,
        image_noising_scheduler=diffusers.DDPMScheduler(beta_schedule="squaredcos_cap_v2"),
        tokenizer=clip_tokenizer(),
        text_encoder=transformers.CLIPTextModel(transformers.CLIPTextConfig(**text)).eval(),
        unet=diffusers.UNet2DConditionModel(
            **unet, class_embed_type="projection", projection_class_embeddings_input_dim=2 * reads
        ).eval(),
        # As on the Hub, probably: the decoder must not rely on the saved scheduler.
        scheduler=diffusers.PNDMScheduler(
            prediction_type="v_prediction", skip_prk_steps=True, steps_offset=1
        ),
        vae=diffusers.AutoencoderKL(**vae).eval(),
    )


def stock_pictures(pipeline, vectors, seed=2025, steps=40, size=768, guidance=10.0, noise_level=0, **more):
    """What diffusers' own pipeline makes at the paper's settings."""
    from diffusers import DDIMScheduler

    pipeline.scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline(
        image_embeds=vectors.to(pipeline.device, pipeline.unet.dtype),
        prompt=["detailed, high-quality, 4k"] * len(vectors),
        num_inference_steps=steps,
        guidance_scale=guidance,
        noise_level=noise_level,
        height=size,
        width=size,
        generator=[torch.Generator().manual_seed(seed) for _ in vectors],
        **more,
    ).images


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
