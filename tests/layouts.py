"""Tiny random encoders in the layouts of those that users pass, with the files that their authors publish."""

import json

import torch
import transformers as hf
from safetensors.torch import save_file
from synthetic import VOCABULARY
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WIDTH = 32
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
WORDS = [*SPECIAL, "query", "task", "classification", "Instruct", "search", ":", "|", "abc", *VOCABULARY]
SIZES = {"vocab_size": len(WORDS), "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 2, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "initializer_range": 0.1}
DECODER = SIZES | {"num_key_value_heads": 1, "head_dim": 16}


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def save_network(path, model_class, config, start="<s> ", end=" </s>"):
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{start}$A{end}", f"{start}$A $B{end}", [("<s>", 0), ("</s>", 2)]
    )
    special = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), SPECIAL, strict=True))
    inputs = ["input_ids", "attention_mask"]
    hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_input_names=inputs, **special).save_pretrained(path)
    torch.manual_seed(0)
    model_class(config).save_pretrained(path)


def save_pipeline(path, pooling, dense=(), normalise=True, prompts=None, include_prompt=True, **transformer):
    kinds = ["Transformer", "Pooling", *["Dense"] * len(dense), *["Normalize"] * normalise]
    modules = [
        {
            "idx": at,
            "name": str(at),
            "path": f"{at}_{kind}" if at else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for at, kind in enumerate(kinds)
    ]
    write(path / "modules.json", modules)
    modes = {
        f"pooling_mode_{mode}": mode == pooling for mode in ("cls_token", "mean_tokens", "max_tokens", "lasttoken")
    }
    write(
        path / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH, "include_prompt": include_prompt, **modes}
    )
    write(path / "sentence_bert_config.json", {"max_seq_length": 24, "do_lower_case": False} | transformer)
    write(path / "config_sentence_transformers.json", {"prompts": prompts or {}, "default_prompt_name": None})
    for at, (inputs, outputs, bias, activation) in enumerate(dense, 2):
        config = {"in_features": inputs, "out_features": outputs, "bias": bias}
        write(path / f"{at}_Dense/config.json", config | {"activation_function": f"torch.nn.modules.{activation}"})
        weights = torch.nn.Linear(inputs, outputs, bias).state_dict(prefix="linear.")
        save_file(weights, path / f"{at}_Dense/model.safetensors")


def xlm_roberta(path):
    save_network(path, hf.XLMRobertaModel, hf.XLMRobertaConfig(max_position_embeddings=50, type_vocab_size=1, **SIZES))


def multilingual_e5_small(path):
    """Its prefix is in none of its configuration files."""
    xlm_roberta(path)
    save_pipeline(path, "mean_tokens")
    return "query: "


def bge_m3(path):
    xlm_roberta(path)
    save_pipeline(path, "cls_token")


def labse(path):
    save_network(path, hf.BertModel, hf.BertConfig(**SIZES))
    save_pipeline(path, "cls_token", [(WIDTH, 24, True, "activation.Tanh")], do_lower_case=True)


def qwen3_embedding(path):
    save_network(path, hf.Qwen3Model, hf.Qwen3Config(**DECODER), start="")
    save_pipeline(path, "lasttoken", prompts={"query": "Instruct: search query:", "document": ""})
    return "Instruct: search query:"


def embeddinggemma(path):
    config = hf.Gemma3TextConfig(use_bidirectional_attention=True, sliding_window=16, **DECODER)
    save_network(path, hf.Gemma3TextModel, config)
    prompts = {"query": "task: search | query: ", "Classification": "task: classification | query: "}
    dense = [(WIDTH, 64, False, "linear.Identity"), (64, 24, False, "linear.Identity")]
    save_pipeline(path, "mean_tokens", dense, prompts=prompts)
    return prompts["Classification"]


def modernbert(path):
    """It was not made for sentences, and has no dropout."""
    config = hf.ModernBertConfig(max_position_embeddings=24, local_attention=8, cls_token_id=0, sep_token_id=2, **SIZES)
    save_network(path, hf.ModernBertModel, config)


def mpnet(path):
    save_network(path, hf.MPNetModel, hf.MPNetConfig(max_position_embeddings=50, **SIZES))
    save_pipeline(path, "max_tokens", normalise=False)


def instructor_t5(path):
    config = hf.T5Config(vocab_size=len(WORDS), d_model=WIDTH, d_kv=16, d_ff=WIDTH, num_layers=2, num_heads=2)
    save_network(path, hf.T5EncoderModel, config, start="")
    save_pipeline(path, "mean_tokens", prompts={"query": "task search: "}, include_prompt=False)
    return "task search: "


def plain_decoder(path):
    """Its tokenizer adds nothing to a text."""
    save_network(path, hf.LlamaForCausalLM, hf.LlamaConfig(max_position_embeddings=24, **DECODER), start="", end="")


LAYOUTS = [multilingual_e5_small, bge_m3, labse, qwen3_embedding, embeddinggemma, modernbert, mpnet, instructor_t5]
LAYOUTS += [plain_decoder]
"""Each writes its files, and returns the prefix that its authors ask for."""
