import json
import re
from pathlib import Path

import gpt2
import numpy as np
import pytest
from support import check

import tinygrad_edu as T

hub = pytest.importorskip("huggingface_hub")
tokenizers = pytest.importorskip("tokenizers")

# The real weights


@pytest.fixture(scope="module")
def downloaded():
    """The folder that the example fetched. A test should not start so large a download."""
    files = "config.json", "tokenizer.json", "model.safetensors"
    paths = [hub.try_to_load_from_cache(gpt2.MODEL, file) for file in files]
    if not all(isinstance(path, str) for path in paths):
        pytest.skip(f"{gpt2.MODEL} is not downloaded. Run python examples/gpt2.py once, online.")
    return Path(paths[0]).parent


def experiment(example, folder):
    torch = example.torch
    model, tokenizer = example.load(folder)
    text, days = (tokenizer.encode(x).ids for x in (example.TEXT, "Monday, Tuesday, Wednesday,"))
    with torch.no_grad():
        logits = model(torch.tensor([text, text[::-1]])).numpy()
        next_day = model(torch.tensor([days]))[0, -1].topk(3)
    torch.manual_seed(0)
    return {
        "logits": logits,
        "next day": (tokenizer.decode(next_day.indices.tolist()), next_day.values),
        "sample": tokenizer.decode(example.generate(model, days, 10)),
        "losses": list(example.fine_tune(model, text, 3)),
    }


@pytest.fixture(scope="module")
def ours(downloaded):
    return experiment(gpt2, downloaded)


def test_it_is_the_published_network(ours):
    """The reference is what GPT2LMHeadModel gives in transformers 5.27."""
    words, logits = ours["next day"]
    assert words == " Thursday Friday and"
    check(logits, [-42.6900, -43.7766, -44.1703], rtol=0, atol=1e-3)


def test_fine_tuning_lowers_the_loss(ours):
    first, second, third = ours["losses"]
    assert first > second > third


def test_pytorch_gives_the_same_logits_text_and_losses(ours, downloaded, on_pytorch):
    theirs = experiment(on_pytorch("gpt2"), downloaded)
    np.testing.assert_allclose(ours["logits"], theirs["logits"], rtol=0, atol=1e-3)
    assert ours["sample"] == theirs["sample"]
    np.testing.assert_allclose(ours["losses"], theirs["losses"], rtol=0, atol=1e-3)


# A tiny model in the same files, which needs no download

SIZES = {"vocab_size": 50, "n_positions": 8, "n_embd": 12, "n_head": 3, "n_layer": 2}
CONFIG = SIZES | {"model_type": "gpt2", "layer_norm_epsilon": 1e-5, "eos_token_id": 49}
TINY = ["--model", "tiny", "--prompt", "w1 w2", "--text", "w1 w2 w3 w4"]


@pytest.fixture
def tiny():
    folder = Path("tiny")
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    model = gpt2.GPT2(CONFIG)
    T.nn.init.normal_(model.wte.weight, std=0.1)
    state = {key: x.t() if ".c_" in key else x for key, x in model.state_dict().items()}
    T.save(state, folder / "model.safetensors")
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(50)}, unk_token="w0")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def test_the_script_generates_past_its_context_and_fine_tunes(tiny, capsys):
    gpt2.main([*TINY, "--tokens", "12", "--steps", "2"])
    before, *steps, after = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"Pretrained: w1 w2( w\d+){12}", before)
    assert after.startswith("Fine-tuned: w1 w2 w")
    first, second = (float(line.split()[-1]) for line in steps)
    assert second < first


def test_generation_stops_at_the_end_of_text(tiny):
    tiny.end_of_text = gpt2.generate(tiny, [1], 1, top_k=1)[-1]
    assert gpt2.generate(tiny, [1], 5, top_k=1) == [1, tiny.end_of_text]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--prompt", ""], "--prompt needs 1 to 8 tokens, but has 0"),
        (["--text", "w1"], "--text needs 2 to 8 tokens, but has 1"),
        (["--text", "w1 " * 9], "--text needs 2 to 8 tokens, but has 9"),
        (["--steps", "-1"], "cannot be negative"),
    ],
)
def test_bad_options_are_refused(tiny, options, message, capsys):
    with pytest.raises(SystemExit):
        gpt2.main([*TINY, *options])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("config.json", '{"model_type": "bert"}', "model_type is 'bert'"),
        ("config.json", json.dumps(CONFIG | {"activation_function": "relu"}), "'relu'"),
        ("config.json", json.dumps(CONFIG | {"n_layer": 3}), "h.2.ln_1.weight"),
        ("config.json", '{"n_layer": 2,}', r"config\.json is not valid JSON .*line 1"),
        ("config.json", "[]", r"config\.json must hold settings"),
        ("config.json", json.dumps(SIZES), r"config\.json has no eos_token_id"),
        ("config.json", json.dumps(CONFIG | {"n_head": "3"}), r"config\.json, n_head is '3'"),
        ("config.json", json.dumps(CONFIG | {"n_head": 0}), r"config\.json, n_head is 0"),
        ("config.json", json.dumps(CONFIG | {"n_head": 5}), r"config\.json, n_embd .* of n_head"),
        ("model.safetensors", "half a file", "truncated"),
        ("tokenizer.json", None, "tokenizer.json"),
    ],
)
def test_a_wrong_folder_is_refused(tiny, file, text, message):
    path = Path("tiny", file)
    path.unlink()
    if text:
        path.write_text(text)
    with pytest.raises(SystemExit, match=rf"(?s)Cannot load tiny\..*{message}"):
        gpt2.main(TINY)


@pytest.mark.parametrize("package", ["huggingface_hub", "tokenizers", "safetensors"])
def test_a_missing_package_is_named(run_script, tiny, package):
    done = run_script("gpt2.py", *TINY, without=(package,))
    assert package in done.stderr and 'pip install -e ".[gpt2]"' in done.stderr
    assert done.returncode == 1 and "Traceback" not in done.stderr
