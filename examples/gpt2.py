"""GPT-2 with its real weights: continue a prompt, fine-tune on a text, and continue it again."""

import argparse
import json
import sys
from pathlib import Path

from extras import need

import tinygrad_edu as torch

nn, F = torch.nn, torch.nn.functional

MODEL = "distilbert/distilgpt2"
PROMPT = "A neural network learns by"
TEXT = (
    "A neural network learns by rolling downhill. The loss is the height of the hill, the gradient "
    "is its slope, and backward finds that slope for every weight at once."
)
ASSUMED = {  # A config.json that says otherwise describes another network.
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
}
NEEDED = {  # With the least value of each.
    **dict.fromkeys(["vocab_size", "n_positions", "n_embd", "n_head", "n_layer"], 1),
    "eos_token_id": 0,
    "layer_norm_epsilon": 0.0,
}


class Block(nn.Module):
    """Tokens read from earlier ones (attn), then each works alone (mlp). The names are GPT-2's."""

    def __init__(self, width, heads, eps):
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = nn.ModuleDict(
            {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )

    def forward(self, x):
        qkv = self.attn.c_attn(self.ln_1(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)  # Each is (batch, head, token, feature).
        read = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attn.c_proj(read.transpose(1, 2).flatten(2))
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    """From token ids (batch, token) to logits for each next token (batch, token, vocabulary)."""

    def __init__(self, config):
        super().__init__()
        width, heads, eps = config["n_embd"], config["n_head"], config["layer_norm_epsilon"]
        self.context, self.end_of_text = config["n_positions"], config["eos_token_id"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(self.context, width)
        self.h = nn.Sequential(*(Block(width, heads, eps) for _ in range(config["n_layer"])))
        self.ln_f = nn.LayerNorm(width, eps)

    def forward(self, ids, last_only=False):
        x = self.h(self.wte(ids) + self.wpe(torch.arange(ids.shape[1])))
        # The table that turned tokens into vectors also turns vectors back into tokens.
        return F.linear(self.ln_f(x[:, -1:] if last_only else x), self.wte.weight)


def read_config(path):
    """The settings in a config.json, if they describe a network that `GPT2` can build."""
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON ({error}).") from None
    if not isinstance(config, dict):
        raise ValueError(f'{path} must hold settings by name, as in {{"n_layer": 6}}.')
    for key, value in ASSUMED.items():
        if config.get(key, value) != value:
            raise ValueError(
                f"In {path}, {key} is {config[key]!r}. This script has only {value!r}."
            )
    for key, least in NEEDED.items():
        if key not in config:
            raise ValueError(f"{path} has no {key}.")
        if type(config[key]) not in (int, type(least)) or not config[key] >= least:
            kind = "a whole number" if type(least) is int else "a number"
            raise ValueError(f"In {path}, {key} is {config[key]!r}, not {kind} from {least:g} up.")
    if config["n_embd"] % config["n_head"]:
        raise ValueError(f"In {path}, n_embd must be a multiple of n_head.")
    return config


def load(name):
    """The model and its tokenizer, from a folder or by their name on Hugging Face."""
    hub, tokenizers, _ = (need(x, "gpt2") for x in ("huggingface_hub", "tokenizers", "safetensors"))

    def fetch(file):
        return Path(name, file) if Path(name).is_dir() else Path(hub.hf_hub_download(name, file))

    config = read_config(fetch("config.json"))
    tokenizer = tokenizers.Tokenizer.from_str(fetch("tokenizer.json").read_text("utf-8-sig"))
    state = {}
    for key, tensor in torch.load(fetch("model.safetensors")).items():
        if not key.endswith((".attn.bias", ".attn.masked_bias")):  # is_causal makes these masks.
            # The file's matrices are (in, out), and nn.Linear's are (out, in).
            state[key.removeprefix("transformer.")] = tensor.t() if ".c_" in key else tensor
    model = GPT2(config)
    model.load_state_dict(state)
    return model, tokenizer.compile()


@torch.no_grad()
def generate(model, ids, tokens, temperature=0.7, top_k=40):
    """Extend a list of ids, drawing each new one from the `top_k` likeliest."""
    for _ in range(tokens):
        logits = model(torch.tensor([ids[-model.context :]]), last_only=True)[0, -1]
        logits[logits < logits.topk(top_k).values[-1]] = -torch.inf
        ids = [*ids, torch.multinomial(F.softmax(logits / temperature, 0), 1).item()]
        if ids[-1] == model.end_of_text:
            break
    return ids


def fine_tune(model, ids, steps):
    """Learn to predict each token from those before it. Yield the loss before each update."""
    ids = torch.tensor([ids])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(ids[:, :-1])[0], ids[0, 1:])
        loss.backward()
        optimizer.step()
        yield loss.item()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help=f"a name or a folder (default: {MODEL})")
    parser.add_argument("--prompt", default=PROMPT, help="the words to continue")
    parser.add_argument("--text", default=TEXT, help="the words to fine-tune on")
    parser.add_argument("--tokens", type=int, default=30, help="how many to add (default: 30)")
    parser.add_argument("--steps", type=int, default=5, help="of fine-tuning (default: 5)")
    parser.add_argument("--seed", type=int, default=0, help="for the draws (default: 0)")
    args = parser.parse_args(argv)
    if min(args.tokens, args.steps) < 0:
        parser.error("--tokens and --steps cannot be negative")
    try:
        model, tokenizer = load(args.model)
    except Exception as error:  # The network, the files and three libraries each have their own.
        source = "" if Path(args.model).is_dir() else ", which is not a folder, from Hugging Face"
        sys.exit(f"Cannot load {args.model}{source}. {type(error).__name__}: {error}")
    prompt, text = tokenizer.encode(args.prompt).ids, tokenizer.encode(args.text).ids
    for option, ids, least in ("--prompt", prompt, 1), ("--text", text, 2):
        if not least <= len(ids) <= model.context:
            parser.error(f"{option} needs {least} to {model.context} tokens, but has {len(ids)}")

    torch.manual_seed(args.seed)
    print("Pretrained:", tokenizer.decode(generate(model, prompt, args.tokens)))
    for step, loss in enumerate(fine_tune(model, text, args.steps), 1):
        print(f"step {step}: loss {loss:.3f}")
    if args.steps:
        print("Fine-tuned:", tokenizer.decode(generate(model, prompt, args.tokens)))


if __name__ == "__main__":
    main()
