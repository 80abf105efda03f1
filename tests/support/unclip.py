"""unCLIP with random weights, tiny by default, and comparing pictures with the stock pipeline's."""

import string
from typing import Any

import torch

Config = dict[str, Any]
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


def clip_tokenizer() -> Any:
    from transformers import CLIPTokenizer

    letters = list(string.ascii_lowercase + string.digits + "!,-")
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer(
        vocab={t: n for n, t in enumerate(tokens)}, merges=[], pad_token="!", model_max_length=77
    )


def unclip_pipeline(unet: Config = UNET, vae: Config = VAE, text: Config = TEXT, reads: int = 768) -> Any:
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


def stock_pictures(
    pipeline: Any,
    vectors: torch.Tensor,
    seed: int = 2025,
    steps: int = 40,
    size: int = 768,
    guidance: float = 10.0,
    noise_level: int = 0,
    **more: Any,
) -> Any:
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


def raw_vectors(count: int, seed: int = 0) -> torch.Tensor:
    return 0.7 * torch.randn(count, 768, generator=torch.Generator().manual_seed(seed))
